#include "sweep/halos.h"

#include "sweep/post.h"

enum {
    STRIPS_PER_CALL = 128
};

/* Walks the boxes that one column gives another, in the same order on both sides. Their z means nothing. */
typedef struct {
    const drs_grid *grid;
    const drs_site *to, *from;
    drs_box wanted;
    int64_t first[2], shift[2]; /* of the giver's image */
    drs_box box;                /* in the taker's coordinates */
} strip_walk;

static strip_walk walk_strips(const drs_grid *grid, const drs_site *to, const drs_site *from,
                              const int64_t width[DRS_AXES])
{
    strip_walk walk = {.grid = grid, .to = to, .from = from, .wanted = drs_grid_widen(grid, &to->owned, width)};
    for (int axis = 0; axis < 2; axis++)
        walk.first[axis] = walk.shift[axis] = drs_round_down(walk.wanted.low[axis], grid->size[axis]);
    walk.shift[0] -= grid->size[0];
    return walk;
}

static bool next_strip(strip_walk *walk)
{
    const bool same_column = walk->to->rank == walk->from->rank && walk->to->device == walk->from->device;
    for (;;) {
        walk->shift[0] += walk->grid->size[0];
        if (walk->shift[0] >= walk->wanted.high[0]) {
            walk->shift[0] = walk->first[0];
            walk->shift[1] += walk->grid->size[1];
        }
        if (walk->shift[1] >= walk->wanted.high[1])
            return false;
        drs_box image = walk->from->owned;
        for (int axis = 0; axis < 2; axis++) {
            image.low[axis] += walk->shift[axis];
            image.high[axis] += walk->shift[axis];
        }
        walk->box = drs_box_intersect(&image, &walk->wanted);
        if (drs_box_cells(&walk->box) > 0 && !(same_column && walk->shift[0] == 0 && walk->shift[1] == 0))
            return true;
    }
}

/* Per plane. */
static int64_t strip_cells(const drs_grid *grid, const drs_site *to, const drs_site *from,
                           const int64_t width[DRS_AXES])
{
    int64_t cells = 0;
    for (strip_walk walk = walk_strips(grid, to, from, width); next_strip(&walk);)
        cells += drs_box_extent(&walk.box, 0) * drs_box_extent(&walk.box, 1);
    return cells;
}

void drs_halos_find_neighbours(drs_sweep *sweep, drs_column *column)
{
    const drs_plan *plan = &sweep->plan;
    int index[DRS_AXES] = {0, 0, column->site.index[2]};
    for (index[1] = 0; index[1] < drs_plan_cuts(plan, 1); index[1]++)
        for (index[0] = 0; index[0] < drs_plan_cuts(plan, 0); index[0]++) {
            const drs_site site = drs_plan_site(sweep->problem, plan, index);
            if (strip_cells(&sweep->problem->grid, &column->site, &site, plan->halo) == 0)
                continue;
            column->neighbours = drs_grow(column->neighbours, (size_t)column->neighbour_count, sizeof(drs_neighbour));
            column->neighbours[column->neighbour_count++] =
                (drs_neighbour){site, drs_reachable_column(sweep, column, &site)};
        }
}

/* One end of a copy: a column's rings, or else a packed message. */
typedef struct {
    const drs_site *site; /* NULL for the messages to all neighbours that are not direct, one after another */
    drs_column *column;
    drs_slice message;
    int64_t shift;
} strip_end;

typedef struct {
    const drs_column *runner;
    strip_end to, from;
    int64_t width[DRS_AXES];
    drs_planes planes;
    int field_count;
    struct {
        char *to, *from;
    } fields[];
} strip_task;

static drs_strip strip_of(const strip_task *task, const strip_end *end, char *ring, const int64_t corner[2],
                          const int64_t extent[DRS_AXES], int64_t packed_cells)
{
    const drs_plan *plan = task->runner->plan;
    const int64_t real_bytes = (int64_t)drs_element_bytes(task->runner->problem->grid.real);
    if (!end->column)
        return (drs_strip){drs_slice_data(end->message) + packed_cells * real_bytes, extent[0], extent[0] * extent[1],
                           0, extent[2]};
    const int64_t *low = end->column->site.stored.low, planes = plan->buffers.ring_planes;
    const int64_t cell = (corner[1] - low[1]) * plan->layout.pitch + corner[0] - low[0];
    return (drs_strip){ring + cell * real_bytes, plan->layout.pitch, plan->layout.plane_cells,
                       drs_wrap(task->planes.low + end->shift, planes), planes};
}

/* Strips that are waiting for a launch. */
typedef struct {
    drs_strip_copy copies[STRIPS_PER_CALL];
    int count;
    int64_t packed_cells;
} strip_list;

static drs_status list_strips(const strip_task *task, const drs_site *to, strip_list *list, drs_queue *queue,
                              drs_error *err)
{
    for (strip_walk walk = walk_strips(&task->runner->problem->grid, to, task->from.site, task->width);
         next_strip(&walk);) {
        const drs_box box = drs_box_with_planes(walk.box, task->planes);
        const int64_t source[2] = {box.low[0] - walk.shift[0], box.low[1] - walk.shift[1]};
        for (int i = 0; i < task->field_count; i++, list->packed_cells += drs_box_cells(&box)) {
            if (list->count == STRIPS_PER_CALL) {
                const drs_status status =
                    drs_kernels_copy(task->runner->kernels, queue, list->copies, list->count, err);
                if (status != DRS_OK)
                    return status;
                list->count = 0;
            }
            drs_strip_copy *copy = &list->copies[list->count++];
            for (int axis = 0; axis < DRS_AXES; axis++)
                copy->extent[axis] = drs_box_extent(&box, axis);
            copy->to = strip_of(task, &task->to, task->fields[i].to, box.low, copy->extent, list->packed_cells);
            copy->from = strip_of(task, &task->from, task->fields[i].from, source, copy->extent, list->packed_cells);
        }
    }
    return DRS_OK;
}

/* In few launches: each must wait for room beside the time step, or holds up all who share the GPU. */
static drs_status copy_strips(const void *payload, drs_queue *queue, drs_error *err)
{
    const strip_task *task = payload;
    const drs_column *column = task->runner;
    strip_list list = {0};
    drs_status status = task->to.site ? list_strips(task, task->to.site, &list, queue, err) : DRS_OK;
    for (int i = 0; i < column->neighbour_count && !task->to.site && status == DRS_OK; i++)
        if (!column->neighbours[i].direct)
            status = list_strips(task, &column->neighbours[i].site, &list, queue, err);
    return status == DRS_OK ? drs_kernels_copy(column->kernels, queue, list.copies, list.count, err) : status;
}

/* Some planes of a level's fields. */
typedef struct {
    drs_sweep *sweep;
    drs_column *column;
    const drs_level *level;
    drs_planes planes;
    int fields[DRS_MAX_FIELDS], field_count;
} halo_exchange;

static char *touch_ring(const halo_exchange *exchange, const strip_end *end, int field, drs_access access)
{
    if (!end->column)
        return NULL;
    const drs_plane_ring ring = drs_column_ring(end->column, exchange->level, field);
    drs_scheduler_touch_planes(exchange->sweep->scheduler, &ring, exchange->planes, access);
    return ring.area->data;
}

static void add_copy(const halo_exchange *exchange, drs_task_lane *lane, const drs_job *job, strip_end to,
                     strip_end from)
{
    drs_scheduler *scheduler = exchange->sweep->scheduler;
    strip_task *task =
        drs_scheduler_add(scheduler, lane, job, sizeof *task + (size_t)exchange->field_count * sizeof *task->fields, 0);
    const int64_t *width = exchange->level->needed;
    *task = (strip_task){exchange->column, to, from, {width[0], width[1], 0}, exchange->planes, exchange->field_count};
    for (int i = 0; i < exchange->field_count; i++) {
        task->fields[i].from = touch_ring(exchange, &from, exchange->fields[i], DRS_READ_OWNED);
        task->fields[i].to = touch_ring(exchange, &to, exchange->fields[i], DRS_WRITE_HALO);
    }
    if (!from.column)
        drs_scheduler_touch(scheduler, from.message, DRS_READ);
    if (!to.column)
        drs_scheduler_touch(scheduler, to.message, DRS_WRITE);
}

static strip_end rings_of(drs_column *column)
{
    return (strip_end){.site = &column->site, .column = column, .shift = column->shift};
}

static int64_t bytes_between(const halo_exchange *exchange, const drs_site *to, const drs_site *from)
{
    const drs_sweep *sweep = exchange->sweep;
    return strip_cells(&sweep->problem->grid, to, from, exchange->level->needed) *
           (exchange->planes.high - exchange->planes.low) * exchange->field_count * sweep->demands.real_bytes;
}

/* One slice of a mailbox holds the messages of all neighbours, so that none waits for another to be delivered. */
static drs_slice take_mailbox(const halo_exchange *exchange, bool outgoing)
{
    drs_column *column = exchange->column;
    int64_t bytes = 0;
    for (const drs_neighbour *other = column->neighbours; other < column->neighbours + column->neighbour_count; other++)
        if (!other->direct)
            bytes += outgoing ? bytes_between(exchange, &other->site, &column->site)
                              : bytes_between(exchange, &column->site, &other->site);
    if (column->device_outbox->bytes == 0)
        *(outgoing ? &exchange->sweep->traffic.from_device : &exchange->sweep->traffic.to_device) += bytes;
    return drs_area_take(outgoing ? column->outbox : column->inbox, bytes, column->plan->buffers.alignment);
}

/* Where a message is packed or unpacked: at the same place in the device's mailbox, if it has one. */
static drs_slice bench_for(drs_slice message, drs_area *on_device)
{
    return on_device->bytes > 0 ? (drs_slice){on_device, message.offset, message.bytes} : message;
}

static void trade_messages(const halo_exchange *exchange)
{
    static const drs_job pack = {"pack", copy_strips, false}, unpack = {"unpack", copy_strips, false};
    drs_column *column = exchange->column;
    drs_slice out = take_mailbox(exchange, true), in = take_mailbox(exchange, false);
    if (out.bytes > 0)
        add_copy(exchange, column->lanes.pack, &pack, (strip_end){.message = bench_for(out, column->device_outbox)},
                 rings_of(column));
    out.bytes = in.bytes = 0;
    for (const drs_neighbour *other = column->neighbours; other < column->neighbours + column->neighbour_count;
         other++) {
        if (other->direct)
            continue;
        out = (drs_slice){out.area, out.offset + out.bytes, bytes_between(exchange, &other->site, &column->site)};
        if (out.bytes > 0)
            drs_post_send(exchange->sweep, column, &other->site, bench_for(out, column->device_outbox), out);
        in = (drs_slice){in.area, in.offset + in.bytes, bytes_between(exchange, &column->site, &other->site)};
        if (in.bytes > 0) {
            const strip_end packed = {.site = &other->site, .message = bench_for(in, column->device_inbox)};
            drs_post_receive(exchange->sweep, column, &other->site, packed.message, in);
            add_copy(exchange, column->lanes.unpack, &unpack, rings_of(column), packed);
        }
    }
}

/* Returns whether other neighbours are left. */
static bool copy_directly(const halo_exchange *exchange)
{
    static const drs_job job = {"copy halo", copy_strips, false};
    drs_column *column = exchange->column;
    bool needs_messages = false;
    for (const drs_neighbour *other = column->neighbours; other < column->neighbours + column->neighbour_count;
         other++) {
        needs_messages |= !other->direct;
        /* A column's own images cost least in line with its launches. */
        drs_task_lane *lane = other->direct == column ? column->lanes.compute : column->lanes.unpack;
        if (other->direct && bytes_between(exchange, &column->site, &other->site) > 0)
            add_copy(exchange, lane, &job, rings_of(column), rings_of(other->direct));
    }
    return needs_messages;
}

void drs_halos_exchange(drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes planes)
{
    const drs_problem *problem = sweep->problem;
    halo_exchange exchange = {.sweep = sweep, .column = column, .level = level, .planes = planes};
    for (int f = 0; f < problem->field_count; f++)
        if (problem->fields[f].updated && !(level->inherits && drs_kernel_copied_field(problem, f) != DRS_NO_FIELD))
            exchange.fields[exchange.field_count++] = f;
    if (exchange.field_count == 0 || drs_planes_is_empty(planes) || !copy_directly(&exchange))
        return;

    const int64_t cells = drs_plan_halo_cells(&problem->grid, &sweep->plan, &sweep->extents, level->needed);
    const int64_t most = sweep->plan.buffers.message_bytes / (cells * exchange.field_count * sweep->demands.real_bytes);
    const int64_t count = planes.high - planes.low, chunk = drs_divide_up(count, drs_divide_up(count, most));
    for (int64_t z = planes.low; z < planes.high; z += chunk) {
        exchange.planes = (drs_planes){z, drs_min(z + chunk, planes.high)};
        trade_messages(&exchange);
    }
}
