#include "sample.h"

#define FRAME                                                                                                          \
    "[grid]\nsize = 20 16 12\nperiodic = x y z\nprecision = single\n[time]\nsteps = 1\n[field u]\n[equations]\n"
#define WAVE "u' = 2 * u - old + (c * dt)^2 * laplace(u)\nold' = u\n[field old]\n[field c]\n"
#define YEE                                                                                                            \
    "hx' = hx - dt / 4e6 * forward_y(u)\nhy' = hy + dt / 4e6 * forward_x(u)\n"                                         \
    "u' = u + dt * 1e6 * (backward_x(hy') - backward_y(hx'))\n[field hx]\n[field hy]\n"

/* The limits are the textbooks', rounded down. */
static const struct {
    const char *equations;
    double dt;
    const char *warning; /* or NULL */
} cases[] = {
    {"u' = u + dt * laplace(u)", 1.0 / 6, NULL},
    {"u' = u + dt * laplace(u)", 0.167, "dt = 0.166 or less"},
    {"u' = u + dt * laplace(u) + sin(x * t)", 1e7, "dt = 0.166 or less"},
    {"u' = u - dt * laplace(laplace(u))", 0.02, "dt = 0.0138 or less"},
    {"u' = u - dt * 3 * backward_x(u)", 1.0 / 3, NULL},
    {"u' = u - dt * 3 * backward_x(u)", 0.4, "dt = 0.333 or less"},
    {"u' = u - dt * diff_x(u)", 0.1, "no smaller dt is stable"},
    {"u' = u - dt * laplace(u)", 0.01, "no smaller dt is stable"},
    {"u' = u + 0.2 * laplace(u)", 1, "no smaller dt is stable"},
    {"u' = u - 3 * dt * u", 1, "dt = 0.666 or less"},
    {"u' = u + dt * u", 0.5, NULL},
    {"u' = 1.1 * u + 0.1 * laplace(u)", 1, NULL},
    {"u' = u - dt * laplace(0.8 * u + 2 * laplace(u))", 0.001, NULL},
    {"u' = u + dt * (laplace(u) - u^3)", 1, NULL},
    {"u' = where((i + j + k + step) % 2, u, u + 1.9 / 6 * laplace(u))", 1, NULL},
    {"u' = old - 2 * dt * diff_x(u, 4)\nold' = u\n[field old]", 0.8, "dt = 0.728 or less"},
    {WAVE "initial = 1", 0.577, NULL},
    {WAVE "initial = 1", 1e-3, NULL},
    {WAVE "initial = where(z > 8, 2, 1)", 0.288, NULL},
    {WAVE "initial = where(z > 8, 2, 1)", 0.5, "dt = 0.288 or less"},
    {YEE, 1.414, NULL},
    {YEE, 1.5, "dt = 1.41 or less"},
};

static drs_problem *problem_with(const char *equations, double dt)
{
    char *text = drs_format("%s%s\n[time]\ndt = %.17g\n", FRAME, equations, dt);
    drs_problem *problem = problem_from(text, "");
    free(text);
    return problem;
}

TEST(an_unstable_step_is_named_with_a_stable_one)
{
    for (size_t i = 0; i < COUNT(cases); i++) {
        drs_problem *problem = problem_with(cases[i].equations, cases[i].dt);
        if (problem->warning_count != (cases[i].warning != NULL))
            fail_msg("%s: %s", cases[i].equations, problem->warning_count ? problem->warnings[0] : "no warning");
        if (cases[i].warning)
            assert_contains(problem->warnings[0], cases[i].warning);
        assert_null(drs_problem_stability(problem, (const double[3][2]){{0}}));
        drs_problem_destroy(problem);
    }
}

TEST(coefficients_from_files_are_judged_by_their_range)
{
    drs_problem *problem = problem_with(WAVE "file = c.npy", 0.25);
    assert_int_equal(problem->warning_count, 0);
    assert_null(drs_problem_stability(problem, (const double[3][2]){[2] = {1, 2.3}}));
    char *warning = drs_problem_stability(problem, (const double[3][2]){[2] = {1, 4}});
    assert_contains(warning, "dt = 0.144 or less");
    free(warning);
    drs_problem_destroy(problem);

    problem =
        problem_with("u' = u + dt * D(c) * laplace(u)\n[field c]\nfile = c.tif\n[parameters]\nD = [0, 2, 1]", 0.1);
    warning = drs_problem_stability(problem, (const double[2][2]){[1] = {0, 2}});
    assert_contains(warning, "dt = 0.0833 or less");
    free(warning);
    drs_problem_destroy(problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unstable_step_is_named_with_a_stable_one),
        cmocka_unit_test(coefficients_from_files_are_judged_by_their_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
