#include "column/held.h"

#include "column/buffers.h"
#include "plan/history/rings.h"

#include <stdlib.h>

/* The free rings of one size. */
typedef struct {
    int64_t bytes, count;
    drs_area **areas;
} stock;

struct drs_held {
    char *memory;
    drs_area *areas;
    int64_t area_count;
    stock *stocks;
    int stock_count;
    drs_plane_ring *copies; /* without an area where there is none */
    int64_t copy_end;
};

static stock *stock_of(struct drs_held *held, int64_t bytes)
{
    for (int s = 0; s < held->stock_count; s++)
        if (held->stocks[s].bytes == bytes)
            return &held->stocks[s];
    held->stocks = drs_grow(held->stocks, (size_t)held->stock_count, sizeof(stock));
    held->stocks[held->stock_count] = (stock){.bytes = bytes};
    return &held->stocks[held->stock_count++];
}

static void let_go(struct drs_held *held, drs_area *area)
{
    if (area->sharers > 0) {
        area->sharers--;
        return;
    }
    stock *own = stock_of(held, area->bytes);
    own->areas = drs_grow(own->areas, (size_t)own->count, sizeof(drs_area *));
    own->areas[own->count++] = area;
}

drs_status drs_held_create(drs_column *column, int64_t copies, const int64_t *rings, drs_error *err)
{
    struct drs_held *held = column->held = drs_allocate(1, sizeof *held);
    held->copies = drs_allocate((size_t)copies, sizeof *held->copies);
    int64_t bytes = 0;
    for (int f = 0; f < column->problem->field_count; f++)
        bytes += rings[f] > 0 ? rings[f] * drs_history_ring_stride(column->rings[f].area->bytes) : 0;
    void *memory = NULL;
    const drs_status status = drs_device_allocate(column->device, bytes, &memory, err);
    char *next = held->memory = memory;
    for (int f = 0; f < column->problem->field_count && status == DRS_OK; f++)
        for (int64_t ring = 0; ring < rings[f]; ring++) {
            const int64_t ring_bytes = column->rings[f].area->bytes;
            held->areas = drs_grow(held->areas, (size_t)held->area_count, sizeof(drs_area));
            held->areas[held->area_count++] = (drs_area){.tier = DRS_TIER_DEVICE, .data = next, .bytes = ring_bytes};
            next += drs_history_ring_stride(ring_bytes);
        }
    return status;
}

void drs_held_destroy(drs_column *column)
{
    struct drs_held *held = column->held;
    if (!held)
        return;
    for (int64_t a = 0; a < held->area_count; a++)
        drs_tracker_release(&held->areas[a].tracker);
    for (int s = 0; s < held->stock_count; s++)
        free(held->stocks[s].areas);
    drs_device_free(column->device, held->memory);
    free(held->areas);
    free(held->stocks);
    free(held->copies);
    free(held);
}

void drs_held_reset(drs_column *column)
{
    struct drs_held *held = column->held;
    if (!held)
        return;
    drs_held_drop(column, 0);
    for (int s = 0; s < held->stock_count; s++)
        held->stocks[s].count = 0;
    for (int ring = 0; ring < 2 * column->problem->field_count; ring++)
        if (column->rings[ring].area)
            column->rings[ring].area->sharers = 0;
    for (int64_t a = 0; a < held->area_count; a++) {
        held->areas[a].sharers = 0;
        let_go(held, &held->areas[a]);
    }
}

void drs_held_save(drs_column *column, int field, int64_t copy)
{
    struct drs_held *held = column->held;
    assert(!held->copies[copy].area);
    held->copies[copy] = column->rings[field];
    held->copy_end = drs_max(held->copy_end, copy + 1);
    column->rings[field].area->sharers++;
}

void drs_held_restore(drs_column *column, int field, int64_t copy)
{
    const drs_plane_ring saved = column->held->copies[copy];
    saved.area->sharers++;
    let_go(column->held, column->rings[field].area);
    column->rings[field] = saved;
}

void drs_held_drop(drs_column *column, int64_t first_copy)
{
    struct drs_held *held = column->held;
    for (; held->copy_end > first_copy; held->copy_end--) {
        drs_plane_ring *copy = &held->copies[held->copy_end - 1];
        if (copy->area)
            let_go(held, copy->area);
        copy->area = NULL;
    }
}

drs_plane_ring drs_held_replace(drs_column *column, int field)
{
    drs_plane_ring ring = column->rings[field];
    stock *own = stock_of(column->held, ring.area->bytes);
    assert(own->count > 0);
    ring.area->sharers--;
    ring.area = own->areas[--own->count];
    return ring;
}
