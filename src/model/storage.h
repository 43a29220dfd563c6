/* The values of a field's cells, and the elements that hold them. They differ only with `storage = half`. */
#ifndef DRS_MODEL_STORAGE_H
#define DRS_MODEL_STORAGE_H

#include "base/half.h"
#include "model/problem.h"

static inline bool drs_is_half(const drs_field *field)
{
    return field->element == DRS_FLOAT16;
}

static inline double drs_field_value(const drs_field *field, const void *elements, int64_t index)
{
    return drs_is_half(field) ? drs_half_value(((const uint16_t *)elements)[index]) * field->scale
                              : drs_element_at(field->element, elements, index);
}

static inline void drs_field_set(const drs_field *field, void *elements, int64_t index, double value)
{
    if (drs_is_half(field))
        ((uint16_t *)elements)[index] = drs_half_of(value * (1 / field->scale));
    else
        drs_element_set(field->element, elements, index, value);
}

/* What a half keeps of a real. */
static inline double drs_field_rounded(const drs_field *field, double value)
{
    return drs_half_value(drs_half_of(value * (1 / field->scale))) * field->scale;
}

/* Turn reals into the field's elements, and back, in place. They do nothing unless it is a half. */
void drs_field_narrow(const drs_grid *grid, const drs_field *field, void *values, int64_t count);
void drs_field_widen(const drs_grid *grid, const drs_field *field, void *values, int64_t count);

/* The first of these finite reals that is too large for the field, or `count`. */
int64_t drs_field_find_overflow(const drs_grid *grid, const drs_field *field, const void *reals, int64_t count);

/* To end a message about a value that is too large: the range of a half, and for another field nothing. */
typedef struct {
    char text[128];
} drs_range_note;
drs_range_note drs_field_range_note(const drs_field *field);

/* Returns DRS_NOT_FINITE. The steps are as engines count them, and `by` is 0 for an initial value. `cell` may be NULL.
 */
drs_status drs_fail_not_finite(const drs_problem *problem, int field, const int64_t *cell, int64_t after, int64_t by,
                               drs_error *err);

#endif
