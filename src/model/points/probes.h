/* The cells that receivers read, each once. */
#ifndef DRS_MODEL_POINTS_PROBES_H
#define DRS_MODEL_POINTS_PROBES_H

#include "model/points/positions.h"

enum {
    DRS_PROBE_BYTES = 200 /* with its share of the table that finds it */
};

/* A zeroed struct is empty. */
typedef struct {
    struct drs_probe_run *runs;
    int run_count;
    int *table; /* a hash table of 1 + the numbers of the runs */
    size_t table_room;
    struct drs_probe_list *lists; /* whose probes have yet to get their numbers */
    size_t list_count;
    int64_t point_count, share_count;
} drs_probe_set;

/* Gives the problem its probes and the receivers their numbers, and releases the rest. */
void drs_probe_set_finish(drs_loader *loader, drs_probe_set *set);

/* A receiver whose terms are any list: a row of one for each. The caller fills in both arrays, which are in the arena.
 */
drs_receiver drs_listed_receiver(drs_loader *loader, int count, int64_t **probes, double **weights);

/* Reads the footprint's cells of a field, by its rules where they lie outside. The position is left to the caller. */
drs_receiver drs_probe_footprint(drs_loader *loader, int field, const drs_footprint *footprint, drs_probe_set *set);

#endif
