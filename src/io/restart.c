/* While a file is examined, DRS_FAILED means that it is damaged, and DRS_BAD_INPUT that it is sound but will not do. */
#include "io/checkpoint.h"

#include "base/memory.h"
#include "io/definition.h"
#include "io/layout.h"
#include "io/sealed.h"
#include "model/axes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What rank 0 finds out for all. */
typedef struct {
    int64_t step;
    double time;
    bool is_checkpoint, stop_met;
    drs_element saved_as[DRS_MAX_FIELDS];
} summary;

struct drs_restart {
    const drs_problem *problem;
    char *path, *definition;
    bool is_fallback;
    hid_t file;
    summary saved;
    char *arrays[DRS_MAX_FIELDS];
    drs_input_spec specs[DRS_MAX_FIELDS];
    drs_input *fields[DRS_MAX_FIELDS];
};

#define REFUSE(file, ...) ((file)->status = DRS_FAIL((file)->err, DRS_BAD_INPUT, __VA_ARGS__))

static void read_header(drs_h5 *file, bool must_be_checkpoint, summary *saved)
{
    int version = 0;
    drs_h5_get(file, "/", "format_version", H5T_NATIVE_INT, 1, &version);
    if (file->status == DRS_OK && version > DRS_FORMAT_VERSION)
        REFUSE(file, "%s has format version %d, and this drsolve reads up to version %d", file->name, version,
               DRS_FORMAT_VERSION);
    drs_h5_get(file, "/", "step", H5T_NATIVE_INT64, 1, &saved->step);
    if (file->status == DRS_OK && saved->step < 0)
        REFUSE(file, "%s has a negative step", file->name);
    drs_h5_get(file, "/", "time", H5T_NATIVE_DOUBLE, 1, &saved->time);

    saved->is_checkpoint = drs_h5_has(file, DRS_DEFINITION_ARRAY);
    if (saved->is_checkpoint)
        drs_sealed_verify(file, DRS_FIELDS_GROUP "/");
    else if (file->status == DRS_OK && must_be_checkpoint)
        file->status = DRS_FAIL(file->err, DRS_FAILED, "it is not a checkpoint");
}

static void check_definition(drs_h5 *file, const drs_restart *restart, summary *saved)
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

    const char *condition = restart->problem->monitors.stop_when;
    if (condition && drs_h5_has(file, DRS_STOPPED_BY_ARRAY)) {
        char *met = drs_sealed_get_text(file, DRS_STOPPED_BY_ARRAY);
        saved->stop_met = strcmp(met, condition) == 0;
        free(met);
    }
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
    const char *name = restart->problem->fields[field].name, *array = restart->arrays[field];
    if (file->status == DRS_OK && !drs_h5_has(file, array))
        REFUSE(file, "%s does not hold the field `%s`, and a restart needs every updated field", file->name, name);

    size_t element_bytes = 0;
    char *found = format_size(drs_h5_get_shape(file, array, &element_bytes));
    char *needed = format_size(drs_layout_shape(grid, grid->size));
    if (file->status == DRS_OK && strcmp(found, needed) != 0)
        REFUSE(file, "%s holds `%s` on %s cells, but the grid has size %s", file->name, name, found, needed);
    restart->saved.saved_as[field] = element_bytes == sizeof(float) ? DRS_FLOAT32 : DRS_FLOAT64;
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

static drs_status examine(drs_restart *restart, drs_error *err)
{
    const drs_problem *problem = restart->problem;
    drs_h5 file = drs_h5_open(restart->path, err);
    restart->file = file.id;
    read_header(&file, restart->definition, &restart->saved);
    if (restart->definition)
        check_definition(&file, restart, &restart->saved);
    for (int field = 0; field < problem->field_count; field++)
        if (problem->fields[field].updated)
            check_field(&file, restart, field);
    check_geometry(&file, &problem->grid, "spacing", problem->grid.spacing);
    check_geometry(&file, &problem->grid, "origin", problem->grid.origin);
    return file.status;
}

/* Collective. */
static drs_status open_field(const drs_comm *comm, drs_restart *restart, int field, drs_error *err)
{
    const drs_grid *grid = &restart->problem->grid;
    drs_input_spec *spec = &restart->specs[field];
    *spec = (drs_input_spec){.path = restart->path, .dataset = restart->arrays[field]};
    for (int stated = 0; stated < grid->dimensions; stated++)
        spec->axes[stated] = drs_axis_of(grid, grid->dimensions - 1 - stated);
    drs_status status = drs_input_open(spec, grid, &restart->fields[field], err);

    uint64_t checksum = 0;
    if (status == DRS_OK && restart->saved.is_checkpoint)
        status = drs_input_checksum(restart->fields[field], restart->saved.saved_as[field], drs_comm_rank(comm),
                                    drs_comm_size(comm), &checksum, err);
    if (drs_comm_agree(comm, status, err) != DRS_OK)
        return DRS_FAILED;

    drs_comm_reduce_uint64(comm, DRS_COMM_SUM, &checksum, 1);
    drs_h5 file = drs_restart_file(restart, err);
    if (restart->saved.is_checkpoint && drs_comm_rank(comm) == 0)
        drs_sealed_expect(&file, spec->dataset, checksum);
    return drs_comm_agree(comm, file.status, err);
}

/* Collective. With a definition, the file must be a checkpoint that was made under it. */
static drs_status open_file(const drs_comm *comm, const drs_problem *problem, const char *path, const char *definition,
                            drs_restart **out, drs_error *err)
{
    drs_restart *restart = drs_allocate(1, sizeof *restart);
    restart->problem = problem;
    restart->path = drs_format("%s", path);
    restart->definition = definition ? drs_format("%s", definition) : NULL;
    restart->file = H5I_INVALID_HID;
    for (int field = 0; field < problem->field_count; field++)
        restart->arrays[field] = drs_format(DRS_FIELDS_GROUP "/%s", problem->fields[field].name);

    drs_status status = drs_comm_agree(comm, drs_comm_rank(comm) == 0 ? examine(restart, err) : DRS_OK, err);
    drs_comm_broadcast(comm, &restart->saved, sizeof restart->saved, 0);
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

drs_status drs_restart_open(const drs_comm *comm, const drs_problem *problem, const char *path, drs_restart **out,
                            drs_error *err)
{
    drs_error cause;
    if (open_file(comm, problem, path, NULL, out, &cause) == DRS_OK)
        return DRS_OK;
    if (is_out_of_memory(comm, err))
        return DRS_FAILED;
    return DRS_FAIL(err, DRS_BAD_INPUT, "cannot restart from %s: %s", path, cause.message);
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

drs_status drs_restart_find(const drs_comm *comm, const drs_problem *problem, drs_restart **out, drs_error *warning,
                            drs_error *err)
{
    *out = NULL;
    warning->message[0] = '\0';
    const drs_checkpoint_spec *spec = &problem->checkpoint;
    int age = spec->file ? next_candidate(comm, spec, 0) : -1;
    if (age < 0)
        return DRS_OK;
    char *definition = NULL;
    drs_status status = drs_definition_create(comm, problem, &definition, err);
    if (status != DRS_OK)
        return status;

    drs_error damage = {""};
    for (status = DRS_FAILED; status == DRS_FAILED && age >= 0; age = next_candidate(comm, spec, age + 1)) {
        char *path = drs_checkpoint_path(spec, age);
        status = open_file(comm, problem, path, definition, out, err);
        if (status == DRS_FAILED)
            note_damage(path, err, &damage);
        free(path);
    }
    free(definition);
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

void drs_restart_close(drs_restart *restart)
{
    if (!restart)
        return;
    for (int field = 0; field < DRS_MAX_FIELDS; field++) {
        drs_input_close(restart->fields[field]);
        free(restart->arrays[field]);
    }
    if (restart->file >= 0)
        H5Fclose(restart->file);
    free(restart->definition);
    free(restart->path);
    free(restart);
}

const char *drs_restart_path(const drs_restart *restart)
{
    return restart->path;
}

double drs_restart_time(const drs_restart *restart)
{
    return restart->saved.time;
}

int64_t drs_restart_step(const drs_restart *restart)
{
    return restart->saved.step;
}

bool drs_restart_stop_met(const drs_restart *restart)
{
    return restart->saved.stop_met;
}

drs_input *drs_restart_field(const drs_restart *restart, int field)
{
    return restart->fields[field];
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
