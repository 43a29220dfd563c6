#include "kernel/split/station.h"

#include "kernel/layout.h"

#include <stdlib.h>

drs_station drs_station_create(drs_body body)
{
    const drs_cut_kernel *kernel = &body.cut->kernels[body.kernel];
    drs_station station = {.body = body, .loads_first = true};
    station.accesses = drs_allocate((size_t)body.load_count + (size_t)kernel->count, sizeof *station.accesses);
    for (int l = 0; l < body.load_count; l++)
        if (l == 0 || body.loads[l].array != body.loads[l - 1].array)
            station.accesses[station.access_count++] = drs_body_read(&body, body.loads[l].array);
    station.reads = station.access_count;
    for (int i = 0; i < kernel->count; i++)
        station.access_count += drs_body_write(&body, i, &station.accesses[station.access_count]);
    for (int axis = 0; axis < DRS_AXES; axis++)
        station.margin[axis][0] = station.margin[axis][1] = kernel->margin[axis];
    return station;
}

drs_station drs_copy_station(const drs_body *reader, drs_access input)
{
    drs_station station = {.body = {.cut = reader->cut, .kernel = reader->kernel, .width = reader->width},
                           .only_copies = true,
                           .loads_first = true,
                           .accesses = drs_allocate(1, sizeof input),
                           .access_count = 1,
                           .reads = 1};
    *station.accesses = input;
    return station;
}

void drs_station_release(drs_station *station)
{
    if (!station->only_copies)
        drs_body_release(&station->body);
    free(station->accesses);
}

int drs_station_reading(const drs_station *station, int array)
{
    int a = 0;
    while (station->accesses[a].array != array)
        a++;
    return a;
}

bool drs_station_lands(const drs_station *station, const drs_load *load)
{
    const drs_access *access = &station->accesses[drs_station_reading(station, load->array)];
    return station->lands && access->is_in_memory && load->count == station->body.width &&
           drs_fits_a_copy(access, load->count);
}

/* Only a read passes a face. */
static drs_rule rule_of(const drs_station *station, int a, int face)
{
    const drs_uncut *uncut = station->body.cut->uncut;
    const int field = uncut->program->arrays[station->accesses[a].array].field;
    return a < station->reads && field != DRS_NO_FIELD ? uncut->problem->fields[field].faces[face / 2][face % 2].rule
                                                       : DRS_RULE_NONE;
}

static bool are_twins(const drs_station *station, int a, int b)
{
    const drs_access *one = &station->accesses[a], *other = &station->accesses[b];
    const drs_field *fields = station->body.cut->uncut->problem->fields;
    bool are = one->field != DRS_NO_FIELD && other->field != DRS_NO_FIELD && one->is_in_memory == other->is_in_memory &&
               memcmp(one->margin, other->margin, sizeof one->margin) == 0 &&
               drs_keeps_the_same(&fields[one->field], &fields[other->field]);
    for (int face = 0; face < 2 * DRS_AXES && are; face++)
        are = rule_of(station, a, face) == rule_of(station, b, face);
    return are;
}

int drs_station_twin(const drs_station *station, int a)
{
    int twin = 0;
    while (twin < a && !are_twins(station, a, twin))
        twin++;
    return twin;
}
