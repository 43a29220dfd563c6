/* While a file is examined, DRS_FAILED means that it is damaged, and DRS_BAD_INPUT that it is sound but will not do. */
#include "io/checkpoint/checkpoint.h"

#include "base/memory.h"
#include "io/checkpoint/definition.h"
#include "io/checkpoint/journal.h"
#include "io/checkpoint/restart_note.h"
#include "io/hdf5/layout.h"
#include "io/hdf5/sealed.h"
#include "model/axes.h"
#include "model/meaning.h"
#include "model/pattern.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *array;
    drs_input_spec spec;
    drs_input *input;
} saved_field;

struct drs_restart {
    const drs_problem *problem;
    char *path, *definition;
    bool is_fallback;

    /* What rank 0 finds out for all. */
    drs_saved_state state;
    drs_element *saved_as; /* by field */
    char *held;            /* or NULL */

    /* On rank 0. */
    hid_t file;
    char *history; /* of the run that goes on from it */
    bool is_at_home, has_records;
    uint64_t monitors_meaning;

    saved_field *fields;
};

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

bool drs_restart_is_in_series(const drs_restart *restart, const drs_output *output)
{
    char *path = drs_pattern_expand(output->file, restart->state.step);
    const bool is_in_series = drs_output_keeps_every_write(output) && drs_paths_are_same(path, restart->path);
    free(path);
    return is_in_series;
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

static drs_status examine(drs_restart *restart, drs_error *err)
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

/* Collective. */
static drs_status open_field(const drs_comm *comm, drs_restart *restart, int field, drs_error *err)
{
    const drs_grid *grid = &restart->problem->grid;
    drs_input_spec *spec = &restart->fields[field].spec;
    *spec = (drs_input_spec){.path = restart->path, .dataset = restart->fields[field].array};
    for (int stated = 0; stated < grid->dimensions; stated++)
        spec->axes[stated] = drs_axis_of(grid, grid->dimensions - 1 - stated);
    drs_status status = drs_input_open(spec, grid, &restart->fields[field].input, err);

    drs_h5 file = drs_restart_file(restart, err);
    struct {
        int count;
        drs_box items[DRS_MOST_CONFINED_BOXES];
    } boxes = {0};
    if (status == DRS_OK && restart->state.is_checkpoint && drs_comm_rank(comm) == 0) {
        boxes.count = drs_layout_read_boxes(&file, spec->dataset, grid, boxes.items);
        status = file.status;
    }
    drs_comm_broadcast(comm, &boxes, sizeof boxes, 0);
    uint64_t checksum = 0;
    for (int n = 0; n < boxes.count && status == DRS_OK; n++)
        status = drs_input_checksum(restart->fields[field].input, &boxes.items[n], restart->saved_as[field],
                                    drs_comm_rank(comm), drs_comm_size(comm), &checksum, err);
    if (drs_comm_agree(comm, status, err) != DRS_OK)
        return DRS_FAILED;

    drs_comm_reduce_uint64(comm, DRS_COMM_SUM, &checksum, 1);
    if (restart->state.is_checkpoint && drs_comm_rank(comm) == 0)
        drs_sealed_expect(&file, spec->dataset, checksum);
    return drs_comm_agree(comm, file.status, err);
}

/* Collective. */
static void share_held_values(const drs_comm *comm, drs_restart *restart)
{
    size_t bytes = restart->held ? strlen(restart->held) + 1 : 0;
    drs_comm_broadcast(comm, &bytes, sizeof bytes, 0);
    if (bytes == 0)
        return;
    restart->held = restart->held ? restart->held : drs_allocate(bytes, 1);
    drs_comm_broadcast(comm, restart->held, bytes, 0);
}

/* Collective. Unless it is named, the file must be a checkpoint that was made under the definition. */
static drs_status open_file(const drs_comm *comm, const drs_problem *problem, const char *path, const char *definition,
                            bool is_named, drs_restart **out, drs_error *err)
{
    drs_restart *restart = drs_allocate(1, sizeof *restart);
    restart->problem = problem;
    restart->fields = drs_allocate(problem->field_count, sizeof *restart->fields);
    restart->saved_as = drs_allocate(problem->field_count, sizeof *restart->saved_as);
    restart->path = drs_format("%s", path);
    restart->definition = drs_format("%s", definition);
    restart->state.is_named = is_named;
    restart->file = H5I_INVALID_HID;
    for (int field = 0; field < problem->field_count; field++)
        restart->fields[field].array = drs_format(DRS_FIELDS_GROUP "/%s", problem->fields[field].name);

    drs_status status = drs_comm_agree(comm, drs_comm_rank(comm) == 0 ? examine(restart, err) : DRS_OK, err);
    drs_comm_broadcast(comm, &restart->state, sizeof restart->state, 0);
    drs_comm_broadcast(comm, restart->saved_as, problem->field_count * sizeof *restart->saved_as, 0);
    share_held_values(comm, restart);
    for (int field = 0; field < problem->field_count && status == DRS_OK; field++)
        if (problem->fields[field].updated)
            status = open_field(comm, restart, field, err);
    if (status != DRS_OK) {
        drs_restart_close(restart);
        restart = NULL;
    }
    *out = restart;
    return status;
}

/* Collective. Once memory has run out every agreement fails, which says nothing about the file. */
static bool is_out_of_memory(const drs_comm *comm, drs_error *err)
{
    return drs_comm_agree(comm, DRS_OK, err) != DRS_OK;
}

/* Collective. */
static drs_status open_named(const drs_comm *comm, const drs_problem *problem, const char *path, const char *definition,
                             drs_restart **out, drs_error *err)
{
    drs_error cause;
    if (open_file(comm, problem, path, definition, true, out, &cause) == DRS_OK)
        return DRS_OK;
    if (is_out_of_memory(comm, err))
        return DRS_FAILED;
    return DRS_FAIL(err, DRS_BAD_INPUT, "cannot restart from %s: %s", path, cause.message);
}

drs_status drs_restart_open(const drs_comm *comm, const drs_problem *problem, const char *path, drs_restart **out,
                            drs_error *err)
{
    *out = NULL;
    char *definition = NULL;
    drs_status status = drs_definition_create(comm, problem, &definition, err);
    if (status == DRS_OK)
        status = open_named(comm, problem, path, definition, out, err);
    free(definition);
    return status;
}

/* Collective. */
static drs_status open_noted(const drs_comm *comm, const drs_problem *problem, const char *definition,
                             drs_restart **out, drs_error *err)
{
    char path[PATH_MAX] = "";
    drs_status status = DRS_OK;
    if (drs_comm_rank(comm) == 0)
        status = drs_restart_note_read(&problem->checkpoint, definition, path, sizeof path, err);
    status = drs_comm_agree(comm, status, err);
    drs_comm_broadcast(comm, path, sizeof path, 0);
    if (status != DRS_OK)
        return status;
    status = open_named(comm, problem, path, definition, out, err);
    if (status == DRS_BAD_INPUT)
        drs_error_set(err, "%s\nThis run began with --restart, and has no checkpoint yet. Use --fresh to start again.",
                      err->message);
    return status;
}

/* Collective. */
static int next_candidate(const drs_comm *comm, const drs_checkpoint_spec *spec, int age)
{
    int found = drs_comm_rank(comm) == 0 ? drs_checkpoint_next(spec, age) : -1;
    drs_comm_broadcast(comm, &found, sizeof found, 0);
    return found;
}

static void note_damage(const char *path, const drs_error *cause, drs_error *damage)
{
    const drs_error earlier = *damage;
    drs_error_set(damage, "%s%sthe checkpoint %s is damaged (%s)", earlier.message, earlier.message[0] ? "\n" : "",
                  path, cause->message);
}

/* Collective. */
static drs_status open_newest(const drs_comm *comm, const drs_problem *problem, const char *definition, int age,
                              drs_restart **out, drs_error *warning, drs_error *err)
{
    const drs_checkpoint_spec *spec = &problem->checkpoint;
    drs_error damage = {""};
    drs_status status = DRS_FAILED;
    for (; status == DRS_FAILED && age >= 0; age = next_candidate(comm, spec, age + 1)) {
        char *path = drs_checkpoint_path(spec, age);
        status = open_file(comm, problem, path, definition, false, out, err);
        if (status == DRS_FAILED)
            note_damage(path, err, &damage);
        free(path);
    }
    if (status == DRS_FAILED && is_out_of_memory(comm, err))
        return DRS_FAILED;
    if (status == DRS_FAILED)
        return DRS_FAIL(err, DRS_BAD_INPUT, "%s\nNo sound checkpoint is left. Use --fresh to start again.",
                        damage.message);
    if (status == DRS_OK && damage.message[0]) {
        (*out)->is_fallback = true;
        drs_error_set(warning, "%s; using %s instead", damage.message, (*out)->path);
    }
    return status;
}

drs_status drs_restart_find(const drs_comm *comm, const drs_problem *problem, drs_restart **out, drs_error *warning,
                            drs_error *err)
{
    *out = NULL;
    warning->message[0] = '\0';
    const drs_checkpoint_spec *spec = &problem->checkpoint;
    if (!spec->file)
        return DRS_OK;
    bool has_note = drs_comm_rank(comm) == 0 && drs_restart_note_exists(spec);
    drs_comm_broadcast(comm, &has_note, sizeof has_note, 0);
    const int age = next_candidate(comm, spec, 0);
    if (age < 0 && !has_note)
        return DRS_OK;
    char *definition = NULL;
    drs_status status = drs_definition_create(comm, problem, &definition, err);
    if (status == DRS_OK)
        status = has_note ? open_noted(comm, problem, definition, out, err)
                          : open_newest(comm, problem, definition, age, out, warning, err);
    free(definition);
    return status;
}

void drs_restart_close(drs_restart *restart)
{
    if (!restart)
        return;
    for (int field = 0; field < restart->problem->field_count; field++) {
        drs_input_close(restart->fields[field].input);
        free(restart->fields[field].array);
    }
    if (restart->file >= 0)
        H5Fclose(restart->file);
    free(restart->fields);
    free(restart->saved_as);
    free(restart->held);
    free(restart->history);
    free(restart->definition);
    free(restart->path);
    free(restart);
}

const char *drs_restart_path(const drs_restart *restart)
{
    return restart->path;
}

const drs_saved_state *drs_restart_state(const drs_restart *restart)
{
    return &restart->state;
}

drs_saved_time drs_restart_time(const drs_restart *restart)
{
    return (drs_saved_time){restart->state.step, restart->state.time, restart->state.time_base, restart->held};
}

bool drs_restart_follows(const drs_comm *comm, const drs_restart *checkpoint, const drs_restart *start)
{
    const drs_saved_state *state = &checkpoint->state;
    bool follows = !state->is_named && (!start || start->state.step <= state->step);
    if (drs_comm_rank(comm) == 0) {
        char *initial = drs_history_extend("", 0, drs_history_cause(checkpoint->definition));
        follows &= strcmp(checkpoint->history, start ? start->history : initial) == 0;
        free(initial);
    }
    drs_comm_broadcast(comm, &follows, sizeof follows, 0);
    return follows;
}

drs_continuation drs_restart_continuation(const drs_restart *restart)
{
    const drs_saved_state *state = &restart->state;
    return (drs_continuation){.history = restart->history,
                              .path = restart->path,
                              .step = state->step,
                              .is_last_step =
                                  state->step >= restart->problem->steps || state->stop_met || state->gave_up,
                              .is_repeat = !state->is_named,
                              .is_at_home = restart->is_at_home,
                              .has_records = restart->has_records,
                              .monitors_meaning = restart->monitors_meaning};
}

drs_input *drs_restart_field(const drs_restart *restart, int field)
{
    return restart->fields[field].input;
}

drs_h5 drs_restart_file(const drs_restart *restart, drs_error *err)
{
    return (drs_h5){.id = restart->file, .name = restart->path, .verb = "read", .err = err};
}

const char *drs_restart_definition(const drs_restart *restart)
{
    return restart->definition;
}

bool drs_restart_is_fallback(const drs_restart *restart)
{
    return restart->is_fallback;
}
