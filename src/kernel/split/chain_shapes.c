#include "kernel/split/chain_shapes.h"

#include "kernel/code/arguments.h"
#include "kernel/occupancy.h"
#include "kernel/split/chain_cost.h"
#include "kernel/split/shape.h"

enum {
    DEEPEST = 4,
    MOST_STATIONS = 8,
    MOST_NODES = 6000, /* of a chain that has a choice; more compile slowly, and overflow the instruction cache */
    MOST_THREADS = 1024,
    FIRST_WITH_COPIES = 80, /* the architecture */
    CHUNK = 256
};

drs_tile_size drs_chain_tile_size(const drs_chain *chain, const drs_kernel_choice *choice)
{
    return (drs_tile_size){.own = {choice->width - chain->rim[0][0] - chain->rim[0][1],
                                   choice->height - chain->rim[1][0] - chain->rim[1][1]},
                           .alignment = DRS_ROW_ALIGNMENT,
                           .warm_up = (chain->rim[2][0] + chain->rim[2][1] + 1) / 2 + 1};
}

typedef struct {
    const drs_problem *problem;
    const drs_device_traits *device;
    drs_candidates *list;
} search;

static void try_tile(const search *self, const drs_chain_work *work, drs_kernel_choice choice)
{
    const drs_tile_size size = drs_chain_tile_size(work->chain, &choice);
    choice.threads = (int)drs_round_up((int64_t)choice.width / choice.thread_width * choice.height, DRS_WARP);
    if (size.own[1] < 1 || choice.threads > MOST_THREADS)
        return;
    choice.blocks_per_processor = drs_blocks_that_fit(self->device, choice.threads, work->registers,
                                                      drs_chain_shared_bytes(work->chain, &choice));
    if (choice.blocks_per_processor < 1)
        return;
    memcpy(choice.own, size.own, sizeof choice.own);
    choice.warm_up = size.warm_up;
    drs_chain_predict(work, &choice);
    drs_candidates_add(self->list, self->problem, self->device, choice);
}

static bool can_be_compiled(const drs_problem *problem, const drs_chain *chain)
{
    int64_t nodes = 0;
    int rings = 0;
    for (const drs_station *station = chain->stations; station < chain->stations + chain->count; station++) {
        nodes += station->body.nodes.graph.count;
        rings += 2 * station->access_count;
    }
    return chain->is_possible && (nodes <= MOST_NODES || chain->levels * chain->width == 1) &&
           drs_parameter_bytes(problem, chain->levels, rings) <= DRS_MOST_PARAMETER_BYTES;
}

static void try_tiles(const search *self, const drs_chain *chain, drs_kernel_choice choice)
{
    static const int widths[] = {32, 48, 64, 96, 128, 256, 512, 896};
    const drs_chain_work work = drs_chain_work_create(chain, self->device);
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
                try_tile(self, &work, choice);
        }
    }
    drs_chain_work_release(&work);
}

static void try_chain(const search *self, const drs_cut *cut, drs_kernel_choice choice)
{
    drs_chain chain = drs_chain_create(cut, choice.depth, &choice);
    if (can_be_compiled(self->problem, &chain))
        try_tiles(self, &chain, choice);
    drs_chain_release(&chain);
}

static void try_depth(const search *self, drs_kernel_choice choice)
{
    drs_uncut uncut = drs_uncut_create(self->problem, &self->problem->step, DRS_ROLE_STEP, choice.depth);
    drs_cut cut = drs_cut_create(&uncut, &choice.cut);
    /* One station is a kernel of `split`. A stage's single iteration gains less than the other stages lose by slabs. */
    const bool may_gain = choice.depth > 1 || (cut.count > 1 && !self->problem->stage);
    const bool fits = cut.count > 0 && choice.depth * cut.count <= MOST_STATIONS &&
                      (may_gain || self->problem->machine.strategy == DRS_STRATEGY_SHARED);
    for (choice.prefetches = 1; choice.prefetches >= 0 && fits; choice.prefetches--)
        for (drs_kernel_choice narrower = choice; narrower.thread_width > 0; narrower.thread_width /= 2)
            try_chain(self, &cut, narrower);
    choice.prefetches = choice.copies_inputs = true;
    if (fits && self->device->architecture >= FIRST_WITH_COPIES)
        try_chain(self, &cut, choice);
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
    const search self = {problem, device, list};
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
