/* Where an expression may single out a few cells, as `i == 3 && j == 5` or `exp(-(x - 3)^2 - y^2)` does: at the
 * crossings of the indices where its parts that read one axis are least and greatest in magnitude. */
#ifndef DRS_MODEL_LOWER_SPECKS_H
#define DRS_MODEL_LOWER_SPECKS_H

#include "model/problem.h"

enum {
    DRS_MOST_SPECK_INDICES = 16
};

/* A zeroed struct has none. */
typedef struct {
    int64_t indices[DRS_AXES][DRS_MOST_SPECK_INDICES];
    int counts[DRS_AXES];
} drs_specks;

/* Of the step and the coefficients. */
drs_specks drs_specks_find(const drs_problem *problem);

static inline int drs_specks_count(const drs_specks *specks)
{
    return specks->counts[0] * specks->counts[1] * specks->counts[2];
}

void drs_specks_place(const drs_specks *specks, int number, int64_t cell[DRS_AXES]);

#endif
