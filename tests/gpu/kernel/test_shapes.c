/* Shapes that only the tuner would pick give the bits of single steps. DRSOLVE_TEST_SHAPES sets how many to try. */
#include "kernel/tune/bench.h"
#include "support/gpu.h"
#include "support/kernel_problems.h"

enum {
    DEEPEST = 5
};

static drs_device *device;

static bool agrees(drs_bench *bench, const drs_problem *problem, const drs_kernel_choice *choice, int steps)
{
    drs_compiled *kernel = NULL;
    bool same = false;
    const drs_kernel_recipe recipe = {problem, &problem->step, DRS_ROLE_STEP, steps, *choice, *drs_bench_layout(bench)};
    assert_ok(drs_compiled_build(&recipe, device, NULL, &kernel, &err));
    kernel->recipe.choice.chunk = 16;
    assert_ok(drs_bench_check(bench, kernel, choice, &same, &err));
    drs_compiled_destroy(kernel);
    return same;
}

static bool copies_inputs(const drs_kernel_choice *choice)
{
    return choice->copies_inputs && choice->depth > 1;
}

static bool skips_early_planes(const drs_kernel_choice *choice)
{
    return choice->skips_early_planes;
}

static void check_some_shapes(const char *text, const char *size, const char *strategy,
                              bool (*is_wanted)(const drs_kernel_choice *))
{
    const char *asked = getenv("DRSOLVE_TEST_SHAPES");
    const long count = asked ? strtol(asked, NULL, 10) : 1;
    drs_problem *problem = load_problem(text, size, strategy);
    drs_candidates list;
    drs_bench *bench = NULL;
    assert_ok(drs_candidates_list(problem, drs_device_describe(device), DEEPEST, &list, &err));
    size_t kept = 0;
    for (size_t c = 0; c < list.count; c++)
        if (!is_wanted || is_wanted(&list.choices[c]))
            list.choices[kept++] = list.choices[c];
    assert_true(kept > 0);
    assert_ok(drs_bench_create(problem, device, DEEPEST, &bench, &err));
    unsigned short seed[3] = {(unsigned short)strlen(text), (unsigned short)count, 0};
    for (long n = 0; n < count && kept > 0; n++) {
        const drs_kernel_choice *choice = &list.choices[(size_t)nrand48(seed) % kept];
        if (!agrees(bench, problem, choice, choice->depth))
            fail_msg("%s, depth %d, tile %d x %d, %d threads of %d x %d cells, running sums %d", strategy,
                     choice->depth, choice->width, choice->height, choice->threads, choice->thread_width, choice->rows,
                     choice->running_sums);
    }
    drs_bench_destroy(bench);
    free(list.choices);
    drs_problem_destroy(problem);
}

static void check_shapes(const char *text, const char *size, const char *strategy)
{
    check_some_shapes(text, size, strategy, NULL);
}

TEST(star_between_fixed_layers)
{
    check_shapes(STAR, "203 171 29", "registers");
    check_shapes(STAR, "141 83 29", "partition");
}

TEST(star_with_every_rule)
{
    check_shapes(MIRRORED_STAR, "133 77 21", "registers");
    check_shapes(MIRRORED_STAR, "133 77 21", "shared");
    check_shapes(MIRRORED_STAR, "133 77 21", "split");
}

TEST(box_with_corners_outside)
{
    check_shapes(BOX, "131 70 23", "registers");
    check_shapes(BOX, "131 70 23", "partition");
}

TEST(wave_with_sources)
{
    check_shapes(WAVE_WITH_SOURCE, "130 67 37", "registers");
    check_shapes(WAVE_WITH_SOURCE, "130 67 37", "cache");
}

TEST(helpers_and_coupled_fields)
{
    check_shapes(STAGED, "129 65 25", "registers");
    check_shapes(STAGED, "129 65 25", "split");
}

TEST(two_dimensions)
{
    check_shapes(FLAT, "701 75", "registers");
}

TEST(chains_that_copy_their_inputs)
{
    check_some_shapes(STAGGERED, "132 61 19", "shared", copies_inputs);
    check_some_shapes(BOX, "67 50 23", "shared", copies_inputs);
}

TEST(blocks_that_skip_early_planes)
{
    check_some_shapes(MIRRORED_STAR, "70 45 35", "registers", skips_early_planes);
    check_some_shapes(BOX, "67 50 35", "registers", skips_early_planes);
}

TEST(check_notices_a_missing_step)
{
    drs_problem *problem = load_problem(STAR, "20 20 20", "cache");
    drs_kernel_choice choice = drs_plain_choice(problem, drs_device_describe(device), DRS_ROLE_STEP);
    drs_bench *bench = NULL;
    assert_ok(drs_bench_create(problem, device, 2, &bench, &err));
    choice.depth = 2;
    assert_false(agrees(bench, problem, &choice, 1));
    drs_bench_destroy(bench);
    drs_problem_destroy(problem);
}

/* Kernels take the rings of a system to have one length and shift, and are compiled again when a launch belies that. */
TEST(rings_of_a_system_may_drift_apart)
{
    enum {
        FIELDS = 6,
        WIDTH = 8,
        PLANES = 5,
        PLANE_CELLS = 2 * WIDTH
    };
    drs_problem *problem =
        load_problem("[field a]\n[field b]\n[field c]\n[field d]\n[field e]\n[field f]\n[equations]\n"
                     "a' = a + 1\nb' = b + 1\nc' = c + 1\nd' = d + 1\ne' = e + 1\nf' = f + 1\n",
                     "8 2 5", "split");
    const drs_box box = {.high = {WIDTH, 2, PLANES}};
    const drs_kernel_column column = {{.pitch = WIDTH, .plane_cells = PLANE_CELLS}, box, box, false};
    const drs_kernel_choice choice = drs_plain_choice(problem, drs_device_describe(device), DRS_ROLE_STEP);
    double cells[2][FIELDS][PLANES][PLANE_CELLS], (*stored)[FIELDS][PLANES][PLANE_CELLS] = NULL;
    drs_kernels *kernels = NULL;
    drs_queue *queue = NULL;
    assert_ok(drs_device_allocate(device, sizeof cells, (void **)&stored, &err));
    assert_ok(drs_queue_create(device, false, &queue, &err));
    assert_ok(drs_kernels_create(problem, device, &choice, &column, NULL, &kernels, &err));
    for (int drift = 0; drift < 2; drift++) {
        drs_field_ring from[FIELDS], to[FIELDS];
        memset(cells, 0, sizeof cells);
        for (int f = 0; f < FIELDS; f++) {
            from[f] = (drs_field_ring){stored[0][f], PLANES, (int64_t)drift * f};
            to[f] = (drs_field_ring){stored[1][f], PLANES, 1};
            for (int z = 0; z < PLANES; z++)
                cells[0][f][(z + drift * f) % PLANES][3] = 10 * f + z;
        }
        assert_ok(drs_queue_copy(queue, stored, cells, sizeof cells, &err));
        assert_ok(
            drs_kernels_step(kernels, queue, &(drs_step_launch){.box = box, .steps = 1, .from = from, .to = to}, &err));
        assert_ok(drs_queue_copy(queue, cells, stored, sizeof cells, &err));
        assert_ok(drs_queue_drain(queue, &err));
        for (int f = 0; f < FIELDS; f++)
            for (int z = 0; z < PLANES; z++)
                assert_int_equal(cells[1][f][(z + 1) % PLANES][3], 10 * f + z + 1);
    }
    drs_kernels_destroy(kernels);
    drs_queue_destroy(queue);
    drs_device_free(device, stored);
    drs_problem_destroy(problem);
}

int main(void)
{
    exit_unless_there_is_a_gpu();
    if (drs_device_open_gpu(0, &device, &err) != DRS_OK)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(star_between_fixed_layers),     cmocka_unit_test(star_with_every_rule),
        cmocka_unit_test(box_with_corners_outside),      cmocka_unit_test(wave_with_sources),
        cmocka_unit_test(helpers_and_coupled_fields),    cmocka_unit_test(two_dimensions),
        cmocka_unit_test(chains_that_copy_their_inputs), cmocka_unit_test(blocks_that_skip_early_planes),
        cmocka_unit_test(check_notices_a_missing_step),  cmocka_unit_test(rings_of_a_system_may_drift_apart)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    drs_device_close(device);
    return failures;
}
