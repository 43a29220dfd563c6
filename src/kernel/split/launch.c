#include "kernel/split/launch.h"

#include "base/parallel.h"
#include "kernel/compile/source.h"
#include "kernel/occupancy.h"
#include "kernel/split/axes.h"
#include "kernel/split/emit.h"
#include "kernel/tiling.h"

#include <stdlib.h>

enum {
    ALIGNMENT = 256,
    STAGGER_BYTES = 1280, /* between arrays, so that equal offsets fall into different sets of a cache */
    TRIFLING_SPILL_BYTES = 48,
    FEW_ARRAYS = 4, /* so few that one plane of each does not keep the memory busy */
    REGISTERS_PER_TRY = 32
};

typedef struct {
    drs_kernel_shape shape;
    drs_access *accesses;
    int access_count, reads;
    int margin[DRS_AXES];
    drs_box cells;
    int buffers;     /* of a CPU's thread */
    int held_planes; /* that a thread loads before its first */
    int chunk_divisor;
    drs_arena arena;
} kernel_details;

typedef struct {
    kernel_details *kernels;
    int64_t *starts; /* by array: where it, or its rim, lies in the workspace during a launch */
} details;

typedef struct {
    drs_compiled *compiled;
    const drs_cut *cut;
    const char *emit_folder;
} job;

/* Blocks that all work in the same few planes are kindest to the memory, and find each other's rows in the cache. But
 * each block loads its held planes anew, which costs a light kernel instructions. */
static int chunk_divisor(const drs_compiled *compiled, const kernel_details *kernel, bool is_light)
{
    if (kernel->shape.is_flat)
        return 64;
    const bool shares_rows = compiled->traits.is_gpu && compiled->recipe.problem->grid.size[1] > 1;
    return compiled->recipe.role != DRS_ROLE_STEP || !shares_rows || is_light ? 1 : kernel->held_planes > 8 ? 2 : 4;
}

static drs_status compile_shape(const job *self, int k, const drs_kernel_shape *shape, drs_error *err)
{
    drs_compiled *compiled = self->compiled;
    const drs_kernel_recipe *recipe = &compiled->recipe;
    kernel_details *own = &((details *)compiled->details)->kernels[k];
    drs_body body = drs_body_create(self->cut, k, shape->width);
    if (body.nodes.exhausted) {
        drs_body_release(&body);
        return DRS_FAIL(err, DRS_BAD_INPUT, "a kernel would have more than the limit of %d operations", DRS_MAX_NODES);
    }
    drs_body_plan_loads(&body, shape->loading, NULL);
    drs_station station = drs_station_create(body);
    station.loads_first = shape->loads_first;
    station.prefetches = shape->loads_first && !shape->skips && recipe->choice.prefetches;
    if (!shape->skips && !shape->is_flat)
        station.lead = !shape->loads_first ? shape->layers : station.prefetches || station.reads <= FEW_ARRAYS ? 2 : 1;
    station.is_light = station.lead > 0 && station.reads <= FEW_ARRAYS && shape->loads_first;
    for (int a = 0; a < station.access_count; a++)
        station.is_light &= drs_element_bytes(station.accesses[a].element) <= 2;
    own->shape = *shape;
    own->access_count = station.access_count;
    own->reads = station.reads;
    free(own->accesses);
    own->accesses = drs_allocate((size_t)station.access_count, sizeof *own->accesses);
    memcpy(own->accesses, station.accesses, (size_t)station.access_count * sizeof *own->accesses);
    own->buffers = body.load_count + station.access_count - station.reads;
    own->held_planes = 0;
    for (int l = 0; l < body.load_count; l++)
        own->held_planes = (int)drs_max(own->held_planes, body.loads[l].dz_high - body.loads[l].dz_low);
    own->chunk_divisor = chunk_divisor(compiled, own, station.is_light);
    drs_text text;
    drs_emit_split(drs_text_open(&text), &station, shape, &recipe->choice, &recipe->layout);
    drs_station_release(&station);
    const drs_source_file generated = {"generated.h", drs_arena_adopt(&own->arena, drs_text_close(&text))};

    drs_kernel *kernel = &compiled->kernels[k];
    kernel->ring_count = 2 * own->access_count;
    const size_t bytes = drs_parameter_bytes(recipe->problem, 1, kernel->ring_count);
    if (compiled->traits.is_gpu && bytes > DRS_MOST_PARAMETER_BYTES)
        return DRS_FAIL(err, DRS_BAD_INPUT, "one expression reads %d fields, and a GPU's kernel can take only %zu",
                        own->reads,
                        own->access_count - (bytes - DRS_MOST_PARAMETER_BYTES) / (2 * sizeof(drs_stored)) - 1);
    const char *folder = self->emit_folder;
    if (folder && compiled->count > 1)
        folder = drs_arena_adopt(&own->arena, drs_format("%s/kernel_%d", folder, k + 1));
    free(kernel->image.data);
    kernel->image = (drs_image){0};
    const char *loops = !compiled->traits.is_gpu ? "split_kernel.h"
                        : recipe->choice.keeps   ? "axes_kernel.cuh"
                                                 : "split_kernel.cuh";
    return drs_source_compile(loops, &generated, 1, &compiled->traits, folder, &kernel->image, err);
}

/* The compiler has the last word on registers: while it spills, the kernel takes the next leaner shape. */
static drs_status compile_kernel(void *context, size_t number, drs_error *err)
{
    const job *self = context;
    const int k = (int)number;
    const drs_kernel_choice *choice = &self->compiled->recipe.choice;
    drs_kernel_work *work = drs_work_create(self->cut, k, &self->compiled->traits, choice->thread_width);
    drs_kernel_shape shape = drs_shape_for(work, choice, 0);
    drs_status status = compile_shape(self, k, &shape, err);
    for (int reserve = REGISTERS_PER_TRY;
         status == DRS_OK && shape.loads_first && self->compiled->kernels[k].image.spill_bytes > TRIFLING_SPILL_BYTES;
         reserve += REGISTERS_PER_TRY) {
        const drs_kernel_shape leaner = drs_shape_for(work, choice, reserve);
        if (leaner.width != shape.width || leaner.loading != shape.loading || !leaner.loads_first)
            status = compile_shape(self, k, &leaner, err);
        shape = leaner;
    }
    drs_work_destroy(work);
    return status;
}

drs_status drs_split_compile(drs_compiled *compiled, const char *emit_folder, drs_error *err)
{
    const drs_kernel_recipe *recipe = &compiled->recipe;
    drs_uncut uncut = drs_uncut_create(recipe->problem, recipe->program, recipe->role, 1);
    const drs_cut_rule rule = recipe->choice.cut.most_items > 0
                                  ? recipe->choice.cut
                                  : drs_cut_rule_choose(&uncut, &compiled->traits, &recipe->choice);
    drs_cut cut = drs_cut_create(&uncut, &rule);
    details *own = compiled->details = drs_arena_allocate(&compiled->arena, 1, sizeof *own);
    own->kernels = drs_arena_allocate(&compiled->arena, (size_t)cut.count, sizeof *own->kernels);
    own->starts = drs_arena_allocate(&compiled->arena, (size_t)uncut.program->array_count, sizeof *own->starts);
    compiled->kernels = drs_arena_allocate(&compiled->arena, (size_t)cut.count, sizeof *compiled->kernels);
    compiled->count = cut.count;
    const drs_status status =
        drs_work_in_parallel(compile_kernel, &(job){compiled, &cut, emit_folder}, (size_t)cut.count, err);
    for (int k = 0; k < cut.count; k++) {
        kernel_details *kernel = &own->kernels[k];
        drs_arena_adopt(&compiled->arena, kernel->accesses);
        memcpy(kernel->margin, cut.kernels[k].margin, sizeof kernel->margin);
        kernel->cells = cut.kernels[k].cells;
        drs_arena_release(&kernel->arena);
    }
    drs_cut_release(&cut);
    drs_uncut_release(&uncut);
    return status;
}

static int64_t temporary_plane_bytes(const drs_problem *problem, const drs_program *program, const drs_layout *layout)
{
    int64_t padding[2];
    return drs_temporary_layout(&problem->grid, program->reach, layout, padding).plane_cells *
           (int64_t)drs_element_bytes(problem->grid.real);
}

int64_t drs_kernel_workspace_bytes(const drs_problem *problem, const drs_kernel_choice *choice,
                                   const drs_layout *layout, int64_t planes)
{
    const int64_t rim_bytes = layout->plane_cells * (int64_t)drs_element_bytes(problem->grid.real);
    return temporary_plane_bytes(problem, &problem->step, layout) *
               (choice->temporaries * planes + choice->margin_planes) +
           choice->rim_planes * rim_bytes + (int64_t)choice->workspace_arrays * (ALIGNMENT + STAGGER_BYTES);
}

/* Sets the starts for a launch of that many planes, and returns the bytes. */
static int64_t lay_out_workspace(const drs_compiled *compiled, int64_t planes)
{
    const drs_kernel_recipe *recipe = &compiled->recipe;
    const details *own = compiled->details;
    const int64_t plane_bytes = temporary_plane_bytes(recipe->problem, recipe->program, &recipe->layout);
    const int64_t rim_bytes = recipe->layout.plane_cells * (int64_t)drs_element_bytes(recipe->problem->grid.real);
    int64_t bytes = 0;
    for (const kernel_details *kernel = own->kernels; kernel < own->kernels + compiled->count; kernel++)
        for (int a = kernel->reads; a < kernel->access_count; a++) {
            const drs_access *access = &kernel->accesses[a];
            if (access->sink != DRS_NO_SINK || (access->field != DRS_NO_FIELD && !access->has_rim))
                continue;
            own->starts[access->array] = bytes;
            const int64_t beyond = 2 * (int64_t)access->margin[2];
            bytes += drs_round_up(access->has_rim ? beyond * rim_bytes : (planes + beyond) * plane_bytes, ALIGNMENT) +
                     STAGGER_BYTES;
        }
    return bytes;
}

drs_stored drs_access_ring(const drs_problem *problem, const drs_access *access, const drs_launch_place *place)
{
    const int64_t lowest = place->box.low[2] - (access->has_rim ? 0 : access->margin[2]);
    const int64_t first = drs_kept_index(&problem->grid, &problem->fields[access->field], 2,
                                         problem->grid.periodic[2] ? lowest : drs_max(lowest, 0));
    return drs_ring_from(&(access->is_new ? place->to : place->from)[access->field], first);
}

static void describe_rings(const drs_compiled *compiled, const drs_access *access, const drs_launch_place *place,
                           drs_stored rings[2])
{
    const drs_problem *problem = compiled->recipe.problem;
    char *start = (char *)place->workspace + ((const details *)compiled->details)->starts[access->array];
    rings[0] = (drs_stored){0};
    rings[1] = (drs_stored){.shift = access->field != DRS_NO_FIELD ? access->field : access->sink};
    if (access->field != DRS_NO_FIELD) {
        rings[0] = drs_access_ring(problem, access, place);
        rings[1].data = access->has_rim ? start : NULL;
    } else if (access->sink == DRS_NO_SINK) {
        int64_t padding[2];
        const drs_layout layout =
            drs_temporary_layout(&problem->grid, compiled->recipe.program->reach, &compiled->recipe.layout, padding);
        const int64_t corner = (padding[1] * layout.pitch + padding[0]) * (int64_t)drs_element_bytes(access->element);
        rings[0] = (drs_stored){start + corner, INT32_MAX, access->margin[2] - (int)place->box.low[2]};
    }
}

/* The tiles share each row equally, in whole sectors of the cache. */
static drs_tile_size tile_size(const drs_compiled *compiled, const kernel_details *kernel, const drs_box *domain)
{
    const drs_kernel_choice *choice = &compiled->recipe.choice;
    const int64_t cells = domain->high[0] - drs_round_down(domain->low[0], DRS_ROW_ALIGNMENT),
                  rows = drs_box_extent(domain, 1);
    drs_tile_size size = {.own = {choice->width, choice->height}, .alignment = DRS_ROW_ALIGNMENT, .warm_up = 1};
    if (!compiled->traits.is_gpu)
        return size;
    const int width = kernel->shape.width, threads = choice->threads / kernel->shape.layers;
    const int64_t lanes = drs_min(drs_max(choice->width / choice->thread_width, threads / rows), threads);
    const int64_t widest = drs_max(drs_round_down(lanes * width, DRS_ROW_ALIGNMENT), DRS_ROW_ALIGNMENT);
    size.own[0] = drs_even_share(cells, widest, DRS_ROW_ALIGNMENT);
    size.own[1] = threads / (size.own[0] / width);
    size.warm_up += kernel->held_planes / 4;
    return size;
}

static drs_status launch_kernel(drs_compiled *compiled, int k, drs_queue *queue, const drs_launch_place *place,
                                drs_launch *launch, drs_error *err)
{
    const kernel_details *kernel = &((const details *)compiled->details)->kernels[k];
    for (int a = 0; a < kernel->access_count; a++)
        describe_rings(compiled, &kernel->accesses[a], place, compiled->rings + (ptrdiff_t)2 * a);
    drs_box domain = place->box;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        domain.low[axis] -= kernel->margin[axis];
        domain.high[axis] += kernel->margin[axis];
        if (axis < 2 && compiled->recipe.layout.wraps[axis] && kernel->margin[axis] > 0) {
            domain.low[axis] = 0;
            domain.high[axis] = compiled->recipe.problem->grid.size[axis];
        }
    }
    domain = drs_box_intersect(&domain, &kernel->cells);
    drs_kernel_choice choice = compiled->recipe.choice;
    if (compiled->traits.is_gpu)
        choice.blocks_per_processor = (int)drs_max(
            drs_blocks_that_fit(&compiled->traits, choice.threads, compiled->kernels[k].image.registers, 0), 1);
    choice.chunk = (int)drs_max(choice.chunk / kernel->chunk_divisor, 1);
    drs_tile_size size = tile_size(compiled, kernel, &domain);
    const drs_tiling tiling = choice.keeps ? drs_axes_tiling(compiled, kernel->shape.width, &domain, size.own)
                                           : drs_tiling_for(&choice, &compiled->traits, &size, &domain);
    drs_tiling_describe(&tiling, launch);
    launch->domain = drs_cells_of(&domain);
    memcpy(launch->tile, size.own, sizeof launch->tile);
    return drs_compiled_queue(compiled, k, queue, launch, tiling.blocks, 0, err);
}

static int64_t buffer_bytes(const drs_compiled *compiled)
{
    const details *own = compiled->details;
    int64_t buffers = 0;
    for (int k = 0; k < compiled->count && !compiled->traits.is_gpu; k++)
        buffers = drs_max(buffers, own->kernels[k].buffers);
    return drs_round_up(compiled->traits.processors * buffers * drs_segment_pitch(compiled->recipe.program) *
                            (int64_t)drs_element_bytes(compiled->recipe.problem->grid.real),
                        ALIGNMENT);
}

/* Of a reduction that keeps z. */
static int64_t plane_tally_bytes(const drs_compiled *compiled, const drs_launch *launch)
{
    int64_t bytes = launch->view_cells * (int64_t)sizeof(drs_tally);
    for (int axis = 0; axis < 2; axis++)
        bytes *= compiled->recipe.choice.keeps >> axis & 1 ? launch->box.high[axis] - launch->box.low[axis] : 1;
    return bytes;
}

/* A step has a workspace of its own. Other programs take their box in as many parts as the shared one asks for. */
drs_status drs_split_launch(drs_compiled *compiled, drs_queue *queue, drs_workspace *workspace,
                            const drs_launch_place *place, drs_launch *launch, drs_error *err)
{
    const drs_role role = compiled->recipe.role;
    const int64_t stride = role == DRS_ROLE_VIEW ? launch->stride[2] : 1, buffers = buffer_bytes(compiled);
    int64_t planes = drs_box_extent(&place->box, 2);
    while (role != DRS_ROLE_STEP && planes > 1 && lay_out_workspace(compiled, planes) > DRS_WORKSPACE_BYTES)
        planes /= 2;
    const int64_t bytes = lay_out_workspace(compiled, planes);
    drs_status status =
        drs_workspace_reserve(workspace, compiled->device, queue, buffers + (place->workspace ? 0 : bytes), err);
    launch->workspace = workspace->memory;
    drs_launch_place part = *place;
    part.workspace = place->workspace || !bytes ? place->workspace : (char *)workspace->memory + buffers;
    char *values = launch->values;
    for (; part.box.low[2] < place->box.high[2] && status == DRS_OK; part.box.low[2] += drs_round_up(planes, stride)) {
        part.box.high[2] = drs_min(part.box.low[2] + planes, place->box.high[2]);
        launch->box = drs_cells_of(&part.box);
        if (role == DRS_ROLE_VIEW)
            launch->values = values + (part.box.low[2] - place->box.low[2]) / stride * launch->view_cells /
                                          drs_divide_up(drs_box_extent(&place->box, 2), stride) *
                                          (int64_t)drs_element_bytes(compiled->recipe.problem->grid.real);
        if (compiled->recipe.choice.keeps & 4)
            launch->values = values + (part.box.low[2] - place->box.low[2]) * plane_tally_bytes(compiled, launch);
        for (int k = 0; k < compiled->count && status == DRS_OK; k++)
            status = launch_kernel(compiled, k, queue, &part, launch, err);
    }
    return status;
}
