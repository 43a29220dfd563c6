#include "kernel/split/chain.h"

#include "kernel/layout.h"
#include "kernel/split/margins.h"

#include <stdlib.h>

enum {
    IN_MEMORY = -1
};

/* An array at one level. */
typedef struct {
    int writer, last_reader; /* stations; the latter is 0 if nothing reads it */
    bool is_shared, is_copied;
    int planes, start;
} value;

typedef struct {
    drs_chain *chain;
    const drs_uncut *uncut;
    value *values;
    drs_margins *margins; /* by value */
    int *results;         /* by field: the array of its line */
} linker;

/* The number of the value that a station of that level means by the array, or IN_MEMORY. */
static int value_read(const linker *self, int level, int array)
{
    const drs_program *program = self->uncut->program;
    const drs_array *own = &program->arrays[array];
    if (own->value != DRS_NO_NODE)
        return level * program->array_count + array;
    if (level == 0 || self->results[own->field] == DRS_NO_ARRAY)
        return self->values[array].is_copied ? array : IN_MEMORY;
    return (level - 1) * program->array_count + self->results[own->field];
}

static bool is_mirrored(const linker *self, int array, int axis)
{
    const drs_array *own = &self->uncut->program->arrays[array];
    for (int side = 0; side < 2 && own->field != DRS_NO_FIELD; side++)
        if (own->outside[axis][side] > 0 &&
            self->uncut->problem->fields[own->field].faces[axis][side].rule > DRS_RULE_CONSTANT)
            return true;
    return false;
}

/* The offsets of the cells that a load may read, from each of the thread's own. A mirror turns them round. */
static drs_box offsets_of(const linker *self, const drs_load *load)
{
    drs_box offsets = {{load->dx, load->dy, load->dz_low},
                       {load->dx + load->count - self->chain->width, load->dy, load->dz_high}};
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (is_mirrored(self, load->array, axis)) {
            offsets.high[axis] = drs_max(drs_max(-offsets.low[axis], offsets.high[axis]), 0);
            offsets.low[axis] = -offsets.high[axis];
        }
    return offsets;
}

static void add_station(drs_chain *chain, drs_station station)
{
    memset(station.margin, 0, sizeof station.margin);
    chain->stations = drs_grow(chain->stations, (size_t)chain->count, sizeof station);
    chain->stations[chain->count++] = station;
}

/* For the inputs that other threads read too. */
static void add_copies(linker *self, drs_body *body)
{
    drs_chain *chain = self->chain;
    drs_body_plan_loads(body, DRS_LOAD_COLUMNS, NULL);
    for (const drs_load *load = body->loads; load < body->loads + body->load_count; load++) {
        if (value_read(self, 0, load->array) != IN_MEMORY)
            continue;
        const drs_access input = drs_body_read(body, load->array);
        const bool spreads =
            load > body->loads && load[-1].array == load->array && (load[-1].dx != load->dx || load[-1].dy != load->dy);
        if ((!spreads && load->count == body->width) || !drs_fits_a_copy(&input, body->width) ||
            !drs_keeps_every_cell(&self->uncut->problem->fields[input.field])) /* a ring knows no regions */
            continue;
        self->values[load->array] = (value){.writer = chain->count, .is_shared = true, .is_copied = true};
        add_station(chain, drs_copy_station(body, input));
        chain->copies++;
    }
}

static void add_stations(linker *self, const drs_cut *cut, const drs_kernel_choice *choice)
{
    drs_chain *chain = self->chain;
    const int arrays = self->uncut->program->array_count, count = chain->levels * cut->count;
    drs_body *bodies = drs_allocate((size_t)count, sizeof *bodies);
    for (int b = 0; b < count; b++) {
        bodies[b] = drs_body_create(cut, b % cut->count, chain->width);
        chain->is_possible &= !bodies[b].nodes.exhausted;
        if (choice->copies_inputs && b < cut->count)
            add_copies(self, &bodies[b]);
    }
    bool *is_on_chip = drs_allocate((size_t)arrays, sizeof *is_on_chip);
    for (int b = 0; b < count; b++) {
        const int level = b / cut->count;
        for (int a = 0; a < arrays; a++) {
            is_on_chip[a] = value_read(self, level, a) != IN_MEMORY;
            if (cut->arrays[a].kernel == b % cut->count)
                self->values[level * arrays + a].writer = chain->count;
        }
        drs_body_plan_loads(&bodies[b], DRS_LOAD_COLUMNS, is_on_chip);
        chain->is_possible &= chain->width == 1 || drs_body_takes_vectors(&bodies[b]);
        drs_station station = drs_station_create(bodies[b]);
        station.level = level;
        station.prefetches = choice->prefetches;
        station.lands = choice->copies_inputs;
        station.lead = !choice->prefetches; /* a trip outlasts a load, and more planes would crowd the second cache */
        add_station(chain, station);
    }
    free(is_on_chip);
    free(bodies);
}

static void widen(int *margin, int64_t wanted)
{
    *margin = (int)drs_max(*margin, wanted);
}

/* The load is needed within those margins. Along z every value of a station passes through all its planes. */
static void widen_writer(linker *self, int reader, const drs_load *load, const drs_margins *needed, int number)
{
    value *read = &self->values[number];
    drs_chain *chain = self->chain;
    const drs_station *station = &chain->stations[reader];
    const drs_box offsets = offsets_of(self, load), grid = drs_grid_cells_unwrapped(&self->uncut->problem->grid);
    const drs_box *cells = &station->body.cut->kernels[station->body.kernel].cells;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const bool passes_a_face = cells->low[axis] < grid.low[axis] || cells->high[axis] > grid.high[axis];
        const bool turns = passes_a_face && is_mirrored(self, load->array, axis);
        const int *own = axis < 2 ? needed->at[axis] : station->margin[axis];
        for (int side = 0; side < 2; side++) {
            const int64_t wanted =
                drs_max(own[side], turns ? own[!side] : 0) + drs_max(side ? offsets.high[axis] : -offsets.low[axis], 0);
            widen(&chain->stations[read->writer].margin[axis][side], wanted);
            if (axis < 2)
                widen(&self->margins[number].at[axis][side], wanted);
        }
        read->is_shared |= passes_a_face || offsets.low[axis] != 0 || offsets.high[axis] != 0;
        chain->is_possible &= axis < 2 || !turns;
        if (axis < 2)
            widen(&chain->overreach[axis],
                  drs_max(-offsets.low[axis], offsets.high[axis]) +
                      2L * passes_a_face * self->uncut->program->reach[axis]); /* to an outside cell's mirror */
    }
    read->last_reader = (int)drs_max(read->last_reader, reader);
}

/* A station runs ahead of the results by its upper margin, so that says how old a plane is when it is read. */
static int age_of(const linker *self, const value *read, int reader)
{
    return self->chain->stations[read->writer].margin[2][1] - self->chain->stations[reader].margin[2][1];
}

static void widen_writers(linker *self, int reader)
{
    const drs_station *station = &self->chain->stations[reader];
    const drs_body *body = &station->body;
    drs_margins *needed =
        drs_margins_of_loads(body, self->margins + (ptrdiff_t)station->level * self->uncut->program->array_count);
    for (int l = 0; l < body->load_count; l++) {
        const int number = value_read(self, station->level, body->loads[l].array);
        if (number != IN_MEMORY)
            widen_writer(self, reader, &body->loads[l], &needed[l], number);
    }
    free(needed);
}

static void deepen_rings(linker *self, int reader)
{
    drs_station *station = &self->chain->stations[reader];
    for (const drs_load *load = station->body.loads; load < station->body.loads + station->body.load_count; load++) {
        const int number = value_read(self, station->level, load->array);
        if (number == IN_MEMORY)
            continue;
        value *read = &self->values[number];
        widen(&read->planes, age_of(self, read, reader) - offsets_of(self, load).low[2] + 1);
        station->waits |= read->is_shared && !read->is_copied;
    }
}

/* Margins first, since ages come from them. */
static void size_values(linker *self)
{
    drs_chain *chain = self->chain;
    for (int s = chain->count - 1; s >= chain->copies; s--)
        widen_writers(self, s);
    for (int s = 0; s < chain->copies; s++) {
        chain->stations[s].margin[2][1]++; /* the plane that is under way */
        chain->stations[s].waits = s == 0; /* for the copies of the trip before */
    }
    for (int s = chain->copies; s < chain->count; s++)
        deepen_rings(self, s);
}

/* Values keep their field's element on the chip. The rings of halves come last, so that all are aligned. */
static void place_values(linker *self, bool of_halves)
{
    drs_chain *chain = self->chain;
    const int arrays = self->uncut->program->array_count;
    for (int v = 0; v < chain->levels * arrays; v++) {
        value *own = &self->values[v];
        const drs_element element = drs_body_read(&chain->stations->body, v % arrays).element;
        if ((element == DRS_FLOAT16) != of_halves)
            continue;
        own->start = own->is_shared ? chain->shared_bytes : v;
        chain->shared_bytes += own->is_shared * own->planes * (int)drs_element_bytes(element);
    }
}

static void place_landings(linker *self, drs_station *station)
{
    station->first_landing = self->chain->shared_bytes;
    for (const drs_load *load = station->body.loads; load < station->body.loads + station->body.load_count; load++)
        if (value_read(self, station->level, load->array) == IN_MEMORY && drs_station_lands(station, load))
            self->chain->shared_bytes += DRS_COPY_BYTES / load->count;
}

static void place_on_chip(drs_access *access, const value *own)
{
    access->residence = own->is_shared ? DRS_IN_SHARED : own->planes > 0 ? DRS_IN_REGISTERS : DRS_OFF_CHIP;
    access->planes = own->planes;
    access->start = own->start;
}

static bool is_probed(const drs_problem *problem, int field)
{
    for (int64_t p = 0; p < problem->probe_count; p++)
        if (problem->probes[p].field == field)
            return true;
    return false;
}

static void connect(linker *self, int s)
{
    drs_chain *chain = self->chain;
    drs_station *station = &chain->stations[s];
    for (int a = 0; a < station->access_count; a++) {
        drs_access *access = &station->accesses[a];
        const int number = value_read(self, station->level, access->array);
        const bool is_last = station->level == chain->levels - 1, is_read = a < station->reads;
        access->has_rim = false;
        for (int axis = 0; axis < DRS_AXES; axis++)
            access->margin[axis] = is_read ? chain->levels * self->uncut->program->reach[axis] : 0;
        if (number == IN_MEMORY)
            continue;
        place_on_chip(access, &self->values[number]);
        if (s < chain->copies)
            continue;
        access->age = age_of(self, &self->values[number], s);
        access->is_in_memory = !is_read && is_last && access->field != DRS_NO_FIELD;
        access->is_probed = !is_read && !is_last && is_probed(self->uncut->problem, access->field);
        access->field = is_read ? DRS_NO_FIELD : access->field;
    }
    for (int l = 0; l < station->body.load_count; l++) /* neighbours read the rims too */
        station->body.loads[l].is_only = false;
    for (int face = 0; face < 2 * DRS_AXES; face++) {
        int *rim = &chain->rim[face / 2][face % 2];
        *rim = (int)drs_max(*rim, drs_round_up(station->margin[face / 2][face % 2], face < 2 ? chain->width : 1));
    }
}

/* The oldest plane of a ring is overwritten in the next trip, so some barrier must lie between. */
static bool is_guarded(const drs_chain *chain, const value *own)
{
    for (int s = 0; s < chain->count; s++)
        if (chain->stations[s].waits && (s <= own->writer || s > own->last_reader))
            return true;
    return false;
}

drs_chain drs_chain_create(const drs_cut *cut, int levels, const drs_kernel_choice *choice)
{
    const drs_program *program = cut->uncut->program;
    const int fields = cut->uncut->problem->field_count, values = levels * program->array_count;
    drs_chain chain = {.levels = levels, .width = choice->thread_width, .is_possible = true};
    linker self = {&chain, cut->uncut, drs_allocate((size_t)values, sizeof(value)),
                   drs_allocate((size_t)values, sizeof(drs_margins)), drs_allocate((size_t)fields, sizeof(int))};
    for (int f = 0; f < fields; f++)
        self.results[f] = DRS_NO_ARRAY;
    for (int r = 0; r < program->result_count; r++)
        self.results[program->arrays[program->results[r]].field] = program->results[r];
    add_stations(&self, cut, choice);
    if (chain.is_possible)
        size_values(&self);
    for (int s = 0; s < chain.count; s++)
        place_landings(&self, &chain.stations[s]);
    chain.is_possible &= !choice->copies_inputs || chain.copies > 0 || chain.shared_bytes > 0; /* any input fits one */
    for (int of_halves = 0; of_halves < 2 && chain.count > 0; of_halves++)
        place_values(&self, of_halves);
    for (int s = 0; s < chain.count; s++)
        connect(&self, s);
    for (int v = 0; v < values; v++)
        chain.ends_with_barrier |= self.values[v].is_shared && !is_guarded(&chain, &self.values[v]);
    free(self.values);
    free(self.margins);
    free(self.results);
    return chain;
}

void drs_chain_release(drs_chain *chain)
{
    for (int s = 0; s < chain->count; s++)
        drs_station_release(&chain->stations[s]);
    free(chain->stations);
}

int64_t drs_chain_shared_bytes(const drs_chain *chain, const drs_kernel_choice *choice)
{
    const int64_t bytes = (int64_t)chain->shared_bytes * choice->width * choice->height;
    return bytes ? bytes + 2L * drs_chain_padding(chain, choice->width) * drs_chain_real_bytes(chain) : 0;
}
