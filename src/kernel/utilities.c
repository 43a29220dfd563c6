#include "kernel/utilities.h"

#include "kernel/compile/source.h"

#include <stdlib.h>

enum {
    THREADS = 256,
    BLOCKS_PER_PROCESSOR = 8,
    ITEMS_PER_THREAD = 4
};

drs_status drs_utilities_load(drs_element real, drs_device *device, const char *emit_folder, drs_utilities *out,
                              drs_error *err)
{
    *out = (drs_utilities){.processors = drs_device_describe(device)->processors};
    drs_status status = drs_source_load_plain("utility_kernels.h", real, device, emit_folder, &out->module, err);
    const char *const names[] = {"drs_move_boxes", "drs_compare", "drs_sample", "drs_drain"};
    drs_function **const functions[] = {&out->move, &out->compare, &out->sample, &out->drain};
    for (size_t f = 0; f < sizeof names / sizeof *names && status == DRS_OK; f++)
        status = drs_module_function(out->module, names[f], functions[f], err);
    return status;
}

void drs_utilities_release(drs_utilities *utilities)
{
    drs_module_unload(utilities->module);
    *utilities = (drs_utilities){0};
}

static drs_status launch_for(const drs_utilities *utilities, drs_queue *queue, drs_function *function, int64_t items,
                             const void *parameters, size_t bytes, drs_error *err)
{
    if (items == 0)
        return DRS_OK;
    const int64_t wanted = drs_divide_up(items, (int64_t)THREADS * ITEMS_PER_THREAD);
    const drs_launch_shape shape = {drs_min(wanted, (int64_t)utilities->processors * BLOCKS_PER_PROCESSOR), THREADS, 0,
                                    false};
    return drs_queue_launch(queue, function, &shape, parameters, bytes, err);
}

static int64_t cells_of(const drs_move *move)
{
    return move->extent[0] * move->extent[1] * move->extent[2];
}

drs_status drs_utilities_move(const drs_utilities *utilities, drs_queue *queue, const drs_move *moves, int count,
                              drs_error *err)
{
    drs_status status = DRS_OK;
    for (int next = 0; next < count && status == DRS_OK;) {
        drs_move_launch launch = {0};
        int64_t largest = 0;
        for (; next < count && launch.count < DRS_MOVES_PER_LAUNCH; next++) {
            largest = drs_max(largest, cells_of(&moves[next]));
            if (cells_of(&moves[next]))
                launch.moves[launch.count++] = moves[next];
        }
        status = launch_for(utilities, queue, utilities->move, largest, &launch, sizeof launch, err);
    }
    return status;
}

drs_status drs_utilities_compare(const drs_utilities *utilities, drs_queue *queue, const drs_compare_launch *launch,
                                 drs_error *err)
{
    return launch_for(utilities, queue, utilities->compare, cells_of(&launch->pair), launch, sizeof *launch, err);
}

drs_status drs_utilities_sample(const drs_utilities *utilities, drs_queue *queue, const drs_sample_launch *launch,
                                drs_error *err)
{
    return launch_for(utilities, queue, utilities->sample, launch->count, launch, sizeof *launch, err);
}

drs_status drs_utilities_drain(const drs_utilities *utilities, drs_queue *queue, const drs_drain_launch *launch,
                               drs_error *err)
{
    return launch_for(utilities, queue, utilities->drain, launch->count, launch, sizeof *launch, err);
}

static drs_move_side side_of(const drs_strip *strip)
{
    return (drs_move_side){.corner = strip->corner,
                           .pitch = strip->pitch,
                           .plane_cells = strip->plane_cells,
                           .x_step = 1,
                           .z_step = 1,
                           .first_plane = (int)drs_wrap(strip->first_plane, drs_max(strip->planes, 1)),
                           .planes = (int)strip->planes};
}

drs_move drs_move_of_strips(const drs_strip_copy *copy)
{
    return (drs_move){
        side_of(&copy->to), side_of(&copy->from), {copy->extent[0], copy->extent[1], copy->extent[2]}, copy->element};
}
