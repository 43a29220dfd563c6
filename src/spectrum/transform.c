#include "spectrum/state.h"

#include "column/moves.h"
#include "exchange/transport.h"
#include "plan/memory/spectra.h"

#include <stdlib.h>

static drs_copy_list list_all_columns(const drs_column *column)
{
    const drs_plan *plan = column->plan;
    drs_copy_list list = {0};
    int index[DRS_AXES];
    for (index[2] = 0; index[2] < drs_plan_cuts(plan, 2); index[2]++)
        for (index[1] = 0; index[1] < drs_plan_cuts(plan, 1); index[1]++)
            for (index[0] = 0; index[0] < drs_plan_cuts(plan, 0); index[0]++) {
                const drs_site site = drs_plan_site(column->problem, plan, index);
                if (drs_box_cells(&site.owned) == 0)
                    continue;
                list.peers = drs_grow(list.peers, (size_t)list.peer_count, sizeof site);
                list.peers[list.peer_count++] = site;
            }
    return list;
}

static void find_peers(drs_transform *transform, drs_share *share, const drs_column *columns)
{
    const drs_site *peers = share->exchange->list.peers;
    share->peers = share->exchange->list.peer_count;
    share->direct = drs_allocate((size_t)share->peers, sizeof(drs_share *));
    for (int peer = 0; peer < share->peers; peer++) {
        const drs_column *direct = share->exchange->routes[peer].direct;
        share->direct[peer] = direct ? &transform->shares[direct - columns] : NULL;
        share->number = direct == share->column ? peer : share->number;
        share->members += peers[peer].index[2] == peers[0].index[2];
    }
}

static void keep_on_disk(drs_share *share, drs_spectra_use use, drs_spectra_use checksums, int64_t plane_bytes)
{
    drs_area *area = &share->areas[use];
    area->plane_bytes = area->trim.plane_bytes = plane_bytes;
    area->checksums = &share->areas[checksums];
}

static void cut_areas(drs_share *share)
{
    for (drs_spectra_use use = 0; use < DRS_SPECTRA_USES; use++) {
        const drs_spectra_buffer *buffer = &share->plan->buffers[use];
        const drs_area *all = drs_column_pool(share->column, (drs_use)(DRS_USE_DEVICE_SPECTRA + buffer->tier));
        share->areas[use] = (drs_area){.tier = buffer->tier,
                                       .data = all->data ? all->data + buffer->offset : NULL,
                                       .bytes = buffer->slots * buffer->slot_bytes,
                                       .disk_offset = all->disk_offset + buffer->offset};
    }
    if (share->plan->tier == DRS_TIER_DISK) {
        keep_on_disk(share, DRS_SPECTRA_STORE, DRS_SPECTRA_STORE_CHECKSUMS, drs_share_row_bytes(share));
        keep_on_disk(share, DRS_SPECTRA_VALUES, DRS_SPECTRA_VALUE_CHECKSUMS, share->plan->value_plane_bytes);
    }
}

static drs_channel *add_mail_channel(const drs_column *column, const char *name, drs_channel_kind kind)
{
    const drs_channel_spec spec = {.name = name,
                                   .column = column->site.device,
                                   .kind = kind,
                                   .cause = DRS_WAIT_DISK,
                                   .device = column->rank->workers,
                                   .any_order = true};
    return drs_scheduler_add_channel(column->rank->scheduler, &spec);
}

static drs_status create_ffts(drs_share *share, drs_error *err)
{
    const drs_column *column = share->column;
    const drs_grid *grid = &column->problem->grid;
    const int64_t *size = grid->size, lines = share->plan->block_lines;
    const bool gathers = share->members > 1;
    drs_fft_shape shape = {.kind = DRS_FFT_LINES, .real = grid->real, .length = size[2], .pitch = lines, .most = lines};
    drs_status status = size[2] > 1 ? drs_fft_create(column->device, &shape, &share->of_lines, err) : DRS_OK;
    shape = (drs_fft_shape){DRS_FFT_PLANES,
                            grid->real,
                            size[0],
                            column->plan->layout.pitch,
                            size[1],
                            column->plan->layout.plane_cells,
                            share->plan->chunk_planes};
    if (status == DRS_OK && !gathers)
        status = drs_fft_create(column->device, &shape, &share->of_rings, err);
    shape.pitch = size[0];
    shape.plane_cells =
        gathers ? drs_round_up(size[0] * size[1], 2) : share->plan->value_plane_bytes / drs_share_real_bytes(share);
    if (status == DRS_OK && (gathers || share->areas[DRS_SPECTRA_VALUES].bytes > 0))
        status = drs_fft_create(column->device, &shape, &share->of_packed, err);
    return status;
}

drs_status drs_transform_create(const drs_comm *comm, drs_column *columns, int count, drs_transform **out,
                                drs_error *err)
{
    drs_transform *transform = *out = drs_allocate(1, sizeof *transform);
    *transform = (drs_transform){.comm = comm,
                                 .shares = drs_allocate((size_t)count, sizeof(drs_share)),
                                 .exchanges = drs_allocate((size_t)count, sizeof(drs_exchange)),
                                 .count = count};
    drs_status status = DRS_OK;
    for (int c = 0; c < count && status == DRS_OK; c++) {
        drs_share *share = &transform->shares[c];
        drs_column *column = &columns[c];
        transform->exchanges[c] = drs_exchange_among(comm, column, list_all_columns(column), columns, count);
        *share = (drs_share){.column = column, .plan = &column->plan->spectra, .exchange = &transform->exchanges[c]};
        find_peers(transform, share, columns);
        cut_areas(share);
        if (share->plan->tier == DRS_TIER_DISK && share->peers > 1) {
            share->mail_checksums = add_mail_channel(column, "checksums of spectra", DRS_CHANNEL_WORKER);
            share->mail_writes = add_mail_channel(column, "disk writes of spectra", DRS_CHANNEL_DISK);
        }
        status = drs_spectrum_kernels_load(column->problem->grid.real, column->device, &share->kernels, err);
        if (status == DRS_OK)
            status = create_ffts(share, err);
    }
    return status;
}

void drs_transform_connect(drs_transform *transform, const drs_machine *machine)
{
    transform->is_connected = drs_transport_connect(transform->comm, machine, transform->exchanges, transform->count);
}

void drs_transform_destroy(drs_transform *transform)
{
    if (!transform)
        return;
    if (transform->is_connected)
        drs_transport_disconnect(transform->comm, transform->exchanges, transform->count);
    for (int c = 0; c < transform->count; c++) {
        drs_share *share = &transform->shares[c];
        drs_fft_destroy(share->of_rings);
        drs_fft_destroy(share->of_packed);
        drs_fft_destroy(share->of_lines);
        drs_spectrum_kernels_release(&share->kernels);
        for (drs_spectra_use use = 0; use < DRS_SPECTRA_USES; use++)
            drs_tracker_release(&share->areas[use].tracker);
        free(share->direct);
        drs_exchange_release(&transform->exchanges[c]);
    }
    free(transform->exchanges);
    free(transform->shares);
    free(transform);
}

drs_slice drs_share_store(drs_share *share, int64_t block, drs_planes planes)
{
    const int64_t row_bytes = drs_share_row_bytes(share);
    const int64_t first = block * share->column->problem->grid.size[2] + planes.low;
    return drs_share_slice(share, DRS_SPECTRA_STORE, 0, first * row_bytes, (planes.high - planes.low) * row_bytes);
}

int64_t drs_share_block_lines(const drs_share *share, int peer, int64_t block)
{
    const int64_t first = (peer * share->plan->blocks + block) * share->plan->block_lines;
    return drs_max(drs_min(drs_spectrum_lines(&share->column->problem->grid) - first, share->plan->block_lines), 0);
}

drs_plane_ring drs_share_values(drs_share *share)
{
    const drs_box *owned = &share->column->site.owned;
    return (drs_plane_ring){&share->areas[DRS_SPECTRA_VALUES], 0, share->plan->value_plane_bytes,
                            drs_box_extent(owned, 2), -owned->low[2]};
}

void drs_share_move(drs_share *share, drs_slice to, drs_slice from)
{
    drs_column *column = share->column;
    const drs_area *disk = to.area->tier == DRS_TIER_DISK ? to.area : from.area;
    if (disk->tier != DRS_TIER_DISK) {
        drs_move_slice(column, to.area->tier == from.area->tier ? column->channels.pack : NULL, to, from);
        return;
    }
    const int64_t most = drs_round_down(share->plan->buffers[DRS_SPECTRA_RELAY].slot_bytes, disk->plane_bytes);
    for (int64_t done = 0; done < to.bytes; done += most) {
        const int64_t bytes = drs_min(to.bytes - done, most);
        const drs_slice relay = drs_share_slice(share, DRS_SPECTRA_RELAY, share->relays++, 0, bytes);
        drs_move_slice(column, NULL, relay, (drs_slice){from.area, from.offset + done, bytes});
        drs_move_slice(column, NULL, (drs_slice){to.area, to.offset + done, bytes}, relay);
    }
}

typedef struct {
    drs_fft *fft;
    const void *from;
    void *to;
    int64_t count;
} fft_task;

static drs_status run_fft(const void *payload, drs_queue *queue, drs_error *err)
{
    const fft_task *task = payload;
    return drs_fft_run(task->fft, queue, task->from, task->to, task->count, err);
}

void drs_share_add_fft(drs_share *share, drs_fft *fft, drs_slice to, drs_slice from, int64_t skipped_bytes,
                       int64_t count)
{
    static const drs_job job = {"transform", run_fft, true};
    drs_scheduler *scheduler = share->column->rank->scheduler;
    *(fft_task *)drs_scheduler_add(scheduler, share->column->channels.compute, &job, sizeof(fft_task), 0) =
        (fft_task){fft, drs_slice_data(from) + skipped_bytes, drs_slice_data(to), count};
    drs_scheduler_touch(scheduler, from, DRS_READ);
    drs_scheduler_touch(scheduler, to, DRS_WRITE);
}

static drs_share *share_of(drs_transform *transform, const drs_column *column)
{
    return &transform->shares[column - transform->shares->column];
}

drs_slice drs_transform_begin_values(drs_transform *transform, const drs_column *column, drs_planes *planes)
{
    drs_share *share = share_of(transform, column);
    const drs_box *owned = &column->site.owned;
    const drs_plane_ring values = drs_share_values(share);
    const bool is_packed =
        drs_box_extent(owned, 0) * drs_box_extent(owned, 1) * drs_share_real_bytes(share) == values.plane_bytes;
    const int64_t passing = share->plan->passing_planes;
    planes->high = drs_min(planes->high, planes->low + (!is_packed ? 1 : passing > 0 ? passing : values.planes));
    const drs_slice kept = drs_ring_slice(&values, *planes);
    if (passing == 0)
        return kept;
    return drs_area_take(drs_column_pool(column, DRS_USE_PASSING_VALUES), kept.bytes, drs_share_real_bytes(share));
}

void drs_transform_end_values(drs_transform *transform, const drs_column *column, drs_planes planes, drs_slice values)
{
    drs_share *share = share_of(transform, column);
    const drs_plane_ring kept = drs_share_values(share);
    if (values.area != kept.area)
        drs_share_move(share, drs_ring_slice(&kept, planes), values);
}

void drs_transform_play(drs_transform *transform, const drs_transform_request *request)
{
    if (transform->count == 0)
        return;
    drs_play_rounds(transform, request->field);
    drs_play_blocks(transform, request);
}
