#include "run/check/stability.h"
#include "support/testing.h"

#define FRAME "[grid]\nsize = 20 16 12\nperiodic = x y z\nprecision = single\n[field u]\n[equations]\n"
#define WAVE "u' = 2 * u - old + (c * dt)^2 * laplace(u)\nold' = u\n[field old]\n[field c]\n"
#define YEE                                                                                                            \
    "hx' = hx - dt / 4e6 * forward_y(u)\nhy' = hy + dt / 4e6 * forward_x(u)\n"                                         \
    "u' = u + dt * 1e6 * (backward_x(hy') - backward_y(hx'))\n[field hx]\n[field hy]\n"
#define RK3(H)                                                                                                         \
    "q' = A(step % 3) * q - " H " * diff_x(u)\nu' = u + B(step % 3) * q'\n[field q]\n"                                 \
    "[parameters]\nA = [0, -5/9, -153/128]\nB = [1/3, 15/16, 8/15]\n"
#define RED_BLACK(OMEGA) "u' = where((i + j + k + step) % 2, u, u + " OMEGA " / 6 * laplace(u))"
#define HEAT "u' = u + dt * laplace(u)\n"
#define WELL(AT, VALUE) HEAT "[source]\nfield = u\nat = " AT "\nvalue = " VALUE
#define MEAN "\n[monitor]\nevery = 5\nm = mean(u)"
#define SOLVE "\n[field p]\n[stage solve]\nrepeat = 500\nuntil = max(abs(p - u)) < 1e-3\np' = (p + u) / 2"
#define LONG(LINE) "\n[stage long]\nrepeat = 100\n" LINE

static drs_comm *comm;

/* The limits are the textbooks', rounded down. */
static const struct {
    const char *equations;
    double dt;
    const char *refusal; /* or NULL */
} cases[] = {
    {"u' = u + dt * laplace(u)", 1.0 / 6, NULL},
    {"u' = u + dt * laplace(u)", 0.167, "dt = 0.166 or less"},
    {"u' = u + dt * laplace(u) + sin(x * t)", 1e7, "dt = 0.166 or less"},
    {"u' = u - dt * laplace(laplace(u))", 0.02, "dt = 0.0138 or less"},
    {"u' = u - dt * 3 * backward_x(u)", 1.0 / 3, NULL},
    {"u' = u - dt * 3 * backward_x(u)", 0.4, "dt = 0.333 or less"},
    {"u' = u - dt * diff_x(u)", 0.1, "no smaller dt is stable"},
    {"u' = u - dt * diff_x(u)", 0.01, NULL}, /* errors grow by 5% in all */
    {"u' = u - dt * laplace(u)", 0.01, "no smaller dt is stable"},
    {"u' = u + 0.2 * laplace(u)", 1, "a smaller dt alone does not help"},
    {"u' = u - 3 * dt * u", 1, "dt = 0.666 or less"},
    {"u' = u + dt * u", 0.5, NULL},
    {"u' = u + dt * (x * u + laplace(u))", 0.01, NULL},
    {"u' = 1.1 * u + 0.1 * laplace(u)", 1, NULL},
    {"u' = u - dt * laplace(0.8 * u + 2 * laplace(u))", 0.001, NULL},
    {"u' = u + dt * (laplace(u) - u^3)", 1, NULL}, /* left to the check of the fields */
    {"u' = u + dt * laplace(u)\npeak' = max(peak, u^2)\n[field peak]", 0.2, "dt = 0.166 or less"},
    {"u' = u + dt * laplace(u) + v^2\nv' = sin(v)\n[field v]", 0.2, "dt = 0.166 or less"},
    {"u' = u + dt * v * laplace(u)\nv' = v / 2\n[field v]\ninitial = 1", 0.2, NULL},
    {"u' = u + dt * t / 50 * laplace(u)", 0.09, NULL},
    {"u' = u + dt * t / 50 * laplace(u)", 0.11, "is unstable"},
    {"u' = u + dt * where(step % 50, 1, 5) * laplace(u)", 0.1, NULL},
    {RED_BLACK("1.9"), 1, NULL},
    {RED_BLACK("2.1"), 1, "these equations are unstable"},
    {"u' = old - 2 * dt * diff_x(u, 4)\nold' = u\n[field old]", 0.8, "dt = 0.732 or less"}, /* on 20 cells */
    {WAVE "initial = 1", 0.577, NULL},
    {WAVE "initial = 1", 1e-3, NULL},
    {WAVE "initial = where(z > 8, 2, 1)", 0.288, NULL},
    {WAVE "initial = where(z > 8, 2, 1)", 0.5, "dt = 0.288 or less"},
    {WAVE "initial = where(i == 3, 2, 1)", 0.3, NULL}, /* too thin to carry the fastest wave */
    {WAVE "initial = where(i == 3, 2, 1)", 0.4, "dt = 0.288 or less"},
    {WAVE "initial = 1 + random(1)", 0.3, NULL},
    {WAVE "initial = 1 + random(1)", 0.37, "is unstable"},
    {YEE, 1.414, NULL},
    {YEE, 1.5, "dt = 1.41 or less"},
    {RK3("3 * dt"), 0.577, NULL},
    {RK3("3 * dt"), 0.58, "dt = 0.577 or less"},
    {RK3("2"), 1, "a smaller dt alone does not help"},
    {"u' = u + dt * where(i == 3 && j == 4 && k == 7, 9, 1) * laplace(u)", 0.1, "near cell (3, 4, 7)"},
    {"u' = u + dt * where(i == 3 && j == 4 && k == 7, 2, 1) * laplace(u)", 0.1, NULL},
    {WAVE "initial = 1 + 4 * exp(-9 * ((x - 3)^2 + (y - 4)^2 + (z - 7)^2))", 0.4, "near cell (3, 4, 7)"},
    {WELL("3 4 7", "30 * dt * (1 - u)"), 0.1, "near cell (3, 4, 7)"},
    {WELL("3 4 7", "10 * dt * (1 - u)"), 0.1, NULL},
    {WELL("3.5 4.5 7.5", "30 * dt * (1 - u)"), 0.1, NULL}, /* each cell has an eighth */
    {WELL("3 4 7", "8 * dt * u"), 0.1, NULL},
    {"u' = u + dt * (laplace(u) + 1 - m)" MEAN, 0.17, "dt = 0.166 or less"},
    {"u' = u + dt * (laplace(u) + 1 / m)" MEAN, 0.16, NULL},
    {"u' = (u + dt * laplace(u)) / m" MEAN, 1, NULL}, /* a power iteration */
    {"u' = where(m < 2, u + dt * laplace(u), u)" MEAN, 1, NULL},
    {HEAT SOLVE, 0.17, "dt = 0.166 or less"},
    {HEAT SOLVE, 0.16, NULL},
    {"u' = u + dt * laplace(u - p)" SOLVE, 1, NULL},
    {LONG("u' = u + dt / 100 * laplace(u)"), 16.7, "in each iteration of [stage long]. dt = 16.6 or less"},
    {LONG("u' = u + dt / 100 * laplace(u)"), 16.6, NULL},
    {LONG("u' = u + dt / 100 * u"), 0.1, NULL},
    {"u' = u - dt * u^3" LONG("u' = u + dt / 100 * laplace(u)"), 20, "dt = 16.6 or less"},
    {"u' = u + 0.1 * laplace(u)" LONG("u' = u - dt / 100 * diff_x(u)"), 1, NULL}, /* the first damps the second */
    {LONG("u' = u + where(iteration < 40, 0.2, 1 / 12) * laplace(u)"), 1, NULL},
    {HEAT "[field p]" LONG("p' = (p + u) / 2"), 0.17, "dt = 0.166 or less"},
};

static void assert_verdict(const char *text, const char *refusal)
{
    drs_problem *problem = NULL;
    drs_origin origin = {0};
    assert_ok(drs_problem_parse("run.ini", text, NULL, 0, &problem, &err));
    assert_ok(drs_origin_open(comm, problem, &origin, &err));
    const drs_status status = drs_stability_check(comm, &origin, &err);
    if (status != (refusal ? DRS_BAD_INPUT : DRS_OK) || (refusal && !strstr(err.message, refusal)))
        fail_msg("%.400s: %s", text, status == DRS_OK ? "accepted" : err.message);
    drs_origin_close(&origin);
    drs_problem_destroy(problem);
}

TEST(an_unstable_step_is_refused_with_a_stable_one)
{
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *text = drs_format("%s%s\n[time]\nsteps = 1000\ndt = %.17g\n", FRAME, cases[i].equations, cases[i].dt);
        assert_verdict(text, cases[i].refusal);
        free(text);
    }
}

TEST(one_step_is_an_operator_and_the_key_allows_the_rest)
{
    assert_verdict(FRAME "u' = laplace(u)\n[time]\nsteps = 1", NULL);
    assert_verdict(FRAME "u' = laplace(u)\n[time]\nsteps = 2", "unstable");
    assert_verdict(FRAME "u' = laplace(u)\n[time]\nsteps = 2\nallow_unstable = yes", NULL);
}

TEST(a_short_axis_lacks_the_shortest_wave)
{
#define SLAB(GRID, DT)                                                                                                 \
    "[grid]\nsize = 400 400 3\n" GRID "\n[field u]\nboundary = neumann\n[equations]\nu' = u + dt * laplace(u)\n"       \
    "[time]\nsteps = 5000\ndt = " DT
    assert_verdict(SLAB("", "0.18"), NULL); /* the limit is 2 / 11 */
    assert_verdict(SLAB("", "0.185"), "unstable");
    assert_verdict(SLAB("periodic = z", "0.18"), NULL);
    assert_verdict(SLAB("periodic = z", "0.185"), "dt = 0.181 or less");
}

TEST(a_uniform_medium_inside_masks_is_judged_exactly)
{
#define WALLED(DT)                                                                                                     \
    "[grid]\nsize = 200 200 200\n[field u]\nboundary = constant\n[time]\nsteps = 5000\ndt = " DT "\n[equations]\n"     \
    "u' = where(i > 110 && j > 0, u + dt * laplace(u), 0)"
    assert_verdict(WALLED("0.1666"), NULL);
    assert_verdict(WALLED("0.167"), "dt = 0.166 or less");
}

/* Diffusing species, of which the last is twice as fast. Each also turns into the next, at the rate `exchange`. */
static void assert_species(int count, double exchange, double growth, double dt, const char *refusal)
{
    drs_text text;
    FILE *out = drs_text_open(&text);
    fprintf(out, "[grid]\nsize = 64 64\nperiodic = x y\n[time]\nsteps = 2000\ndt = %g\n", dt);
    for (int n = 0; n < count; n++)
        fprintf(out, "[field c%d]\n[equations]\nc%d' = c%d + dt * (%d * laplace(c%d) + %g * (c%d - c%d) + %g * c%d)\n",
                n, n, n, 1 + (n == count - 1), n, exchange, (n + 1) % count, n, growth, n);
    char *run_file = drs_text_close(&text);
    assert_verdict(run_file, refusal);
    free(run_file);
}

TEST(systems_of_any_size_are_analysed)
{
    assert_species(60, 0, 0, 0.125, NULL);
    assert_species(60, 0, 0, 0.126, "errors in c59 grow");
    assert_species(30, 0.01, 0, 0.124, NULL);
    assert_species(30, 0.01, 0, 0.126, "dt = 0.124 or less");
    assert_species(60, 0.01, 0, 0.124, NULL);
    assert_species(60, 0.01, 0.5, 0.12, NULL);
    assert_species(60, 0.01, 0, 0.126, "dt = 0.122 or less");
}

int main(void)
{
    if (drs_comm_start(&comm, &err) != DRS_OK)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unstable_step_is_refused_with_a_stable_one),
        cmocka_unit_test(one_step_is_an_operator_and_the_key_allows_the_rest),
        cmocka_unit_test(a_short_axis_lacks_the_shortest_wave),
        cmocka_unit_test(a_uniform_medium_inside_masks_is_judged_exactly),
        cmocka_unit_test(systems_of_any_size_are_analysed),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    drs_comm_stop(comm);
    return failures;
}
