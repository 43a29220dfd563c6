/* Profiles are values that vary along one axis or two. The host makes them once, and every backend reads them. */
#ifndef DRS_STENCIL_PROFILE_H
#define DRS_STENCIL_PROFILE_H

#include "stencil/formula.h"

enum {
    DRS_PROFILE_RIM = 256 /* how far outside a face a formula may be evaluated */
};

typedef struct {
    int64_t size;
    double origin, spacing;
    bool is_periodic;
} drs_profile_axis;

/* Zero it, then describe the axes. */
typedef struct {
    drs_profile_axis axes[DRS_AXES];
    drs_profile *items;
    int count;
    int64_t entries, work; /* spent on formulas */
} drs_profiles;

/* Takes over a float or a double for each of `cells`, axis 0 fastest, and returns the slot for DRS_OP_PROFILE. The box
 * has one cell along an axis that the values do not depend on. Along any other it covers the grid and, unless the axis
 * is periodic, the outside cells that are read. Equal profiles share a slot, and equal values their memory. */
int drs_profiles_add(drs_profiles *profiles, const drs_box *cells, void *values, bool is_single);

/* Tabulates a formula without shifts that reads one axis and nothing else, and sets *leaf to the node that reads it.
 * False if it is cheaper to compute than to load, or if the table would be too large. */
bool drs_profiles_tabulate(drs_profiles *profiles, const drs_formulas *flat, int formula, bool is_single,
                           drs_node *leaf);

void drs_profiles_release(drs_profiles *profiles);

#endif
