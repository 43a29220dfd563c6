/* The second half of a transform: each block is transformed along z, and goes to the shells or to the sink. */
#include "spectrum/state.h"

#include "column/moves.h"

typedef struct {
    const drs_spectrum_kernels *kernels;
    drs_shells_launch launch;
} shells_task;

typedef struct {
    const drs_transform_request *request;
    drs_slice values;
    int64_t row_bytes;
    drs_box points; /* of the file */
} handover;

static drs_status run_shells(const void *payload, drs_queue *queue, drs_error *err)
{
    const shells_task *task = payload;
    return drs_spectrum_add_shells(task->kernels, queue, task->launch, err);
}

static drs_status run_clear(const void *payload, drs_queue *queue, drs_error *err)
{
    const handover *what = payload;
    return drs_queue_clear(queue, drs_slice_data(what->values), what->values.bytes, err);
}

static drs_status run_merge(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)queue, (void)err;
    const handover *what = payload;
    const double *rows = (const double *)drs_slice_data(what->values);
    for (int64_t n = 0; n < what->values.bytes / (int64_t)sizeof *rows; n++)
        what->request->sums[n % what->request->spectrum->shells] += rows[n];
    return DRS_OK;
}

static drs_status call_sink(void *argument, drs_error *err)
{
    const handover *what = argument;
    drs_status status = DRS_OK;
    for (int64_t z = what->points.low[2]; z < what->points.high[2] && status == DRS_OK; z++) {
        const drs_box row = drs_box_with_planes(what->points, (drs_planes){z, z + 1});
        const char *values = drs_slice_data(what->values) + (z - what->points.low[2]) * what->row_bytes;
        status = what->request->sink(what->request->context, &row, values, err);
    }
    return status;
}

static drs_status run_sink(const void *payload, drs_queue *queue, drs_error *err)
{
    (void)err;
    drs_queue_call(queue, call_sink, payload, sizeof(handover));
    return DRS_OK;
}

static void hand_over(const drs_share *share, drs_channel *channel, const drs_job *job, handover what,
                      drs_access access)
{
    *(handover *)drs_scheduler_add(share->column->rank->scheduler, channel, job, sizeof what, 0) = what;
    drs_scheduler_touch(share->column->rank->scheduler, what.values, access);
}

static drs_slice sums_of(drs_share *share, drs_spectra_use use, const drs_spectrum *spectrum)
{
    const int64_t rows = drs_shell_rows(drs_device_describe(share->column->device));
    return drs_share_slice(share, use, 0, 0, rows * spectrum->shells * (int64_t)sizeof(double));
}

static void add_to_shells(drs_share *share, const drs_spectrum *spectrum, drs_slice block, int64_t first, int64_t lines)
{
    static const drs_job job = {"shells", run_shells, true};
    const drs_column *column = share->column;
    const drs_slice sums = sums_of(share, DRS_SPECTRA_SUMS, spectrum);
    shells_task *task = drs_scheduler_add(column->rank->scheduler, column->channels.compute, &job, sizeof *task, 0);
    *task = (shells_task){&share->kernels,
                          {.block = drs_slice_data(block),
                           .pitch = share->plan->block_lines,
                           .first_line = first,
                           .lines = lines,
                           .sums = (double *)drs_slice_data(sums),
                           .shells = spectrum->shells}};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        task->launch.size[axis] = column->problem->grid.size[axis];
        task->launch.scale[axis] = spectrum->scale[axis];
    }
    drs_scheduler_touch(column->rank->scheduler, block, DRS_READ);
    drs_scheduler_touch(column->rank->scheduler, sums, DRS_WRITE);
}

static void write_block(drs_share *share, const drs_transform_request *request, drs_slice block, int64_t first,
                        int64_t lines)
{
    static const drs_job job = {"write", run_sink, true};
    const int64_t row_bytes = drs_share_row_bytes(share), planes = block.bytes / row_bytes;
    const int64_t most = share->plan->buffers[DRS_SPECTRA_RELAY].slot_bytes / row_bytes;
    for (int64_t z = 0; z < planes; z += most) {
        const int64_t count = drs_min(most, planes - z);
        const drs_slice relay = drs_share_slice(share, DRS_SPECTRA_RELAY, share->relays++, 0, count * row_bytes);
        drs_share_move(share, relay, (drs_slice){block.area, block.offset + z * row_bytes, relay.bytes});
        hand_over(share, request->channel, &job,
                  (handover){request, relay, row_bytes, {{2 * first, 0, z}, {2 * (first + lines), 1, z + count}}},
                  DRS_READ);
    }
}

static void play_block(drs_share *share, const drs_transform_request *request, int64_t number)
{
    const int64_t lines = drs_share_block_lines(share, share->number, number);
    const int64_t first = (share->number * share->plan->blocks + number) * share->plan->block_lines;
    if (lines == 0)
        return;
    const drs_slice kept = drs_share_store(share, number, (drs_planes){0, share->column->problem->grid.size[2]});
    const bool is_resident = kept.area->tier == DRS_TIER_DEVICE;
    const drs_slice block = is_resident ? kept : drs_share_slice(share, DRS_SPECTRA_BLOCKS, number, 0, kept.bytes);
    if (!is_resident)
        drs_share_move(share, block, kept);
    if (share->of_lines)
        drs_share_add_fft(share, share->of_lines, block, block, 0, lines);
    if (request->spectrum->shells > 0)
        add_to_shells(share, request->spectrum, block, first, lines);
    else
        write_block(share, request, block, first, lines);
}

void drs_play_blocks(drs_transform *transform, const drs_transform_request *request)
{
    static const drs_job clear = {"clear shells", run_clear, true}, merge = {"merge shells", run_merge, true};
    drs_share *first = transform->shares, *end = first + transform->count;
    drs_scheduler *scheduler = first->column->rank->scheduler;
    const bool has_shells = request->spectrum->shells > 0;
    for (drs_share *share = first; share < end && has_shells; share++)
        hand_over(share, share->column->channels.compute, &clear,
                  (handover){.values = sums_of(share, DRS_SPECTRA_SUMS, request->spectrum)}, DRS_WRITE);
    for (int64_t block = 0; block < first->plan->blocks && !drs_scheduler_is_abandoned(scheduler); block++) {
        for (drs_share *share = first; share < end; share++)
            play_block(share, request, block);
        drs_scheduler_pace(scheduler);
    }
    for (drs_share *share = first; share < end && has_shells; share++) {
        const drs_slice sums = sums_of(share, DRS_SPECTRA_HOST_SUMS, request->spectrum);
        drs_share_move(share, sums, sums_of(share, DRS_SPECTRA_SUMS, request->spectrum));
        hand_over(share, request->channel, &merge, (handover){.request = request, .values = sums}, DRS_READ);
    }
}
