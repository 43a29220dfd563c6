/* Whether a saved state suits the problem, and what it says of itself. */
#include "io/checkpoint/restart_state.h"

#include "base/memory.h"
#include "io/checkpoint/definition.h"
#include "io/checkpoint/journal.h"
#include "io/hdf5/layout.h"
#include "io/hdf5/sealed.h"
#include "model/axes.h"
#include "model/meaning.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define REFUSE(file, ...) ((file)->status = DRS_FAIL((file)->err, DRS_BAD_INPUT, __VA_ARGS__))

static drs_header read_header(drs_h5 *file, drs_saved_state *state)
{
    const drs_header header = drs_layout_read_header(file);
    if (file->status == DRS_OK && header.version > DRS_FORMAT_VERSION)
        REFUSE(file, "%s has format version %d, and this drsolve reads up to version %d", file->name, header.version,
               DRS_FORMAT_VERSION);
    if (file->status == DRS_OK && (header.step < 0 || header.time_base.step < 0 || !isfinite(header.time)))
        REFUSE(file, "%s has a negative step, or a time that is not finite", file->name);
    state->step = header.step;
    state->time = header.time;
    state->time_base = header.time_base;
    state->is_checkpoint = drs_h5_has(file, DRS_DEFINITION_ARRAY);
    if (file->status == DRS_OK && !state->is_checkpoint && !state->is_named)
        file->status = DRS_FAIL(file->err, DRS_FAILED, "it is not a checkpoint");
    return header;
}

/* A checkpoint may have been parted from its journal. Whoever names it still gets its fields. */
static bool verify_records(drs_h5 *file, bool is_named)
{
    const bool has_journal = drs_h5_has(file, DRS_JOURNAL_ARRAY);
    char *journal = has_journal ? drs_sealed_get_text(file, DRS_JOURNAL_ARRAY) : NULL;
    drs_sealed_verify(file, DRS_FIELDS_GROUP "/");
    const bool are_sound = file->status == DRS_OK;
    if (!are_sound && has_journal && is_named)
        file->status = DRS_OK;
    else if (!are_sound && has_journal)
        drs_error_set(file->err, "%s; its records lie in %s, and --restart %s would go on without them",
                      file->err->message, journal, file->name);
    free(journal);
    return are_sound;
}

static void check_definition(drs_h5 *file, const drs_restart *restart)
{
    char *definition = drs_sealed_get_text(file, DRS_DEFINITION_ARRAY);
    char *changes = drs_definition_compare(definition, restart->definition);
    if (file->status == DRS_OK && changes[0])
        REFUSE(file,
               "the checkpoint %s belongs to another problem:%s\n"
               "Use --fresh to start again, --restart %s to go on with the changes, or another checkpoint file.",
               file->name, changes, file->name);
    free(changes);
    free(definition);
}

/* Version 1 has no checksums of what was recorded, but it has the run file. */
static drs_meanings meanings_of_version_1(drs_h5 *file, const drs_restart *restart)
{
    char *text = drs_sealed_get_text(file, DRS_RUN_FILE_ARRAY);
    drs_problem *saved = drs_problem_parse_saved(restart->problem->path, text);
    drs_meanings meanings = saved ? drs_problem_meanings(saved) : (drs_meanings){0};
    if (saved && saved->steps != restart->state.step && !drs_h5_has(file, DRS_STOPPED_BY_ARRAY))
        meanings.records = 0;
    drs_problem_destroy(saved);
    free(text);
    return meanings;
}

static drs_meanings read_meanings(drs_h5 *file)
{
    drs_meanings meanings = {0};
    drs_h5_get(file, "/", DRS_MONITORS_MEANING, H5T_NATIVE_UINT64, 1, &meanings.monitors);
    drs_h5_get(file, "/", DRS_STOP_MEANING, H5T_NATIVE_UINT64, 1, &meanings.stop);
    if (drs_h5_has_attribute(file, "/", DRS_FINISHED_MEANING))
        drs_h5_get(file, "/", DRS_FINISHED_MEANING, H5T_NATIVE_UINT64, 1, &meanings.records);
    return meanings;
}

static void examine_checkpoint(drs_h5 *file, int version, drs_restart *restart)
{
    drs_saved_state *state = &restart->state;
    restart->has_records = verify_records(file, state->is_named);
    if (!state->is_named)
        check_definition(file, restart);
    if (file->status != DRS_OK)
        return;
    const drs_meanings saved = version == 1 ? meanings_of_version_1(file, restart) : read_meanings(file);
    const drs_meanings wanted = drs_problem_meanings(restart->problem);
    restart->monitors_meaning = saved.monitors;
    if (state->is_named)
        return;
    state->stop_is_new = saved.stop != wanted.stop;
    state->stop_met = !state->stop_is_new && drs_h5_has(file, DRS_STOPPED_BY_ARRAY);
    state->gave_up = drs_h5_has(file, DRS_GAVE_UP_ARRAY);
    state->is_finished = saved.records == wanted.records;
}

static void check_place(drs_h5 *file, drs_restart *restart)
{
    const drs_problem *problem = restart->problem;
    restart->is_at_home = !restart->state.is_named;
    for (int age = 0; restart->state.is_checkpoint && age < problem->checkpoint.keep; age++) {
        char *path = drs_checkpoint_path(&problem->checkpoint, age);
        restart->is_at_home |= drs_paths_are_same(path, restart->path);
        free(path);
    }
    for (int output = 0; output < problem->output_count; output++)
        restart->is_at_home |= drs_restart_is_in_series(restart, &problem->outputs[output]);
    if (file->status == DRS_OK && !restart->is_at_home && drs_problem_writes_file(problem, restart->path))
        REFUSE(file, "this run would overwrite it: restart from a copy, or give the result another name");
}

static void continue_history(drs_h5 *file, drs_restart *restart)
{
    char *saved = drs_history_read(file);
    /* All files of version 1 look alike, so only its place can tell that one belongs with those that are here. */
    if (strcmp(saved, DRS_UNKNOWN_HISTORY) == 0 && !restart->is_at_home) {
        free(saved);
        saved = drs_history_extend("", 0, drs_history_cause(restart->path));
    }
    /* A program may have written to the fields since, which a run that only resumes does not undo. */
    const bool is_unchanged = !restart->state.is_named && strcmp(saved, DRS_UNKNOWN_HISTORY) != 0;
    restart->history = is_unchanged
                           ? drs_format("%s", saved)
                           : drs_history_extend(saved, restart->state.step + 1, drs_history_cause(restart->definition));
    free(saved);
}

static char *format_size(drs_h5_shape shape)
{
    const hsize_t *size = shape.size;
    if (shape.rank == 3)
        return drs_format("%" PRIu64 " x %" PRIu64 " x %" PRIu64, (uint64_t)size[2], (uint64_t)size[1],
                          (uint64_t)size[0]);
    return drs_format("%" PRIu64 " x %" PRIu64, (uint64_t)size[1], (uint64_t)size[0]);
}

static void check_field(drs_h5 *file, drs_restart *restart, int field)
{
    const drs_grid *grid = &restart->problem->grid;
    const char *name = restart->problem->fields[field].name, *array = restart->fields[field].array;
    if (file->status == DRS_OK && !drs_h5_has(file, array))
        REFUSE(file, "%s does not hold the field `%s`, and a restart needs every updated field", file->name, name);

    size_t element_bytes = 0;
    char *found = format_size(drs_h5_get_shape(file, array, &element_bytes));
    char *needed = format_size(drs_layout_shape(grid, grid->size));
    if (file->status == DRS_OK && strcmp(found, needed) != 0)
        REFUSE(file, "%s holds `%s` on %s cells, but the grid has size %s", file->name, name, found, needed);
    restart->saved_as[field] = element_bytes == sizeof(float) ? DRS_FLOAT32 : DRS_FLOAT64;
    free(needed);
    free(found);
}

static void check_geometry(drs_h5 *file, const drs_grid *grid, const char *name, const double expected[DRS_AXES])
{
    if (!drs_h5_has_attribute(file, "/", name))
        return;
    double found[DRS_AXES] = {0};
    drs_h5_get(file, "/", name, H5T_NATIVE_DOUBLE, grid->dimensions, found);
    for (int user_axis = 0; user_axis < grid->dimensions && file->status == DRS_OK; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        if (found[user_axis] != expected[axis])
            REFUSE(file, "%s has %s %.17g along %c, but the grid has %.17g", file->name, name, found[user_axis],
                   drs_axis_letter(grid, axis), expected[axis]);
    }
}

static void check_origin(drs_h5 *file, const drs_grid *grid)
{
    double stagger[DRS_AXES] = {0}, origin[DRS_AXES] = {0};
    if (drs_h5_has_attribute(file, "/", "stagger"))
        drs_h5_get(file, "/", "stagger", H5T_NATIVE_DOUBLE, grid->dimensions, stagger);
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        origin[axis] = grid->origin[axis] + stagger[user_axis] * grid->spacing[axis];
    }
    check_geometry(file, grid, "origin", origin);
}

drs_status drs_restart_examine(drs_restart *restart, drs_error *err)
{
    const drs_problem *problem = restart->problem;
    drs_h5 file = drs_h5_open(restart->path, err);
    restart->file = file.id;
    const drs_header header = read_header(&file, &restart->state);
    if (file.status == DRS_OK && restart->state.is_checkpoint)
        examine_checkpoint(&file, header.version, restart);
    for (int field = 0; field < problem->field_count; field++)
        if (problem->fields[field].updated)
            check_field(&file, restart, field);
    check_geometry(&file, &problem->grid, "spacing", problem->grid.spacing);
    check_origin(&file, &problem->grid);
    check_place(&file, restart);
    continue_history(&file, restart);
    if (file.status == DRS_OK && drs_h5_has(&file, DRS_HELD_ARRAY))
        restart->held = drs_sealed_get_text(&file, DRS_HELD_ARRAY);
    return file.status;
}
