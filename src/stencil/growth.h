/* Von Neumann analysis: how fast one step of a linear program amplifies plane waves. */
#ifndef DRS_STENCIL_GROWTH_H
#define DRS_STENCIL_GROWTH_H

#include "stencil/weights.h"

/* Logarithms of the greatest factor per step, or 0 if nothing grows. */
typedef struct {
    double any;     /* over a sample of all waves that the grid holds */
    double smooth;  /* over those at least four cells long */
    double uniform; /* of constant fields */
} drs_growth;

/* Raises `growth` to that of a time step with evaluated weights, on a grid of this size. */
void drs_growth_measure(const drs_weights *step, const int64_t size[DRS_AXES], drs_growth *growth);

#endif
