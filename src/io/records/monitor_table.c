#include "io/records/monitor_table.h"

#include "base/host_files.h"
#include "base/memory.h"
#include "io/disk/files.h"
#include "io/hdf5/sealed.h"
#include "model/meaning.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char IN_CHECKPOINT[] = "/monitor";

struct drs_monitor_table {
    const drs_problem *problem;
    drs_claim *claim;
    const char *name; /* for messages */
    char *header, *temporary, *label;
    int fd;
    int64_t lines;            /* with the header */
    int64_t bytes, last_step; /* -1 before the first row */
    int64_t marked_bytes;     /* for the next checkpoint */
    bool has_its_name;
};

static char *format_header(const drs_monitors *monitors)
{
    drs_text text;
    FILE *stream = drs_text_open(&text);
    fputs("step,time", stream);
    for (int monitor = 0; monitor < monitors->count; monitor++)
        fprintf(stream, ",%s", monitors->names[monitor]); /* identifiers need no quotes */
    fputc('\n', stream);
    return drs_text_close(&text);
}

static char *format_row(const drs_problem *problem, int64_t step, const double *values)
{
    drs_text text;
    FILE *stream = drs_text_open(&text);
    fprintf(stream, "%" PRId64 ",%.17g", step, drs_problem_time(problem, step));
    /* The sign of a NaN differs between machines. */
    for (int monitor = 0; monitor < problem->monitors.count; monitor++)
        fprintf(stream, ",%.17g", isnan(values[monitor]) ? NAN : values[monitor]);
    fputc('\n', stream);
    return drs_text_close(&text);
}

static drs_status append_line(drs_monitor_table *table, const char *line, drs_error *err)
{
    const int64_t bytes = (int64_t)strlen(line);
    if (drs_file_write(table->fd, line, bytes, table->bytes)) {
        table->bytes += bytes;
        table->lines++;
        return DRS_OK;
    }
    const drs_status status = drs_file_fail(table->name, err);
    /* Half a number would read as another number. */
    return ftruncate(table->fd, table->bytes) == 0 ? status : drs_file_fail(table->name, err);
}

/* `path` gets a name to free(), or NULL if the file is in memory. */
static int open_temporary(drs_claim *claim, char **path)
{
    *path = claim ? drs_claim_temporary(claim) : NULL;
    return claim ? open(*path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : memfd_create("monitors", MFD_CLOEXEC);
}

drs_status drs_monitor_table_create(const drs_problem *problem, drs_claim *claim, drs_monitor_table **out,
                                    drs_error *err)
{
    const drs_monitors *monitors = &problem->monitors;
    drs_monitor_table *table = *out = drs_allocate(1, sizeof *table);
    *table = (drs_monitor_table){.problem = problem,
                                 .claim = claim,
                                 .name = monitors->file ? monitors->file
                                         : claim        ? problem->checkpoint.file
                                                        : "the monitor table",
                                 .header = format_header(monitors),
                                 .last_step = -1};
    table->fd = open_temporary(claim, &table->temporary);
    return table->fd < 0 ? drs_file_fail(table->name, err) : append_line(table, table->header, err);
}

void drs_monitor_table_destroy(drs_monitor_table *table)
{
    if (!table)
        return;
    if (table->fd >= 0)
        close(table->fd);
    free(table->temporary);
    free(table->label);
    free(table->header);
    free(table);
}

/* Closes the stream, which may be NULL. */
static drs_status copy_rows(drs_monitor_table *table, FILE *stream, int64_t last_step, bool *continued, drs_error *err)
{
    if (!stream)
        return DRS_OK;
    char *line = NULL;
    size_t capacity = 0;
    drs_status status = DRS_OK;
    *continued = getline(&line, &capacity, stream) > 0 && strcmp(line, table->header) == 0;
    while (*continued && status == DRS_OK && getline(&line, &capacity, stream) > 0 && strchr(line, '\n')) {
        const int64_t step = strtoll(line, NULL, 10);
        if (step > last_step)
            break;
        status = append_line(table, line, err);
        table->last_step = step;
    }
    if (ferror(stream))
        status = DRS_FAIL(err, DRS_FAILED, "cannot read the earlier rows of %s: %m", table->name);
    free(line);
    fclose(stream);
    return status;
}

static drs_status copy_saved_rows(drs_monitor_table *table, drs_h5 *restart, int64_t last_step, bool *continued,
                                  drs_error *err)
{
    char *temporary = NULL;
    FILE *stream = fdopen(open_temporary(table->claim, &temporary), "w+");
    drs_status status = stream ? DRS_OK : drs_file_fail(table->name, err);
    if (stream) {
        const int64_t bytes = (int64_t)drs_h5_get_shape(restart, IN_CHECKPOINT, NULL).size[0];
        drs_sealed_get_file(restart, IN_CHECKPOINT, H5T_NATIVE_UINT8, bytes, fileno(stream), 0);
        status = copy_rows(table, stream, last_step, continued, err);
    }
    if (temporary)
        unlink(temporary);
    free(temporary);
    return restart->status != DRS_OK ? restart->status : status;
}

static char *label_path(const char *file)
{
    char *real = drs_follow_links(file);
    const char *name = basename(real);
    char *path = drs_format("%.*s.%s.drsolve-label", (int)(name - real), real, name);
    free(real);
    return path;
}

/* Why the table's own file cannot be continued, or NULL. */
static const char *find_misfit(const drs_problem *problem, const drs_continuation *from)
{
    char *path = label_path(problem->monitors.file), *label = drs_file_read_text(path);
    /* Release 0.1 wrote no label, and its table went with its checkpoint. */
    const char *end = label ? strchr(label, '\n') : NULL;
    const uint64_t meaning = end ? strtoull(label, NULL, 16) : from->monitors_meaning;
    const bool agrees = drs_history_agrees(end ? end + 1 : DRS_UNKNOWN_HISTORY, from->history, from->step);
    free(label);
    free(path);
    if (!agrees)
        return "is of another run";
    if (meaning == 0)
        return "does not say which monitors it holds";
    return meaning == drs_problem_meanings(problem).monitors ? NULL : "holds other monitors than this run records";
}

drs_status drs_monitor_table_resume(drs_monitor_table *table, drs_h5 *restart, const drs_continuation *from,
                                    drs_moves *moves, drs_error *err)
{
    const drs_monitors *monitors = &table->problem->monitors;
    const int64_t step = from->step;
    const bool has_row = from->is_last_step || step == 0 || (monitors->every > 0 && step % monitors->every == 0);
    const int64_t last_step = has_row ? step : step - 1;
    bool continued = false;
    drs_status status = DRS_OK;
    if (from->has_records && from->monitors_meaning == drs_problem_meanings(table->problem).monitors &&
        drs_h5_has(restart, IN_CHECKPOINT))
        status = copy_saved_rows(table, restart, last_step, &continued, err);
    if (status != DRS_OK || !monitors->file)
        return status;
    const char *misfit = find_misfit(table->problem, from);
    if (!misfit && !continued)
        status = copy_rows(table, fopen(monitors->file, "re"), last_step, &continued, err);
    if (status == DRS_OK && (misfit || !continued))
        status = drs_moves_set_aside(moves, monitors->file, misfit ? misfit : "has other columns", err);
    return status;
}

/* A label never describes another table, even for a moment. */
static drs_status publish(drs_monitor_table *table, drs_error *err)
{
    const char *file = table->problem->monitors.file;
    char *path = label_path(file), *old = drs_file_read_text(path), *temporary = drs_claim_temporary(table->claim);
    const bool is_labelled = old && strcmp(old, table->label) == 0;
    if (!is_labelled && !table->has_its_name)
        unlink(path);
    drs_status status = table->has_its_name ? DRS_OK : drs_replace(table->temporary, file, err);
    table->has_its_name = status == DRS_OK;
    if (status == DRS_OK && !is_labelled)
        status = drs_file_publish_text(temporary, path, table->label, err);
    free(temporary);
    free(old);
    free(path);
    return status;
}

static drs_status take_name(drs_monitor_table *table, drs_error *err)
{
    return table->has_its_name || !table->problem->monitors.file || table->last_step < 0 ? DRS_OK : publish(table, err);
}

drs_status drs_monitor_table_set_history(drs_monitor_table *table, const char *history, drs_error *err)
{
    free(table->label);
    table->label = drs_format("%016" PRIx64 "\n%s", drs_problem_meanings(table->problem).monitors, history);
    return table->has_its_name ? publish(table, err) : DRS_OK;
}

drs_status drs_monitor_table_add(drs_monitor_table *table, int64_t step, const double *values, drs_error *err)
{
    if (step <= table->last_step)
        return DRS_OK;
    char *row = format_row(table->problem, step, values);
    const drs_status status = append_line(table, row, err);
    free(row);
    if (status != DRS_OK)
        return status;
    table->last_step = step;
    return take_name(table, err);
}

drs_status drs_monitor_table_flush(drs_monitor_table *table, drs_error *err)
{
    if (table->has_its_name && fsync(table->fd) != 0)
        return drs_file_fail(table->name, err);
    return take_name(table, err);
}

void drs_monitor_table_mark(drs_monitor_table *table)
{
    table->marked_bytes = table->bytes;
}

int64_t drs_monitor_table_bytes(const drs_monitor_table *table)
{
    return table->marked_bytes;
}

void drs_monitor_table_save(const drs_monitor_table *table, drs_h5 *checkpoint, drs_journal *journal)
{
    drs_journal_put(journal, checkpoint, IN_CHECKPOINT, H5T_NATIVE_UINT8,
                    (drs_h5_shape){1, {(hsize_t)table->marked_bytes}}, (drs_rows){.fd = table->fd});
}

int64_t drs_monitor_table_count(const drs_monitor_table *table)
{
    return table->lines - 1;
}

drs_status drs_monitor_table_read(const drs_monitor_table *table, int64_t *steps, double *times, double *values,
                                  drs_error *err)
{
    char *text = calloc((size_t)table->bytes + 1, 1);
    if (!text || !drs_file_read(table->fd, text, table->bytes, 0)) {
        drs_error_set(err, "cannot read the rows of %s: %m", table->name);
        free(text);
        return DRS_FAILED;
    }
    char *rest = strchrnul(text, '\n');
    for (int64_t row = 0; row < drs_monitor_table_count(table); row++, rest = strchrnul(rest, '\n')) {
        steps[row] = strtoll(rest, &rest, 10);
        times[row] = strtod(rest + (*rest == ','), &rest);
        for (int monitor = 0; monitor < table->problem->monitors.count; monitor++)
            *values++ = *rest == ',' ? strtod(rest + 1, &rest) : NAN;
    }
    free(text);
    return DRS_OK;
}
