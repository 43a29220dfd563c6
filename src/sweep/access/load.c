/* Gives the fields their first values, a chunk of planes at a time. */
#include "column/cells.h"
#include "column/held.h"
#include "column/moves.h"
#include "model/lower/region_cells.h"
#include "sweep/finite.h"

#include <string.h>

typedef struct {
    drs_box_reader *read;
    void *context;
    drs_box cells; /* unwrapped */
    drs_host_planes planes;
    char *packed;
} read_task;

typedef struct {
    const drs_column *column;
    const drs_program *program;
    drs_box cells;
    int32_t *not_finite;
    drs_field_ring rings[]; /* of the inputs, then of the results */
} initial_task;

static drs_status run_read(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue;
    const read_task *task = payload;
    const drs_column *column = task->planes.column;
    const int field = task->planes.field;
    const drs_planes kept = drs_column_kept(column, field, drs_planes_of(&task->cells));
    if (!drs_region_is_whole(column->problem->fields[field].region)) /* cells beside it may be kept too */
        memset(task->planes.data, 0, (size_t)((kept.high - kept.low) * drs_column_plane_bytes(column, field)));
    for (drs_region_walk walk = drs_region_walk_begin(column, field, &task->cells); drs_region_walk_next(&walk);) {
        drs_box inside;
        for (int axis = 0; axis < DRS_AXES; axis++) {
            inside.low[axis] = drs_wrap(walk.box.low[axis], column->problem->grid.size[axis]);
            inside.high[axis] = inside.low[axis] + drs_box_extent(&walk.box, axis);
        }
        const drs_status status = task->read(task->context, field, &inside, task->packed, err);
        if (status != DRS_OK)
            return status;
        drs_planes_scatter(&task->planes, &walk.box, &walk.box, task->packed);
    }
    return DRS_OK;
}

/* `request` has its reader and cells. Without `to`, the planes go to the field's home. */
static void read_into(drs_sweep *sweep, drs_column *column, int field, read_task request, const drs_plane_ring *to)
{
    static const drs_job job = {"read input", run_read, false};
    drs_scheduler *scheduler = sweep->rank.scheduler;
    const int64_t chunk_planes = sweep->plan.sizes.chunk_planes;
    const drs_planes all = drs_planes_of(&request.cells);
    for (int64_t z = all.low; z < all.high && !drs_scheduler_is_abandoned(scheduler); z += chunk_planes) {
        const drs_planes chunk = {z, drs_min(z + chunk_planes, all.high)};
        const drs_plane_ring planes = drs_take_staging(column, DRS_USE_INBOUND, field, chunk);
        const drs_plane_ring packed = drs_take_staging(column, DRS_USE_OUTBOUND, field, chunk);
        if (!planes.area)
            continue;
        request.cells = drs_box_with_planes(request.cells, chunk);
        request.planes = (drs_host_planes){column, field, z, planes.area->data + planes.offset};
        request.packed = packed.area->data + packed.offset;
        *(read_task *)drs_scheduler_add(scheduler, sweep->caller, &job, sizeof request, 0) = request;
        drs_column_touch(column, field, planes, chunk, DRS_WRITE);
        drs_column_touch(column, field, packed, chunk, DRS_WRITE);
        if (to)
            drs_move_planes(column, NULL, field, *to, planes, chunk);
        else
            drs_move_to_home(column, field, planes, chunk);
        drs_scheduler_pace(scheduler);
    }
}

static void read_fields(drs_sweep *sweep, drs_column *column, const drs_field_reader *loader)
{
    for (int f = 0; f < sweep->problem->field_count; f++) {
        const drs_field *field = &sweep->problem->fields[f];
        const bool from_state = field->updated && loader->read_state;
        if (!from_state && !(field->stored && field->input))
            continue;
        const read_task request = {.read = from_state ? loader->read_state : loader->read_input,
                                   .context = loader->context,
                                   .cells = field->updated ? column->site.owned : column->site.held};
        read_into(sweep, column, f, request, NULL);
    }
}

static drs_status run_initial(const void *payload, drs_queue *queue, drs_error *err)
{
    const initial_task *task = payload;
    return drs_kernels_initialise(task->column->kernels, queue, task->program, &task->cells, task->rings,
                                  task->rings + task->column->problem->field_count, task->not_finite, err);
}

/* The inputs of a program are its first arrays. */
static bool is_input(const drs_program *program, int array)
{
    return array < program->array_count && program->arrays[array].value == DRS_NO_NODE;
}

static drs_plane_ring result_ring(const drs_column *column, int field)
{
    return column->plan->tier == DRS_TIER_DEVICE ? drs_column_home(column, field)
                                                 : drs_column_buffer(column, DRS_USE_INITIAL_RING, field, 0);
}

static void add_initial_task(drs_sweep *sweep, const initial_task *fixed, drs_planes read, drs_slice flag)
{
    static const drs_job job = {"initial values", run_initial, false};
    const drs_column *column = fixed->column;
    const drs_program *program = fixed->program;
    const int count = sweep->problem->field_count;
    initial_task *task = drs_scheduler_add(sweep->rank.scheduler, column->channels.compute, &job,
                                           sizeof *task + 2 * (size_t)count * sizeof *task->rings, 0);
    *task = *fixed;
    for (int a = 0; is_input(program, a); a++) {
        const int f = program->arrays[a].field;
        const drs_plane_ring ring = drs_column_buffer(column, DRS_USE_INPUT_RING, f, 0);
        task->rings[f] = drs_kernel_ring(&ring);
        drs_column_touch(column, f, ring, read, DRS_READ);
    }
    for (int r = 0; r < program->result_count; r++) {
        const int f = program->arrays[program->results[r]].field;
        const drs_plane_ring ring = result_ring(column, f);
        task->rings[count + f] = drs_kernel_ring(&ring);
        drs_column_touch(column, f, ring, drs_planes_of(&fixed->cells), DRS_WRITE);
    }
    drs_scheduler_touch(sweep->rank.scheduler, flag, DRS_WRITE);
}

static void initialise_chunk(drs_sweep *sweep, drs_column *column, const drs_program *program,
                             const drs_field_reader *loader, drs_planes chunk, drs_slice flag)
{
    const int64_t reach[DRS_AXES] = {program->reach[0], program->reach[1], program->reach[2]};
    const drs_box cells = drs_box_with_planes(column->site.held, chunk),
                  read = drs_grid_widen(&sweep->problem->grid, &cells, reach);
    const drs_planes unread = {chunk.low == column->site.held.low[2] ? read.low[2] : chunk.low + reach[2],
                               read.high[2]};
    const read_task request = {loader->read_input, loader->context, .cells = drs_box_with_planes(read, unread)};
    for (int a = 0; is_input(program, a); a++) {
        const drs_plane_ring ring = drs_column_buffer(column, DRS_USE_INPUT_RING, program->arrays[a].field, 0);
        read_into(sweep, column, program->arrays[a].field, request, &ring);
    }
    add_initial_task(sweep, &(initial_task){column, program, cells, (int32_t *)drs_slice_data(flag)},
                     drs_planes_of(&read), flag);
    for (int r = 0; r < program->result_count && sweep->plan.tier != DRS_TIER_DEVICE; r++) {
        const int f = program->arrays[program->results[r]].field;
        drs_move_to_home(column, f, result_ring(column, f), chunk);
    }
    drs_scheduler_pace(sweep->rank.scheduler);
}

/* A chunk of each column at a time, so that all their devices are busy. */
static void initialise(drs_sweep *sweep, const drs_program *program, const drs_field_reader *loader)
{
    const drs_sizes *sizes = &sweep->plan.sizes;
    drs_slice flags[DRS_MOST_DEVICES] = {0};
    for (int c = 0; c < sweep->column_count; c++)
        flags[c] = drs_finite_take_flag(&sweep->columns[c]);
    for (int64_t z = 0; z < sizes->home_planes && !drs_scheduler_is_abandoned(sweep->rank.scheduler);
         z += sizes->chunk_planes)
        for (int c = 0; c < sweep->column_count; c++) {
            const drs_planes held = drs_planes_of(&sweep->columns[c].site.held);
            const drs_planes chunk =
                drs_planes_clip((drs_planes){held.low + z, held.low + z + sizes->chunk_planes}, held);
            if (!drs_planes_is_empty(chunk))
                initialise_chunk(sweep, &sweep->columns[c], program, loader, chunk, flags[c]);
        }
    for (int c = 0; c < sweep->column_count; c++)
        drs_finite_check(sweep, &sweep->columns[c], flags[c], drs_planes_of(&sweep->columns[c].site.owned), 0);
}

drs_status drs_sweep_load(drs_sweep *sweep, const drs_field_reader *loader, drs_error *err)
{
    const drs_program *program = loader->read_state ? &sweep->problem->initial_coefficients : &sweep->problem->initial;
    drs_sweep_forget_halos(sweep);
    drs_scheduler_begin(sweep->rank.scheduler, NULL, NULL);
    for (int c = 0; c < sweep->column_count; c++) {
        drs_column_reset_rings(&sweep->columns[c]);
        drs_held_reset(&sweep->columns[c]);
        read_fields(sweep, &sweep->columns[c], loader);
    }
    if (program->result_count > 0)
        initialise(sweep, program, loader);
    const drs_status status = drs_sweep_conclude(sweep, err);

    /* The figures are about advancing. */
    sweep->traffic = (drs_traffic){0};
    sweep->timeline.totals = (drs_device_times){0};
    sweep->compiling_s = sweep->running_s = sweep->output_s = sweep->spectra_s = sweep->disk_busy_s = 0;
    return status;
}
