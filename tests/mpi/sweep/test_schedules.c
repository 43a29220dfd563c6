/* Every shape of sweep gives the interpreter's bits, also those that the planner would seldom pick. The shapes are
 * drawn at random, but share one layout, so that kernels are compiled once.
 * Optional arguments: the number of shapes (else DRSOLVE_TEST_SCHEDULES), and the word "cuda". */
#include "oracle.h"
#include "plan/decompose/legs.h"
#include "plan/memory/sizes.h"
#include "support/gpu.h"
#include "sweep/traverse/traversal.h"
#include "task/task.h"

#include <xxhash.h>

enum {
    MOST_DEVICES = 2,
    DEEPEST = 2
};

static drs_comm *comm;
static drs_device *devices[MOST_DEVICES];
static long case_count = 12;
static bool draws_ramps; /* only plans that have them */

#define OBSERVERS(depth)                                                                                               \
    "h = laplace(u, 6)\n[time]\nsteps = 24\n[machine]\nscratch = .\nfused_steps = " #depth "\n"                        \
    "[output]\nfile = h.h5\nevery = 5\nfields = h u\nregion = ::2 1: 1::3\n[monitor]\ns = sum(h)\nm = max(u)\n"        \
    "[receivers r]\nfield = u\nfrom = 0.5 0.5 0.2\nto = 1.5 2.5 35.5\ncount = 9\nevery = 3\n"

static const char diffusion[] =
    "[grid]\nsize = 11 7 37\nprecision = single\n[field m]\nfile = m.npy\n"
    "[field seed]\nfile = seed.npy\n[field u]\ninitial = seed[1, 0, -1] + random(1)\n"
    "boundary = dirichlet 0.5\n[equations]\n"
    "u' = u + 0.02 * (m + m[1, -1, 1]) * (u[1, 1, 1] + u[-1, 1, -1] - 2 * u)\n" OBSERVERS(2);

static const char wave[] = "[grid]\nsize = 2 7 37\nprecision = single\nperiodic = x y z\n"
                           "[field c]\ninitial = 0.02 + 0.01 * random(3)\n[field u]\ninitial = random(1)\n"
                           "[field old]\ninitial = random(2)\n[equations]\n"
                           "u' = 2 * u - old + c[0, 1, 1] * (laplace(u, 4) + laplace(old, 4))\nold' = u\n" OBSERVERS(2);

/* The oldest of a chain of copies is read only at the cell itself, so a kernel may write over it. */
static const char chain[] =
    "[grid]\nsize = 11 7 73\nprecision = single\nperiodic = y z\n[field u]\ninitial = random(1)\n"
    "boundary = even\n[field old]\ninitial = random(2)\nboundary = even\n[field older]\n[equations]\n"
    "u' = 0.5 * u + 0.25 * older + 0.02 * laplace(u + old)\nolder' = old\nold' = u\n" OBSERVERS(1);

/* Each field is read on some sides only, also through a mirror and a copy. Cells that were never sent give 1 / 0, which
 * must not count as a blow-up. */
static const char drift[] =
    "[grid]\nsize = 11 7 73\nprecision = single\n[field u]\ninitial = random(1)\nboundary = even\n"
    "[field a b old]\ninitial = 1 + random(2)\nboundary = even\n[equations]\n"
    "a' = 1 + 0.25 / a[-1, 0, 1] + 0.25 / b\nb' = 1 + 0.5 / b[0, 1, -2] + 0.1 * a'[0, 0, -1]\nold' = a\n"
    "u' = 0.5 * u + 0.25 / old[2, -1, 0] + 0.1 * b\n" OBSERVERS(2);

/* Fields in regions along each axis and along all, a copy of one, and a coefficient. */
#define REGIONS(periodic, rule)                                                                                        \
    "[grid]\nsize = 32 7 37\nprecision = single\n" periodic "[field u]\ninitial = random(1)\n" rule                    \
    "[field px]\nregion.x = :3 -2:\ninitial = random(2)\n" rule "[field py]\nregion.y = :2 5\n" rule                   \
    "[field pz]\nregion.z = :3 17 -2:\ninitial = random(4)\n" rule "[field old]\nregion.z = :3 17 -2:\n" rule          \
    "[field box]\nregion.x = 9:12\nregion.y = 2:5\nregion.z = 8:29\n" rule                                             \
    "[field m]\nfile = m.npy\nregion.y = 1:4\nregion.z = 10:15 30:\n" rule "[equations]\n"                             \
    "px' = 0.5 * px + 0.1 * diff_x(u)\npy' = 0.5 * py + 0.1 * diff_y(u)\npz' = 0.5 * old + 0.1 * diff_z(u)\n"          \
    "box' = 0.5 * box + 0.01 * m[0, 1, -1] * u\nold' = pz\n"                                                           \
    "u' = 0.9 * u + 0.1 * (diff_x(px') + diff_y(py') + diff_z(pz') + box'[1, -1, 1])\n" OBSERVERS(1)

/* Stages of unlike reach, which pass over fields, hand rings on, fuse, and skip steps. The probes are in a field that
 * the last stage does not name. */
#define STAGES(periodic, rule)                                                                                         \
    "[grid]\nsize = 16 7 37\nprecision = single\n" periodic "[field u]\ninitial = random(1)\n" rule                    \
    "[field old]\ninitial = random(2)\n" rule "[field p]\n" rule "[field pz]\nregion.z = :3 17 -2:\n" rule             \
    "[field m]\nfile = m.npy\n"                                                                                        \
    "[stage seldom]\nevery = 3\npz' = 0.5 * pz + 0.1 * old[1, -1, 1]\n"                                                \
    "[stage local]\nevery = 2\nu' = 0.9 * u + 0.01 * m\n"                                                              \
    "[stage relax]\nrepeat = 3\np' = 0.9 * p + 0.05 * laplace(p) + 0.01 * iteration * old[-1, 1, -1]\n"                \
    "[equations]\nu' = 0.5 * u + 0.25 * old + 0.02 * laplace(p + pz, 4)\nold' = u\n" OBSERVERS(2)

/* Three legs of unlike reach, with a shared helper, a copy, fixed layers, and a source that reads across them. */
static const char in_legs[] =
    "[grid]\nsize = 16 7 37\nprecision = single\nperiodic = y\n[field a p]\ninitial = random(1)\n"
    "boundary = dirichlet 0.01 * t + random(5)\n[field u old]\ninitial = random(2)\nboundary = fixed\n"
    "[source s]\nfield = u\nvalue = 0.1 * a'[0, -1, 1] + t\nfrom = 1 1 1\nto = 15 6 36\ncount = 30\n"
    "[equations]\ng = min(u, u[0, 0, -1])\na' = 0.5 * a + 0.1 * g[1, 0, 1]\np' = 0.5 * p + 0.1 * a'[-1, 1, 0]\n"
    "old' = u\nu' = 0.5 * old + 0.02 * laplace(max(p', a'), 4) + 0.1 * g[0, -1, 0]\n" OBSERVERS(1);

/* The same on every rank. */
static int draw(unsigned *seed, int low, int high)
{
    (*seed)++;
    return low + (int)(XXH32(seed, sizeof *seed, 0) % (unsigned)(high - low + 1));
}

static drs_plan draw_plan(const drs_demands *demands, const drs_plan *chosen, unsigned *seed)
{
    const drs_kernel_choice *kernel = &chosen->kernel;
    const drs_machine machine = {.ranks = drs_comm_size(comm),
                                 .nodes = 1,
                                 .links.peer_bytes_per_s = *seed % 3,
                                 .ranks_take_turns = *seed % 4 == 0,
                                 .devices_per_rank = draw(seed, 1, MOST_DEVICES),
                                 .device = *drs_device_describe(devices[0]),
                                 .device_bytes = 1 << 30,
                                 .host_bytes = 1 << 30,
                                 .scratch_bytes = 1 << 30};
    drs_sketch sketch = {
        .demands = demands,
        .plan = {
            .machine = machine, .kernel = *kernel, .ranks = {1, 1, 1}, .devices = {1, 1, 1}, .steps = ORACLE_STEPS}};
    drs_plan *plan = &sketch.plan;
    plan->legs = chosen->legs;
    plan->iterations_per_step = chosen->iterations_per_step;
    memcpy(plan->stage_kernels, chosen->stage_kernels, sizeof plan->stage_kernels);
    sketch.lean = draw(seed, 0, 1);
    /* Only several layers of resident columns have margins that go after the first part. */
    const bool in_layers = draw(seed, 0, 3) == 0;
    plan->ranks[in_layers ? 2 : draw(seed, 0, 2)] = machine.ranks;
    plan->devices[drs_min(draw(seed, 0, 2 + in_layers), 2)] = machine.devices_per_rank;
    if (draws_ramps) {
        plan->ranks[0] *= plan->ranks[2];
        plan->devices[1] *= plan->devices[2];
        plan->ranks[2] = plan->devices[2] = 1;
    }
    plan->kernel.depth = draw(seed, 1, kernel->depth);
    plan->tier = (drs_tier)drs_max(drs_min(draw(seed, -1, 3), DRS_TIER_DISK), DRS_TIER_DEVICE);
    plan->tier = in_layers || plan->legs ? DRS_TIER_DEVICE : plan->tier;
    plan->tier = draws_ramps ? DRS_TIER_DISK : plan->tier;
    plan->parks_carries = plan->tier == DRS_TIER_DISK && (draw(seed, 0, 2) || draws_ramps);
    plan->margins_on_host = plan->tier == DRS_TIER_DISK && *seed % 3 > 0;
    plan->overlaps_slabs = draw(seed, 0, 1) && !draws_ramps;
    plan->exchange_steps = (int64_t)plan->kernel.depth * draw(seed, 1, 2);
    plan->most_stretch = draw(seed, 1, 2);
    plan->sweep_steps = draw(seed, plan->kernel.depth, draw(seed, 3, 14));
    plan->parts = draw(seed, 1, 4);
    plan->slab_planes = draw(seed, 2, 24) * (demands->problem->grid.size[2] / 36);
    if (plan->tier == DRS_TIER_DEVICE && draw(seed, 0, 2)) {
        plan->update = kernel->in_place && draw(seed, 0, 1) ? DRS_UPDATE_IN_PLACE : DRS_UPDATE_SLIDING;
        if (plan->update == DRS_UPDATE_SLIDING)
            plan->parts = draw(seed, 2, draw(seed, 0, 1) ? 3 : draw(seed, 3, 40));
        else if (drs_kernel_overwrites_at_once(kernel))
            plan->parts = 1;
    }
    if (plan->parks_carries && !plan->overlaps_slabs) {
        plan->update = DRS_UPDATE_SLIDING;
        plan->spare_slots = *seed % 11;
    }
    if (draws_ramps) {
        plan->sweep_steps = draw(seed, 8, ORACLE_STEPS);
        plan->slab_planes = draw(seed, 1, 8);
        plan->ramp_slabs = draw(seed, 1, 3);
    }
    sketch.extents = drs_plan_extents(&demands->problem->grid, plan);
    drs_sketch_lay_out(&sketch);
    plan->sends_ahead = *seed % 3 > 0;
    /* The wave's planes are no whole pages. */
    const bool is_packed = demands->problem->grid.periodic[0];
    plan->layout.pitch = 64;
    plan->layout.plane_cells = 4096 + is_packed * DRS_ROW_ALIGNMENT;
    plan->layout.page_cells = is_packed ? 1 : 4096;
    plan->trims_planes = plan->tier == DRS_TIER_DISK && *seed % 4 > 0;
    while (!drs_sketch_size(&sketch))
        assert_in_range(++plan->ramp_slabs, 2, 99);
    /* Less room on the device sends some or all of the carries to the host. */
    const drs_grid *grid = &demands->problem->grid;
    int64_t carry_bytes = 0;
    for (const drs_field *field = demands->problem->fields;
         field < demands->problem->fields + demands->problem->field_count; field++)
        carry_bytes += drs_plan_parks_in_slots(grid, plan, field) * drs_plan_plane_bytes(grid, plan, field) *
                       plan->sizes.device_carry_planes;
    plan->machine.device_bytes = plan->device_bytes - carry_bytes * draw(seed, 0, 3) / 3;
    while (!drs_sketch_size(&sketch))
        plan->machine.device_bytes += 4096;
    /* Sweeps this short would seldom be planned to turn back. The first may find too much retained. */
    const int64_t room = drs_min(drs_plan_host_slots(plan), plan->sizes.home_planes);
    if (room > 0 && plan->halo[2] == 0)
        plan->sizes.retained_planes = draw(seed, 0, (int)room);
    return *plan;
}

/* What one call delivered on this rank. The sink has its own counts, being on another thread. */
typedef struct {
    const oracle *truth;
    int64_t values, wrong_values, samples, wrong_samples;
} score;

static bool same_bits(float a, float b)
{
    uint32_t bits[2];
    memcpy(&bits[0], &a, sizeof a);
    memcpy(&bits[1], &b, sizeof b);
    return bits[0] == bits[1];
}

static int view_number(const oracle *truth, const drs_observation *observation)
{
    return (observation->view == truth->views[1]) + 2 * (observation->view == truth->views[2]);
}

static drs_status take_piece(void *context, const drs_observation *observation, const drs_box *points,
                             const void *values, drs_error *error)
{
    (void)error;
    score *tally = context;
    const float *next = values;
    for (int result = 0; result < observation->view->program.result_count; result++)
        FOR_EACH_CELL(point, points)
    tally->wrong_values += !same_bits(
        *next++, oracle_value(tally->truth, observation->step, view_number(tally->truth, observation), result, point));
    tally->values += drs_box_cells(points);
    return DRS_OK;
}

static drs_status take_samples(void *context, const int64_t *probes, int64_t probe_count, int64_t first_row,
                               int64_t row_count, const void *rows, drs_error *error)
{
    (void)error;
    score *tally = context;
    const float *next = rows;
    for (int64_t row = first_row; row < first_row + row_count; row++)
        for (int64_t p = 0; p < probe_count; p++)
            tally->wrong_samples +=
                !same_bits(*next++, tally->truth->probes[row * tally->truth->problem->probe_every][probes[p]]);
    tally->samples += row_count * probe_count;
    return DRS_OK;
}

static void check_tally(const oracle *truth, const drs_observation *observation)
{
    drs_tally *all = drs_allocate((size_t)drs_comm_size(comm), sizeof *all), joined = {0}, expected = {0};
    drs_comm_allgather(comm, observation->tallies, sizeof *all, all);
    for (int rank = 0; rank < drs_comm_size(comm); rank++)
        drs_tally_merge(&joined, &all[rank]);
    free(all);
    const drs_box points = oracle_points(observation->view);
    FOR_EACH_CELL(point, &points)
    drs_tally_add(&expected, oracle_value(truth, observation->step, view_number(truth, observation), 0, point));
    assert_true(drs_tally_sum(&joined) == drs_tally_sum(&expected));
}

static void advance_and_check(drs_sweep *sweep, const oracle *truth, int64_t first, int64_t last, unsigned *seed)
{
    drs_observation observations[ORACLE_VIEWS * (ORACLE_STEPS + 1)];
    drs_tally tallies[ORACLE_VIEWS * (ORACLE_STEPS + 1)][2] = {0};
    score got = {.truth = truth};
    drs_advance advance = {.first_step = first,
                           .steps = last - first,
                           .observations = observations,
                           .sample_first_step = draw(seed, 0, 1),
                           .context = &got,
                           .take_piece = take_piece,
                           .take_samples = take_samples};
    int64_t values = 0, samples = 0;
    const int rarity = draw(seed, 0, 16);
    for (int64_t step = first; step <= last; step++) {
        for (int v = 0; v < ORACLE_VIEWS; v++) {
            if (draw(seed, 0, rarity) > 0 && !(step == last && v == 0))
                continue;
            const bool reduces = v == 2;
            const drs_box points = oracle_points(truth->views[v]);
            observations[advance.observation_count] = (drs_observation){
                .step = step, .view = truth->views[v], .tallies = reduces ? tallies[advance.observation_count] : NULL};
            advance.observation_count++;
            values += reduces ? 0 : drs_box_cells(&points);
        }
        if (step % truth->problem->probe_every == 0 && (step > first || advance.sample_first_step))
            samples += truth->problem->probe_count;
    }
    assert_ok(drs_sweep_advance(sweep, &advance, &err));

    int64_t sums[] = {got.wrong_values, got.wrong_samples, got.values, got.samples};
    drs_comm_reduce_int64(comm, DRS_COMM_SUM, sums, sizeof sums / sizeof *sums);
    assert_int_equal(sums[0], 0);
    assert_int_equal(sums[1], 0);
    assert_int_equal(sums[2], values);
    assert_int_equal(sums[3], samples);
    for (int64_t i = 0; i < advance.observation_count; i++)
        if (observations[i].tallies)
            check_tally(truth, &observations[i]);
}

static drs_sweep *create_sweep(const oracle *truth, const drs_plan *plan, oracle_moment *moment)
{
    drs_sweep *sweep;
    assert_ok(drs_sweep_create(&(drs_sweep_setup){comm, truth->problem, plan, devices, NULL, false}, &sweep, &err));
    const drs_field_reader loader = {moment, oracle_read_input, moment->step > 0 ? oracle_read_state : NULL};
    assert_ok(drs_sweep_load(sweep, &loader, &err));
    return sweep;
}

/* Takes the fields back to an earlier step, in two boxes each. */
static void store_state(drs_sweep *sweep, oracle_moment *moment, unsigned *seed)
{
    const drs_problem *problem = moment->truth->problem;
    drs_box halves[2] = {oracle_points(&problem->state), oracle_points(&problem->state)};
    const int axis = draw(seed, 0, 2);
    float *values = drs_allocate((size_t)drs_box_cells(halves), sizeof *values);
    halves[0].high[axis] = halves[1].low[axis] = draw(seed, 1, (int)problem->grid.size[axis] - 1);
    for (int f = 0; f < problem->field_count; f++)
        for (int half = 0; half < 2 && problem->fields[f].updated; half++) {
            assert_ok(oracle_read_state(moment, f, &halves[half], values, &err));
            assert_ok(drs_sweep_store(sweep, f, &halves[half], values, &err));
        }
    free(values);
}

/* Each cell comes on one rank. */
static void fetch_and_check(drs_sweep *sweep, oracle_moment *moment)
{
    const drs_problem *problem = moment->truth->problem;
    drs_box box = oracle_points(&problem->state);
    box.low[0] = box.low[2] = 1;
    const int64_t cells = drs_box_cells(&box);
    float *expected = drs_allocate((size_t)cells, sizeof *expected), *got = drs_allocate((size_t)cells, sizeof *got);
    for (int f = 0; f < problem->field_count; f++) {
        if (!problem->fields[f].updated)
            continue;
        memset(got, 0xff, (size_t)cells * sizeof *got);
        assert_ok(oracle_read_state(moment, f, &box, expected, &err));
        assert_ok(drs_sweep_fetch(sweep, f, &box, got, &err));
        int64_t right = 0;
        for (int64_t i = 0; i < cells; i++)
            right += same_bits(got[i], expected[i]);
        drs_comm_reduce_int64(comm, DRS_COMM_SUM, &right, 1);
        assert_int_equal(right, cells);
    }
    free(expected);
    free(got);
}

static void check_case(const oracle *truth, const drs_plan *plan, unsigned *seed)
{
    oracle_moment moment = {truth, draw(seed, 0, 1) ? 0 : draw(seed, 1, 9)};
    drs_sweep *sweep = create_sweep(truth, plan, &moment);
    const int64_t halt = draw(seed, (int)moment.step, ORACLE_STEPS);
    advance_and_check(sweep, truth, moment.step, halt, seed);
    moment.step = draw(seed, 0, 3) ? halt : halt / 2;
    if (moment.step != halt)
        store_state(sweep, &moment, seed);
    sweep->stretch.factor = plan->most_stretch;
    /* Short calls that are alike find their halos sent ahead. */
    const int steps = draw(seed, 1, 3);
    for (int calls = plan->tier == DRS_TIER_DEVICE ? draw(seed, 0, 3) : 0;
         calls > 0 && moment.step + steps <= ORACLE_STEPS; calls--, moment.step += steps)
        advance_and_check(sweep, truth, moment.step, moment.step + steps, seed);
    advance_and_check(sweep, truth, moment.step, ORACLE_STEPS, seed);
    fetch_and_check(sweep, &(oracle_moment){truth, ORACLE_STEPS});
    drs_sweep_destroy(sweep);
}

typedef void plan_check(const oracle *truth, const drs_plan *plan, unsigned *seed);

static void for_each_plan_in_legs(const char *text, int legs, long count, plan_check *check)
{
    static const char *const updates[] = {"", ", in place", ", sliding"};
    oracle truth;
    oracle_create(&truth, text);
    const drs_operations operations = drs_plan_operations(truth.problem, &(drs_plan){.legs = legs});
    assert_int_equal(operations.legs, legs);
    drs_demands demands = drs_demands_with(truth.problem, operations, ORACLE_STEPS);
    drs_plan chosen = {.machine.device = *drs_device_describe(devices[0])};
    assert_ok(drs_plan_choose_kernels(&demands.operations, DEEPEST, NULL, &chosen, &err));
    for (long number = 0; number < count; number++) {
        unsigned seed = (unsigned)(number * 7919 + (long)strlen(text));
        const drs_plan plan = draw_plan(&demands, &chosen, &seed);
        if (drs_comm_rank(comm) == 0)
            print_message("case %ld: %s%s%s%s, ranks %d %d %d, devices %d %d %d, depth %d, %d parts\n", number,
                          drs_tier_name(plan.tier), updates[plan.update], plan.parks_carries ? ", parked carries" : "",
                          plan.ramp_slabs        ? ", thick ramps"
                          : plan.margins_on_host ? ", margins on the host"
                                                 : "",
                          plan.ranks[0], plan.ranks[1], plan.ranks[2], plan.devices[0], plan.devices[1],
                          plan.devices[2], plan.kernel.depth, plan.parts);
        check(&truth, &plan, &seed);
    }
    drs_demands_release(&demands);
    oracle_release(&truth);
}

static void for_each_plan(const char *text, long count, plan_check *check)
{
    for_each_plan_in_legs(text, 0, count, check);
}

TEST(any_schedule_diffuses_through_labels_like_the_interpreter)
{
    for_each_plan(diffusion, case_count, check_case);
}

TEST(any_schedule_moves_a_periodic_wave_like_the_interpreter)
{
    for_each_plan(wave, case_count, check_case);
}

TEST(any_schedule_hands_rings_down_a_chain_like_the_interpreter)
{
    for_each_plan(chain, case_count / 2, check_case);
}

TEST(any_schedule_sends_enough_of_fields_that_are_read_on_one_side)
{
    for_each_plan(drift, case_count, check_case);
}

TEST(any_schedule_keeps_fields_in_regions_like_the_interpreter)
{
    for_each_plan(REGIONS("", "boundary = even\n"), case_count * 2 / 3, check_case);
    for_each_plan(REGIONS("periodic = x y z\n", ""), case_count * 2 / 3, check_case);
}

TEST(any_schedule_runs_stages_like_the_interpreter)
{
    for_each_plan(STAGES("", "boundary = dirichlet 0.01 * t\n"), case_count / 2, check_case);
    for_each_plan(STAGES("periodic = x y z\n", ""), case_count / 2, check_case);
}

TEST(thick_slabs_at_the_ends_of_rounds_change_no_bit)
{
    draws_ramps = true;
    for_each_plan(diffusion, case_count / 3, check_case);
    for_each_plan(drift, case_count / 3, check_case);
    for_each_plan(REGIONS("", "boundary = even\n"), case_count / 4, check_case);
    for_each_plan(STAGES("", "boundary = dirichlet 0.01 * t\n"), case_count / 4, check_case);
    draws_ramps = false;
}

TEST(any_schedule_takes_legs_like_the_interpreter)
{
    for_each_plan_in_legs(in_legs, 3, case_count / 2, check_case);
}

static drs_status refuse_piece(void *context, const drs_observation *observation, const drs_box *points,
                               const void *values, drs_error *error)
{
    (void)context, (void)observation, (void)values;
    const int64_t cell[DRS_AXES] = {1, 3, 20};
    return drs_box_contains(points, cell) ? DRS_FAIL(error, DRS_FAILED, "the disk is full") : DRS_OK;
}

static drs_status drop_samples(void *context, const int64_t *probes, int64_t probe_count, int64_t first_row,
                               int64_t row_count, const void *rows, drs_error *error)
{
    (void)context, (void)probes, (void)probe_count, (void)first_row, (void)row_count, (void)rows, (void)error;
    return DRS_OK;
}

static void check_failure(const oracle *truth, const drs_plan *plan, unsigned *seed)
{
    drs_sweep *sweep = create_sweep(truth, plan, &(oracle_moment){truth, 0});
    const drs_observation observation = {.step = draw(seed, 0, 5), .view = truth->views[0]};
    const drs_advance advance = {.steps = ORACLE_STEPS,
                                 .observations = &observation,
                                 .observation_count = 1,
                                 .take_piece = refuse_piece,
                                 .take_samples = drop_samples};
    assert_fails(drs_sweep_advance(sweep, &advance, &err), DRS_FAILED, "the disk is full");
    drs_sweep_destroy(sweep);
}

TEST(a_sink_that_fails_on_one_rank_fails_all_in_mid_exchange)
{
    for_each_plan(wave, case_count / 3, check_failure);
}

static int levels_to_failure;

static void end_level_or_fail(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab)
{
    drs_error error;
    if (levels_to_failure-- == 0 && drs_comm_rank(comm) == 0)
        drs_scheduler_fail(sweep->rank.scheduler, DRS_FAIL(&error, DRS_FAILED, "the disk is gone"), &error);
    drs_parked_traversal.end_level(sweep, column, level, slab);
}

static void check_abandonment(const oracle *truth, const drs_plan *plan, unsigned *seed)
{
    drs_sweep *sweep = create_sweep(truth, plan, &(oracle_moment){truth, 0});
    drs_traversal failing = drs_parked_traversal;
    failing.end_level = end_level_or_fail;
    sweep->traversal = &failing;
    levels_to_failure = draw(seed, 0, 20);
    const drs_advance advance = {.steps = ORACLE_STEPS, .take_samples = drop_samples};
    assert_fails(drs_sweep_advance(sweep, &advance, &err), DRS_FAILED, "the disk is gone");
    drs_sweep_destroy(sweep);
}

TEST(a_round_may_be_abandoned_at_any_level)
{
    draws_ramps = true;
    for_each_plan(diffusion, case_count / 2, check_abandonment);
    draws_ramps = false;
}

/* The bytes that the program had asked of the disk, up to a slab's last upload. */
typedef struct {
    drs_scratch *scratch;
    drs_traffic asked;
} arrival;

static int arrivals, early_reads, early_writes;

static drs_status compare_with_disk(void *argument, drs_error *error)
{
    (void)error;
    const arrival *slab = argument;
    const drs_scratch_totals done = drs_scratch_total(slab->scratch);
    arrivals++;
    early_reads += done.read_bytes > slab->asked.disk_read;
    early_writes += done.written_bytes > slab->asked.disk_written;
    return DRS_OK;
}

static drs_status run_arrival(const void *payload, drs_queue *queue, drs_error *error)
{
    (void)error;
    drs_queue_call(queue, compare_with_disk, payload, sizeof(arrival));
    return DRS_OK;
}

/* Launches wait for the comparison, so that the slab's own planes cannot be written before it. */
static void end_level_and_watch_disk(const drs_sweep *sweep, drs_column *column, const drs_level *level,
                                     drs_planes slab)
{
    static const drs_job job = {"arrival", run_arrival, false};
    if (level == sweep->levels.items) {
        *(arrival *)drs_scheduler_add(sweep->rank.scheduler, column->channels.upload, &job, sizeof(arrival), 0) =
            (arrival){sweep->scratch, sweep->rank.traffic};
        drs_area *ring = column->rings[0].area;
        drs_scheduler_touch(sweep->rank.scheduler, (drs_slice){ring, 0, ring->bytes}, DRS_WRITE);
    }
    drs_parked_traversal.end_level(sweep, column, level, slab);
}

/* One round of usual slabs, all of which come from scratch. */
static void check_disk_order(const oracle *truth, const drs_plan *drawn, unsigned *seed)
{
    (void)seed;
    if (drawn->spare_slots == 0 || drawn->machine.devices_per_rank > 1)
        return;
    drs_plan plan = *drawn;
    plan.sizes.ramp_slab_planes = plan.sizes.retained_planes = 0;
    drs_sweep *sweep = create_sweep(truth, &plan, &(oracle_moment){truth, 0});
    drs_traversal watched = drs_parked_traversal;
    watched.end_level = end_level_and_watch_disk;
    sweep->traversal = &watched;
    assert_ok(drs_sweep_advance(sweep, &(drs_advance){.steps = 2, .take_samples = drop_samples}, &err));
    drs_sweep_destroy(sweep);
}

TEST(the_disk_reads_ahead_and_writes_behind_only_once_a_slab_has_arrived)
{
    if (drs_device_describe(devices[0])->is_gpu)
        skip(); /* its queues cannot call the host */
    draws_ramps = true;
    for_each_plan(drift, 6, check_disk_order);
    draws_ramps = false;
    assert_true(arrivals > 0);
    assert_int_equal(early_reads, 0);
    assert_int_equal(early_writes, 0);
}

static int damaged_cases;

static void check_corruption(const oracle *truth, const drs_plan *plan, unsigned *seed)
{
    (void)seed;
    if (plan->tier != DRS_TIER_DISK)
        return;
    damaged_cases++;
    drs_sweep *sweep = create_sweep(truth, plan, &(oracle_moment){truth, 0});
    if (drs_comm_rank(comm) == 0) {
        drs_buffer block;
        assert_ok(drs_buffer_create(DRS_SCRATCH_ALIGNMENT, -1, NULL, &block, &err));
        memset(block.data, 1, DRS_SCRATCH_ALIGNMENT);
        drs_transfer *write =
            drs_scratch_write(sweep->scratch, plan->layout.plane_cells, block.data, DRS_SCRATCH_ALIGNMENT);
        assert_ok(drs_transfer_wait(&write, NULL, &err));
        drs_buffer_destroy(&block);
    }
    const drs_advance advance = {.steps = 4, .take_samples = drop_samples};
    assert_fails(drs_sweep_advance(sweep, &advance, &err), DRS_FAILED, "scratch space is corrupt");
    drs_sweep_destroy(sweep);
}

TEST(damaged_scratch_is_noticed_when_it_is_read_back)
{
    for_each_plan(diffusion, 4, check_corruption);
    assert_true(damaged_cases > 0);
}

int main(int count, char **words)
{
    if (count > 2)
        exit_unless_there_is_a_gpu();
    const char *asked = count > 1 ? words[1] : getenv("DRSOLVE_TEST_SCHEDULES");
    if (asked)
        case_count = strtol(asked, NULL, 10);
    /* A failed assertion on one rank must end the job, not leave the others waiting. */
    (void)setenv("CMOCKA_TEST_ABORT", "1", 1);
    (void)setenv("DRSOLVE_SHUFFLE", "1", 0);
    assert_ok(drs_comm_start(&comm, &err));
    for (int d = 0; d < MOST_DEVICES; d++)
        assert_ok(count > 2 ? drs_device_open_gpu(0, &devices[d], &err) : drs_device_open_cpu(1, &devices[d], &err));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_schedule_diffuses_through_labels_like_the_interpreter),
        cmocka_unit_test(any_schedule_moves_a_periodic_wave_like_the_interpreter),
        cmocka_unit_test(any_schedule_hands_rings_down_a_chain_like_the_interpreter),
        cmocka_unit_test(any_schedule_sends_enough_of_fields_that_are_read_on_one_side),
        cmocka_unit_test(any_schedule_keeps_fields_in_regions_like_the_interpreter),
        cmocka_unit_test(any_schedule_runs_stages_like_the_interpreter),
        cmocka_unit_test(thick_slabs_at_the_ends_of_rounds_change_no_bit),
        cmocka_unit_test(any_schedule_takes_legs_like_the_interpreter),
        cmocka_unit_test(a_sink_that_fails_on_one_rank_fails_all_in_mid_exchange),
        cmocka_unit_test(a_round_may_be_abandoned_at_any_level),
        cmocka_unit_test(the_disk_reads_ahead_and_writes_behind_only_once_a_slab_has_arrived),
        cmocka_unit_test(damaged_scratch_is_noticed_when_it_is_read_back)};
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    for (int d = 0; d < MOST_DEVICES; d++)
        drs_device_close(devices[d]);
    drs_comm_stop(comm);
    return failed;
}
