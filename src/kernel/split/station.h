/* A station is a kernel of a cut as the threads of a block pass through it, with the arrays that it reads and writes.
 * A launch of `split` has one station, and a launch of `shared` a chain of them. */
#ifndef DRS_KERNEL_SPLIT_STATION_H
#define DRS_KERNEL_SPLIT_STATION_H

#include "kernel/split/body.h"

enum {
    DRS_COPY_BYTES = 16 /* of an asynchronous copy; smaller ones are slower than loads */
};

typedef struct {
    drs_body body;
    bool only_copies;        /* its body then has no items and no loads */
    int level;               /* the steps of the launch before its own */
    int margin[DRS_AXES][2]; /* how far below and above the cells of the results it runs */
    bool loads_first;        /* else each tap is loaded where it is used, since they would not all fit in registers */
    bool prefetches;         /* it loads from memory one plane ahead */
    bool lands;              /* those that fit a copy go to shared memory */
    int first_landing;       /* where, as drs_access.start */
    int lead;                /* if not 0, it announces its loads that many planes ahead */
    bool is_light; /* it moves so few bytes that its instructions set its speed, so it spends registers to save some */
    bool waits;    /* at a barrier, for what other threads have left in shared memory */
    drs_access *accesses; /* those that it reads, and then those that it writes */
    int access_count, reads;
} drs_station;

/* Takes over the body, whose loads are planned. All that it touches is in memory. */
drs_station drs_station_create(drs_body body);
/* One that evaluates nothing, and only brings an input of that body onto the chip. */
drs_station drs_copy_station(const drs_body *reader, drs_access input);
void drs_station_release(drs_station *station);

/* The number of the access through which it reads that array. */
int drs_station_reading(const drs_station *station, int array);

static inline bool drs_fits_a_copy(const drs_access *access, int cells)
{
    return cells * drs_element_bytes(access->element) == DRS_COPY_BYTES;
}

/* Whether that load comes by copy, to a place of the thread's own. */
bool drs_station_lands(const drs_station *station, const drs_load *load);

/* The first access whose cells are found as those of access `a` are. The compiler then works that out once. */
int drs_station_twin(const drs_station *station, int a);

#endif
