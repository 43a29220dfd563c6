#include "model/sections/spectra.h"

#include "model/axes.h"
#include "model/read/values.h"

#include <math.h>
#include <xxhash.h>

enum {
    MOST_SHELLS = 1 << 22
};

/* A wave vector that lies on the border of two shells belongs to the outer one, however the spacings were rounded. */
static const double outward = 1 + 1e-13;

static void lay_out_shells(drs_loader *loader, const drs_section *section, drs_spectrum *spectrum)
{
    const drs_grid *grid = &loader->problem->grid;
    double longest = 0, farthest = 0;
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        longest = fmax(longest, (double)grid->size[axis] * grid->spacing[axis]);
    }
    spectrum->first_k = 2 * M_PI / longest;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t size = grid->size[axis], highest = size / 2;
        spectrum->scale[axis] = size > 1 ? outward * longest / ((double)size * grid->spacing[axis]) : 0;
        farthest = hypot(farthest, (double)highest * spectrum->scale[axis]);
    }
    const double shells = floor(farthest + 0.5) + 1;
    if (!(shells <= MOST_SHELLS))
        drs_mistake(&loader->messages, section->header,
                    "this grid's longest side and finest spacing make %.3g shells, more than the limit of %d", shells,
                    MOST_SHELLS);
    spectrum->shells = shells <= MOST_SHELLS ? (int64_t)shells : 1;
}

void drs_read_spectrum(drs_loader *loader, const drs_section *section, drs_output *output)
{
    const int64_t *size = loader->problem->grid.size;
    static const char *const answers[] = {"no", "yes", "false", "true", NULL};
    drs_spectrum *spectrum = drs_arena_allocate(loader->arena, 1, sizeof *spectrum);
    if (drs_read_keyword(loader, drs_section_value(section, "shells"), answers, 1) % 2)
        lay_out_shells(loader, section, spectrum);
    spectrum->file = output->view;
    int64_t *count = spectrum->file.region.count;
    count[0] = spectrum->shells > 0 ? spectrum->shells : 2 * (size[0] / 2 + 1) * size[1];
    count[1] = 1;
    count[2] = spectrum->shells > 0 ? 1 : size[2];
    output->spectrum = spectrum;
    output->meaning = XXH3_64bits_withSeed(&spectrum->shells, sizeof spectrum->shells, output->meaning);
}
