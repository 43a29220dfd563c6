#include "io/series.h"

#include "base/host_files.h"
#include "base/memory.h"
#include "io/disk/files.h"
#include "io/picture/picture.h"
#include "io/xdmf.h"
#include "model/pattern.h"

#include <stdlib.h>
#include <string.h>

enum {
    LISTED_PER_UNLISTED = 32
};

struct drs_series {
    const drs_problem *problem;
    const drs_output *output;
    drs_claim *claim;
    drs_arena arena;
    drs_contents contents; /* of the files that this run writes */
    drs_xdmf_entry *entries;
    size_t count, unlisted;
};

drs_series *drs_series_create(const drs_problem *problem, const drs_output *output, drs_claim *claim)
{
    drs_series *series = drs_allocate(1, sizeof *series);
    *series = (drs_series){.problem = problem,
                           .output = output,
                           .claim = claim,
                           .contents = drs_layout_contents(&problem->grid, drs_output_file_view(output))};
    return series;
}

void drs_series_destroy(drs_series *series)
{
    if (!series)
        return;
    drs_arena_release(&series->arena);
    free(series->entries);
    free(series);
}

static void append(drs_series *series, drs_xdmf_entry entry)
{
    series->entries = drs_grow(series->entries, series->count, sizeof entry);
    series->entries[series->count++] = entry;
    series->unlisted++;
}

static bool is_multiple(int64_t step, int64_t every)
{
    return every > 0 && step % every == 0;
}

typedef enum {
    FOREIGN,
    OF_ANOTHER_HISTORY, /* or it shows something else under the same name */
    OF_THIS_HISTORY
} descent;

/* A snapshot that is only there because an earlier run ended at it is not listed, as an unbroken run has none. */
static descent survey_snapshot(drs_series *series, const drs_continuation *from, const char *path, int64_t step)
{
    drs_error ignored;
    drs_h5 file = drs_h5_open(path, &ignored);
    if (file.status != DRS_OK) /* a network file system may fail in passing */
        file = drs_h5_open(path, &ignored);
    const drs_header header = drs_layout_read_header(&file);
    char *history = drs_history_read(&file);
    const bool agrees = drs_history_agrees(history, from->history, step) && (step <= from->step || from->is_repeat) &&
                        drs_layout_means_the_same(&file, series->output);
    free(history);
    const bool is_due = is_multiple(step, header.every) || header.interval > 0 ||
                        (series->output->interval == 0 && is_multiple(step, series->output->every)) ||
                        (step == from->step && from->is_last_step);
    if (file.status == DRS_OK && header.step == step && agrees && step <= from->step && is_due) {
        const drs_contents *contents = drs_layout_read_contents(&file, &series->contents, &series->arena);
        if (file.status == DRS_OK)
            append(series, (drs_xdmf_entry){step, header.time, contents});
    }
    if (drs_h5_close(&file) != DRS_OK || header.step != step)
        return FOREIGN;
    return agrees ? OF_THIS_HISTORY : OF_ANOTHER_HISTORY;
}

/* A picture does not say where it comes from, but those of other histories were retired when this one began. */
static descent survey_picture(const drs_output *output, const drs_continuation *from, const char *path, int64_t step)
{
    if (drs_replace_is_foreign(path, DRS_FILE_PICTURE))
        return FOREIGN;
    const bool is_kept = from->is_at_home && (step <= from->step || from->is_repeat);
    return is_kept && drs_picture_means_the_same(path, output) ? OF_THIS_HISTORY : OF_ANOTHER_HISTORY;
}

static drs_status survey_file(drs_series *series, const drs_continuation *from, const char *path, drs_moves *moves,
                              drs_error *err)
{
    const drs_output *output = series->output;
    int64_t step = 0;
    if (!drs_pattern_matches(output->file, path, &step))
        return DRS_OK;
    const bool is_ours = drs_problem_may_write(series->problem, drs_output_grain(output), step);
    const bool is_written = is_ours && step > from->step;
    const bool is_restart = from->path && drs_paths_are_same(path, from->path);
    if (is_written && drs_is_link(path) && (is_restart || drs_problem_uses_file(series->problem, path)))
        return DRS_FAIL(err, DRS_BAD_INPUT, "cannot write %s: it links to another file that this run reads or writes",
                        path);
    const descent found =
        output->is_picture ? survey_picture(output, from, path, step) : survey_snapshot(series, from, path, step);
    if (found == OF_ANOTHER_HISTORY && is_restart)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "cannot restart from %s: its series would now show something else under the same name. Restart "
                        "from a copy, or give the output another name",
                        path);
    if (found == OF_ANOTHER_HISTORY && (is_ours || !drs_problem_uses_file(series->problem, path))) {
        if (is_written || !drs_is_link(path))
            return drs_moves_retire(moves, path, err);
        drs_moves_set_link_aside(moves, path, "leads to a snapshot of another run");
    }
    if (found == FOREIGN && is_written)
        return drs_moves_set_aside(moves, path, "is not a snapshot that drsolve wrote under that name", err);
    return is_written ? drs_replace_check(path, err) : DRS_OK;
}

static int by_step(const void *a, const void *b)
{
    const int64_t first = ((const drs_xdmf_entry *)a)->step, second = ((const drs_xdmf_entry *)b)->step;
    return (first > second) - (first < second);
}

drs_status drs_series_survey(drs_series *series, const drs_continuation *from, drs_moves *moves, drs_error *err)
{
    const drs_output *output = series->output;
    drs_status status =
        output->series_file ? drs_moves_clear(moves, output->series_file, DRS_FILE_SERIES, err) : DRS_OK;
    if (status != DRS_OK)
        return status;
    if (!drs_output_keeps_every_write(output))
        return drs_moves_clear(moves, output->file, output->is_picture ? DRS_FILE_PICTURE : DRS_FILE_RESULT, err);

    series->count = series->unlisted = 0;
    glob_t found = drs_file_find(output->file);
    for (size_t i = 0; i < found.gl_pathc && status == DRS_OK; i++)
        status = survey_file(series, from, found.gl_pathv[i], moves, err);
    globfree(&found);
    if (series->count > 0)
        qsort(series->entries, series->count, sizeof *series->entries, by_step);
    else if (status == DRS_OK && output->series_file) /* it lists files that are going */
        status = drs_moves_retire(moves, output->series_file, err);
    return status;
}

drs_status drs_series_flush(drs_series *series, drs_error *err)
{
    if (series->unlisted == 0 || !series->output->series_file)
        return DRS_OK;
    const char *pattern = series->output->file, *path = series->output->series_file;
    drs_claim *own = NULL;
    drs_status status = drs_claim_beside(series->claim, path, &own, err);
    if (status != DRS_OK)
        return status;
    char *temporary = drs_claim_temporary(own ? own : series->claim);
    FILE *stream = fopen(temporary, "we");
    if (stream)
        drs_xdmf_print(stream, pattern + drs_pattern_folder_length(pattern), series->entries, series->count);
    status = stream && drs_file_close_stream(stream) ? drs_replace(temporary, path, err) : drs_file_fail(path, err);
    free(temporary);
    drs_claim_release(own);
    if (status == DRS_OK)
        series->unlisted = 0;
    return status;
}

drs_status drs_series_add(drs_series *series, int64_t step, drs_error *err)
{
    if (!series->output->series_file)
        return DRS_OK;
    if (!drs_output_keeps_every_write(series->output))
        series->count = 0;
    const bool replaces = series->count > 0 && series->entries[series->count - 1].step == step;
    series->count -= replaces;
    append(series, (drs_xdmf_entry){step, drs_problem_time(series->problem, step), &series->contents});
    return replaces || series->unlisted * LISTED_PER_UNLISTED >= series->count ? drs_series_flush(series, err) : DRS_OK;
}

/* The names whose files are retired, beside them or where their links lead. */
static char **find_retired(const char *file, drs_arena *arena, size_t *count)
{
    char *pattern = drs_format("%s" DRS_RETIRED_SUFFIX, file);
    glob_t plain = drs_file_find(pattern), all = drs_file_find(file);
    char **paths = drs_arena_allocate(arena, plain.gl_pathc + all.gl_pathc, sizeof *paths);
    for (size_t i = 0; i < plain.gl_pathc; i++) {
        const int length = (int)(strlen(plain.gl_pathv[i]) - strlen(DRS_RETIRED_SUFFIX));
        paths[(*count)++] = drs_arena_adopt(arena, drs_format("%.*s", length, plain.gl_pathv[i]));
    }
    for (size_t i = 0; i < all.gl_pathc; i++)
        if (drs_is_link(all.gl_pathv[i]) && drs_replace_has_retired(all.gl_pathv[i]))
            paths[(*count)++] = drs_arena_adopt(arena, drs_follow_links(all.gl_pathv[i]));
    globfree(&all);
    globfree(&plain);
    free(pattern);
    return paths;
}

drs_status drs_series_keep_retired(const drs_series *series, int64_t step, drs_error *warning, drs_error *err)
{
    drs_arena arena = {0};
    size_t count = 0;
    char **paths = find_retired(series->output->file, &arena, &count);
    drs_status status = DRS_OK;
    for (size_t i = 0; i < count && status == DRS_OK; i++) {
        const char *path = paths[i];
        char *kept = drs_replace_keep_retired(path, step);
        if (!kept)
            status = DRS_FAIL(err, DRS_FAILED, "cannot set %s" DRS_RETIRED_SUFFIX " aside: %m", path);
        else if (i == 0)
            drs_error_set(warning, "%s%s%s: another run left %zu that this one did not replace, now set aside like %s",
                          warning->message, warning->message[0] ? "\n" : "", series->output->file, count, kept);
        free(kept);
    }
    drs_arena_release(&arena);
    return status;
}
