/* Holds on to the values of resident fields without copying them. A held ring is shared, and a launch that would write
 * over it takes a free ring of the same size instead. */
#ifndef DRS_COLUMN_HELD_H
#define DRS_COLUMN_HELD_H

#include "column/column.h"

/* For that many copies at once, and by field that many more rings of its size. */
drs_status drs_held_create(drs_column *column, int64_t copies, const int64_t *rings, drs_error *err);
/* These two do nothing for a column without them. */
void drs_held_destroy(drs_column *column);
/* Once the fields have their first rings again. */
void drs_held_reset(drs_column *column);

void drs_held_save(drs_column *column, int field, int64_t copy);
void drs_held_restore(drs_column *column, int field, int64_t copy);
/* Lets go of that copy and all after it. */
void drs_held_drop(drs_column *column, int64_t first_copy);

static inline bool drs_held_is_shared(const drs_column *column, int field)
{
    return column->rings[field].area && column->rings[field].area->sharers > 0;
}

/* Leaves the field's shared ring to the others, and returns a free one with the same shape and any values. */
drs_plane_ring drs_held_replace(drs_column *column, int field);

#endif
