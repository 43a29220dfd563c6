#include "column/slots.h"

#include "column/moves.h"

#include <stdlib.h>
#include <string.h>

enum {
    NO_SLOT = -1
};

/* Slots are numbered through the host's and then the device's. */
typedef struct {
    int64_t first, end;
    int64_t free_count;
} stock;

/* Consecutive planes of the grid that are retained. */
typedef struct {
    drs_planes planes;
    int64_t *slots; /* by plane, modulo the host's slots */
} shelf;

struct drs_slots {
    char *is_free;
    stock host, device; /* without those that are lent */
    int64_t *of_places;
    shelf ahead, behind; /* of the sweep */
};

static int64_t count_of(drs_planes planes)
{
    return drs_max(planes.high - planes.low, 0);
}

static int64_t take(struct drs_slots *slots, stock *from, bool from_top)
{
    assert(from->free_count > 0);
    char *first = slots->is_free + from->first;
    const size_t count = (size_t)(from->end - from->first);
    char *found = from_top ? memrchr(first, true, count) : memchr(first, true, count);
    *found = false;
    from->free_count--;
    return found - slots->is_free;
}

static void give_back(struct drs_slots *slots, int64_t slot)
{
    slots->is_free[slot] = true;
    (slot < slots->host.end ? &slots->host : &slots->device)->free_count++;
}

/* For `count` planes from that one on, in consecutive slots. */
static drs_plane_ring ring_at(const drs_column *column, int field, int64_t slot, int64_t plane, int64_t count)
{
    const struct drs_slots *slots = column->slots;
    const bool is_on_host = slot < slots->host.end;
    drs_plane_ring ring = drs_column_buffer(column, is_on_host ? DRS_USE_HOST_CARRIES : DRS_USE_RING, field, 0);
    ring.offset = (is_on_host ? slot : ring.planes - (slots->device.end - slot)) * ring.plane_bytes;
    ring.planes = count;
    ring.shift = -plane;
    return ring;
}

/* `table` has the slots of `period` planes, and goes round. */
static drs_plane_ring run_in(const drs_column *column, int field, const int64_t *table, int64_t period,
                             drs_planes *planes)
{
    const int64_t first = table[drs_wrap(planes->low, period)];
    int64_t count = 1;
    while (count < count_of(*planes) && table[drs_wrap(planes->low + count, period)] == first + count &&
           first + count != column->slots->host.end)
        count++;
    planes->high = planes->low + count;
    return ring_at(column, field, first, planes->low, count);
}

drs_plane_ring drs_slots_of_carry(const drs_column *column, drs_planes places, int field, drs_planes *kept)
{
    return run_in(column, field, column->slots->of_places + places.low, count_of(places), kept);
}

drs_plane_ring drs_slots_of_planes(const drs_column *column, int field, drs_planes *planes)
{
    const struct drs_slots *slots = column->slots;
    if (!slots || !drs_field_may_be_retained(&column->problem->fields[field]))
        return (drs_plane_ring){0};
    const shelf *const shelves[] = {&slots->ahead, &slots->behind};
    for (int i = 0; i < 2; i++) {
        const drs_planes common = drs_planes_clip(*planes, shelves[i]->planes);
        if (drs_planes_is_empty(common))
            continue;
        if (common.low == planes->low) {
            *planes = common;
            return run_in(column, field, shelves[i]->slots, slots->host.end, planes);
        }
        planes->high = common.low;
    }
    return (drs_plane_ring){0};
}

/* From here on, planes count along the way of the sweep. */

static drs_planes planes_on(const drs_column *column, const shelf *row)
{
    return drs_column_along(column, row->planes);
}

static int64_t *slot_on(const drs_column *column, const shelf *row, int64_t plane)
{
    return &row->slots[drs_wrap(drs_column_along(column, (drs_planes){plane, plane + 1}).low, column->slots->host.end)];
}

/* The planes follow those that it has. */
static void put_on(drs_column *column, shelf *row, drs_planes planes)
{
    if (drs_planes_is_empty(planes))
        return;
    for (int64_t plane = planes.low; plane < planes.high; plane++)
        *slot_on(column, row, plane) = take(column->slots, &column->slots->host, column->descends);
    assert(drs_planes_is_empty(row->planes) || planes_on(column, row).high == planes.low);
    row->planes = drs_column_along(column, (drs_planes){planes.low - count_of(row->planes), planes.high});
}

/* The planes are some at one of its ends. */
static void take_off(drs_column *column, shelf *row, drs_planes planes)
{
    if (drs_planes_is_empty(planes))
        return;
    for (int64_t plane = planes.low; plane < planes.high; plane++)
        give_back(column->slots, *slot_on(column, row, plane));
    const drs_planes all = planes_on(column, row);
    row->planes = drs_column_along(column, planes.low == all.low ? (drs_planes){planes.high, all.high}
                                                                 : (drs_planes){all.low, planes.low});
}

static void move_with_scratch(drs_column *column, drs_planes planes, bool writes)
{
    for (int f = 0; f < column->problem->field_count; f++)
        if (drs_field_may_be_retained(&column->problem->fields[f]))
            (writes ? drs_move_from_home : drs_move_to_home)(column, f, drs_column_home(column, f),
                                                             drs_column_along(column, planes));
}

static void write_off(drs_column *column, shelf *row, drs_planes planes)
{
    planes = drs_planes_clip(planes, planes_on(column, row));
    move_with_scratch(column, planes, true);
    take_off(column, row, planes);
}

/* Those that are needed last go first. Either count may be negative, or more than there are. */
static void write_behind(drs_column *column, int64_t count)
{
    const int64_t low = planes_on(column, &column->slots->behind).low;
    write_off(column, &column->slots->behind, (drs_planes){low, low + count});
}

static void write_ahead(drs_column *column, int64_t count)
{
    const int64_t high = planes_on(column, &column->slots->ahead).high;
    write_off(column, &column->slots->ahead, (drs_planes){high - count, high});
}

/* Returns how many of them the host then has free. */
static int64_t free_on_host(drs_column *column, int64_t wanted)
{
    write_behind(column, wanted - column->slots->host.free_count);
    return drs_min(wanted, column->slots->host.free_count);
}

void drs_slots_read_ahead(drs_column *column, drs_planes planes)
{
    shelf *ahead = &column->slots->ahead;
    planes.low += count_of(ahead->planes);
    planes.high = planes.low + free_on_host(column, count_of(planes));
    put_on(column, ahead, planes);
    move_with_scratch(column, planes, false);
}

void drs_slots_pass(drs_column *column, int64_t front)
{
    shelf *ahead = &column->slots->ahead;
    const drs_planes planes = planes_on(column, ahead);
    take_off(column, ahead, (drs_planes){planes.low, drs_min(planes.high, front)});
}

void drs_slots_end_sweep(drs_column *column, bool turns_back)
{
    struct drs_slots *slots = column->slots;
    if (!turns_back)
        write_behind(column, count_of(slots->behind.planes));
    assert(drs_planes_is_empty(slots->ahead.planes));
    const shelf finished = slots->behind;
    slots->behind = slots->ahead;
    slots->ahead = finished;
}

static void make_room_for_carries(drs_column *column, int64_t count)
{
    const struct drs_slots *slots = column->slots;
    const int64_t on_host = count - slots->device.free_count;
    write_ahead(column, on_host - free_on_host(column, on_host));
}

/* The device's are taken from the top, out of the way of the rings. */
static void take_for_places(drs_column *column, drs_planes places, int64_t wanted_on_device)
{
    struct drs_slots *slots = column->slots;
    const int64_t on_device = drs_max(drs_min(wanted_on_device, slots->device.free_count),
                                      drs_max(count_of(places) - slots->host.free_count, 0));
    const int64_t on_host = count_of(places) - on_device;
    for (int64_t i = 0; i < on_host; i++)
        slots->of_places[places.low + (column->descends ? on_host - 1 - i : i)] =
            take(slots, &slots->host, column->descends);
    for (int64_t i = 1; i <= on_device; i++)
        slots->of_places[places.high - i] = take(slots, &slots->device, true);
}

/* How many of the host's spare slots have carries. Negative while those have room left. */
static int64_t overflow(const drs_column *column)
{
    const struct drs_slots *slots = column->slots;
    return column->plan->spare_slots - slots->host.free_count - count_of(slots->ahead.planes) -
           count_of(slots->behind.planes);
}

bool drs_slots_are_lopsided(const drs_column *column)
{
    return overflow(column) > 0 && column->slots->device.free_count > 0;
}

void drs_slots_take_carry(drs_column *column, drs_planes places, bool shuns_device)
{
    const drs_sizes *sizes = &column->plan->sizes;
    const stock *device = &column->slots->device;
    const int64_t due = places.high * sizes->device_carry_planes / drs_max(sizes->carry_planes, 1) -
                        (device->end - device->first - device->free_count);
    const int64_t wanted = drs_min(drs_max(due, overflow(column) + count_of(places)), count_of(places));
    make_room_for_carries(column, count_of(places));
    take_for_places(column, places, shuns_device ? 0 : wanted);
}

void drs_slots_free_carry(drs_column *column, drs_planes places)
{
    struct drs_slots *slots = column->slots;
    for (int64_t place = places.low; place < places.high; place++) {
        give_back(slots, slots->of_places[place]);
        slots->of_places[place] = NO_SLOT;
    }
}

/* Of those from `first` on, the first that lie in consecutive slots from `low` up to `high`. */
static drs_planes places_in(const drs_column *column, int64_t first, int64_t low, int64_t high)
{
    const int64_t *slots = column->slots->of_places, end = column->plan->sizes.carry_planes;
    while (first < end && (slots[first] < low || slots[first] >= high))
        first++;
    drs_planes run = {first, first};
    while (run.high < end && slots[run.high] == slots[first] + count_of(run) && slots[run.high] < high)
        run.high++;
    return run;
}

/* From consecutive slots, which are not freed. */
static void move_carries(drs_column *column, drs_planes places, bool to_device)
{
    const int64_t first = column->slots->of_places[places.low];
    make_room_for_carries(column, count_of(places));
    take_for_places(column, places, to_device * count_of(places));
    for (int f = 0; f < column->problem->field_count; f++) {
        if (!drs_plan_parks_in_slots(&column->problem->grid, column->plan, &column->problem->fields[f]))
            continue;
        const drs_plane_ring from = ring_at(column, f, first, 0, count_of(places));
        for (drs_planes part = {0, from.planes}; part.low < from.planes; part = (drs_planes){part.high, from.planes}) {
            const drs_plane_ring to = drs_slots_of_carry(column, places, f, &part);
            drs_move_kept_planes(column, to_device ? column->channels.fetch : column->channels.park, to, from, part);
        }
    }
}

void drs_slots_lend(drs_column *column, int64_t count)
{
    struct drs_slots *slots = column->slots;
    const int64_t before = slots->device.first, after = slots->host.end + count;
    assert(after <= slots->device.end);
    slots->device.first = after;
    for (int64_t slot = after; slot < before; slot++)
        give_back(slots, slot);
    for (int64_t slot = before; slot < after; slot++)
        slots->device.free_count -= slots->is_free[slot];
    for (drs_planes run = {0}; !drs_planes_is_empty(run = places_in(column, run.high, before, after));)
        move_carries(column, run, false);
}

/* The carries that are fetched first go to the device, until the host has that many slots free. */
static void relieve_host(drs_column *column, int64_t wanted)
{
    struct drs_slots *slots = column->slots;
    for (drs_planes run = {0}; slots->host.free_count < wanted && slots->device.free_count > 0;) {
        run = places_in(column, run.high, 0, slots->host.end);
        if (drs_planes_is_empty(run))
            return;
        run.high = drs_min(run.high, run.low + drs_min(wanted - slots->host.free_count, slots->device.free_count));
        const int64_t first = slots->of_places[run.low];
        move_carries(column, run, true);
        for (int64_t slot = first; slot < first + count_of(run); slot++)
            give_back(slots, slot);
    }
}

void drs_slots_retain(drs_column *column, drs_planes planes, int64_t most)
{
    shelf *behind = &column->slots->behind;
    const int64_t wanted = drs_min(count_of(planes), most);
    write_behind(column, count_of(behind->planes) + count_of(planes) - most);
    relieve_host(column, wanted);
    planes.low = planes.high - free_on_host(column, wanted);
    put_on(column, behind, planes);
}

void drs_slots_release(drs_column *column)
{
    struct drs_slots *slots = column->slots;
    if (!slots)
        return;
    free(slots->is_free);
    free(slots->of_places);
    free(slots->ahead.slots);
    free(slots->behind.slots);
    free(slots);
    column->slots = NULL;
}

void drs_slots_reset(drs_column *column)
{
    drs_slots_release(column);
    const drs_plan *plan = column->plan;
    if (!plan->parks_carries)
        return;
    const int64_t on_host = drs_plan_host_slots(plan), all = on_host + plan->sizes.device_carry_planes;
    struct drs_slots *slots = column->slots = drs_allocate(1, sizeof *slots);
    slots->host = (stock){0, on_host, on_host};
    slots->device = (stock){on_host, all, all - on_host};
    slots->is_free = drs_allocate((size_t)all, 1);
    memset(slots->is_free, true, (size_t)all);
    slots->of_places = drs_allocate((size_t)plan->sizes.carry_planes, sizeof(int64_t));
    for (int64_t place = 0; place < plan->sizes.carry_planes; place++)
        slots->of_places[place] = NO_SLOT;
    slots->ahead.slots = drs_allocate((size_t)on_host, sizeof(int64_t));
    slots->behind.slots = drs_allocate((size_t)on_host, sizeof(int64_t));

    /* As a sweep down would have left them. */
    const int64_t low = column->site.owned.low[2];
    slots->ahead.planes = (drs_planes){low, low + plan->sizes.retained_planes};
    for (int64_t plane = slots->ahead.planes.high - 1; plane >= low; plane--)
        *slot_on(column, &slots->ahead, plane) = take(slots, &slots->host, true);
}
