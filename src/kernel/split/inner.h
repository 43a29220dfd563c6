/* The inner cells of a kernel are those from which it reaches no face, and no region that lines a face. A chain or a
 * light kernel takes them in a second copy of its loop, which leaves all that out. Other kernels wait for memory
 * anyway. */
#ifndef DRS_KERNEL_SPLIT_INNER_H
#define DRS_KERNEL_SPLIT_INNER_H

#include "kernel/split/station.h"

typedef struct {
    int axes;      /* the bits of those along which that saves anything; 0 for no second loop */
    drs_box cells; /* unbounded along the others */
} drs_inner;

drs_inner drs_inner_of(const drs_station *stations, int count);

/* The bits of the inner axes along which nothing that inner cells reach is kept in that array. */
int drs_absent_axes(const drs_inner *inner, const drs_problem *problem, const drs_access *access);

#endif
