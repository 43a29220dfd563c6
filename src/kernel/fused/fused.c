/* The strategies that take whole steps in one kernel, and several at a time: registers, cache and partition. */
#include "kernel/compile/source.h"
#include "kernel/fused/candidates.h"
#include "kernel/fused/emit.h"
#include "kernel/occupancy.h"
#include "kernel/strategy.h"

#include <stdlib.h>

typedef struct {
    drs_tile_size size;
    int reach_z, shared_bytes;
    int64_t slot_bytes; /* of the workspace, for each running block */
} details;

static double launch_s(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice,
                       const int64_t extent[DRS_AXES], int steps)
{
    int reach[DRS_AXES];
    for (int axis = 0; axis < DRS_AXES; axis++)
        reach[axis] = steps * problem->step.reach[axis];
    drs_tile_size size = drs_tile_size_for(choice, reach);
    for (int axis = 0; axis < 2; axis++) /* this reach is an upper bound, and may leave nothing */
        size.own[axis] = (int)drs_max(size.own[axis], 1);
    return drs_tiled_launch_s(choice, device, &size, extent, steps);
}

static void describe(FILE *out, const drs_problem *problem, const drs_device_traits *device,
                     const drs_kernel_choice *choice)
{
    (void)problem, (void)device;
    fprintf(out, "all lines, in tiles of %d x %d\n", choice->width, choice->height);
}

static drs_status compile_design(drs_compiled *compiled, const drs_design *design, const char *folder, drs_error *err)
{
    const bool in_registers = design->flow->timetable != NULL;
    drs_text text;
    FILE *stream = drs_text_open(&text);
    if (in_registers)
        drs_emit_patch_pipeline(stream, design);
    char *patches = drs_text_close(&text);
    drs_emit_program(drs_text_open(&text), design, &compiled->traits, &compiled->recipe.layout);
    char *header = drs_text_close(&text);
    const drs_source_file generated[] = {{"generated.h", header}, {"generated_patches.cuh", patches}};

    compiled->kernels = drs_arena_allocate(&compiled->arena, 1, sizeof *compiled->kernels);
    compiled->kernels->ring_count = 2 * compiled->recipe.problem->field_count;
    compiled->count = 1;
    const drs_status status =
        drs_source_compile(in_registers ? "patch_kernel.cuh" : "tile_kernel.h", generated, in_registers ? 2 : 1,
                           &compiled->traits, folder, &compiled->kernels->image, err);
    free(header);
    free(patches);
    return status;
}

static drs_status compile(drs_compiled *compiled, const char *emit_folder, drs_error *err)
{
    const drs_kernel_recipe *recipe = &compiled->recipe;
    drs_flow flow;
    drs_status status = drs_flow_create(recipe->problem, recipe->steps, &recipe->choice, &flow, err);
    if (status == DRS_OK && flow.pipeline->result_count > 0) {
        drs_design design = drs_design_create(&flow, &compiled->traits, &recipe->choice);
        const int64_t ring_bytes = design.ring_cells * (int64_t)drs_element_bytes(recipe->problem->grid.real);
        details *own = compiled->details = drs_arena_allocate(&compiled->arena, 1, sizeof *own);
        *own = (details){design.size, flow.pipeline->reach[2], (int)design.shared_bytes, ring_bytes};
        status = compile_design(compiled, &design, emit_folder, err);
        drs_design_release(&design);
    }
    drs_flow_release(&flow);
    return status;
}

/* With rings so large that fewer than all blocks fit in the workspace, the blocks take turns. */
static int slot_count(const drs_compiled *compiled, int64_t slot_bytes)
{
    const drs_device_traits *device = &compiled->traits;
    if (!device->is_gpu || !slot_bytes)
        return device->processors;
    const int64_t blocks =
        drs_min((int64_t)device->processors * compiled->recipe.choice.blocks_per_processor, DRS_MOST_SLOTS);
    return (int)drs_max(1, drs_min(blocks, DRS_WORKSPACE_BYTES / slot_bytes));
}

static drs_status launch(drs_compiled *compiled, drs_queue *queue, drs_workspace *workspace,
                         const drs_launch_place *place, drs_launch *parameters, drs_error *err)
{
    const drs_problem *problem = compiled->recipe.problem;
    const details *own = compiled->details;
    parameters->slot_count = slot_count(compiled, own->slot_bytes);
    const drs_status status =
        drs_workspace_reserve(workspace, compiled->device, queue, parameters->slot_count * own->slot_bytes, err);
    if (status != DRS_OK)
        return status;
    parameters->workspace = workspace->memory;
    parameters->slot_taken = workspace->slot_taken;

    const int64_t lowest = place->box.low[2] - own->reach_z;
    for (int f = 0; f < problem->field_count; f++) {
        compiled->rings[f] = drs_ring_from(&place->from[f], problem->grid.periodic[2] ? lowest : drs_max(lowest, 0));
        compiled->rings[problem->field_count + f] = drs_ring_from(&place->to[f], place->box.low[2]);
    }
    const drs_tiling tiling = drs_tiling_for(&compiled->recipe.choice, &compiled->traits, &own->size, &place->box);
    drs_tiling_describe(&tiling, parameters);
    return drs_compiled_queue(compiled, 0, queue, parameters, tiling.blocks, own->shared_bytes, err);
}

const drs_strategy_table drs_fused_strategy = {
    .list = drs_fused_list, .launch_s = launch_s, .describe = describe, .compile = compile, .launch = launch};
