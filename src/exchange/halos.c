/* Halos move as strips between rings on devices: directly, or packed into one message for each peer. */
#include "column/cells.h"
#include "exchange/transport.h"

#include <stdlib.h>

enum {
    STRIPS_PER_CALL = 128,
    ALL_INDIRECT_PEERS = -1
};

/* The strips that go to a peer, or come from one. */
typedef struct {
    const drs_exchange *exchange;
    int peer;
    bool is_outgoing;
    drs_planes planes;
} strip_set;

/* Steps through the copies of a set, peer after peer, starting from zeros. */
typedef struct {
    int peer, next;
    const drs_copy *copy;
} copy_walk;

static bool next_copy(const strip_set *set, copy_walk *walk)
{
    const drs_exchange *exchange = set->exchange;
    const drs_copy_list *list = &exchange->list;
    for (; walk->peer < list->peer_count; walk->peer++, walk->next = 0) {
        const bool belongs =
            set->peer == ALL_INDIRECT_PEERS ? !exchange->routes[walk->peer].direct : walk->peer == set->peer;
        while (belongs && walk->next < list->copy_count) {
            const drs_copy *copy = walk->copy = &list->copies[walk->next++];
            if (!copy->is_margin && copy->peer == walk->peer && copy->is_outgoing == set->is_outgoing)
                return true;
        }
    }
    return false;
}

/* What a field with that depth takes of a copy. It may be empty. */
static drs_copy strip_within(const strip_set *set, const drs_copy *copy, const drs_depth *depth)
{
    drs_copy part = drs_copy_within(&set->exchange->list, &set->exchange->column->site, copy, depth);
    part.to = drs_box_with_planes(part.to, set->planes);
    part.from = drs_box_with_planes(part.from, set->planes);
    return part;
}

/* A ring without data stands for the packed message. */
typedef struct {
    int number;
    drs_depth depth;
    drs_field_ring to, from;
} strip_field;

typedef struct {
    strip_set set;
    char *message;
    int field_count;
    strip_field fields[];
} strip_task;

static drs_strip stored_strip(const drs_column *column, int field, const drs_field_ring *ring, const drs_box *cells)
{
    const drs_grid *grid = &column->problem->grid;
    const drs_layout layout = drs_field_layout(grid, &column->problem->fields[field], &column->plan->layout);
    const int64_t corner = drs_column_cell_number(column, field, cells->low) *
                           (int64_t)drs_element_bytes(column->problem->fields[field].element);
    const int64_t plane = drs_column_kept(column, field, drs_planes_of(cells)).low;
    return (drs_strip){(char *)ring->data + corner, layout.pitch, layout.plane_cells,
                       drs_wrap(plane + ring->shift, ring->planes), ring->planes};
}

/* In a message, where each strip is aligned for reals. */
static int64_t packed_bytes(const drs_problem *problem, int field, const drs_box *cells)
{
    const drs_box kept = drs_kept_box(&problem->grid, &problem->fields[field], cells);
    return drs_round_up(drs_box_cells(&kept) * (int64_t)drs_element_bytes(problem->fields[field].element),
                        (int64_t)drs_element_bytes(problem->grid.real));
}

/* Moves `*packed` on past the strip. */
static drs_strip_copy strip_of(const strip_task *task, const drs_copy *copy, const strip_field *field, char **packed)
{
    const drs_exchange *exchange = task->set.exchange;
    const drs_column *column = exchange->column, *direct = exchange->routes[copy->peer].direct;
    const drs_grid *grid = &column->problem->grid;
    const drs_box kept = drs_kept_box(grid, &column->problem->fields[field->number], &copy->to);
    drs_strip_copy strip = {.extent = {drs_box_extent(&kept, 0), drs_box_extent(&kept, 1), drs_box_extent(&kept, 2)},
                            .element = column->problem->fields[field->number].element};
    const drs_strip message = {*packed, strip.extent[0], strip.extent[0] * strip.extent[1], 0, strip.extent[2]};
    strip.to = field->to.data ? stored_strip(column, field->number, &field->to, &copy->to) : message;
    strip.from =
        field->from.data ? stored_strip(direct ? direct : column, field->number, &field->from, &copy->from) : message;
    if (!direct)
        *packed += packed_bytes(column->problem, field->number, &copy->to);
    return strip;
}

/* In few launches: each must wait for room beside the time step, or holds up all who share the GPU. */
static drs_status copy_strips(const void *payload, drs_queue *queue, drs_error *err)
{
    const strip_task *task = payload;
    drs_kernels *kernels = task->set.exchange->column->kernels;
    drs_strip_copy strips[STRIPS_PER_CALL];
    int count = 0;
    char *packed = task->message;
    drs_status status = DRS_OK;
    for (copy_walk walk = {0}; next_copy(&task->set, &walk);)
        for (int i = 0; i < task->field_count && status == DRS_OK; i++) {
            const drs_copy part = strip_within(&task->set, walk.copy, &task->fields[i].depth);
            if (drs_box_cells(&part.to) > 0)
                strips[count++] = strip_of(task, &part, &task->fields[i], &packed);
            if (count == STRIPS_PER_CALL)
                status = drs_kernels_copy(kernels, queue, strips, count, err);
            count %= STRIPS_PER_CALL;
        }
    return status == DRS_OK ? drs_kernels_copy(kernels, queue, strips, count, err) : status;
}

/* Some planes of some fields. */
typedef struct {
    drs_exchange *exchange;
    drs_halo_request request;
    int *fields, field_count;
    drs_depth deepest;
} halo_trade;

static strip_set strips_of(const halo_trade *trade, int peer, bool is_outgoing)
{
    return (strip_set){trade->exchange, peer, is_outgoing, trade->request.planes};
}

static int64_t bytes_of(const halo_trade *trade, strip_set set)
{
    const drs_problem *problem = trade->exchange->column->problem;
    int64_t bytes = 0;
    for (copy_walk walk = {0}; next_copy(&set, &walk);)
        for (int i = 0; i < trade->field_count; i++) {
            const int f = trade->fields[i];
            const drs_copy part = strip_within(&set, walk.copy, &trade->request.depths[f]);
            bytes += drs_box_cells(&part.to) > 0 ? packed_bytes(problem, f, &part.to) : 0;
        }
    return bytes;
}

static drs_field_ring touch_ring(const halo_trade *trade, const drs_column *column, int field, drs_access access)
{
    if (!column)
        return (drs_field_ring){0};
    const drs_plane_ring ring = drs_column_ring(column, trade->request.places, field);
    drs_column_touch(column, field, ring, trade->request.planes, access);
    return drs_kernel_ring(&ring);
}

/* Without a message, the strips come straight from the peer. */
static void add_copy(const halo_trade *trade, drs_channel *channel, const drs_job *job, strip_set set,
                     drs_slice message)
{
    const drs_column *column = trade->exchange->column;
    const drs_column *taker = set.is_outgoing ? NULL : column;
    const drs_column *giver = set.is_outgoing ? column : message.area ? NULL : trade->exchange->routes[set.peer].direct;
    drs_scheduler *scheduler = column->rank->scheduler;
    strip_task *task =
        drs_scheduler_add(scheduler, channel, job, sizeof *task + (size_t)trade->field_count * sizeof *task->fields, 0);
    *task = (strip_task){set, message.area ? drs_slice_data(message) : NULL, trade->field_count};
    for (int i = 0; i < trade->field_count; i++) {
        task->fields[i].number = trade->fields[i];
        task->fields[i].depth = trade->request.depths[trade->fields[i]];
        task->fields[i].from = touch_ring(trade, giver, trade->fields[i], DRS_READ_OWNED);
        task->fields[i].to = touch_ring(trade, taker, trade->fields[i], DRS_WRITE_HALO);
    }
    if (message.area)
        drs_scheduler_touch(scheduler, message, set.is_outgoing ? DRS_WRITE : DRS_READ);
}

/* One slice of a mailbox holds the messages of all peers, so that none waits for another to be delivered. */
static drs_slice take_mailbox(const halo_trade *trade, bool is_outgoing)
{
    drs_column *column = trade->exchange->column;
    drs_traffic *traffic = &column->rank->traffic;
    const int64_t bytes = bytes_of(trade, strips_of(trade, ALL_INDIRECT_PEERS, is_outgoing));
    if (column->plan->sizes.device_mailbox_bytes == 0)
        *(is_outgoing ? &traffic->from_device : &traffic->to_device) += bytes;
    return drs_area_take(drs_column_pool(column, is_outgoing ? DRS_USE_OUTBOX : DRS_USE_INBOX), bytes,
                         column->plan->sizes.alignment);
}

/* Where a message is packed or unpacked: at the same place in the device's mailbox, if it has one. */
static drs_slice packed_in(const drs_column *column, drs_use device_mailbox, drs_slice message)
{
    drs_area *on_device = drs_column_pool(column, device_mailbox);
    return on_device->bytes > 0 ? (drs_slice){on_device, message.offset, message.bytes} : message;
}

static void trade_messages(const halo_trade *trade)
{
    static const drs_job pack = {"pack", copy_strips, false}, unpack = {"unpack", copy_strips, false};
    drs_exchange *exchange = trade->exchange;
    const drs_column *column = exchange->column;
    const drs_slice all_in = take_mailbox(trade, false);
    drs_slice out = take_mailbox(trade, true), in = all_in;
    if (out.bytes > 0)
        add_copy(trade, column->channels.pack, &pack, strips_of(trade, ALL_INDIRECT_PEERS, true),
                 packed_in(column, DRS_USE_DEVICE_OUTBOX, out));
    out.bytes = in.bytes = 0;
    for (int peer = 0; peer < exchange->list.peer_count; peer++) {
        if (exchange->routes[peer].direct)
            continue;
        out = (drs_slice){out.area, out.offset + out.bytes, bytes_of(trade, strips_of(trade, peer, true))};
        if (out.bytes > 0)
            drs_transport_send(exchange, peer, column->channels.pack, packed_in(column, DRS_USE_DEVICE_OUTBOX, out),
                               out);
        in = (drs_slice){in.area, in.offset + in.bytes, bytes_of(trade, strips_of(trade, peer, false))};
        if (in.bytes > 0)
            drs_transport_receive(exchange, peer, packed_in(column, DRS_USE_DEVICE_INBOX, in), in);
    }
    if (all_in.bytes > 0)
        add_copy(trade, column->channels.unpack, &unpack, strips_of(trade, ALL_INDIRECT_PEERS, false),
                 packed_in(column, DRS_USE_DEVICE_INBOX, all_in));
}

static void copy_directly(const halo_trade *trade)
{
    static const drs_job job = {"copy halo", copy_strips, false};
    const drs_exchange *exchange = trade->exchange;
    const drs_column *column = exchange->column;
    for (int peer = 0; peer < exchange->list.peer_count; peer++) {
        const drs_column *direct = exchange->routes[peer].direct;
        /* A column's own images cost least in line with its launches. */
        drs_channel *channel = direct == column ? column->channels.compute : column->channels.unpack;
        if (direct && bytes_of(trade, strips_of(trade, peer, false)) > 0)
            add_copy(trade, channel, &job, strips_of(trade, peer, false), (drs_slice){0});
    }
}

/* In chunks of planes that every column finds room for, so that all cut them alike. */
static void trade_in_chunks(halo_trade *trade)
{
    const drs_column *column = trade->exchange->column;
    const drs_grid *grid = &column->problem->grid;
    const strip_set incoming = strips_of(trade, ALL_INDIRECT_PEERS, false);
    if (!next_copy(&incoming, &(copy_walk){0}))
        return;
    const drs_planes planes = trade->request.planes;
    const drs_depth *deepest = &trade->deepest;
    const int64_t width[2] = {drs_max(deepest->cells[0][0], deepest->cells[0][1]),
                              drs_max(deepest->cells[1][0], deepest->cells[1][1])};
    const int64_t cells = drs_plan_halo_cells(grid, column->plan, &trade->exchange->extents, width);
    const int64_t most =
        column->plan->sizes.message_bytes / (cells * trade->field_count * (int64_t)drs_element_bytes(grid->real));
    const int64_t count = planes.high - planes.low, chunk = drs_divide_up(count, drs_divide_up(count, most));
    for (int64_t z = planes.low; z < planes.high; z += chunk) {
        trade->request.planes = (drs_planes){z, drs_min(z + chunk, planes.high)};
        trade_messages(trade);
    }
}

void drs_exchange_halos(drs_exchange *exchange, const drs_halo_request *request)
{
    const drs_problem *problem = exchange->column->problem;
    halo_trade trade = {exchange, *request, .fields = drs_allocate((size_t)problem->field_count, sizeof(int))};
    for (int f = 0; f < problem->field_count; f++) {
        drs_depth across = request->depths[f];
        across.cells[2][0] = across.cells[2][1] = 0;
        drs_depth_include(&trade.deepest, &across);
        if (!drs_depth_is_none(&across))
            trade.fields[trade.field_count++] = f;
    }
    if (trade.field_count > 0 && !drs_planes_is_empty(request->planes)) {
        copy_directly(&trade);
        trade_in_chunks(&trade);
    }
    free(trade.fields);
}
