#include "model/storage.h"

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
