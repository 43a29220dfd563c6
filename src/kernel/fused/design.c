#include "kernel/fused/design.h"

#include "kernel/templates/rules.h"

#include <stdlib.h>

enum {
    VECTOR_BYTES = 16,
    CACHE_LINE_BYTES = 64
};

static drs_status compose(const drs_problem *problem, int steps, drs_pipeline **out, drs_error *err)
{
    drs_linear_stencil once, composed;
    if (!drs_linear_from_program(&problem->graph, &problem->step, &once))
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "it takes one field whose line is a sum of its own cells with constant weights");
    const bool fits = drs_linear_compose(&once, steps, &composed);
    drs_linear_release(&once);
    if (!fits)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the stencil of %d steps has too many taps", steps);
    drs_linear_program linear;
    drs_linear_program_create(&composed, problem->step.arrays[0].field, problem->grid.real == DRS_FLOAT32, &linear);
    *out = drs_pipeline_create(problem, &linear.graph, &linear.program, DRS_ROLE_COMPOSED, 1);
    drs_linear_program_destroy(&linear);
    drs_linear_release(&composed);
    return DRS_OK;
}

drs_status drs_flow_create(const drs_problem *problem, int steps, const drs_kernel_choice *choice, drs_flow *out,
                           drs_error *err)
{
    *out = (drs_flow){0};
    if (choice->strategy == DRS_STRATEGY_PARTITION) {
        const drs_status status = compose(problem, steps, &out->composed, err);
        if (status != DRS_OK)
            return status;
    }
    out->pipeline = drs_pipeline_create(problem, &problem->graph, &problem->step, DRS_ROLE_STEP, steps);
    if (drs_choice_uses_registers(choice))
        out->timetable = drs_timetable_create(out->composed ? out->composed : out->pipeline, choice->running_sums);
    return DRS_OK;
}

void drs_flow_release(drs_flow *flow)
{
    drs_timetable_destroy(flow->timetable);
    drs_pipeline_destroy(flow->composed);
    drs_pipeline_destroy(flow->pipeline);
    *flow = (drs_flow){0};
}

bool drs_flow_leans_on_l2(const drs_flow *flow, int steps)
{
    return !flow->timetable && steps == 1 && flow->pipeline->reach[2] > 0;
}

int drs_surroundings_rim_rows(const drs_surroundings *around, int rows)
{
    return (int)drs_min(around->beside[1][0] + around->beside[1][1], rows);
}

int drs_array_mirror_rows(const drs_pipeline *pipeline, const drs_pipe_array *array)
{
    int rows = 0;
    for (int side = 0; side < 2 && array->field != DRS_NO_FIELD; side++) {
        const int outside = drs_pipeline_outside(pipeline, array, 1, side);
        if (outside)
            rows += drs_mirror_depth(pipeline->problem->fields[array->field].faces[1][side].rule, outside) + 1;
    }
    return rows;
}

bool drs_array_is_narrow(const drs_pipeline *pipeline, const drs_pipe_array *array)
{
    return array->is_input && pipeline->problem->fields[array->field].element != pipeline->problem->grid.real;
}

static bool has_points(const drs_flow *flow)
{
    const drs_pipeline *pipeline = flow->pipeline;
    for (const drs_pipe_array *array = pipeline->arrays; array < pipeline->arrays + pipeline->count; array++)
        if (array->has_probes || pipeline->codes[array->code].source_count)
            return true;
    return false;
}

static bool needs_tiles(const drs_flow *flow)
{
    if (!flow->timetable || flow->composed || has_points(flow))
        return true;
    const drs_pipeline *pipeline = flow->pipeline;
    for (int a = 0; a < pipeline->count && !flow->timetable->fills_z_faces; a++)
        for (int side = 0; side < 2; side++)
            if (drs_pipeline_outside(pipeline, &pipeline->arrays[a], 2, side))
                return true;
    return false;
}

static void lay_out_patch_memory(drs_design *design, int real_bytes)
{
    const drs_timetable *timetable = design->flow->timetable;
    const drs_pipeline *pipeline = timetable->pipeline;
    const drs_kernel_choice *choice = &design->choice;
    const int lanes = choice->width / choice->thread_width, vectors = choice->thread_width * real_bytes / VECTOR_BYTES;
    drs_patch_memory *memory = &design->patch_memory;
    for (int s = 0; s < timetable->surroundings_count; s++) {
        const drs_surroundings *around = &timetable->surroundings[s];
        const int64_t bands = drs_divide_up(drs_max(around->beside[1][0], around->beside[1][1]), choice->rows);
        memory->rim_rows += drs_surroundings_rim_rows(around, choice->rows);
        memory->rim_padding = (int)drs_max(memory->rim_padding, bands * lanes);
    }
    for (const drs_pipe_array *array = pipeline->arrays; array < pipeline->arrays + pipeline->count; array++) {
        memory->prefetched_inputs += array->is_input && !drs_array_is_narrow(pipeline, array);
        memory->mirror_rows += drs_array_mirror_rows(pipeline, array);
    }
    const int64_t rows =
        2 * (int64_t)memory->rim_rows + (int64_t)choice->prefetches * memory->prefetched_inputs * choice->rows;
    design->shared_bytes = VECTOR_BYTES * ((rows * choice->threads + (int64_t)memory->mirror_rows * lanes) * vectors +
                                           4 * (int64_t)memory->rim_padding);
}

drs_design drs_design_create(const drs_flow *flow, const drs_device_traits *device, const drs_kernel_choice *choice)
{
    const int real_bytes = (int)drs_element_bytes(flow->pipeline->problem->grid.real);
    drs_design design = {.flow = flow, .choice = *choice, .needs_tiles = needs_tiles(flow)};
    design.size = drs_tile_size_for(choice, flow->pipeline->reach);
    if (design.needs_tiles) {
        const drs_tile_shape shape = {.own = {design.size.own[0], design.size.own[1]},
                                      .line_cells = device->is_gpu ? 0 : CACHE_LINE_BYTES / real_bytes};
        design.rings = drs_allocate((size_t)flow->pipeline->count, sizeof *design.rings);
        design.ring_cells = drs_rings_lay_out(flow->pipeline, &shape, design.rings);
    }
    if (flow->timetable)
        lay_out_patch_memory(&design, real_bytes);
    return design;
}

void drs_design_release(drs_design *design)
{
    free(design->rings);
    design->rings = NULL;
}
