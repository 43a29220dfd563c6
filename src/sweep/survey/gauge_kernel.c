#include "base/clock.h"
#include "base/memory.h"
#include "plan/decompose/legs.h"
#include "plan/memory/table.h"
#include "sweep/survey/gauges.h"

#include <math.h>
#include <stdlib.h>

/* Far more than any cache, and quick to touch on a CPU. */
static const double cpu_sample_bytes = 512e6, gpu_sample_bytes = 16e9;
/* What the driver's time slices add on an H100. The gauge suffers them, and a sweep does not (task/turns.h). */
static const double slicing_slowdown = 1.12;

/* The plan's own kernel, on a tile of zeros. */
typedef struct {
    drs_device *device;
    drs_kernels *kernels;
    drs_queue *queue;
    void *memory;
    int64_t planes;
    drs_field_ring *rings; /* that are read, then those that are written */
    drs_step_launch launch;
} trial;

static drs_field_ring place_ring(const drs_gauge *gauge, const trial *test, int number, char *base, int64_t *bytes)
{
    const drs_grid *grid = &gauge->problem->grid;
    const drs_field *field = &gauge->problem->fields[number];
    const drs_field_ring ring = {base ? base + *bytes : NULL, drs_kept_most(grid, field, 2, test->planes), 0};
    *bytes += drs_round_up(ring.planes * drs_plan_plane_bytes(grid, gauge->plan, field), DRS_DEVICE_ALIGNMENT) +
              DRS_RING_STAGGER_BYTES;
    return ring;
}

/* Points the launch into memory that starts at `base`, which is NULL to only count its bytes. */
static int64_t place_buffers(const drs_gauge *gauge, const drs_demands *demands, trial *test, char *base)
{
    const drs_problem *problem = gauge->problem;
    const drs_plan *plan = gauge->plan;
    drs_field_ring *from = test->rings, *to = from + problem->field_count;
    int64_t bytes = 0;
    for (int f = 0; f < problem->field_count; f++)
        if (problem->fields[f].stored)
            from[f] = place_ring(gauge, test, f, base, &bytes);
    for (int f = 0; f < problem->field_count; f++)
        if (problem->fields[f].updated && (test->launch.steps > 1 || demands->flows[f].copied == DRS_NO_FIELD))
            to[f] = plan->update == DRS_UPDATE_IN_PLACE ? from[demands->flows[f].dropped]
                                                        : place_ring(gauge, test, f, base, &bytes);
    test->launch.from = from;
    test->launch.to = to;
    test->launch.samples.rows = base ? base + bytes : NULL;
    bytes += plan->sizes.sample_bytes;
    test->launch.workspace = base ? base + bytes : NULL;
    return bytes +
           drs_kernel_workspace_bytes(problem, &plan->kernel, &plan->layout, drs_box_extent(&test->launch.box, 2));
}

static drs_box sample_box(const drs_gauge *gauge, const drs_demands *demands, const drs_site *site, int64_t reach)
{
    const drs_plan *plan = gauge->plan;
    const double plane_bytes =
        (double)plan->layout.plane_cells * (2 * demands->updated_bytes + demands->coefficient_bytes);
    const double affordable = (plan->machine.device.is_gpu ? gpu_sample_bytes : cpu_sample_bytes) / plane_bytes;
    const int64_t own = drs_box_extent(&site->owned, 2),
                  slab = plan->tier == DRS_TIER_DEVICE ? own : drs_min(own, plan->slab_planes);
    drs_box box = site->owned;
    const int64_t launch = drs_min(drs_divide_up(drs_max(slab, plan->sizes.ramp_slab_planes), plan->parts), slab);
    box.high[2] = box.low[2] + drs_min(launch, drs_max((int64_t)affordable, 4 * reach + 1));
    return box;
}

static drs_status open_trial(const drs_gauge *gauge, const drs_demands *demands, const drs_site *site, trial *test,
                             drs_error *err)
{
    const drs_plan *plan = gauge->plan;
    const int64_t reach = (int64_t)plan->kernel.depth * gauge->problem->step.reach[2];
    test->launch = (drs_step_launch){.box = sample_box(gauge, demands, site, reach), .steps = plan->kernel.depth};
    test->planes = drs_min(drs_box_extent(&test->launch.box, 2) + 2 * reach, plan->sizes.ring_planes);
    test->rings = drs_allocate(2 * (size_t)gauge->problem->field_count, sizeof *test->rings);
    const int64_t bytes = place_buffers(gauge, demands, test, NULL);
    const drs_kernel_column shape = {.layout = plan->layout, .stored = site->stored};
    drs_status status =
        drs_kernels_create(gauge->problem, test->device, &plan->kernel, &shape, NULL, &test->kernels, err);
    if (status == DRS_OK)
        status = drs_kernels_prepare_steps(test->kernels, test->launch.steps, err);
    if (status == DRS_OK)
        status = drs_device_allocate(test->device, bytes, &test->memory, err);
    if (status == DRS_OK)
        status = drs_queue_create(test->device, false, &test->queue, err);
    if (status == DRS_OK)
        status = drs_queue_clear(test->queue, test->memory, bytes, err);
    (void)place_buffers(gauge, demands, test, test->memory);
    return status;
}

static void close_trial(trial *test)
{
    drs_queue_destroy(test->queue);
    drs_kernels_destroy(test->kernels);
    if (test->memory)
        drs_device_free(test->device, test->memory);
    free(test->rings);
}

static drs_status launch_all(const trial *tests, int count, int64_t launches, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int64_t i = 0; i < launches * count && status == DRS_OK; i++)
        status = drs_kernels_step(tests[i % count].kernels, tests[i % count].queue, &tests[i % count].launch, err);
    for (int i = 0; i < count && status == DRS_OK; i++)
        status = drs_queue_drain(tests[i].queue, err);
    return status;
}

static drs_status time_launches(const drs_gauge *gauge, const trial *tests, int count, double *speed, drs_error *err)
{
    const drs_plan *plan = gauge->plan;
    const drs_box *box = &tests->launch.box;
    const int64_t extent[DRS_AXES] = {drs_box_extent(box, 0), drs_box_extent(box, 1), drs_box_extent(box, 2)};
    const double modelled_s =
        plan->machine.device_sharers *
        drs_kernel_launch_s(gauge->problem, &plan->machine.device, &plan->kernel, extent, plan->kernel.depth);
    const int64_t batch = (int64_t)ceil(gauge->seconds / 8 / modelled_s);
    const double begin_s = drs_clock_s();
    drs_status status;
    int64_t launches = 0;
    do {
        status = launch_all(tests, count, batch, err);
        launches += batch;
    } while (status == DRS_OK && drs_clock_s() < begin_s + gauge->seconds);
    *speed = modelled_s * (double)launches / (drs_clock_s() - begin_s);
    *speed *= plan->machine.ranks_take_turns ? slicing_slowdown : 1;
    return status;
}

static drs_status gauge_step(const drs_gauge *gauge, double *speed, drs_error *err)
{
    const int devices = gauge->plan->machine.devices_per_rank;
    trial *tests = drs_allocate((size_t)devices, sizeof *tests);
    drs_demands demands = drs_demands_of(gauge->problem, gauge->plan->steps);
    drs_status status = DRS_OK;
    int count = 0;
    for (int d = 0; d < devices && status == DRS_OK; d++) {
        const drs_site site = drs_plan_site_of(gauge->problem, gauge->plan, drs_comm_seat(gauge->comm), d);
        if (drs_box_cells(&site.owned) == 0)
            continue;
        tests[count].device = gauge->devices[d];
        status = open_trial(gauge, &demands, &site, &tests[count++], err);
    }
    if (status == DRS_OK)
        status = launch_all(tests, count, 1, err);
    drs_comm_barrier(gauge->comm);
    *speed = INFINITY;
    if (status == DRS_OK && count > 0)
        status = time_launches(gauge, tests, count, speed, err);
    for (int i = 0; i < count; i++)
        close_trial(&tests[i]);
    free(tests);
    drs_demands_release(&demands);
    return status;
}

/* The operation that takes the most time stands for all. */
drs_status drs_gauge_kernel(const drs_gauge *gauge, double *speed, drs_error *err)
{
    drs_operations operations = drs_plan_operations(gauge->problem, gauge->plan);
    int slowest = 0;
    double most_s = 0;
    for (int o = 0; o < operations.count; o++) {
        const double cell_s =
            drs_operation_frequency(&operations.items[o]) / drs_plan_kernel(gauge->plan, o).cells_per_s;
        slowest = cell_s > most_s ? o : slowest;
        most_s = fmax(most_s, cell_s);
    }
    drs_plan plan = *gauge->plan;
    plan.kernel = drs_plan_kernel(gauge->plan, slowest);
    drs_gauge part = *gauge;
    part.problem = operations.items[slowest].problem;
    part.plan = &plan;
    const drs_status status = gauge_step(&part, speed, err);
    drs_operations_release(&operations);
    return status;
}
