#include "sweep/post.h"

#include "sweep/planes.h"

#include <math.h>
#include <stdlib.h>

/* MPI interleaves the messages in flight, so that all would arrive last. A few short ones at a time arrive in order,
 * and still keep the link full while each waits for leave to go. */
enum {
    MESSAGES_IN_FLIGHT = 4,
    LEAST_CHUNK_BYTES = 128 << 10,
    MOST_CHUNK_BYTES = 2 << 20
};

static const double shortest_chunk_s = 2e-3, latencies_per_chunk = 2;

static bool is_same_site(const drs_site *a, const drs_site *b)
{
    return a->rank == b->rank && a->device == b->device;
}

static bool is_partner(const drs_column *column, const drs_site *site)
{
    for (int i = 0; i < column->neighbour_count; i++)
        if (is_same_site(&column->neighbours[i].site, site))
            return true;
    return column->plan->tier == DRS_TIER_DEVICE && column->plan->halo[2] > 0 && drs_box_cells(&site->owned) > 0 &&
           site->index[0] == column->site.index[0] && site->index[1] == column->site.index[1];
}

/* Returns whether it could import them all. */
static bool import_partners(const drs_sweep *sweep, drs_column *column, const drs_memory_offer *offers)
{
    const drs_machine *machine = &sweep->plan.machine;
    for (int number = 0; number < machine->ranks * machine->devices_per_rank; number++) {
        const int rank = number / machine->devices_per_rank;
        if (rank == column->site.rank || offers[number].node != drs_comm_node_leader(sweep->comm))
            continue;
        const drs_site site = drs_plan_site_of(sweep->problem, &sweep->plan, rank, number % machine->devices_per_rank);
        if (!is_partner(column, &site))
            continue;
        char *memory = offers[number].exported ? drs_device_import(column->device, &offers[number].handle) : NULL;
        if (!memory)
            return false;
        column->imports = drs_grow(column->imports, (size_t)column->import_count, sizeof(drs_import));
        column->imports[column->import_count++] = (drs_import){site, memory};
    }
    return true;
}

static void share_memory(drs_sweep *sweep)
{
    const drs_machine *machine = &sweep->plan.machine;
    drs_memory_offer *mine = drs_allocate((size_t)machine->devices_per_rank, sizeof *mine);
    drs_memory_offer *all = drs_allocate((size_t)machine->ranks * (size_t)machine->devices_per_rank, sizeof *all);
    for (int d = 0; d < machine->devices_per_rank; d++)
        mine[d].node = drs_comm_node_leader(sweep->comm);
    for (const drs_column *column = sweep->columns; column < sweep->columns + sweep->column_count; column++) {
        drs_memory_offer *offer = &mine[column->site.device];
        offer->exported = drs_device_export(column->device, column->device_memory, &offer->handle);
    }
    drs_comm_allgather(sweep->comm, mine, (size_t)machine->devices_per_rank * sizeof *mine, all);

    int64_t imported = true;
    for (int c = 0; c < sweep->column_count && imported; c++)
        imported = import_partners(sweep, &sweep->columns[c], all);
    drs_comm_reduce_int64(sweep->comm, DRS_COMM_MIN, &imported, 1);
    sweep->connected = true;
    if (!imported)
        drs_post_disconnect(sweep);
    free(all);
    free(mine);
}

static void share_turns(drs_sweep *sweep)
{
    drs_turn *turns[DRS_MOST_DEVICES];
    drs_device *devices[DRS_MOST_DEVICES];
    for (int c = 0; c < sweep->column_count; c++) {
        turns[c] = &sweep->columns[c].turn;
        devices[c] = sweep->columns[c].device;
    }
    drs_turns_connect(sweep->comm, turns, devices, sweep->column_count);
}

void drs_post_connect(drs_sweep *sweep)
{
    const drs_machine *machine = &sweep->plan.machine;
    if (machine->links.peer_bytes_per_s > 0 && machine->ranks > machine->nodes)
        share_memory(sweep);
    if (machine->ranks_take_turns)
        share_turns(sweep);
}

void drs_post_disconnect(drs_sweep *sweep)
{
    if (!sweep->connected)
        return;
    for (drs_column *column = sweep->columns; column < sweep->columns + sweep->column_count; column++)
        while (column->import_count > 0)
            drs_device_unimport(column->device, column->imports[--column->import_count].memory);
    sweep->connected = false;
    /* Memory must not be freed while another rank still has it imported. */
    drs_comm_barrier(sweep->comm);
}

static const char *imported_memory(const drs_column *column, const drs_site *partner, drs_tier tier)
{
    for (int i = 0; i < column->import_count && tier == DRS_TIER_DEVICE; i++)
        if (is_same_site(&column->imports[i].site, partner))
            return column->imports[i].memory;
    return NULL;
}

bool drs_post_needs_mailbox(const drs_column *column, const drs_site *partner, drs_tier tier)
{
    return tier != DRS_TIER_HOST && !imported_memory(column, partner, tier);
}

/* Receipts take the next tag. */
static int tag_between(const drs_sweep *sweep, const drs_site *to, const drs_site *from)
{
    const int tag = 2 * (to->device * sweep->plan.machine.devices_per_rank + from->device);
    assert(tag + 1 < DRS_COMM_TAGS);
    return tag;
}

static int64_t chunk_bytes(const drs_sweep *sweep)
{
    const drs_links *links = &sweep->plan.machine.links;
    const double bytes =
        links->network_bytes_per_s * fmax(shortest_chunk_s, latencies_per_chunk * links->network_latency_s);
    return drs_round_up((int64_t)fmax(LEAST_CHUNK_BYTES, fmin(bytes, MOST_CHUNK_BYTES)), LEAST_CHUNK_BYTES);
}

static drs_slice chunk_at(const drs_sweep *sweep, drs_slice whole, int64_t offset)
{
    return (drs_slice){whole.area, whole.offset + offset, drs_min(whole.bytes - offset, chunk_bytes(sweep))};
}

static drs_task_lane *lane_to(drs_sweep *sweep, drs_column *column, const drs_site *to)
{
    for (int i = 0; i < column->route_count; i++)
        if (is_same_site(&column->routes[i].site, to))
            return column->routes[i].lane;
    const drs_lane_spec spec = {.name = "network out",
                                .column = column->site.device,
                                .kind = DRS_LANE_NETWORK,
                                .cause = DRS_WAIT_HALO,
                                .most_messages = MESSAGES_IN_FLIGHT};
    column->routes = drs_grow(column->routes, (size_t)column->route_count, sizeof(drs_route));
    column->routes[column->route_count] = (drs_route){*to, drs_scheduler_add_lane(sweep->scheduler, &spec)};
    return column->routes[column->route_count++].lane;
}

/* The disk moves whole planes, so it does not go by chunks. */
static void send_chunks(drs_sweep *sweep, drs_column *column, const drs_site *to, int tag, drs_slice bytes,
                        drs_slice mailbox)
{
    const drs_tier tier = bytes.area->tier;
    if (tier == DRS_TIER_DISK)
        drs_move_slice(sweep, column, NULL, mailbox, bytes);
    for (int64_t offset = 0; offset < bytes.bytes; offset += chunk_bytes(sweep)) {
        const drs_slice message = chunk_at(sweep, tier == DRS_TIER_HOST ? bytes : mailbox, offset);
        if (tier == DRS_TIER_DEVICE)
            drs_move_slice(sweep, column, column->lanes.pack, message, chunk_at(sweep, bytes, offset));
        drs_scheduler_send(sweep->scheduler, lane_to(sweep, column, to), message, to->rank, tag);
    }
}

static void receive_chunks(drs_sweep *sweep, drs_column *column, int rank, int tag, drs_slice bytes, drs_slice mailbox)
{
    const drs_tier tier = bytes.area->tier;
    for (int64_t offset = 0; offset < bytes.bytes; offset += chunk_bytes(sweep)) {
        const drs_slice message = chunk_at(sweep, tier == DRS_TIER_HOST ? bytes : mailbox, offset);
        drs_scheduler_receive(sweep->scheduler, column->lanes.receive, message, rank, tag);
        if (tier == DRS_TIER_DEVICE)
            drs_move_slice(sweep, column, column->lanes.unpack, chunk_at(sweep, bytes, offset), message);
    }
    if (tier == DRS_TIER_DISK)
        drs_move_slice(sweep, column, NULL, bytes, mailbox);
}

void drs_post_send(drs_sweep *sweep, drs_column *column, const drs_site *to, drs_slice bytes, drs_slice mailbox)
{
    drs_scheduler *scheduler = sweep->scheduler;
    const int tag = tag_between(sweep, to, &column->site);
    if (to->rank != column->site.rank)
        sweep->traffic.network += bytes.bytes;
    if (imported_memory(column, to, bytes.area->tier)) {
        drs_scheduler_send_word(scheduler, lane_to(sweep, column, to), drs_slice_data(bytes) - column->device_memory,
                                to->rank, tag);
        drs_scheduler_touch(scheduler, bytes, DRS_READ_OWNED);
        /* The bytes are being read until the receipt comes. */
        drs_scheduler_await_word(scheduler, column->lanes.receipts_in, to->rank, tag + 1);
        drs_scheduler_touch(scheduler, bytes, DRS_READ_OWNED);
    } else {
        send_chunks(sweep, column, to, tag, bytes, mailbox);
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

void drs_post_receive(drs_sweep *sweep, drs_column *column, const drs_site *from, drs_slice bytes, drs_slice mailbox)
{
    static const drs_job job = {"copy from peer", run_pull, false};
    drs_scheduler *scheduler = sweep->scheduler;
    const int tag = tag_between(sweep, &column->site, from);
    const char *memory = imported_memory(column, from, bytes.area->tier);
    if (memory) {
        const drs_slice token = drs_area_take(column->tokens, sizeof(int64_t), sizeof(int64_t));
        drs_scheduler_receive(scheduler, column->lanes.receive, token, from->rank, tag);
        *(pull_task *)drs_scheduler_add(scheduler, column->lanes.unpack, &job, sizeof(pull_task), 0) =
            (pull_task){bytes, memory, sweep->plan.buffers.device_bytes, (const int64_t *)drs_slice_data(token)};
        drs_scheduler_touch(scheduler, token, DRS_WRITE);
        drs_scheduler_touch(scheduler, bytes, DRS_WRITE);
        drs_scheduler_send_word(scheduler, column->lanes.receipts_out, 0, from->rank, tag + 1);
        drs_scheduler_touch(scheduler, token, DRS_READ);
    } else {
        receive_chunks(sweep, column, from->rank, tag, bytes, mailbox);
    }
}

drs_column *drs_reachable_column(drs_sweep *sweep, const drs_column *column, const drs_site *site)
{
    for (drs_column *other = sweep->columns; other < sweep->columns + sweep->column_count; other++)
        if (is_same_site(&other->site, site)) {
            const bool reaches = other == column || (drs_device_reach_peer(column->device, other->device) &&
                                                     drs_device_reach_peer(other->device, column->device));
            return reaches ? other : NULL;
        }
    return NULL;
}
