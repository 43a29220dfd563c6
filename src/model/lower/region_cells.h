/* Which cells lie in a field's region. */
#ifndef DRS_MODEL_LOWER_REGION_CELLS_H
#define DRS_MODEL_LOWER_REGION_CELLS_H

#include "base/box.h"
#include "model/region.h"

#include <stddef.h>

bool drs_ranges_contain(const drs_ranges *ranges, int64_t index);
bool drs_region_is_whole(const drs_ranges region[DRS_AXES]);
bool drs_region_contains(const drs_ranges region[DRS_AXES], const int64_t cell[DRS_AXES]);

/* Of the packed values of a box inside the grid, sets those outside the region to +0. */
void drs_region_clear_outside(const drs_ranges region[DRS_AXES], const drs_box *cells, void *values, size_t cell_bytes);

#endif
