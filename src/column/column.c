#include "column/column.h"

#include "base/host.h"
#include "column/buffers.h"
#include "column/held.h"

#include <stdlib.h>

enum {
    /* Hashing less than this is quicker than waking a thread. */
    HANDOVER_BYTES = 512 << 10
};

static void add_channels(drs_column *column)
{
    drs_column_channels *channels = &column->channels;
    const drs_channel_kind hashing =
        column->plan->sizes.chunk_bytes < HANDOVER_BYTES ? DRS_CHANNEL_CALLER : DRS_CHANNEL_WORKER;
    const struct {
        drs_channel **channel;
        const char *name;
        drs_channel_kind kind;
        drs_wait cause;
    } table[] = {{&channels->read, "disk reads", DRS_CHANNEL_DISK, DRS_WAIT_DISK},
                 {&channels->decode, "checksums in", hashing, DRS_WAIT_DISK},
                 {&channels->upload, "uploads", DRS_CHANNEL_QUEUE, DRS_WAIT_UPLOAD},
                 {&channels->fetch, "carries in", DRS_CHANNEL_QUEUE, DRS_WAIT_UPLOAD},
                 {&channels->receive, "network in", DRS_CHANNEL_NETWORK, DRS_WAIT_HALO},
                 {&channels->unpack, "halos in", DRS_CHANNEL_QUEUE, DRS_WAIT_HALO},
                 {&channels->pull, "halos from peers", DRS_CHANNEL_QUEUE, DRS_WAIT_HALO},
                 {&channels->compute, "kernels", DRS_CHANNEL_QUEUE, DRS_WAIT_COUNT},
                 {&channels->pack, "halos out", DRS_CHANNEL_QUEUE, DRS_WAIT_HALO},
                 {&channels->margins, "margins out", DRS_CHANNEL_QUEUE, DRS_WAIT_HALO},
                 {&channels->receipts_in, "receipts in", DRS_CHANNEL_NETWORK, DRS_WAIT_HALO},
                 {&channels->receipts_out, "receipts out", DRS_CHANNEL_NETWORK, DRS_WAIT_HALO},
                 {&channels->park, "carries out", DRS_CHANNEL_QUEUE, DRS_WAIT_DOWNLOAD},
                 {&channels->views, "output downloads", DRS_CHANNEL_QUEUE, DRS_WAIT_OUTPUT},
                 {&channels->download, "downloads", DRS_CHANNEL_QUEUE, DRS_WAIT_DOWNLOAD},
                 {&channels->encode, "checksums out", hashing, DRS_WAIT_DISK},
                 {&channels->write, "disk writes", DRS_CHANNEL_DISK, DRS_WAIT_DISK}};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        drs_channel **channel = table[i].channel;
        const bool takes_halos = channel == &channels->unpack || channel == &channels->pull;
        const bool launches = takes_halos || channel == &channels->compute || channel == &channels->pack;
        const drs_channel_spec spec = {.name = table[i].name,
                                       .column = column->site.device,
                                       .kind = table[i].kind,
                                       .cause = table[i].cause,
                                       .device =
                                           table[i].kind == DRS_CHANNEL_WORKER ? column->rank->workers : column->device,
                                       .turn = launches ? &column->turn : NULL,
                                       .urgent = table[i].kind == DRS_CHANNEL_QUEUE && channel != &channels->compute,
                                       .any_order = takes_halos};
        *channel = drs_scheduler_add_channel(column->rank->scheduler, &spec);
    }
}

static drs_status reserve_memory(drs_column *column, drs_error *err)
{
    const drs_plan *plan = column->plan;
    const int node = drs_host_node_near(drs_device_describe(column->device)->pci_address);
    void *memory = NULL;
    drs_device_set_budget(column->device,
                          plan->machine.device_is_host ? plan->machine.host_bytes : plan->machine.device_bytes);
    drs_status status = drs_device_allocate(column->device, plan->sizes.tier_bytes[DRS_TIER_DEVICE], &memory, err);
    column->device_memory = memory;
    if (status == DRS_OK)
        status = drs_buffer_create(plan->sizes.tier_bytes[DRS_TIER_HOST], node, &column->rank->host_usage,
                                   &column->host_memory, err);
    if (status == DRS_OK)
        status = drs_device_pin(column->device, column->host_memory.data, column->host_memory.bytes, err);
    column->pinned = status == DRS_OK;
    return status;
}

static drs_status create_kernels(drs_column *column, const char *emit_folder, drs_error *err)
{
    const drs_operations *operations = &column->rank->table->demands->operations;
    drs_kernel_column shape = {column->plan->layout, column->site.stored, column->site.owned, operations->has_stages};
    drs_status status = drs_kernels_create(column->problem, column->device, &column->plan->kernel, &shape, emit_folder,
                                           &column->kernels, err);
    column->operation_kernels[0] = column->kernels;
    shape.takes_no_steps = false;
    for (int o = 0; o < operations->count && operations->has_stages && status == DRS_OK; o++) {
        const drs_operation *operation = &operations->items[o];
        const drs_kernel_choice choice = drs_plan_kernel(column->plan, o);
        const char *name = operation->stage->name;
        const char *kind = operations->legs ? "" : name ? "stage_" : "equations";
        char *folder = emit_folder ? drs_format("%s/%s%s", emit_folder, kind, name ? name : "") : NULL;
        status = drs_kernels_create(operation->problem, column->device, &choice, &shape, folder,
                                    &column->operation_kernels[o], err);
        free(folder);
    }
    return status;
}

drs_status drs_column_create(drs_column *column, int64_t scratch_offset, const char *emit_folder, drs_error *err)
{
    drs_status status = create_kernels(column, emit_folder, err);
    if (status == DRS_OK)
        status = reserve_memory(column, err);
    if (status != DRS_OK)
        return status;
    drs_column_cut_buffers(column, scratch_offset);
    add_channels(column);
    return DRS_OK;
}

void drs_column_release(drs_column *column)
{
    drs_column_release_buffers(column);
    drs_turn_disconnect(&column->turn);
    for (int o = 0; o < DRS_MAX_OPERATIONS; o++)
        if (column->operation_kernels[o] != column->kernels)
            drs_kernels_destroy(column->operation_kernels[o]);
    drs_kernels_destroy(column->kernels);
    if (column->pinned)
        drs_device_unpin(column->device, column->host_memory.data);
    drs_buffer_destroy(&column->host_memory);
    drs_held_destroy(column);
    if (column->device_memory)
        drs_device_free(column->device, column->device_memory);
}
