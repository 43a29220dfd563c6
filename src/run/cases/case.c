#include "run/cases/case.h"

#include "base/clock.h"
#include "run/api/call.h"
#include "run/start/setup.h"

#include <inttypes.h>
#include <stdlib.h>

static void say_once(drs_run *all, drs_message_kind kind, const char *text)
{
    drs_map *said = &all->batches->said;
    if (kind != DRS_MESSAGE_ANSWER && drs_map_get(said, text, strlen(text)) != DRS_MAP_ABSENT)
        return;
    drs_map_insert(said, text, strlen(text), 0);
    drs_say(&all->messenger, kind, "%s", text);
}

static void listen_to_case(void *context, drs_message_kind kind, const char *text)
{
    drs_case *self = context;
    if (kind == DRS_MESSAGE_NOTE && !self->shows_notes)
        return;
    if (self->all->batches->group_number == 0)
        say_once(self->all, kind, text);
    else
        self->message_bytes += (size_t)fprintf(self->messages.stream, "%d%s%c", (int)kind, text, '\0');
}

/* Nothing of a case is saved, so a request to stop ends it at once. After a return the group must be fit to go on. */
static drs_request watch_case(void *context, const drs_progress *of_case)
{
    const drs_case *self = context;
    drs_run *all = self->all;
    drs_batches *batches = all->batches;
    drs_progress progress = *of_case;
    progress.case_number = self->row + 1;
    progress.case_count = all->problem->cases->rows->count;
    const int64_t later = drs_divide_up(batches->unrun, batches->group_count) - 1;
    if (batches->count > 0)
        progress.seconds_left += (double)later * batches->all_s / batches->count;
    else if (progress.step < progress.last_step)
        progress.seconds_left *=
            1 + (double)later * (double)progress.last_step / (double)(progress.last_step - progress.step);
    const drs_request request = all->watcher.function(all->watcher.context, &progress);
    if (request == DRS_PAUSE && !all->problem->cases->checkpoint.file)
        say_once(all, DRS_MESSAGE_WARNING,
                 "asked to stop with a checkpoint, but the run file has no [checkpoint] section: going on");
    else if (batches->request == DRS_GO_ON)
        batches->request = request;
    return batches->request == DRS_PAUSE ? DRS_QUIT : batches->request;
}

/* The other groups must hear of an escape too. */
static drs_status follow(const drs_case *self, drs_status status, const drs_error *err)
{
    if (self->run->guard.has_escaped)
        drs_guard_escape("in case %d, %s", self->row + 1, err->message);
    return status;
}

drs_status drs_case_load(drs_run *all, int row, drs_case *self, drs_error *err)
{
    const drs_batches *batches = all->batches;
    const drs_problem *first = all->problem;
    *self = (drs_case){.all = all, .row = row};
    drs_text_open(&self->messages);
    if (row >= first->cases->rows->count)
        return DRS_OK;
    drs_run *run = self->run = drs_allocate(1, sizeof *run);
    drs_guard_open(&run->guard);
    run->times.created_at_s = drs_clock_s();
    run->comm = batches->group;
    run->hardware = all->hardware;
    run->options = all->options;
    run->options.caller.rows = first->cases->rows;
    run->options.caller.row = row;
    run->options.keeps_rows = first->cases->table_file;
    if (batches->group_number > 0 || batches->has_described)
        run->options.emit = run->options.report = NULL;
    drs_run_listen(run, listen_to_case, self);
    if (all->watcher.function)
        drs_run_watch(run, watch_case, self);
    return follow(self, drs_run_load(run, first->path, first->typed_text, err), err);
}

drs_status drs_case_open(drs_run *all, int row, drs_case *self, drs_error *err)
{
    const drs_status status = drs_case_load(all, row, self, err);
    if (status != DRS_OK || !self->run)
        return status;
    self->shows_notes = all->batches->group_number == 0 && !all->batches->has_described;
    return follow(self, DRS_PUBLIC_CALL(self->run, err, drs_setup_plan(self->run, err)), err);
}

drs_status drs_case_run(drs_case *self, drs_error *err)
{
    if (!self->run)
        return DRS_OK;
    drs_batches *batches = self->all->batches;
    self->run->watcher.is_on_duty = true;
    drs_status status = follow(self, drs_run_start(self->run, err), err);
    self->shows_notes = false;
    batches->has_described = true;
    if (status == DRS_OK)
        status = follow(self, drs_run_advance(self->run, DRS_ALL_STEPS, err), err);
    self->took_s = drs_clock_s() - self->run->times.created_at_s;
    int64_t has_quit = batches->request == DRS_PAUSE || batches->request == DRS_QUIT;
    drs_comm_reduce_int64(batches->group, DRS_COMM_MAX, &has_quit, 1);
    return (status == DRS_FAILED && has_quit) || (status == DRS_OK && !drs_run_is_over(self->run)) ? DRS_STOPPED
                                                                                                   : status;
}

static void pass_on_messages(drs_case *self)
{
    const drs_comm *comm = self->all->comm;
    char *mine = drs_text_close(&self->messages);
    size_t *sizes = drs_allocate((size_t)drs_comm_size(comm), sizeof *sizes);
    char *all = drs_comm_gather(comm, mine, self->message_bytes, sizes), *next = all;
    for (int rank = 0; all && rank < drs_comm_size(comm); rank++)
        for (const char *end = next + sizes[rank]; next < end; next += strlen(next) + 1)
            say_once(self->all, (drs_message_kind)(next[0] - '0'), next + 1);
    free(all);
    free(sizes);
    free(mine);
}

void drs_case_close(drs_case *self)
{
    drs_run *run = self->run;
    if (run) { /* what it has borrowed stays */
        run->comm = NULL;
        run->hardware = (drs_hardware){0};
        run->options = (drs_options){0};
        drs_run_destroy(run);
    }
    pass_on_messages(self);
}

char *drs_case_summary(const drs_case *self)
{
    const drs_run *run = self->run;
    const drs_case_rows *rows = run->problem->cases->rows;
    char *columns = drs_case_describe(rows, self->row);
    drs_text text;
    FILE *out = drs_text_open(&text);
    fprintf(out, "Case %d of %d (%s): %" PRId64 " step%s in %s", self->row + 1, rows->count, columns, run->step,
            run->step == 1 ? "" : "s", drs_duration_phrase(self->took_s).text);
    for (int i = 0; run->monitors.step == run->step && i < run->problem->monitors.count; i++)
        fprintf(out, ", %s = %.10g", run->problem->monitors.names[i], run->monitors.values[i]);
    fputc('\n', out);
    free(columns);
    return drs_text_close(&text);
}

drs_status drs_case_lines(drs_case *self, char **out, drs_error *err)
{
    drs_records monitors = {0};
    const drs_cases *cases = self->run->problem->cases;
    const drs_status status = cases->table_file ? drs_run_monitor_rows(self->run, &monitors, err) : DRS_OK;
    *out = drs_case_table_lines(cases->rows, self->row, &monitors);
    drs_records_release(&monitors);
    return follow(self, status, err);
}

drs_status drs_case_read_summand(void *context, int sum, const drs_box *cells, void *values, drs_error *err)
{
    const drs_case *self = context;
    const drs_grid *grid = &self->run->problem->grid;
    int64_t low[3] = {0}, high[3] = {0};
    for (int axis = 0; axis < grid->dimensions; axis++) {
        low[axis] = cells->low[drs_axis_of(grid, axis)];
        high[axis] = cells->high[drs_axis_of(grid, axis)];
    }
    const char *name = self->run->problem->cases->sums[sum];
    drs_error cause;
    const drs_status status = grid->real == DRS_FLOAT32
                                  ? drs_run_read_single(self->run, name, low, high, values, &cause)
                                  : drs_run_read(self->run, name, low, high, values, &cause);
    return follow(self, status, &cause) == DRS_OK ? DRS_OK : DRS_FAIL(err, status, "%s", cause.message);
}

void drs_case_blame(const drs_case_rows *rows, int row, drs_error *err)
{
    char *columns = drs_case_describe(rows, row);
    drs_error_set(err, "case %d of %s (%s): %s", row + 1, rows->path, columns, err->message);
    free(columns);
}
