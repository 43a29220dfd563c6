/* The types of the tables that are generated for a kernel of the `split` or the `shared` strategy. */
#ifndef DRS_TEMPLATES_SPLIT_TYPES_H
#define DRS_TEMPLATES_SPLIT_TYPES_H

#include "arithmetic.h"
#include "elements.h"

/* See kernel/split/station.h. */
typedef struct {
    bool waits;
    int margin[3][2];
    drs_cells cells;
} drs_station_info;

/* An array that a station reads or writes; see kernel/split/body.h. */
typedef struct {
    int station;
    bool is_field, is_sink;
    int later; /* the step of its face values, counted from the launch's */
    bool has_rim;
    int zero_faces; /* bit 2 * axis + side: every cell outside it is +0, as a load that is not wanted gives */
    bool is_in_memory, is_probed, is_shared;
    int planes, start; /* in shared memory */
    int element, bytes;
    drs_real scale;
    int margin[3];
    drs_cells cells; /* that have values of their own */
    drs_offset pitch;
    long long plane_cells;
    int first_range[4]; /* in drs_kept_ranges, by axis */
    int absent_axes;    /* the bits of those along which it keeps none of the inner cells */
    int twin;           /* the first access whose cells are found alike */
    int leader;         /* an access whose ring has the same length and shift, or -1 */
} drs_access;

/* The cells from dx on that a CPU reads in one row, for each of its own. */
typedef struct {
    int access, dx, count, dy, dz;
    int first; /* the first load of its access */
} drs_row_load;

#endif
