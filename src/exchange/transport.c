#include "exchange/transport.h"

#include "column/moves.h"

#include <math.h>
#include <stdlib.h>

/* MPI interleaves the messages in flight, so that all would arrive last. A few short ones at a time arrive in order,
 * and still keep the link full while each waits for leave to go. Over TCP that leave queues behind what the peer is
 * sending, so that the two would take turns. A slow link can afford chunks so short that they need none. */
enum {
    MESSAGES_IN_FLIGHT = 4,
    EAGER_CHUNK_BYTES = 60 << 10,
    LEAST_CHUNK_BYTES = 128 << 10,
    MOST_CHUNK_BYTES = 2 << 20
};

static const double shortest_chunk_s = 2e-3, latencies_per_chunk = 2, shortest_eager_chunk_s = 200e-6;

/* Returns whether it could import them all. */
static bool import_peers(drs_exchange *exchange, const drs_memory_offer *offers)
{
    const drs_column *column = exchange->column;
    for (int peer = 0; peer < exchange->list.peer_count; peer++) {
        const drs_site *site = &exchange->list.peers[peer];
        drs_route *route = &exchange->routes[peer];
        const drs_memory_offer *offer = &offers[route->rank * column->plan->machine.devices_per_rank + site->device];
        if (site->seat == column->site.seat || route->leaves_node)
            continue;
        route->memory = offer->exported ? drs_device_import(column->device, &offer->handle) : NULL;
        if (!route->memory)
            return false;
    }
    return true;
}

bool drs_transport_connect(const drs_comm *comm, const drs_machine *machine, drs_exchange *exchanges, int count)
{
    if (machine->links.peer_bytes_per_s <= 0 || machine->ranks <= machine->nodes)
        return false;
    drs_memory_offer *mine = drs_allocate((size_t)machine->devices_per_rank, sizeof *mine);
    drs_memory_offer *all = drs_allocate((size_t)machine->ranks * (size_t)machine->devices_per_rank, sizeof *all);
    for (int c = 0; c < count; c++) {
        const drs_column *column = exchanges[c].column;
        drs_memory_offer *offer = &mine[column->site.device];
        offer->exported = drs_device_export(column->device, column->device_memory, &offer->handle);
    }
    drs_comm_allgather(comm, mine, (size_t)machine->devices_per_rank * sizeof *mine, all);

    int64_t imported = true;
    for (int c = 0; c < count && imported; c++)
        imported = import_peers(&exchanges[c], all);
    drs_comm_reduce_int64(comm, DRS_COMM_MIN, &imported, 1);
    if (!imported)
        drs_transport_disconnect(comm, exchanges, count);
    free(all);
    free(mine);
    return imported;
}

void drs_transport_disconnect(const drs_comm *comm, drs_exchange *exchanges, int count)
{
    for (drs_exchange *exchange = exchanges; exchange < exchanges + count; exchange++)
        for (drs_route *route = exchange->routes; route < exchange->routes + exchange->list.peer_count; route++) {
            if (route->memory)
                drs_device_unimport(exchange->column->device, route->memory);
            route->memory = NULL;
        }
    /* Memory must not be freed while another rank still has it imported. */
    drs_comm_barrier(comm);
}

/* Only the memory that the table of buffers cuts is exported, and not the rings of column/held.h. */
static const char *imported_memory(const drs_exchange *exchange, int peer, const drs_area *area)
{
    const drs_column *column = exchange->column;
    const uintptr_t offset = (uintptr_t)area->data - (uintptr_t)column->device_memory;
    const bool is_exported =
        area->tier == DRS_TIER_DEVICE && offset < (uintptr_t)column->plan->sizes.tier_bytes[DRS_TIER_DEVICE];
    return is_exported ? exchange->routes[peer].memory : NULL;
}

bool drs_transport_needs_mailbox(const drs_exchange *exchange, int peer, const drs_area *area)
{
    return area->tier != DRS_TIER_HOST && !imported_memory(exchange, peer, area);
}

/* Receipts take the next tag. */
static int tag_between(const drs_plan *plan, const drs_site *to, const drs_site *from)
{
    const int tag = 2 * (to->device * plan->machine.devices_per_rank + from->device);
    assert(tag + 1 < DRS_COMM_TAGS);
    return tag;
}

static int64_t chunk_bytes(const drs_plan *plan)
{
    const drs_links *links = &plan->machine.links;
    if (links->network_bytes_per_s > 0 && EAGER_CHUNK_BYTES / links->network_bytes_per_s > shortest_eager_chunk_s)
        return EAGER_CHUNK_BYTES;
    const double bytes =
        links->network_bytes_per_s * fmax(shortest_chunk_s, latencies_per_chunk * links->network_latency_s);
    return drs_round_up((int64_t)fmax(LEAST_CHUNK_BYTES, fmin(bytes, MOST_CHUNK_BYTES)), LEAST_CHUNK_BYTES);
}

static drs_slice chunk_at(const drs_plan *plan, drs_slice whole, int64_t offset)
{
    return (drs_slice){whole.area, whole.offset + offset, drs_min(whole.bytes - offset, chunk_bytes(plan))};
}

static drs_channel *channel_to(drs_exchange *exchange, int peer)
{
    const drs_channel_spec spec = {.name = "network out",
                                   .column = exchange->column->site.device,
                                   .kind = DRS_CHANNEL_NETWORK,
                                   .cause = DRS_WAIT_HALO,
                                   .most_messages = MESSAGES_IN_FLIGHT};
    drs_route *route = &exchange->routes[peer];
    if (!route->sends)
        route->sends = drs_scheduler_add_channel(exchange->column->rank->scheduler, &spec);
    return route->sends;
}

/* The disk moves whole planes, so it does not go by chunks. */
static void send_chunks(drs_exchange *exchange, int peer, int tag, drs_channel *download, drs_slice bytes,
                        drs_slice mailbox)
{
    drs_column *column = exchange->column;
    const drs_tier tier = bytes.area->tier;
    if (tier == DRS_TIER_DISK)
        drs_move_slice(column, NULL, mailbox, bytes);
    for (int64_t offset = 0; offset < bytes.bytes; offset += chunk_bytes(column->plan)) {
        const drs_slice message = chunk_at(column->plan, tier == DRS_TIER_HOST ? bytes : mailbox, offset);
        if (tier == DRS_TIER_DEVICE)
            drs_move_slice(column, download, message, chunk_at(column->plan, bytes, offset));
        drs_scheduler_send(column->rank->scheduler, channel_to(exchange, peer), message, exchange->routes[peer].rank,
                           tag);
    }
}

static void receive_chunks(drs_column *column, int rank, int tag, drs_slice bytes, drs_slice mailbox)
{
    const drs_tier tier = bytes.area->tier;
    for (int64_t offset = 0; offset < bytes.bytes; offset += chunk_bytes(column->plan)) {
        const drs_slice message = chunk_at(column->plan, tier == DRS_TIER_HOST ? bytes : mailbox, offset);
        drs_scheduler_receive(column->rank->scheduler, column->channels.receive, message, rank, tag);
        if (tier == DRS_TIER_DEVICE)
            drs_move_slice(column, column->channels.unpack, chunk_at(column->plan, bytes, offset), message);
    }
    if (tier == DRS_TIER_DISK)
        drs_move_slice(column, NULL, bytes, mailbox);
}

void drs_transport_send(drs_exchange *exchange, int peer, drs_channel *download, drs_slice bytes, drs_slice mailbox)
{
    const drs_column *column = exchange->column;
    const drs_site *to = &exchange->list.peers[peer];
    drs_scheduler *scheduler = column->rank->scheduler;
    const int tag = tag_between(column->plan, to, &column->site);
    const drs_route *route = &exchange->routes[peer];
    column->rank->traffic.network += to->seat != column->site.seat ? bytes.bytes : 0;
    column->rank->traffic.between_nodes += route->leaves_node ? bytes.bytes : 0;
    if (imported_memory(exchange, peer, bytes.area)) {
        drs_scheduler_send_word(scheduler, channel_to(exchange, peer), drs_slice_data(bytes) - column->device_memory,
                                route->rank, tag);
        drs_scheduler_touch(scheduler, bytes, DRS_READ);
        /* The bytes are being read until the receipt comes. */
        drs_scheduler_await_word(scheduler, column->channels.receipts_in, route->rank, tag + 1);
        drs_scheduler_touch(scheduler, bytes, DRS_READ);
    } else {
        send_chunks(exchange, peer, tag, download, bytes, mailbox);
    }
}

typedef struct {
    drs_slice to;
    const char *memory;
    int64_t memory_bytes;
    const int64_t *token;
} pull_task;

static drs_status run_pull(const void *payload, drs_queue *queue, drs_error *err)
{
    const pull_task *task = payload;
    /* A rank that has given up sends no token, and the last one in this place may not suit. */
    const int64_t offset = drs_min(*task->token, task->memory_bytes - task->to.bytes);
    return drs_queue_copy(queue, drs_slice_data(task->to), task->memory + offset, task->to.bytes, err);
}

void drs_transport_receive(drs_exchange *exchange, int peer, drs_slice bytes, drs_slice mailbox)
{
    static const drs_job job = {"copy from peer", run_pull, false};
    drs_column *column = exchange->column;
    const drs_site *from = &exchange->list.peers[peer];
    drs_scheduler *scheduler = column->rank->scheduler;
    const int tag = tag_between(column->plan, &column->site, from), rank = exchange->routes[peer].rank;
    const char *memory = imported_memory(exchange, peer, bytes.area);
    if (memory) {
        const drs_slice token =
            drs_area_take(drs_column_pool(column, DRS_USE_TOKENS), sizeof(int64_t), sizeof(int64_t));
        drs_scheduler_receive(scheduler, column->channels.receive, token, rank, tag);
        *(pull_task *)drs_scheduler_add(scheduler, column->channels.pull, &job, sizeof(pull_task), 0) =
            (pull_task){bytes, memory, column->plan->device_bytes, (const int64_t *)drs_slice_data(token)};
        drs_scheduler_touch(scheduler, token, DRS_WRITE);
        drs_scheduler_touch(scheduler, bytes, DRS_WRITE);
        drs_scheduler_send_word(scheduler, column->channels.receipts_out, 0, rank, tag + 1);
        drs_scheduler_touch(scheduler, token, DRS_READ);
    } else {
        receive_chunks(column, rank, tag, bytes, mailbox);
    }
}
