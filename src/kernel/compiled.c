#include "kernel/deposits.h"
#include "kernel/strategy.h"

#include <stdlib.h>

static void release_memory(drs_workspace *workspace, drs_device *device)
{
    drs_device_free(device, workspace->memory);
    drs_device_free(device, workspace->slot_taken);
    *workspace = (drs_workspace){.tables = workspace->tables};
}

void drs_workspace_release(drs_workspace *workspace, drs_device *device)
{
    release_memory(workspace, device);
    drs_device_free(device, workspace->tables);
    workspace->tables = NULL;
}

drs_status drs_workspace_reserve(drs_workspace *workspace, drs_device *device, drs_queue *queue, int64_t bytes,
                                 drs_error *err)
{
    if (bytes <= workspace->bytes)
        return DRS_OK;
    drs_status status = drs_queue_drain(queue, err); /* earlier launches may still use the smaller one */
    if (status != DRS_OK)
        return status;
    release_memory(workspace, device);
    status = drs_device_allocate_private(device, bytes, &workspace->memory, err);
    if (status == DRS_OK)
        status =
            drs_device_allocate_private(device, DRS_MOST_SLOTS * sizeof(int), (void **)&workspace->slot_taken, err);
    if (status == DRS_OK)
        status = drs_queue_clear(queue, workspace->slot_taken, DRS_MOST_SLOTS * sizeof(int), err);
    workspace->bytes = status == DRS_OK ? bytes : 0;
    return status;
}

drs_status drs_compiled_create(const drs_kernel_recipe *recipe, const drs_device_traits *device,
                               const char *emit_folder, drs_compiled **out, drs_error *err)
{
    drs_compiled *compiled = drs_allocate(1, sizeof *compiled);
    *compiled = (drs_compiled){.recipe = *recipe, .traits = *device};
    drs_status status = drs_strategy_table_of(recipe->choice.strategy)->compile(compiled, emit_folder, err);
    if (status == DRS_OK)
        status = drs_deposits_compile(compiled, emit_folder, err);
    if (status != DRS_OK) {
        drs_compiled_destroy(compiled);
        compiled = NULL;
    }
    *out = compiled;
    return status;
}

static drs_status load_kernel(drs_kernel *kernel, drs_device *device, drs_error *err)
{
    const drs_status status = drs_module_load(device, kernel->image.data, kernel->image.bytes, &kernel->module, err);
    return status == DRS_OK ? drs_module_function(kernel->module, "drs_program", &kernel->function, err) : status;
}

drs_status drs_compiled_load(drs_compiled *compiled, drs_device *device, drs_error *err)
{
    const drs_kernel_recipe *recipe = &compiled->recipe;
    int most_rings = compiled->deposits.ring_count;
    drs_status status = most_rings > 0 ? load_kernel(&compiled->deposits, device, err) : DRS_OK;
    for (int k = 0; k < compiled->count && status == DRS_OK; k++) {
        most_rings = (int)drs_max(most_rings, compiled->kernels[k].ring_count);
        status = load_kernel(&compiled->kernels[k], device, err);
    }
    compiled->device = device;
    compiled->parameters =
        drs_arena_allocate(&compiled->arena, 1, drs_parameter_bytes(recipe->problem, recipe->steps, most_rings));
    compiled->rings = (void *)((char *)compiled->parameters + drs_parameter_bytes(recipe->problem, recipe->steps, 0));
    return status;
}

void drs_compiled_unload(drs_compiled *compiled)
{
    for (drs_kernel *kernel = compiled->kernels; kernel < compiled->kernels + compiled->count; kernel++) {
        drs_module_unload(kernel->module);
        kernel->module = NULL;
    }
    drs_module_unload(compiled->deposits.module);
    compiled->deposits.module = NULL;
}

drs_status drs_compiled_build(const drs_kernel_recipe *recipe, drs_device *device, const char *emit_folder,
                              drs_compiled **out, drs_error *err)
{
    drs_status status = drs_compiled_create(recipe, drs_device_describe(device), emit_folder, out, err);
    if (status == DRS_OK)
        status = drs_compiled_load(*out, device, err);
    if (status != DRS_OK) {
        drs_compiled_destroy(*out);
        *out = NULL;
    }
    return status;
}

void drs_compiled_destroy(drs_compiled *compiled)
{
    if (!compiled)
        return;
    drs_compiled_unload(compiled);
    for (int k = 0; k < compiled->count; k++)
        free(compiled->kernels[k].image.data);
    free(compiled->deposits.image.data);
    drs_arena_release(&compiled->arena);
    free(compiled);
}

drs_image drs_compiled_resources(const drs_compiled *compiled)
{
    drs_image most = {0};
    for (int k = 0; k < compiled->count; k++) {
        most.registers = (int)drs_max(most.registers, compiled->kernels[k].image.registers);
        most.spill_bytes = (int)drs_max(most.spill_bytes, compiled->kernels[k].image.spill_bytes);
    }
    return most;
}

drs_stored drs_ring_from(const drs_field_ring *ring, int64_t first_plane)
{
    if (!ring->data || ring->planes == 0)
        return (drs_stored){0};
    return (drs_stored){ring->data, (int)ring->planes,
                        (int)(drs_wrap(first_plane + ring->shift, ring->planes) - first_plane)};
}

drs_cells drs_cells_of(const drs_box *box)
{
    return (drs_cells){{(int)box->low[0], (int)box->low[1], (int)box->low[2]},
                       {(int)box->high[0], (int)box->high[1], (int)box->high[2]}};
}

drs_status drs_compiled_launch(drs_compiled *compiled, drs_queue *queue, drs_workspace *workspace,
                               const drs_launch_place *place, const drs_launch *launch, drs_error *err)
{
    const drs_kernel_recipe *recipe = &compiled->recipe;
    if (compiled->count == 0 || drs_box_cells(&place->box) == 0)
        return DRS_OK;
    if (!workspace->tables) {
        const drs_status status = drs_tables_upload(recipe->problem, compiled->device, queue, &workspace->tables, err);
        if (status != DRS_OK)
            return status;
    }
    drs_launch common = *launch;
    common.box = drs_cells_of(&place->box);
    for (int axis = 0; axis < 2; axis++) {
        common.stored_low[axis] = (int)place->stored->low[axis];
        common.stored_high[axis] = (int)place->stored->high[axis];
    }
    common.step = place->step;
    common.tables = workspace->tables;
    *compiled->parameters = common;
    drs_parameters_fill(recipe->problem, recipe->steps, compiled->parameters);
    common.step = drs_problem_draw_step(recipe->problem, common.step); /* all else of a stage's time is in uniforms */
    const bool adds_last = compiled->deposits.ring_count > 0;
    drs_launch own = common;
    if (adds_last)
        own.deposits = (drs_point_list){0};
    const drs_status status =
        drs_strategy_table_of(recipe->choice.strategy)->launch(compiled, queue, workspace, place, &own, err);
    return status == DRS_OK && adds_last ? drs_deposits_launch(compiled, queue, place, &common, err) : status;
}

drs_status drs_compiled_queue(drs_compiled *compiled, int kernel, drs_queue *queue, const drs_launch *launch,
                              int64_t blocks, int shared_bytes, drs_error *err)
{
    const drs_kernel *own = &compiled->kernels[kernel];
    *compiled->parameters = *launch;
    const drs_launch_shape shape = {blocks, compiled->recipe.choice.threads, shared_bytes, true};
    return drs_queue_launch(queue, own->function, &shape, compiled->parameters,
                            drs_parameter_bytes(compiled->recipe.problem, compiled->recipe.steps, own->ring_count),
                            err);
}
