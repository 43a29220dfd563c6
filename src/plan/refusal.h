/* Says why no plan fits. */
#ifndef DRS_PLAN_REFUSAL_H
#define DRS_PLAN_REFUSAL_H

#include "plan/demands.h"

/* Always DRS_BAD_INPUT, with the least that would do and the key to change. */
drs_status drs_sketch_refuse(const drs_sketch *sketch, drs_error *err);

#endif
