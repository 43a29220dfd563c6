#include "model/storage.h"

#include "model/axes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const double greatest_half = 65504, least_overflow = 65520;

/* The copies keep the two types from aliasing. */
void drs_field_narrow(const drs_grid *grid, const drs_field *field, void *values, int64_t count)
{
    for (int64_t i = 0; i < count && drs_is_half(field); i++) {
        uint16_t half;
        drs_field_set(field, &half, 0, drs_element_at(grid->real, values, i));
        memcpy((char *)values + i * (int64_t)sizeof half, &half, sizeof half);
    }
}

void drs_field_widen(const drs_grid *grid, const drs_field *field, void *values, int64_t count)
{
    for (int64_t i = count - 1; i >= 0 && drs_is_half(field); i--) {
        uint16_t half;
        memcpy(&half, (char *)values + i * (int64_t)sizeof half, sizeof half);
        drs_real_set(grid->real, values, i, drs_field_value(field, &half, 0));
    }
}

int64_t drs_field_find_overflow(const drs_grid *grid, const drs_field *field, const void *reals, int64_t count)
{
    for (int64_t i = 0; i < count && drs_is_half(field); i++)
        if (fabs(drs_element_at(grid->real, reals, i)) >= least_overflow * field->scale)
            return i;
    return count;
}

drs_range_note drs_field_range_note(const drs_field *field)
{
    drs_range_note note = {""};
    if (drs_is_half(field))
        (void)snprintf(note.text, sizeof note.text, ". In half storage with scale = 2^%d it holds magnitudes up to %g",
                       ilogb(field->scale), greatest_half * field->scale);
    return note;
}

drs_status drs_fail_not_finite(const drs_problem *problem, int field, const int64_t *cell, int64_t after, int64_t by,
                               drs_error *err)
{
    const drs_field *own = &problem->fields[field];
    const drs_range_note note = drs_field_range_note(own);
    drs_error where = {""};
    if (cell)
        drs_error_set(&where, " at cell %s", drs_grid_cell_phrase(&problem->grid, cell).text);
    if (by == 0)
        return DRS_FAIL(err, DRS_NOT_FINITE, "the initial value of field %s is NaN or infinite%s%s%s%s", own->name,
                        where.message, note.text, own->initial_text ? "\n    initial = " : "",
                        own->initial_text ? own->initial_text : "");
    if (problem->backward.exists && after >= DRS_TURNING_STEP)
        return DRS_FAIL(err, DRS_NOT_FINITE, "field %s became NaN or infinite%s, in backward step %" PRId64 "%s",
                        own->name, where.message, DRS_BACKWARD_ORIGIN - after, note.text);
    return DRS_FAIL(err, DRS_NOT_FINITE,
                    "field %s became NaN or infinite%s, between steps %" PRId64 " and %" PRId64 "%s", own->name,
                    where.message, after, by, note.text);
}
