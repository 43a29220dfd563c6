#include "model/axes.h"

#include <inttypes.h>
#include <stdio.h>

drs_cell_phrase drs_grid_cell_phrase(const drs_grid *grid, const int64_t cell[DRS_AXES])
{
    drs_cell_phrase phrase;
    if (grid->dimensions == 2)
        snprintf(phrase.text, sizeof phrase.text, "(%" PRId64 ", %" PRId64 ")", cell[0], cell[2]);
    else
        snprintf(phrase.text, sizeof phrase.text, "(%" PRId64 ", %" PRId64 ", %" PRId64 ")", cell[0], cell[1], cell[2]);
    return phrase;
}
