/* The cells that receivers read, each once. */
#ifndef DRS_MODEL_POINTS_PROBES_H
#define DRS_MODEL_POINTS_PROBES_H

#include "model/points/positions.h"

enum {
    DRS_PROBE_BYTES = 200 /* with its share of the table that finds it */
};

/* A zeroed struct is empty. */
typedef struct {
    drs_probe *probes;
    int count;
    struct drs_probe_run *runs, *last_run; /* a hash table, and the entry that the next cell is likely in */
    size_t run_count, run_room;
    int64_t point_count, share_count;
} drs_probe_set;

/* Gives the problem its probes, and releases the rest. */
void drs_probe_set_finish(drs_loader *loader, drs_probe_set *set);

/* Where the next receiver's lists go. */
typedef struct {
    int64_t *probes;
    double *weights;
} drs_list_space;

/* In the arena. */
drs_list_space drs_list_space_for(drs_loader *loader, int64_t shares);

/* Reads the footprint's cells of a field, by its rules where they lie outside. The position is left to the caller. */
drs_receiver drs_probe_footprint(drs_loader *loader, int field, const drs_footprint *footprint, drs_probe_set *set,
                                 drs_list_space *space);

#endif
