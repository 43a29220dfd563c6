/* The `shared` strategy: all the kernels of several steps as one chain, on a GPU. */
#include "kernel/compile/source.h"
#include "kernel/occupancy.h"
#include "kernel/split/chain_shapes.h"
#include "kernel/split/emit.h"
#include "kernel/split/launch.h"
#include "kernel/strategy.h"

#include <stdlib.h>

typedef struct {
    drs_tile_size size;
    int shared_bytes;
    drs_access *accesses; /* of all stations */
} details;

static double launch_s(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice,
                       const int64_t extent[DRS_AXES], int steps)
{
    (void)problem;
    const drs_tile_size size = {.own = {choice->own[0], choice->own[1]}, .alignment = 1, .warm_up = choice->warm_up};
    return drs_tiled_launch_s(choice, device, &size, extent, steps);
}

static void describe(FILE *out, const drs_problem *problem, const drs_device_traits *device,
                     const drs_kernel_choice *choice)
{
    (void)problem, (void)device;
    fprintf(out, "all lines, in tiles of %d x %d that write %d x %d\n", choice->width, choice->height, choice->own[0],
            choice->own[1]);
}

static drs_status compile_chain(drs_compiled *compiled, const drs_chain *chain, const char *folder, drs_error *err)
{
    const drs_kernel_recipe *recipe = &compiled->recipe;
    details *own = compiled->details = drs_arena_allocate(&compiled->arena, 1, sizeof *own);
    *own = (details){drs_chain_tile_size(chain, &recipe->choice), (int)drs_chain_shared_bytes(chain, &recipe->choice),
                     NULL};
    own->size.own[0] = recipe->choice.own[0]; /* fewer steps leave it aligned */
    int count = 0;
    for (const drs_station *station = chain->stations; station < chain->stations + chain->count; station++)
        for (int a = 0; a < station->access_count; a++) {
            own->accesses = drs_grow(own->accesses, (size_t)count, sizeof *own->accesses);
            own->accesses[count++] = station->accesses[a];
        }
    drs_arena_adopt(&compiled->arena, own->accesses);
    compiled->kernels = drs_arena_allocate(&compiled->arena, 1, sizeof *compiled->kernels);
    compiled->kernels->ring_count = 2 * count;
    compiled->count = 1;

    drs_text text;
    drs_emit_chain(drs_text_open(&text), chain, &recipe->choice, &recipe->layout);
    char *header = drs_text_close(&text);
    const drs_status status = drs_source_compile("chain_kernel.cuh", &(drs_source_file){"generated.h", header}, 1,
                                                 &compiled->traits, folder, &compiled->kernels->image, err);
    free(header);
    return status;
}

static drs_status compile(drs_compiled *compiled, const char *emit_folder, drs_error *err)
{
    const drs_kernel_recipe *recipe = &compiled->recipe;
    drs_uncut uncut = drs_uncut_create(recipe->problem, recipe->program, DRS_ROLE_STEP, recipe->steps);
    drs_cut cut = drs_cut_create(&uncut, &recipe->choice.cut);
    drs_chain chain = drs_chain_create(&cut, recipe->steps, &recipe->choice);
    const drs_status status = chain.count > 0 ? compile_chain(compiled, &chain, emit_folder, err) : DRS_OK;
    drs_chain_release(&chain);
    drs_cut_release(&cut);
    drs_uncut_release(&uncut);
    return status;
}

static drs_status launch(drs_compiled *compiled, drs_queue *queue, drs_workspace *workspace,
                         const drs_launch_place *place, drs_launch *parameters, drs_error *err)
{
    (void)workspace;
    const details *own = compiled->details;
    for (int ring = 0; ring < compiled->kernels->ring_count; ring += 2) {
        const drs_access *access = &own->accesses[ring / 2];
        compiled->rings[ring + 1].shift = access->field;
        if (access->is_in_memory)
            compiled->rings[ring] = drs_access_ring(compiled->recipe.problem, access, place);
    }
    const drs_tiling tiling = drs_tiling_for(&compiled->recipe.choice, &compiled->traits, &own->size, &place->box);
    drs_tiling_describe(&tiling, parameters);
    parameters->domain = parameters->box;
    memcpy(parameters->tile, own->size.own, sizeof parameters->tile);
    return drs_compiled_queue(compiled, 0, queue, parameters, tiling.blocks, own->shared_bytes, err);
}

const drs_strategy_table drs_shared_strategy = {
    .list = drs_chain_list, .launch_s = launch_s, .describe = describe, .compile = compile, .launch = launch};
