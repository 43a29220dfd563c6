/* The model's choice compiles for each GPU generation, within its limits. */
#include "kernel/compile/source.h"
#include "kernel/compiled.h"
#include "kernel/fused/design.h"
#include "kernel/split/axes.h"
#include "support/kernel_problems.h"

#include <stdlib.h>

static drs_device_traits gpu(int architecture, int shared_kib, int double_slowdown)
{
    return (drs_device_traits){.is_gpu = true,
                               .name = "test",
                               .architecture = architecture,
                               .driver_version = 13000,
                               .processors = 100,
                               .clock_hz = 1.7e9,
                               .double_slowdown = double_slowdown,
                               .shared_bytes = shared_kib << 10,
                               .cache_bytes = 40 << 20,
                               .memory_bytes_per_s = 2e12};
}

static void check_choice(const drs_device_traits *device, const char *text, const char *size, const char *strategy)
{
    drs_problem *problem = load_problem(text, size, strategy);
    drs_kernel_choice choice;
    assert_ok(drs_kernel_choose(problem, device, 2, NULL, &choice, &err));
    assert_string_equal(drs_strategy_name(choice.strategy), strategy);

    if (choice.strategy != DRS_STRATEGY_SPLIT) {
        drs_flow flow;
        assert_ok(drs_flow_create(problem, choice.depth, &choice, &flow, &err));
        drs_design design = drs_design_create(&flow, device, &choice);
        assert_true(design.shared_bytes * choice.blocks_per_processor <= device->shared_bytes);
        drs_design_release(&design);
        drs_flow_release(&flow);
    }

    const drs_layout layout = {.pitch = 1024, .plane_cells = 1024 * problem->grid.size[1]};
    const drs_kernel_recipe recipe = {problem, &problem->step, DRS_ROLE_STEP, choice.depth, choice, layout};
    drs_compiled *compiled = NULL;
    assert_ok(drs_compiled_create(&recipe, device, NULL, &compiled, &err));
    const drs_image used = drs_compiled_resources(compiled);
    assert_in_range(used.registers * choice.threads * choice.blocks_per_processor, 1, 65536);
    assert_in_range(used.spill_bytes, 0, 1024);
    drs_compiled_destroy(compiled);
    drs_problem_destroy(problem);
}

static void check_generation(drs_device_traits device)
{
    if (drs_compile_check(&device, &err) != DRS_OK)
        skip();
    check_choice(&device, MIRRORED_STAR, "1000 1000 1000", "registers");
    check_choice(&device, FLAT, "1000 8000", "registers");
    check_choice(&device, STAR, "1000 1000 1000", "partition");
    check_choice(&device, BOX, "1000 1000 1000", "shared");
    check_choice(&device, WAVE_WITH_SOURCE, "1000 1000 1000", "cache");
    check_choice(&device, STAGED, "1000 1000 1000", "split");
}

TEST(kernels_fit_sm_75)
{
    check_generation(gpu(75, 64, 32));
}

TEST(kernels_fit_sm_80)
{
    check_generation(gpu(80, 163, 2));
}

TEST(kernels_fit_sm_90)
{
    check_generation(gpu(90, 227, 2));
}

TEST(kernels_fit_sm_100)
{
    check_generation(gpu(100, 227, 2));
}

TEST(many_deposits_get_a_kernel_of_their_own)
{
    const drs_device_traits device = gpu(90, 227, 2);
    if (drs_compile_check(&device, &err) != DRS_OK)
        skip();
    char *text = drs_format("%s\n[source line]\nfield = u\nfrom = 1.5 1.5 1.5\nto = 60.5 50.5 40.5\ncount = 700\n"
                            "value = sin(t + x)\n",
                            STAR);
    drs_problem *problem = load_problem(text, "64 64 64", "registers");
    drs_kernel_recipe recipe = {problem, &problem->step, DRS_ROLE_STEP, 1, .layout = {64, 4096}};
    assert_ok(drs_kernel_choose(problem, &device, 1, NULL, &recipe.choice, &err));
    drs_compiled *compiled = NULL;
    assert_ok(drs_compiled_create(&recipe, &device, NULL, &compiled, &err));
    assert_in_range(compiled->deposits.image.registers, 1, 64);
    drs_compiled_destroy(compiled);
    drs_problem_destroy(problem);
    free(text);
}

TEST(spectra_and_sums_along_axes_compile_without_spills)
{
    const drs_device_traits device = gpu(75, 64, 32);
    if (drs_compile_check(&device, &err) != DRS_OK)
        skip();
    drs_image image = {0};
    const drs_source_file precision = {"generated.h", "#define DRS_DOUBLE 0\n"};
    assert_ok(drs_source_compile("spectrum_kernels.h", &precision, 1, &device, NULL, &image, &err));
    assert_int_equal(image.spill_bytes, 0);
    free(image.data);

    char *text = drs_format("%s\n[output profile]\nfile = profile.h5\nmean = x y\n", STAR);
    drs_problem *problem = load_problem(text, "64 64 64", "split");
    const drs_view *view = &problem->outputs[problem->output_count - 1].view;
    drs_kernel_recipe recipe = {problem,
                                &view->program,
                                DRS_ROLE_REDUCTION,
                                1,
                                drs_plain_choice(problem, &device, DRS_ROLE_REDUCTION),
                                .layout = {64, 4096}};
    drs_axes_choose(view->keeps, &recipe.choice);
    drs_compiled *compiled = NULL;
    assert_ok(drs_compiled_create(&recipe, &device, NULL, &compiled, &err));
    assert_int_equal(drs_compiled_resources(compiled).spill_bytes, 0);
    drs_compiled_destroy(compiled);
    drs_problem_destroy(problem);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_fit_sm_75),
                                       cmocka_unit_test(kernels_fit_sm_80),
                                       cmocka_unit_test(kernels_fit_sm_90),
                                       cmocka_unit_test(kernels_fit_sm_100),
                                       cmocka_unit_test(many_deposits_get_a_kernel_of_their_own),
                                       cmocka_unit_test(spectra_and_sums_along_axes_compile_without_spills)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
