/* How deep steps read each field, face by face. */
#include "plan/decompose/depths.h"
#include "support/testing.h"

/* Of the fields u and v, before that many steps. */
static void find_depths(const char *size, const char *lines, int steps, drs_depth depths[2])
{
    char *text = drs_format("[grid]\nsize = %s\nperiodic = y\n[time]\nsteps = 1\n[field u v]\nboundary = even\n"
                            "[equations]\n%s",
                            size, lines);
    drs_problem *problem;
    assert_ok(drs_problem_parse("run.ini", text, NULL, 0, &problem, &err));
    drs_reads reads = drs_reads_of(problem);
    for (int step = 0; step < steps; step++)
        drs_reads_step_back(&reads, depths);
    drs_reads_release(&reads);
    drs_problem_destroy(problem);
    free(text);
}

/* Those across x. */
static void check(const char *lines, int steps, int u_low, int u_high, int v_low, int v_high)
{
    drs_depth depths[2] = {0};
    find_depths("32 8", lines, steps, depths);
    assert_int_equal(depths[0].cells[0][0], u_low);
    assert_int_equal(depths[0].cells[0][1], u_high);
    assert_int_equal(depths[1].cells[0][0], v_low);
    assert_int_equal(depths[1].cells[0][1], v_high);
}

TEST(an_upwind_scheme_reads_one_side)
{
    check("u' = u[-2, 0] + v\nv' = v[1, 0]", 1, 2, 0, 0, 1);
    check("u' = u[-2, 0] + v\nv' = v[1, 0]", 3, 6, 0, 4, 3);
}

TEST(a_copy_is_read_a_step_later)
{
    check("u' = laplace(u, 8) - v\nv' = u", 1, 4, 4, 0, 0);
    check("u' = laplace(u, 8) - v\nv' = u", 2, 8, 8, 4, 4);
}

TEST(staggered_differences_reach_less_than_their_sum)
{
    check("u' = u + forward_x(v, 4)\nv' = v + backward_x(u', 4)", 1, 2, 1, 3, 3);
    check("u' = u + forward_x(v, 4)\nv' = v + backward_x(u', 4)", 2, 5, 4, 6, 6);
}

TEST(what_a_source_reads_counts)
{
    check("u' = u[-1, 0]\nv' = v[0, 1]\n[source s]\nfield = u\nat = 4 4\nvalue = v", 2, 2, 0, 1, 0);
}

static bool reads_corners(const char *lines, int steps)
{
    drs_depth depths[2] = {0};
    find_depths("32 8 8", lines, steps, depths);
    return depths[0].corners || depths[1].corners;
}

TEST(corners_are_read_by_diagonals_and_by_one_axis_after_the_other)
{
    assert_false(reads_corners("u' = laplace(u, 4) + v[0, 0, 1]\nv' = v[1, 0, 1] + v[0, -1, 1]", 1));
    assert_true(reads_corners("u' = laplace(u, 4)\nv' = v", 2));
    assert_true(reads_corners("u' = u\nv' = v[1, -1, 0]", 1));
    assert_true(reads_corners("u' = u[0, 1, 0]\nv' = u'[-1, 0, 0]", 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_upwind_scheme_reads_one_side), cmocka_unit_test(a_copy_is_read_a_step_later),
        cmocka_unit_test(staggered_differences_reach_less_than_their_sum), cmocka_unit_test(what_a_source_reads_counts),
        cmocka_unit_test(corners_are_read_by_diagonals_and_by_one_axis_after_the_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
