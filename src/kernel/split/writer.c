#include "kernel/split/writer.h"

#include "kernel/code/emit.h"
#include "kernel/layout.h"
#include "model/storage.h"

#include <stdlib.h>

/* A GPU's thread skips what belongs to a region that it does not meet. Beyond a face it would have to ask its mirror.
 */
static int *find_regions(const drs_station *station, bool is_for_cpu)
{
    const drs_cut *cut = station->body.cut;
    const drs_field *fields = cut->uncut->problem->fields;
    const drs_box grid = drs_grid_cells_unwrapped(&cut->uncut->problem->grid);
    const bool skips = !is_for_cpu && memcmp(&cut->kernels[station->body.kernel].cells, &grid, sizeof grid) == 0;
    int *regions = drs_allocate((size_t)station->access_count, sizeof *regions);
    for (int a = 0; a < station->access_count; a++) {
        const drs_access *access = &station->accesses[a];
        regions[a] = DRS_EVERYWHERE;
        if (!skips || access->field == DRS_NO_FIELD || access->sink != DRS_NO_SINK ||
            drs_keeps_every_cell(&fields[access->field]))
            continue;
        for (int b = a; b >= 0; b--)
            if (b == a ||
                (regions[b] == b && drs_keeps_the_same(&fields[access->field], &fields[station->accesses[b].field])))
                regions[a] = b;
    }
    return regions;
}

drs_writer drs_writer_create(FILE *out, const drs_station *station, int first_access, bool is_for_cpu)
{
    const drs_body *body = &station->body;
    bool *flags = drs_allocate(2 * (size_t)body->nodes.graph.count, sizeof *flags);
    return (drs_writer){out,
                        station,
                        body,
                        body->cut->uncut,
                        &body->cut->kernels[body->kernel],
                        first_access,
                        is_for_cpu,
                        flags,
                        flags + body->nodes.graph.count,
                        find_regions(station, is_for_cpu)};
}

void drs_writer_release(const drs_writer *self)
{
    free(self->is_written);
    free(self->regions);
}

void drs_enter_region(const drs_writer *self, int *current, int region)
{
    if (*current != region && *current != DRS_EVERYWHERE)
        fputs("    }\n", self->out);
    if (*current != region && region != DRS_EVERYWHERE)
        fprintf(self->out, "    if constexpr (!IS_ABSENT<%d, INNER>) if (is_kept<%d>(t)) {\n",
                self->first_access + region, self->first_access + region);
    *current = region;
}

const drs_access *drs_access_of(const drs_writer *self, const drs_load *load)
{
    return &self->station->accesses[drs_station_reading(self->station, load->array)];
}

void drs_write_load(const drs_writer *self, const drs_load *load, int dz)
{
    fprintf(self->out, "Load<%s, %d, %d, %d, %d, %d, %d>", drs_element_type_name(drs_access_of(self, load)->element),
            load->count, load->is_only, self->first_access + drs_station_reading(self->station, load->array), load->dx,
            load->dy, dz);
}

void drs_write_cells(const drs_writer *self, int item)
{
    for (int c = 0; c < self->body->width; c++)
        fprintf(self->out, "%sitem%d_%d", c ? ", " : "{", item, c);
    fputc('}', self->out);
}

const drs_field *drs_half_field(const drs_writer *self, int item)
{
    const drs_item *own = &self->kernel->items[item];
    const int field = self->uncut->program->arrays[own->array].field;
    const bool is_line = field != DRS_NO_FIELD && own->sink == DRS_NO_SINK;
    return is_line && drs_is_half(&self->uncut->problem->fields[field]) ? &self->uncut->problem->fields[field] : NULL;
}
