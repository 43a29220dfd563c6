#include "kernel/split/shape.h"

#include "kernel/layout.h"
#include "kernel/occupancy.h"
#include "kernel/tiling.h"

#include <math.h>
#include <stdlib.h>

enum {
    WIDTHS = 3,
    CPU_VECTOR_BYTES = 32,
    ADDRESS_REGISTERS = 36,
    PROFILE_REGISTERS = 4, /* for each that a backward kernel reads: fitted to where NVRTC spills an elastic adjoint */
    MOST_TALLIES = 8,      /* each takes 14 registers */
    SEARCH_NODES = 2000000 /* that the search for a cut may build, which takes about half a second */
};

/* Per cell. */
typedef struct {
    bool exists;
    double bytes;                /* each array read or written once */
    double written_bytes;        /* of those */
    double taps;                 /* that are loaded */
    double again[DRS_AXES];      /* bytes times the cells by which an array's loads spread along the axis */
    double held_bytes;           /* loaded before a thread's first plane */
    double load_bytes;           /* that pass through the first cache */
    double arithmetic, accesses; /* instructions */
    double words;                /* per thread: the registers that its loads fill */
    double arrays;               /* read or written at the average cell, which lies outside most regions */
    int held_planes;             /* the most of one array */
} tally;

struct drs_kernel_work {
    const drs_uncut *uncut;
    drs_device_traits device;
    double share; /* of the cells, at which it writes anything */
    double nodes;
    bool overwrites;          /* on a CPU: the step can run in place */
    int profiles;             /* that one cell reads, counting each offset */
    tally tallies[WIDTHS][2]; /* by the logarithm of the width, and by whether columns are held */
};

static void tally_array(tally *sum, const drs_body *body, const drs_load *first, const drs_load *end)
{
    const drs_access access = drs_body_read(body, first->array);
    const double bytes = drs_access_bytes(body->cut->uncut->problem, &access);
    const double real_words = (double)drs_element_bytes(body->cut->uncut->problem->grid.real) / 4;
    drs_box spread = {{first->dx, first->dy, first->dz_high}, {first->dx, first->dy, first->dz_high}};
    int planes = 0, held = 0;
    for (const drs_load *load = first; load < end; load++) {
        const int64_t at[DRS_AXES] = {load->dx, load->dy, load->dz_high};
        bool is_new_plane = true;
        for (const drs_load *earlier = first; earlier < load && is_new_plane; earlier++)
            is_new_plane = earlier->dz_high != load->dz_high;
        planes += is_new_plane;
        for (int axis = 0; axis < DRS_AXES; axis++) {
            spread.low[axis] = drs_min(spread.low[axis], at[axis]);
            spread.high[axis] = drs_max(spread.high[axis], at[axis]);
        }
        held = (int)drs_max(held, load->dz_high - load->dz_low);
        sum->words += load->count * real_words * (load->dz_high + 1 - load->dz_low);
        sum->load_bytes += fmax(bytes, 4.0 / body->width);
        sum->accesses += (5 + load->count * real_words * (load->dz_high - load->dz_low)) / body->width;
        sum->accesses += (double)load->count * drs_conversion_cost(&access) / body->width;
    }
    sum->bytes += bytes;
    sum->arrays += bytes / (double)drs_element_bytes(access.element);
    sum->held_planes = (int)drs_max(sum->held_planes, held);
    sum->held_bytes += bytes * (double)drs_max(held, spread.high[2] - spread.low[2]);
    sum->again[0] += spread.high[0] > spread.low[0] ? 64 : 0; /* a sector at each end of a row */
    sum->again[1] += bytes * (double)(spread.high[1] - spread.low[1]);
    sum->again[2] += bytes * (planes - 1);
    sum->accesses += 6.0 * planes / body->width;
}

static tally tally_body(drs_body *body, drs_loading loading, double *share)
{
    const drs_problem *problem = body->cut->uncut->problem;
    tally sum = {.exists = !body->nodes.exhausted};
    if (!sum.exists)
        return sum;
    drs_body_plan_loads(body, loading, NULL);
    for (const drs_load *first = body->loads, *end = first + body->load_count, *next = first + 1; first < end; next++)
        if (next == end || next->array != first->array) {
            tally_array(&sum, body, first, next);
            first = next;
        }
    for (int n = 0; n < body->nodes.graph.count; n++)
        sum.taps += body->load_of[n] != DRS_NO_LOAD;
    *share = 0;
    for (int i = 0; i < body->cut->kernels[body->kernel].count; i++) {
        drs_access access;
        if (!drs_body_write(body, i, &access))
            continue;
        *share = fmin(*share + drs_access_bytes(problem, &access) / (double)drs_element_bytes(access.element), 1);
        sum.bytes += drs_access_bytes(problem, &access);
        sum.written_bytes += drs_access_bytes(problem, &access);
        sum.arrays += drs_access_bytes(problem, &access) / (double)drs_element_bytes(access.element);
        sum.accesses += 12.0 / body->width + drs_conversion_cost(&access);
    }
    sum.arithmetic = drs_subgraph_cost(&(drs_subgraph){body->nodes.graph.nodes, body->nodes.graph.count}) / body->width;
    return sum;
}

drs_kernel_work *drs_work_create(const drs_cut *cut, int kernel, const drs_device_traits *device, int most_width)
{
    drs_kernel_work *work = drs_allocate(1, sizeof *work);
    *work = (drs_kernel_work){.uncut = cut->uncut, .device = *device};
    work->overwrites = !device->is_gpu && cut->uncut->role == DRS_ROLE_STEP && drs_cut_may_overwrite(cut);
    for (int w = 0; w < WIDTHS && 1 << w <= most_width; w++) {
        drs_body body = drs_body_create(cut, kernel, 1 << w);
        work->nodes += body.nodes.graph.count;
        for (int n = 0; n < body.nodes.graph.count && w == 0; n++)
            work->profiles += body.nodes.graph.nodes[n].op == DRS_OP_PROFILE;
        for (int holds = 0; holds <= device->is_gpu; holds++)
            work->tallies[w][holds] = tally_body(&body, holds ? DRS_LOAD_COLUMNS : DRS_LOAD_VECTORS, &work->share);
        most_width = drs_body_takes_vectors(&body) ? most_width : 1;
        drs_body_release(&body);
        if (work->tallies[w][0].words > DRS_MOST_REGISTERS)
            break; /* wider ones fit no better */
    }
    return work;
}

void drs_work_destroy(drs_kernel_work *work)
{
    free(work);
}

/* What the memory, the caches and the cores each need for a cell, if they never waited for each other. */
static double busy_s(const drs_kernel_work *work, const tally *sum, const drs_kernel_choice *choice,
                     const drs_kernel_shape *shape)
{
    const drs_device_traits *device = &work->device;
    const double real_bytes = (double)drs_element_bytes(work->uncut->problem->grid.real);
    const double lanes = fmin((double)choice->width / choice->thread_width, choice->threads / (double)shape->layers);
    const double rows = choice->threads / lanes / shape->layers, row_cells = lanes * shape->width;
    const double again = sum->again[0] / row_cells + sum->again[1] / rows;
    const double memory = (sum->bytes + sum->held_bytes / choice->chunk + 0.03 * again) *
                          (1 + 6 / (row_cells * real_bytes)); /* short rows use little of a page */
    const double cache = sum->bytes + again + sum->again[2] / shape->layers;
    const double slowdown = real_bytes > 4 ? device->double_slowdown : 1;
    const double lanes_per_s = 128 * device->processors * device->clock_hz;
    const double times[] = {memory / (0.9 * device->memory_bytes_per_s), cache / (3.3 * device->memory_bytes_per_s),
                            work->share * sum->load_bytes / (0.47 * lanes_per_s),
                            work->share * (slowdown * sum->arithmetic + sum->accesses) / (0.7 * lanes_per_s)};
    double total = 0;
    for (size_t t = 0; t < sizeof times / sizeof *times; t++)
        total += pow(times[t], 4);
    return pow(total, 0.25);
}

/* Tiles share a row equally, so a block may have threads that fill no whole row of its tile. */
static double working_threads(const drs_kernel_work *work, const drs_kernel_choice *choice,
                              const drs_kernel_shape *shape)
{
    const drs_grid *grid = &work->uncut->problem->grid;
    const int64_t widest = (int64_t)choice->width / choice->thread_width * shape->width;
    const int64_t lanes = drs_even_share(grid->size[0], widest, shape->width) / shape->width;
    return (double)(lanes < choice->threads ? drs_round_down(choice->threads, lanes) : choice->threads);
}

/* The constants of this and of busy_s are fitted to timings on an H100 and an H200. */
static double gpu_cell_s(const drs_kernel_work *work, const tally *sum, const drs_kernel_choice *choice,
                         const drs_kernel_shape *shape)
{
    const drs_device_traits *device = &work->device;
    const double cells_at_once = shape->width * working_threads(work, choice, shape) * choice->blocks_per_processor;
    const bool prefetches = choice->prefetches && shape->loads_first;
    /* A thread waits for its loads, and then works alone. Only the other threads hide that. */
    const double latency_s =
        prefetches ? (0.4 + 0.002 * sum->held_planes * sum->held_planes) * 1e-6 : (0.06 + 0.056 * sum->arrays) * 1e-6;
    const double trip_s = latency_s + 1.8 * shape->width * (sum->arithmetic + sum->accesses) / device->clock_hz;
    const double waiting_s = work->share * trip_s / cells_at_once / device->processors;
    /* Near the limit the compiler spills; and too many loads at once push each other out of the first cache. */
    const double wanted = sum->words + ADDRESS_REGISTERS + 2.5 * sum->arrays;
    const double crowding =
        0.3 * shape->loads_first *
            fmax(wanted / drs_register_limit(choice->threads, choice->blocks_per_processor) - 1, 0) +
        0.05 * fmax(cells_at_once * sum->bytes / 160e3 - 1, 0);
    /* Narrow loads take fewer registers than that, and only a small block fits into what is left. */
    const double unfilled = sum->bytes <= 2 * sum->arrays && sum->held_planes > 0 && choice->threads > 128 ? 0.04 : 0;
    return cbrt(pow(busy_s(work, sum, choice, shape), 3) + pow(waiting_s, 3)) * (1 + crowding + unfilled);
}

/* Fitted to one core of an AMD EPYC with AVX-512, whose times for memory and for loads add up. A line that is written
 * must first be read, unless the step runs in place. */
static double cpu_cell_s(const drs_kernel_work *work, const tally *sum)
{
    const drs_device_traits *device = &work->device;
    const drs_grid *grid = &work->uncut->problem->grid;
    const double bytes = sum->bytes + (work->overwrites ? -0.7 : 1) * sum->written_bytes;
    const double vectors = (double)drs_element_bytes(grid->real) / CPU_VECTOR_BYTES;
    const double ends = 1 + 48.0 / (double)grid->size[0]; /* the vectors at a face take longer */
    const double clocks = 0.62 * fmax(0.8 * sum->arithmetic, sum->taps + 1) * vectors * ends;
    return 0.33 * bytes / device->memory_bytes_per_s + work->share * clocks / (device->processors * device->clock_hz);
}

drs_kernel_shape drs_shape_for(const drs_kernel_work *work, const drs_kernel_choice *choice, int reserve)
{
    drs_kernel_shape shape = {
        .width = 1, .layers = 1, .skips = work->share < 0.5 || work->uncut->role == DRS_ROLE_VIEW};
    shape.bytes = work->tallies[0][0].bytes;
    shape.operations = work->tallies[0][0].arithmetic;
    if (!work->tallies[0][0].exists) {
        shape.cell_s = INFINITY;
        return shape;
    }
    if (!work->device.is_gpu) {
        shape.loading = DRS_LOAD_ROWS;
        shape.cell_s = cpu_cell_s(work, &work->tallies[0][0]);
        return shape;
    }
    shape.is_flat = work->uncut->role == DRS_ROLE_STEP && !shape.skips && work->tallies[0][0].held_bytes == 0;
    const int registers = drs_register_limit(choice->threads, choice->blocks_per_processor) - reserve;
    for (int holds = choice->holds_columns && !shape.skips; holds >= 0; holds--)
        for (int w = WIDTHS - 1; w >= 0; w--) {
            const tally *sum = &work->tallies[w][holds];
            if (!sum->exists || 1 << w > choice->thread_width || sum->words + ADDRESS_REGISTERS > registers)
                continue;
            shape.width = 1 << w;
            shape.loading = holds ? DRS_LOAD_COLUMNS : DRS_LOAD_VECTORS;
            shape.loads_first = true;
            shape.cell_s = gpu_cell_s(work, sum, choice, &shape);
            return shape;
        }
    shape.layers = work->tallies[0][0].again[2] > 0 ? choice->rows : 1;
    /* Taps that several lines share stay live for long, so it takes all the registers that it can get. */
    shape.cell_s = gpu_cell_s(work, &work->tallies[0][0], choice, &shape) * DRS_MOST_REGISTERS / fmax(registers, 1);
    /* Its loads along x are narrow, so a warp should lie within one row. */
    shape.cell_s *= choice->width < DRS_WARP * choice->thread_width ? 0.8 : 0.76;
    return shape;
}

typedef struct {
    const drs_uncut *uncut;
    const drs_device_traits *device;
    const drs_kernel_choice *choice;
    drs_cut_rule best;
    double best_s, nodes;
} search;

static bool goes_back(const drs_uncut *uncut)
{
    return uncut->role == DRS_ROLE_STEP && uncut->problem->stage && uncut->problem->stage->way == DRS_WAY_BACK;
}

static bool try_rule(search *self, const drs_cut_rule *rule)
{
    drs_cut cut = drs_cut_create(self->uncut, rule);
    double seconds = 0;
    for (int k = 0; k < cut.count && seconds < self->best_s; k++) {
        drs_kernel_work *work = drs_work_create(&cut, k, self->device, self->choice->thread_width);
        const int reserve = goes_back(self->uncut) ? PROFILE_REGISTERS * work->profiles : 0;
        seconds += drs_shape_for(work, self->choice, reserve).cell_s;
        self->nodes += work->nodes;
        drs_work_destroy(work);
    }
    int temporaries = 0;
    for (int a = 0; a < self->uncut->program->array_count; a++)
        temporaries += drs_cut_is_temporary(&cut, a);
    /* Memory is scarce too, and a view's is not in the budget. */
    seconds *= 1 + temporaries * (self->uncut->role == DRS_ROLE_STEP ? 0.005 : 0.2);
    drs_cut_release(&cut);
    if (seconds >= self->best_s)
        return false;
    self->best = *rule;
    self->best_s = seconds;
    return true;
}

/* Stores a helper, and none of those that read it at their own cell. One change at a time would not get there. */
static bool try_in_place_of_readers(search *self, int array)
{
    const drs_uncut *uncut = self->uncut;
    drs_cut_rule rule = self->best;
    int dropped = 0;
    for (int reader = array + 1; reader < uncut->program->array_count; reader++) {
        const int helper = uncut->helper_numbers[reader];
        for (int t = 0; helper >= 0 && t < uncut->code[reader].tap_count; t++) {
            const drs_tap *tap = &uncut->code[reader].taps[t];
            if (tap->array == array && !drs_tap_is_shifted(tap) && drs_cut_rule_stores(&rule, helper)) {
                drs_cut_rule_toggle(&rule, helper);
                dropped++;
            }
        }
    }
    if (!drs_cut_rule_stores(&rule, uncut->helper_numbers[array]))
        drs_cut_rule_toggle(&rule, uncut->helper_numbers[array]);
    return dropped > 0 && try_rule(self, &rule);
}

static drs_cut_rule random_rule(const drs_uncut *uncut, drs_cut_rule rule, long seed)
{
    unsigned short state[3] = {(unsigned short)seed, (unsigned short)(seed >> 16), (unsigned short)uncut->role};
    (void)erand48(state);
    for (int h = 0; h < uncut->helper_count; h++)
        if (erand48(state) < 0.3)
            drs_cut_rule_toggle(&rule, h);
    const int fewest = 1 + uncut->program->result_count / 6; /* each kernel takes time to compile */
    rule.most_items = (int)drs_min(rule.most_items, fewest + nrand48(state) % (2L * fewest + 1));
    return rule;
}

/* Changes one helper at a time, for as long as that helps. */
static void descend(search *self, drs_cut_rule start)
{
    const drs_uncut *uncut = self->uncut;
    self->best = start;
    for (bool helps = try_rule(self, &start); helps;) {
        helps = false;
        for (int h = 0; h < uncut->helper_count && self->nodes < SEARCH_NODES; h++) {
            drs_cut_rule rule = self->best;
            drs_cut_rule_toggle(&rule, h);
            helps |= try_rule(self, &rule);
        }
        for (int a = 0; a < uncut->program->array_count && self->nodes < SEARCH_NODES; a++)
            helps |= uncut->helper_numbers[a] >= 0 && try_in_place_of_readers(self, a);
    }
}

/* A round of backward lines often ends with sums over the steps, which share few loads with the rest. */
static void try_smaller_kernels(search *self)
{
    drs_cut_rule rule = self->best;
    self->nodes = 0;
    for (rule.most_items = (int)drs_min(rule.most_items, self->uncut->program->result_count) - 1;
         rule.most_items > 1 && self->nodes < SEARCH_NODES; rule.most_items--)
        (void)try_rule(self, &rule);
}

/* From both ends, since either can get stuck: storing every helper, which keeps kernels small, and storing none. */
drs_cut_rule drs_cut_rule_choose(const drs_uncut *uncut, const drs_device_traits *device,
                                 const drs_kernel_choice *choice)
{
    const bool holds_tallies = device->is_gpu && uncut->role == DRS_ROLE_REDUCTION;
    const drs_cut_rule none = {.most_items = holds_tallies ? MOST_TALLIES : DRS_MOST_ITEMS};
    drs_cut_rule all = none;
    for (int h = 0; h < uncut->helper_count; h++)
        drs_cut_rule_toggle(&all, h);
    const char *seed = getenv("DRSOLVE_CUT");
    if (seed)
        return random_rule(uncut, all, strtol(seed, NULL, 10));
    if (uncut->helper_count == 0 && !goes_back(uncut))
        return none;
    search from_all = {uncut, device, choice, all, INFINITY, 0}, from_none = from_all;
    descend(&from_all, all);
    from_none.nodes = from_all.nodes;
    descend(&from_none, none);
    if (goes_back(uncut)) {
        try_smaller_kernels(&from_all);
        try_smaller_kernels(&from_none);
    }
    return from_none.best_s < from_all.best_s ? from_none.best : from_all.best;
}
