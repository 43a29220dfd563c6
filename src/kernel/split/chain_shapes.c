#include "kernel/split/chain_shapes.h"

#include "kernel/code/arguments.h"
#include "kernel/occupancy.h"
#include "kernel/split/inner.h"
#include "kernel/split/shape.h"

#include <math.h>

enum {
    DEEPEST = 4,
    MOST_STATIONS = 8,
    MOST_NODES = 6000, /* of a chain that has a choice; more compile slowly, and overflow the instruction cache */
    MOST_THREADS = 1024,
    OTHER_REGISTERS = 30,
    CHUNK = 256,
    LEAST_FIRST_CACHE = 28 << 10, /* that shared memory leaves; it takes the rest in whole steps */
    CARVING_STEP = 32 << 10
};

/* Of an instruction's time: conversions depend on nothing else, and fill slots that a chain leaves empty. */
static const double conversion_share = 0.3;

static int real_bytes(const drs_chain *chain)
{
    return (int)drs_element_bytes(chain->stations->body.cut->uncut->problem->grid.real);
}

static double packed_words(int cells, int cell_bytes)
{
    return ceil(cells * cell_bytes / 4.0);
}

drs_tile_size drs_chain_tile_size(const drs_chain *chain, const drs_kernel_choice *choice)
{
    return (drs_tile_size){.own = {choice->width - chain->rim[0][0] - chain->rim[0][1],
                                   choice->height - chain->rim[1][0] - chain->rim[1][1]},
                           .alignment = DRS_ROW_ALIGNMENT,
                           .warm_up = (chain->rim[2][0] + chain->rim[2][1] + 1) / 2 + 1};
}

int64_t drs_chain_shared_bytes(const drs_chain *chain, const drs_kernel_choice *choice)
{
    const int64_t bytes = (int64_t)chain->shared_bytes * choice->width * choice->height;
    return bytes ? bytes + 2L * drs_chain_padding(chain, choice->width) * real_bytes(chain) : 0;
}

/* Of one thread at one station, for one plane. */
typedef struct {
    double instructions;
    double absent_share;             /* of its accesses, which inner cells leave out */
    int loads;                       /* from memory */
    double first_bytes, later_bytes; /* per cell, from memory: of arrays that no earlier station has read, and others */
    double written_bytes;            /* per cell */
    double held_words, passing_words;
} station_work;

static bool is_read_before(const drs_chain *chain, int s, int array)
{
    for (const drs_station *station = chain->stations; station < chain->stations + s; station++)
        for (int a = 0; a < station->reads; a++)
            if (station->accesses[a].array == array && station->accesses[a].is_in_memory)
                return true;
    return false;
}

static station_work work_of(const drs_chain *chain, int s, const drs_inner *inner, const drs_device_traits *device)
{
    const drs_station *station = &chain->stations[s];
    const drs_body *body = &station->body;
    const double words = real_bytes(chain) / 4.0;
    station_work work = {.instructions =
                             20 + drs_subgraph_cost(&(drs_subgraph){body->nodes.graph.nodes, body->nodes.graph.count}) *
                                      (words > 1 ? device->double_slowdown : 1)};
    for (const drs_load *load = body->loads; load < body->loads + body->load_count; load++) {
        const drs_access *access = &station->accesses[drs_station_reading(station, load->array)];
        const double held = load->count * words * (load->dz_high - load->dz_low);
        work.loads += access->is_in_memory;
        work.instructions += access->is_in_memory                 ? 7 + held + 3 * (load->count < chain->width)
                             : access->residence == DRS_IN_SHARED ? 2.5
                                                                  : 0;
        work.instructions += conversion_share * load->count * drs_conversion_cost(access);
        work.held_words += held + (access->is_in_memory && station->prefetches
                                       ? packed_words(load->count, (int)drs_element_bytes(access->element))
                                       : 0);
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
        work.instructions += 8 * access->is_in_memory + 2 * (access->residence != DRS_OFF_CHIP) +
                             conversion_share * chain->width * drs_conversion_cost(access);
    }
    return work;
}

typedef struct {
    const drs_problem *problem;
    const drs_device_traits *device;
    const drs_chain *chain;
    drs_inner inner;
    station_work works[MOST_STATIONS];
    int registers;
    drs_candidates *list;
} search;

/* Of the blocks' trips. */
static double inner_share(const search *self, const drs_kernel_choice *choice)
{
    double share = 1;
    for (int axis = 1; axis < DRS_AXES; axis++) {
        const int64_t lost = axis == 1 ? choice->height : self->chain->rim[2][0] + self->chain->rim[2][1];
        if (self->inner.axes >> axis & 1)
            share *= (double)drs_max(drs_box_extent(&self->inner.cells, axis) - lost, 0) /
                     (double)self->problem->grid.size[axis];
    }
    return share;
}

/* A load has its place in the first cache while it is under way, and those that find none wait. */
static double cramping(const search *self, const drs_kernel_choice *choice, double loading_bytes)
{
    const int64_t used =
        choice->blocks_per_processor * (drs_chain_shared_bytes(self->chain, choice) + DRS_SHARED_RESERVE_BYTES);
    const int64_t spare = drs_max(self->device->shared_bytes + DRS_SHARED_RESERVE_BYTES - used, 0);
    const double room = (double)(LEAST_FIRST_CACHE + drs_round_down(spare, CARVING_STEP));
    return 1 - fmin(0.85 * room / fmax(loading_bytes, 1), 1);
}

/* The constants are fitted to timings on an H100. */
static double plane_s(const search *self, const drs_kernel_choice *choice)
{
    const drs_device_traits *device = self->device;
    const double own = (double)choice->own[0] * choice->own[1], blocks = choice->blocks_per_processor;
    const double clock_hz = 0.9 * device->clock_hz,
                 bytes_per_clock = 0.87 * device->memory_bytes_per_s / device->processors / clock_hz;
    double issued = 0, bytes = 0, waits = 0, loading_bytes = 0, code = 0;
    for (int s = 0; s < self->chain->count; s++) {
        const drs_station *station = &self->chain->stations[s];
        const station_work *work = &self->works[s];
        const double rows = choice->own[1] + station->margin[1][0] + station->margin[1][1];
        const double warps = rows * choice->width / choice->thread_width / DRS_WARP;
        const double instructions =
            work->instructions * (1 - choice->inner_share * fmin(1.55 * work->absent_share, 0.65));
        issued += ceil(blocks * warps / DRS_SCHEDULERS) * instructions;
        bytes += own * (work->first_bytes + work->written_bytes) +
                 0.26 * ((rows * choice->width - own) * work->first_bytes + rows * choice->width * work->later_bytes);
        waits += 260 + 0.37 * instructions + (work->loads > 0 && !station->prefetches ? 280 + 65 * work->loads : 0);
        /* A row's ends lie in sectors of their own. */
        loading_bytes =
            fmax(loading_bytes, blocks * rows * (choice->width + 12) * (work->first_bytes + work->later_bytes));
        code += work->instructions;
    }
    const double memory = 1.1 * blocks * bytes / bytes_per_clock, core = 0.75 * issued + waits;
    /* Near the limit the compiler spills, or computes again what it would have kept. Long code misses its cache. */
    const double crowding =
        0.27 * fmax(1.05 * self->registers / drs_register_limit(choice->threads, choice->blocks_per_processor) - 1, 0) +
        0.04 * fmax(code / 1000 - 2, 0);
    const double few_warps = 0.25 * fmax(1 - blocks * choice->threads / 512, 0); /* hide little of each other's waits */
    return hypot(memory, core) * (1 + crowding + few_warps) * (1 + 0.35 * cramping(self, choice, loading_bytes)) /
           clock_hz;
}

static void try_tile(const search *self, drs_kernel_choice choice)
{
    const drs_tile_size size = drs_chain_tile_size(self->chain, &choice);
    choice.threads = (int)drs_round_up((int64_t)choice.width / choice.thread_width * choice.height, DRS_WARP);
    if (size.own[1] < 1 || choice.threads > MOST_THREADS)
        return;
    choice.blocks_per_processor = drs_blocks_that_fit(self->device, choice.threads, self->registers,
                                                      drs_chain_shared_bytes(self->chain, &choice));
    if (choice.blocks_per_processor < 1)
        return;
    memcpy(choice.own, size.own, sizeof choice.own);
    choice.warm_up = size.warm_up;
    choice.inner_share = inner_share(self, &choice);
    choice.unit_s = plane_s(self, &choice);
    drs_candidates_add(self->list, self->problem, self->device, choice);
}

static void try_tiles(search *self, drs_kernel_choice choice)
{
    static const int widths[] = {32, 48, 64, 96, 128, 256, 512, 896};
    const drs_chain *chain = self->chain;
    double held = 0, passing = 0, nodes = 0;
    int rings = 0;
    self->inner = drs_inner_of(chain->stations, chain->count);
    for (int s = 0; s < chain->count; s++) {
        self->works[s] = work_of(chain, s, &self->inner, self->device);
        held += self->works[s].held_words;
        passing = fmax(passing, self->works[s].passing_words);
        nodes += chain->stations[s].body.nodes.graph.count;
        rings += 2 * chain->stations[s].access_count;
    }
    for (int d = 0; d < chain->delay_count; d++)
        held += (chain->delays[d].planes - 1) * packed_words(chain->width, chain->delays[d].cell_bytes);
    self->registers = (int)(held + (choice.prefetches ? 0.6 : 1) * passing) + OTHER_REGISTERS;
    if (!chain->is_possible || (nodes > MOST_NODES && choice.depth * chain->width > 1) ||
        drs_parameter_bytes(self->problem, choice.depth, rings) > DRS_MOST_PARAMETER_BYTES)
        return;
    const int64_t most_rows = self->problem->grid.size[1] + chain->rim[1][0] + chain->rim[1][1];
    for (size_t w = 0; w < sizeof widths / sizeof *widths; w++) {
        choice.width = widths[w] + chain->rim[0][0] + chain->rim[0][1];
        const int lanes = choice.width / choice.thread_width;
        /* Each scheduler should have as many warps, and shared memory may set an earlier end. */
        for (choice.height = 1; choice.height <= most_rows && lanes * choice.height <= MOST_THREADS; choice.height++) {
            drs_kernel_choice taller = choice;
            taller.height++;
            const int64_t bytes = drs_chain_shared_bytes(chain, &choice) + DRS_SHARED_RESERVE_BYTES,
                          more = drs_chain_shared_bytes(chain, &taller) + DRS_SHARED_RESERVE_BYTES;
            if (choice.height == most_rows || self->device->shared_bytes / bytes > self->device->shared_bytes / more ||
                drs_divide_up((int64_t)lanes * taller.height, 128) > drs_divide_up((int64_t)lanes * choice.height, 128))
                try_tile(self, choice);
        }
    }
}

static void try_depth(search *self, drs_kernel_choice choice)
{
    drs_uncut uncut = drs_uncut_create(self->problem, &self->problem->step, DRS_ROLE_STEP, choice.depth);
    drs_cut cut = drs_cut_create(&uncut, &choice.cut);
    /* One station is a kernel of `split`. A stage's single iteration gains less than the other stages lose by slabs. */
    const bool may_gain = choice.depth > 1 || (cut.count > 1 && !self->problem->stage);
    const bool fits = cut.count > 0 && choice.depth * cut.count <= MOST_STATIONS &&
                      (may_gain || self->problem->machine.strategy == DRS_STRATEGY_SHARED);
    for (choice.prefetches = 1; choice.prefetches >= 0 && fits; choice.prefetches--)
        for (drs_kernel_choice narrower = choice; narrower.thread_width > 0; narrower.thread_width /= 2) {
            drs_chain chain = drs_chain_create(&cut, choice.depth, narrower.thread_width, choice.prefetches);
            self->chain = &chain;
            try_tiles(self, narrower);
            drs_chain_release(&chain);
        }
    drs_cut_release(&cut);
    drs_uncut_release(&uncut);
}

drs_status drs_chain_list(const drs_problem *problem, const drs_device_traits *device, drs_strategy strategy,
                          int64_t max_depth, drs_candidates *list, drs_error *err)
{
    if (!device->is_gpu)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it needs a GPU; the CPU backend blocks for its caches");
    drs_kernel_choice choice = drs_plain_choice(problem, device, DRS_ROLE_STEP);
    drs_uncut uncut = drs_uncut_create(problem, &problem->step, DRS_ROLE_STEP, 1);
    choice.cut = drs_cut_rule_choose(&uncut, device, &choice);
    drs_uncut_release(&uncut);
    choice.strategy = strategy;
    choice.chunk = CHUNK;
    choice.rows = 1;
    search self = {.problem = problem, .device = device, .list = list};
    const size_t first = list->count;
    for (; choice.depth <= drs_min(max_depth, DEEPEST); choice.depth++) {
        const size_t before = list->count;
        try_depth(&self, choice);
        if (list->count == before && choice.depth > 1)
            break; /* deeper ones fit no better */
    }
    if (list->count == first)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the planes that one step reads do not fit on the chip of the %s",
                        device->name);
    return DRS_OK;
}
