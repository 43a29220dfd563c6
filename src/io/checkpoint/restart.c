#include "io/checkpoint/restart_state.h"

#include "base/memory.h"
#include "io/hdf5/layout.h"
#include "io/hdf5/sealed.h"
#include "model/axes.h"
#include "model/pattern.h"

#include <stdlib.h>
#include <string.h>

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

drs_status drs_restart_open_file(const drs_comm *comm, const drs_problem *problem, const char *path,
                                 const char *definition, bool is_named, drs_restart **out, drs_error *err)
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

    drs_status status =
        drs_comm_agree(comm, drs_comm_rank(comm) == 0 ? drs_restart_examine(restart, err) : DRS_OK, err);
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

bool drs_restart_is_in_series(const drs_restart *restart, const drs_output *output)
{
    char *path = drs_pattern_expand(output->file, restart->state.step);
    const bool is_in_series = drs_output_keeps_every_write(output) && drs_paths_are_same(path, restart->path);
    free(path);
    return is_in_series;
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
