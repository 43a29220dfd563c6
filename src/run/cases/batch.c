#include "run/cases/batch.h"

#include "io/cases/waiting.h"
#include "run/cases/adding.h"
#include "run/inspect.h"

#include <stdlib.h>

/* What became of a group's case. */
typedef struct {
    int row;
    bool has_finished, has_file;
    double objective;
} outcome;

typedef struct {
    drs_run *run;
    drs_batches *batches;
    drs_case mine;
    outcome own;
    char *lines;       /* of this group's case */
    outcome *outcomes; /* by group */
} batch;

/* Past the last if the group gets none. */
static int choose_row(drs_batches *batches, int rows)
{
    int own = rows;
    batches->unrun = 0;
    for (int row = batches->progress.finished; row < rows; row++)
        if (!batches->progress.waits[row] && batches->unrun++ == batches->group_number)
            own = row;
    return own;
}

/* Collective over the group. Without its file the case is still added if its turn comes now. */
static void let_wait(batch *self)
{
    if (!self->own.has_finished || self->own.has_file || !self->run->problem->cases->checkpoint.file)
        return;
    const drs_waiting_case kept = {self->own.row, self->own.objective, self->lines};
    drs_error warning;
    self->own.has_file = drs_waiting_write(&self->batches->progress, self->batches->group, &kept, drs_case_read_summand,
                                           &self->mine, &warning) == DRS_OK;
    if (!self->own.has_file)
        drs_pass_on(&self->mine.run->messenger, &warning);
}

static drs_status run_own_case(batch *self, drs_error *err)
{
    const drs_cases *cases = self->run->problem->cases;
    self->own.row = choose_row(self->batches, cases->rows->count);
    drs_status status = drs_case_open(self->run, self->own.row, &self->mine, err);
    drs_comm_barrier(self->run->comm); /* a plan must see the free memory before any group takes its share */
    if (status == DRS_OK)
        status = drs_case_run(&self->mine, err);
    if (status == DRS_OK && self->mine.run)
        status = drs_case_lines(&self->mine, &self->lines, err);
    status = drs_comm_agree(self->batches->group, status, err);
    self->own.has_finished = status == DRS_OK && self->mine.run;
    if (self->own.has_finished && cases->sums_gradient)
        self->own.objective = *self->mine.run->problem->backward.objective_value;
    const bool saves_each_batch = cases->checkpoint.every_steps <= 1 && cases->checkpoint.every_s == 0;
    if (saves_each_batch && drs_min(self->batches->unrun, self->batches->group_count) > 1)
        let_wait(self);
    if (status != DRS_OK)
        drs_case_blame(cases->rows, self->own.row, err);
    return status == DRS_STOPPED ? DRS_OK : status;
}

/* Collective, as are all below. */
static void share_outcomes(const batch *self)
{
    outcome *by_rank = drs_allocate((size_t)drs_comm_size(self->run->comm), sizeof *by_rank);
    drs_comm_allgather(self->run->comm, &self->own, sizeof self->own, by_rank);
    for (int64_t group = 0; group < self->batches->group_count; group++)
        self->outcomes[group] = by_rank[group * drs_comm_size(self->batches->group)];
    free(by_rank);
}

/* Rank 0 gets the texts of all groups, joined, to free(). */
static char *gather(const batch *self, const char *mine)
{
    const drs_comm *comm = self->run->comm;
    const bool gives = mine && drs_comm_rank(self->batches->group) == 0;
    const bool ends = drs_comm_rank(comm) == drs_comm_size(comm) - 1;
    return drs_comm_gather(comm, gives ? mine : "", (gives ? strlen(mine) : 0) + ends, NULL);
}

static drs_status check_sums(const drs_sums *sums, drs_error *err)
{
    const drs_cases *cases = sums->problem->cases;
    for (int sum = 0; sum < cases->sum_count && sums->own_cells > 0; sum++)
        if (!drs_inspect_are_finite(sums->problem->grid.real, drs_sums_values(sums, sum, drs_comm_rank(sums->comm)),
                                    sums->own_cells))
            return DRS_FAIL(err, DRS_NOT_FINITE, "the sum of %s over the cases is too large for the precision",
                            cases->sums[sum]);
    return DRS_OK;
}

/* Once the fields of that many more cases are in the sums. */
static drs_status finish_adding(const batch *self, int count, const char *lines, drs_error *err)
{
    drs_case_progress *progress = &self->batches->progress;
    drs_status status = drs_comm_agree(self->run->comm, check_sums(&progress->sums, err), err);
    if (status == DRS_OK && progress->table)
        status = drs_case_table_add(progress->table, lines, (int64_t)strlen(lines), err);
    status = drs_comm_agree(self->run->comm, status, err);
    for (int i = 0; i < count && status == DRS_OK; i++)
        progress->waits[progress->finished++] = false;
    return status;
}

static drs_status add_groups(batch *self, int first, int end, drs_error *err)
{
    const int own = self->batches->group_number;
    char *lines = gather(self, own >= first && own < end ? self->lines : NULL);
    for (int group = first; group < end; group++)
        self->batches->progress.objective += self->outcomes[group].objective;
    drs_status status = drs_add_cases(&self->mine, first, end, err);
    if (status == DRS_OK)
        status = finish_adding(self, end - first, lines, err);
    free(lines);
    return status;
}

static drs_status add_waiting_case(const batch *self, drs_error *err)
{
    drs_case_progress *progress = &self->batches->progress;
    drs_waiting_case kept;
    drs_status status = drs_waiting_add(progress, progress->finished, &kept, err);
    progress->objective += kept.objective;
    if (status == DRS_OK)
        status = finish_adding(self, 1, kept.lines, err);
    free(kept.lines);
    return status;
}

/* Only the order of the rows gives sums that do not depend on the groups. */
static drs_status add_in_order(batch *self, drs_error *err)
{
    const drs_case_progress *progress = &self->batches->progress;
    drs_status status = DRS_OK;
    for (int first = 0, end = 0; status == DRS_OK && progress->finished < self->run->problem->cases->rows->count;
         first = end) {
        while (end < self->batches->group_count && self->outcomes[end].has_finished &&
               self->outcomes[end].row == progress->finished + end - first)
            end++;
        if (end == first && !progress->waits[progress->finished])
            break;
        status = end > first ? add_groups(self, first, end, err) : add_waiting_case(self, err);
    }
    return status;
}

static void keep_the_rest(batch *self)
{
    drs_case_progress *progress = &self->batches->progress;
    const bool is_added = self->own.row < progress->finished;
    if (!is_added)
        let_wait(self);
    share_outcomes(self);
    for (const outcome *each = self->outcomes; each < self->outcomes + self->batches->group_count; each++)
        if (each->has_file && each->row >= progress->finished)
            progress->waits[each->row] = true;
    char *summary = is_added || self->own.has_file ? drs_case_summary(&self->mine) : NULL;
    self->batches->summaries = gather(self, summary);
    free(summary);
}

drs_status drs_take_batch(drs_run *run, bool *is_sound, drs_error *err)
{
    batch self = {.run = run,
                  .batches = run->batches,
                  .outcomes = drs_allocate((size_t)run->batches->group_count, sizeof(outcome))};
    const drs_status status = drs_comm_agree(run->comm, run_own_case(&self, err), err);
    share_outcomes(&self);
    drs_error cause;
    const drs_status added = add_in_order(&self, &cause);
    *is_sound = added == DRS_OK;
    if (*is_sound)
        keep_the_rest(&self);
    drs_case_close(&self.mine);
    free(self.lines);
    free(self.outcomes);
    return *is_sound ? status : DRS_FAIL(err, added, "%s", cause.message);
}
