/* The one table of a column's buffers. The planner adds it up for each sketch, and every column of the chosen plan cuts
 * its memory and scratch by it. */
#ifndef DRS_PLAN_MEMORY_TABLE_H
#define DRS_PLAN_MEMORY_TABLE_H

#include "plan/demands.h"

typedef enum {
    /* Planes of one field. */
    DRS_USE_RING, /* followed by the device's slots (column/slots.h) */
    DRS_USE_SPARE_RING,
    DRS_USE_IDLE_RING, /* with parked carries: the last slab leaves it and the next arrives */
    DRS_USE_INPUT_RING,
    DRS_USE_INITIAL_RING, /* initial values on their way to a home that is not on the device */
    DRS_USE_HOST_CARRIES,
    DRS_USE_HOME,
    DRS_USE_MARGINS,
    DRS_USE_WINDOW, /* of a coefficient that has been read from disk */
    DRS_USE_CHECKSUMS,
    DRS_FIELD_USES,

    /* Pools of the whole column. */
    DRS_USE_INBOUND = DRS_FIELD_USES,
    DRS_USE_OUTBOUND,
    DRS_USE_INBOX,
    DRS_USE_OUTBOX,
    DRS_USE_DEVICE_INBOX, /* this and the next are empty, or used in step with those on the host */
    DRS_USE_DEVICE_OUTBOX,
    DRS_USE_DEVICE_VIEWS,
    DRS_USE_HOST_VIEWS,
    DRS_USE_DEFERRED,
    DRS_USE_TALLIES,
    DRS_USE_DEVICE_SAMPLES,
    DRS_USE_HOST_SAMPLES,
    DRS_USE_FLAGS,
    DRS_USE_TOKENS,
    DRS_USE_WORKSPACE,
    DRS_USE_PASSING_VALUES, /* of a spectrum */
    DRS_USE_DEVICE_SPECTRA, /* these three are cut further by the plan's `spectra` */
    DRS_USE_HOST_SPECTRA,
    DRS_USE_DISK_SPECTRA,
    DRS_USES
} drs_use;

/* Buffers for loading, for stepping and for the transforms of streamed fields lie in the same bytes. */
typedef enum {
    DRS_LIVES_ALWAYS,
    DRS_LIVES_LOADING,
    DRS_LIVES_STEPPING,
    DRS_LIVES_TRANSFORMING,
    DRS_LIFETIMES
} drs_lifetime;

typedef struct {
    drs_tier tier;
    drs_lifetime lifetime;
    int64_t offset, bytes; /* in the column's share of that tier; no bytes where the plan has no such buffer */
    int64_t planes;        /* that a field keeps there */
    int64_t stride;        /* from one field of a kind to the next */
} drs_buffer_row;

/* A row for each use and kind of field. */
typedef struct {
    const drs_demands *demands;
    drs_buffer_row *rows;
} drs_buffer_table;

/* Of a sketch whose sizes are set. Totals saturate, so that absurd sketches merely fail to fit. */
void drs_buffer_table_add_up(const drs_sketch *sketch, int64_t tier_bytes[DRS_TIERS]);

/* `demands` are those of the plan, and must outlive the table. */
drs_buffer_table drs_buffer_table_make(const drs_demands *demands, const drs_plan *plan);
void drs_buffer_table_release(drs_buffer_table *table);

/* A pool takes any field. */
drs_buffer_row drs_buffer_table_find(const drs_buffer_table *table, drs_use use, int field);

/* Of one plane of a field: in memory, and on scratch. */
int64_t drs_plan_plane_bytes(const drs_grid *grid, const drs_plan *plan, const drs_field *field);
int64_t drs_sketch_scratch_plane_bytes(const drs_sketch *sketch, const drs_field *field);
/* The cells of a plane that are left when it is trimmed, in the largest column. */
int64_t drs_sketch_trimmed_cells(const drs_sketch *sketch, const drs_field *field, bool with_halo);

bool drs_plan_has_spare_ring(const drs_plan *plan, const drs_field_kind *kind);

/* A field with few planes needs no slots for its carries. Those of even levels never overlap, nor do those of odd ones,
 * so it parks them in two copies of its planes in host memory. */
bool drs_plan_parks_in_slots(const drs_grid *grid, const drs_plan *plan, const drs_field *field);

static inline int64_t drs_plan_host_slots(const drs_plan *plan)
{
    return plan->sizes.host_carry_planes + plan->spare_slots;
}

/* Whether planes of that field may lie in slots in place of scratch. */
static inline bool drs_field_may_be_retained(const drs_field *field)
{
    return field->updated && field->kept[2].count == 0;
}

static inline int64_t drs_saturated_product(int64_t a, int64_t b)
{
    const int64_t huge = (int64_t)1 << 54;
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? huge : drs_min(product, huge);
}

#endif
