#include "kernel/split/chain_cost.h"

#include "kernel/layout.h"
#include "kernel/occupancy.h"

#include <math.h>
#include <stdlib.h>

enum {
    OTHER_REGISTERS = 30,
    ROW_END_BYTES = 192,          /* that the two x rims of a row cost the memory */
    LEAST_FIRST_CACHE = 28 << 10, /* that shared memory leaves; it takes the rest in whole steps */
    CARVING_STEP = 32 << 10
};

/* Of an instruction's time: conversions depend on nothing else, and fill slots that a chain leaves empty. */
static const double conversion_share = 0.3;

static double packed_words(int cells, int cell_bytes)
{
    return ceil(cells * cell_bytes / 4.0);
}

/* Of one thread at one station, for one plane. */
struct drs_station_work {
    double instructions;
    double absent_share;             /* of its accesses, which inner cells leave out */
    int loads;                       /* from memory into registers */
    double first_bytes, later_bytes; /* per cell, from memory: of arrays that no earlier station has read, and others */
    double written_bytes;            /* per cell */
    double held_words, passing_words;
};

static bool is_read_before(const drs_chain *chain, int s, int array)
{
    for (const drs_station *station = chain->stations; station < chain->stations + s; station++)
        for (int a = 0; a < station->reads; a++)
            if (station->accesses[a].array == array && station->accesses[a].is_in_memory)
                return true;
    return false;
}

static drs_station_work work_of(const drs_chain *chain, int s, const drs_inner *inner, const drs_device_traits *device)
{
    const drs_station *station = &chain->stations[s];
    const drs_body *body = &station->body;
    const double words = drs_chain_real_bytes(chain) / 4.0;
    drs_station_work work = {
        .instructions = 20 + drs_subgraph_cost(&(drs_subgraph){body->nodes.graph.nodes, body->nodes.graph.count}) *
                                 (words > 1 ? device->double_slowdown : 1)};
    for (const drs_load *load = body->loads; load < body->loads + body->load_count; load++) {
        const drs_access *access = &station->accesses[drs_station_reading(station, load->array)];
        const double held = load->count * words * (load->dz_high - load->dz_low);
        const bool lands = drs_station_lands(station, load);
        work.loads += access->is_in_memory && !lands;
        work.instructions += access->is_in_memory                 ? 7 + held + 3 * (load->count < chain->width)
                             : access->residence == DRS_IN_SHARED ? 2.5
                                                                  : 0;
        work.instructions += conversion_share * load->count * drs_conversion_cost(access);
        work.held_words += held;
        if (lands) /* its address, which in a region takes more */
            work.held_words += drs_keeps_every_cell(&body->cut->uncut->problem->fields[access->field]) ? 2 : 4;
        if (access->is_in_memory && station->prefetches && !lands)
            work.held_words += packed_words(load->count, (int)drs_element_bytes(access->element));
        if (access->element == DRS_FLOAT16 && s > 1) /* fitted to where long chains of halves spill */
            work.held_words += packed_words(load->count, 2);
        work.passing_words += access->residence == DRS_IN_REGISTERS ? 0 : load->count * words;
    }
    for (int a = 0; a < station->access_count; a++) {
        const drs_access *access = &station->accesses[a];
        const double bytes = access->is_in_memory ? drs_access_bytes(body->cut->uncut->problem, access) : 0;
        work.absent_share +=
            (drs_absent_axes(inner, body->cut->uncut->problem, access) != 0) / (double)station->access_count;
        if (a < station->reads) {
            *(is_read_before(chain, s, access->array) ? &work.later_bytes : &work.first_bytes) += bytes;
            continue;
        }
        work.written_bytes += bytes;
        if (access->residence == DRS_IN_REGISTERS)
            work.held_words +=
                (access->planes - 1) * packed_words(chain->width, (int)drs_element_bytes(access->element));
        work.instructions += 8 * access->is_in_memory + 2 * (access->residence != DRS_OFF_CHIP) +
                             conversion_share * chain->width * drs_conversion_cost(access);
    }
    return work;
}

drs_chain_work drs_chain_work_create(const drs_chain *chain, const drs_device_traits *device)
{
    drs_chain_work work = {chain, device, drs_inner_of(chain->stations, chain->count),
                           drs_allocate((size_t)chain->count, sizeof *work.stations), 0};
    double held = 0, passing = 0;
    for (int s = 0; s < chain->count; s++) {
        work.stations[s] = work_of(chain, s, &work.inner, device);
        held += work.stations[s].held_words;
        passing = fmax(passing, (chain->stations[s].prefetches ? 0.6 : 1) * work.stations[s].passing_words);
    }
    work.registers = (int)(held + passing) + OTHER_REGISTERS;
    return work;
}

void drs_chain_work_release(const drs_chain_work *work)
{
    free(work->stations);
}

/* Of the blocks' trips. */
static double inner_share(const drs_chain_work *self, const drs_kernel_choice *choice)
{
    double share = self->inner.axes != 0;
    for (int axis = 1; axis < DRS_AXES; axis++) {
        const int64_t lost = axis == 1 ? choice->height : self->chain->rim[2][0] + self->chain->rim[2][1];
        if (self->inner.axes >> axis & 1)
            share *= (double)drs_max(drs_box_extent(&self->inner.cells, axis) - lost, 0) /
                     (double)self->chain->stations->body.cut->uncut->problem->grid.size[axis];
    }
    return share;
}

/* A load has its place in the first cache while it is under way, and those that find none wait. */
static double cramping(const drs_chain_work *self, const drs_kernel_choice *choice, double loading_bytes)
{
    const int64_t used =
        choice->blocks_per_processor * (drs_chain_shared_bytes(self->chain, choice) + DRS_SHARED_RESERVE_BYTES);
    const int64_t spare = drs_max(self->device->shared_bytes + DRS_SHARED_RESERVE_BYTES - used, 0);
    const double room = (double)(LEAST_FIRST_CACHE + drs_round_down(spare, CARVING_STEP));
    return 1 - fmin(0.85 * room / fmax(loading_bytes, 1), 1);
}

/* What a block does in one trip. Bytes are those of memory. */
typedef struct {
    double issued;        /* by a scheduler, for all the blocks of its processor */
    double instructions;  /* of one thread */
    double code;          /* likewise, outside the inner loop */
    double waits;         /* clocks, for loads that are not prefetched */
    double own_bytes;     /* each array read or written once */
    double rim_bytes;     /* read beside those */
    double line_bytes;    /* the same, counting the lines at a row's ends */
    double loading_bytes; /* the most that are under way, for all the blocks of a processor */
    int prefetchers;      /* stations that load more than one real ahead */
} trip;

static trip trip_of(const drs_chain_work *self, const drs_kernel_choice *choice)
{
    const double own = (double)choice->own[0] * choice->own[1], blocks = choice->blocks_per_processor;
    trip sum = {0};
    for (int s = 0; s < self->chain->count; s++) {
        const drs_station *station = &self->chain->stations[s];
        const drs_station_work *work = &self->stations[s];
        const double rows = choice->own[1] + station->margin[1][0] + station->margin[1][1];
        const double warps = rows * choice->width / choice->thread_width / DRS_WARP;
        const double instructions =
            work->instructions * (1 - choice->inner_share * fmin(1.55 * work->absent_share, 0.65));
        const double read_bytes = work->first_bytes + work->later_bytes;
        const int ends =
            station->margin[0][0] + station->margin[0][1] == 0 ? 0 : ROW_END_BYTES / drs_chain_real_bytes(self->chain);
        sum.issued += ceil(blocks * warps / DRS_SCHEDULERS) * instructions;
        sum.instructions += instructions;
        sum.code += work->instructions;
        sum.waits += work->loads > 0 && !station->prefetches ? 280 + 65 * work->loads : 0;
        sum.own_bytes += own * (work->first_bytes + work->written_bytes);
        sum.rim_bytes += rows * choice->width * read_bytes - own * work->first_bytes;
        sum.line_bytes += rows * (choice->own[0] + ends) * read_bytes - own * work->first_bytes;
        /* A row's ends lie in sectors of their own. */
        sum.loading_bytes = fmax(sum.loading_bytes, blocks * rows * (choice->width + 12) * read_bytes);
        sum.prefetchers += station->prefetches && read_bytes > drs_chain_real_bytes(self->chain);
    }
    return sum;
}

static double memory_clocks(const drs_device_traits *device, const drs_kernel_choice *choice, double bytes)
{
    return choice->blocks_per_processor * bytes * device->processors * drs_busy_clock_hz(device) /
           (0.87 * device->memory_bytes_per_s);
}

/* The constants of this and the next are fitted to timings on an H100. */
static double loading_clocks(const drs_chain_work *self, const drs_kernel_choice *choice, const trip *sum)
{
    const double memory = 1.1 * memory_clocks(self->device, choice, sum->own_bytes + 0.26 * sum->rim_bytes);
    const double core = 0.75 * sum->issued + 260 * self->chain->count + 0.37 * sum->instructions + sum->waits;
    /* Near the limit the compiler spills, or computes again what it would have kept. Long code misses its cache. */
    const double crowding =
        0.27 * fmax(1.05 * self->registers / drs_register_limit(choice->threads, choice->blocks_per_processor) - 1, 0) +
        0.04 * fmax(sum->code / 1000 - 2, 0);
    /* Few warps hide little of each other's waits. */
    const double few_warps = 0.25 * fmax(1 - choice->blocks_per_processor * choice->threads / 512.0, 0);
    const double shared_counters = sum->prefetchers > 1 ? 1.1 : 1; /* see chain.h */
    return hypot(memory, core) * (1 + crowding + few_warps) * shared_counters *
           (1 + 0.35 * cramping(self, choice, sum->loading_bytes));
}

/* Blocks drift apart along z, so the fewer trips the second cache holds, the more of their rims come from memory. */
static double copying_clocks(const drs_chain_work *self, const drs_kernel_choice *choice, const trip *sum)
{
    const drs_device_traits *device = self->device;
    const double trips_held =
        (double)device->cache_bytes / (device->processors * choice->blocks_per_processor * sum->own_bytes);
    const double memory =
        0.98 * memory_clocks(device, choice, sum->own_bytes + fmin(1.7 / trips_held, 1) * sum->line_bytes);
    const double core = 1.06 * sum->issued + 0.76 * sum->instructions + 1500;
    return cbrt(pow(memory, 3) + pow(core, 3));
}

void drs_chain_predict(const drs_chain_work *work, drs_kernel_choice *choice)
{
    choice->inner_share = inner_share(work, choice);
    const trip sum = trip_of(work, choice);
    choice->unit_s =
        (choice->copies_inputs ? copying_clocks : loading_clocks)(work, choice, &sum) / drs_busy_clock_hz(work->device);
}
