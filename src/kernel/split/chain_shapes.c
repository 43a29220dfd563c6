#include "kernel/split/chain_shapes.h"

#include "kernel/code/arguments.h"
#include "kernel/occupancy.h"
#include "kernel/split/shape.h"

#include <math.h>

enum {
    DEEPEST = 4,
    MOST_STATIONS = 8,
    MOST_NODES = 6000, /* of a chain that has a choice; more compile slowly, and overflow the instruction cache */
    MOST_THREADS = 1024,
    OTHER_REGISTERS = 30,
    CHUNK = 256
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

static station_work work_of(const drs_chain *chain, int s, const drs_device_traits *device)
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
        work.instructions += access->is_in_memory ? 7 + held : access->residence == DRS_IN_SHARED ? 2.5 : 0;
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
    station_work works[MOST_STATIONS];
    int registers;
    drs_candidates *list;
} search;

/* The constants are fitted to timings on an H100 and an H200. */
static double plane_s(const search *self, const drs_kernel_choice *choice)
{
    const drs_device_traits *device = self->device;
    const double own = (double)choice->own[0] * choice->own[1], blocks = choice->blocks_per_processor;
    const double clock_hz = 0.9 * device->clock_hz,
                 bytes_per_clock = 0.87 * device->memory_bytes_per_s / device->processors / clock_hz;
    double issued = 0, bytes = 0, waits = 0;
    for (int s = 0; s < self->chain->count; s++) {
        const drs_station *station = &self->chain->stations[s];
        const station_work *work = &self->works[s];
        const double rows = choice->own[1] + station->margin[1][0] + station->margin[1][1];
        const double warps = rows * choice->width / choice->thread_width / DRS_WARP;
        issued += ceil(blocks * warps / DRS_SCHEDULERS) * work->instructions;
        bytes += own * (work->first_bytes + work->written_bytes) +
                 0.3 * ((rows * choice->width - own) * work->first_bytes + rows * choice->width * work->later_bytes);
        waits += 270 + 0.8 * work->instructions +
                 (work->first_bytes + work->later_bytes > 0 && !station->prefetches ? 600 : 0);
    }
    const double memory = 1.15 * blocks * bytes / bytes_per_clock, core = 1.17 * issued + waits;
    /* Near the limit the compiler spills, or computes again what it would have kept. */
    const double crowding =
        fmax(1.05 * self->registers / drs_register_limit(choice->threads, choice->blocks_per_processor) - 1, 0);
    return hypot(memory, core) * (1 + 0.3 * crowding) / clock_hz;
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
    choice.unit_s = plane_s(self, &choice);
    drs_candidates_add(self->list, self->problem, self->device, choice);
}

static void try_tiles(search *self, drs_kernel_choice choice)
{
    static const int widths[] = {32, 48, 64, 96, 128, 256, 512, 896};
    const drs_chain *chain = self->chain;
    double held = 0, passing = 0, nodes = 0;
    int rings = 0;
    for (int s = 0; s < chain->count; s++) {
        self->works[s] = work_of(chain, s, self->device);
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
    const bool fits = cut.count > 0 && choice.depth * cut.count <= MOST_STATIONS;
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
    size_t before = SIZE_MAX;
    for (; choice.depth <= drs_min(max_depth, DEEPEST) && list->count != before; choice.depth++) {
        before = list->count; /* deeper ones fit no better */
        try_depth(&self, choice);
    }
    if (list->count == first)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the planes that one step reads do not fit on the chip of the %s",
                        device->name);
    return DRS_OK;
}
