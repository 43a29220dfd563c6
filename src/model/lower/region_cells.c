#include "model/lower/region_cells.h"

#include <string.h>

bool drs_ranges_contain(const drs_ranges *ranges, int64_t index)
{
    for (int i = 0; i < ranges->count; i++)
        if (index >= ranges->items[i].low && index < ranges->items[i].high)
            return true;
    return ranges->count == 0;
}

bool drs_region_is_whole(const drs_ranges region[DRS_AXES])
{
    return region[0].count == 0 && region[1].count == 0 && region[2].count == 0;
}

bool drs_region_contains(const drs_ranges region[DRS_AXES], const int64_t cell[DRS_AXES])
{
    return drs_ranges_contain(&region[0], cell[0]) && drs_ranges_contain(&region[1], cell[1]) &&
           drs_ranges_contain(&region[2], cell[2]);
}

/* The row's cells run from `low` to `high`. */
static void clear_gaps(const drs_ranges *ranges, int64_t low, int64_t high, char *row, size_t cell_bytes)
{
    for (int gap = 0; gap <= ranges->count && ranges->count > 0; gap++) {
        const int64_t from = gap > 0 ? drs_max(ranges->items[gap - 1].high, low) : low;
        const int64_t to = gap < ranges->count ? drs_min(ranges->items[gap].low, high) : high;
        if (from < to)
            memset(row + (size_t)(from - low) * cell_bytes, 0, (size_t)(to - from) * cell_bytes);
    }
}

void drs_region_clear_outside(const drs_ranges region[DRS_AXES], const drs_box *cells, void *values, size_t cell_bytes)
{
    if (drs_region_is_whole(region))
        return;
    const size_t row_bytes = (size_t)drs_box_extent(cells, 0) * cell_bytes;
    char *row = values;
    for (int64_t k = cells->low[2]; k < cells->high[2]; k++)
        for (int64_t j = cells->low[1]; j < cells->high[1]; j++, row += row_bytes) {
            if (drs_ranges_contain(&region[1], j) && drs_ranges_contain(&region[2], k))
                clear_gaps(&region[0], cells->low[0], cells->high[0], row, cell_bytes);
            else
                memset(row, 0, row_bytes);
        }
}
