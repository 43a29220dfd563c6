#include "sample.h"

TEST(a_mistake_shows_file_line_caret_and_the_nearest_name)
{
    assert_refused(SAMPLE "mu = u +  ; comment\n\n\t  alhpa * 2 # other\n", "", "");
    assert_string_equal(err.message, "run.ini:14: unknown name 'alhpa'; did you mean 'alpha'?\n"
                                     "       alhpa * 2 # other\n"
                                     "       ^~~~~");
    assert_refused(SAMPLE, "time.steps=2 *", "");
    assert_string_equal(err.message, "--set: expected a number, a name or '(', but nothing follows\n"
                                     "    time.steps=2 *\n"
                                     "                  ^");
}

TEST(a_mistake_in_a_helper_also_shows_its_use)
{
    assert_refused(SAMPLE "h = u\n", "time.dt=2 * h", "run.ini:12: 'u' is a field, but dt can read only constants");
    assert_contains(err.message, "--set: it is used here\n    time.dt=2 * h\n");
}

static const char *const added_lines[][2] = {
    {"[gird]", "unknown section 'gird'; did you mean 'grid'?"},
    {"[grid", "a ']' is missing"},
    {"[grid] size = 3", "text after a section's header"},
    {"[grid big]", "[grid] takes no name"},
    {"[field]", "a field needs a name"},
    {"[field 2u]", "'2u' is not a name"},
    {"[grid]\nspaceing = 1", "unknown key 'spaceing' in [grid]; did you mean 'spacing'?"},
    {"[grid]\nSIZE = 3 3", "the key 'SIZE' is repeated; it was set at run.ini:2"},
    {"+ 1", "run.ini:12: expected 'key = value' or '[section]'; a line that continues a value must be indented"},
    {"= 5", "a key is missing"},
    {"u' = u", "repeated"},
    {"u = 1", "'u' is a field; write u' = "},
    {"w' = 1", "there is no [field w]"},
    {"alpha = 1", "'alpha' is already defined at run.ini:7"},
    {"k = 1", "'k' is a built-in name: it means the cell index along z"},
    {"exp = 1", "'exp' is a built-in function"},
    {"f(a, a) = 1", "the argument 'a' is repeated"},
    {"f(a) = a + b", "unknown name 'b'"},
    {"a = b\nb = a", "is defined in terms of itself"},
    {"f(a) = f(a - 1)", "'f' is defined in terms of itself"},
    {"[time]\nend = 1", "give 'steps' or 'end', not both"},
    {"[output]\nevery = 1", "[output] needs the key 'file'"},
    {"[output]\nfile = a.h5\n  every 5", "the indented line below continues this path"},
    {"[monitor]\nevery = 2", "needs at least one monitor"},
};

TEST(bad_lines_are_named)
{
    for (size_t i = 0; i < COUNT(added_lines); i++) {
        char *text = drs_format("%s%s\n", SAMPLE, added_lines[i][0]);
        assert_refused(text, "", added_lines[i][1]);
        free(text);
    }
    assert_refused("size = 1\n", "", "run.ini:1: this key comes before any [section]");
    assert_refused("", "", "run.ini: [grid] needs the key 'size'");
}

static const char *const bad_overrides[][2] = {
    {"steps=1", "expected SECTION.KEY=VALUE"},
    {"equations.u'=", "nothing follows"},
    {"equations.u'=(u", "expected an operator or ')'"},
    {"equations.u'=2u", "expected an operator or the end of the value, not 'u'"},
    {"equations.u'=0,5 * u", "decimal comma"},
    {"equations.u'=exp(0,5)", "'exp' takes 1 argument, not 2 (if this is a decimal comma"},
    {"equations.u'=u \u2212 1", "a typographic minus sign"},
    {"equations.u'=u;x", "needs a blank before the ';'"},
    {"equations.u'=0 < u < 1", "a chain of comparisons"},
    {"equations.u'=1e999", "too large"},
    {"equations.u'=laplce(u)", "unknown function 'laplce'; did you mean 'laplace'?"},
    {"equations.u'=laplace(u, 3)", "must be even"},
    {"equations.u'=laplace(u, 18)", "from 2 to 16"},
    {"equations.u'=u[1, 0]", "a 3D grid takes 3 offsets, not 2"},
    {"equations.u'=u[i, 0, 0]", "an offset must be a constant whole number"},
    {"equations.u'=u(1, 0, 0)", "square brackets to shift"},
    {"equations.u'=u'", "u' is not known yet"},
    {"equations.u'=alpha'", "only a field can be primed"},
    {"equations.u'=c'\nfield.c.initial=1", "no line updates that field"},
    {"equations.u'=sum(u)", "only [monitor] allows"},
    {"equations.u'=signal", "only in a [source]"},
    {"equations.u'=u[12, 0, 12]", "'u' is mirrored at the high z face"},
    {"equations.u'=u[200, 0, 0][200, 0, 0]", "the reach is 400 cells, more than the limit of 256"},
    {"equations.v'=v[0, -1, 0]\nfield.v.boundary.x=odd", "add boundary, boundary.y or boundary.y_low to [field v]"},
    {"grid.size=8 8\nequations.u'=diff_z(u)", "no derivative along z"},
    {"grid.size=8 8\nfield.u.boundary.z=odd", "no faces along z"},
    {"grid.size=8", "2 or 3 values"},
    {"grid.size=8 8.5", "must be a whole number"},
    {"grid.size=1e9 1e9 1e9", "more than the limit of 2^50"},
    {"grid.size=8 nx+ny", "'ny' is defined in terms of itself"},
    {"grid.spacing=0,5", "decimal comma"},
    {"grid.origin=1,5 2", "decimal comma"},
    {"grid.periodic=x w", "expected an axis"},
    {"grid.precision=float", "the choices are single, double"},
    {"time.steps=-1", "at least 0"},
    {"time.dt=0", "dt must be positive"},
    {"parameters.alpha=x", "'x' is the position along x, but a constant is needed here"},
    {"parameters.alpha=sqrt(-1)", "not a number"},
    {"parameters.D=[1, , 2]", "a value is missing"},
    {"field.u.initial=u", "reads itself"},
    {"field.u.type=uint8", "this field has no 'file'"},
    {"field.u.file=a.npy\nfield.u.axes=x x", "this axis is repeated"},
    {"field.u.boundary=dirichelt", "did you mean 'dirichlet'?"},
    {"field.u.boundary=periodic", "in [grid]"},
    {"field.u.boundary=neumann u", "a boundary value can read only coefficients"},
    {"field.u.boundary=robin", "takes one or two values"},
    {"field.u.boundary=robin 1 2 3", "takes one or two values"},
    {"field.u.boundary=robin -1 0", "A must be finite and not negative"},
    {"field.u.initial=redraw(1, 0, 0)", "only in backward lines"},
    {"field.u.initial=cell_of(top)", "only in backward lines"},
    {"field.h.boundary=constant h", "the rule of a coefficient cannot"},
    {"field.u.boundary=even 1", "takes no value"},
    {"source.s.field=u\nsource.s.value=1", "exactly one way"},
    {"source.s.field=u\nsource.s.value=1\nsource.s.at=0 15.1 0", "outside the grid: y = 15.1"},
    {"source.s.field=u\nsource.s.value=u'\nsource.s.at=0 0 0", "not known yet"},
    {"field.c.initial=1\nreceivers.r.field=c\nreceivers.r.at=0 0 0", "'c' is a coefficient"},
    {"receivers.r.field=u\nreceivers.r.points=absent.csv", "cannot read absent.csv"},
    {"monitor.m=u", "reduce it with sum()"},
    {"monitor.m=sum(u - mean(u))", "cannot read monitors or other reductions"},
    {"monitor.m=sum(u')", "only equations and sources can read"},
    {"monitor.m=sum(u)\nmonitor.evry=10", "did you mean 'every'?"},
    {"output.file=a.vtk", "must end in .h5 or .png"},
    {"output.file=a.h5\noutput.fields=alpha", "neither a field nor a helper"},
    {"output.file=a.h5\noutput.region=: : 12", "picks no cell"},
    {"output.file=a.h5\noutput.region=: : ::-1", "at least 1"},
    {"output.file=a.png", "a picture shows one plane"},
    {"output.file=a.png\noutput.region=: 0 :\noutput.range=1 0", "low and then high"},
    {"output.file=a.h5\ncheckpoint.file=./new/../a.h5", "would overwrite the same file that is written"},
    {"output.file=a{step}.h5\nfield.u.file=a00000010.h5:/fields/u", "would overwrite the same file that is read"},
    {"checkpoint.file=c\nmonitor.m=1\nmonitor.file=c.1", "would overwrite"},
    {"checkpoint.file=run.ini", "would overwrite the run file"},
    {"checkpoint.file=c{step}.h5", "only the file of an [output]"},
    {"machine.host_memory=2 gigs", "Sizes take KB"},
    {"machine.walltime=10:00", "HH:MM:SS"},
    {"machine.walltime=1 h", "needs a [checkpoint] section"},
    {"grid.precision=single\nparameters.D=[1, 1e300]", "too large for single precision"},
    {"machine.scratch=$DRS_TEST_UNSET/a", "DRS_TEST_UNSET is not set"},
};

TEST(bad_values_are_named)
{
    for (size_t i = 0; i < COUNT(bad_overrides); i++)
        assert_refused(SAMPLE, bad_overrides[i][0], bad_overrides[i][1]);
}

/* The sample, then `head`, then lines 1 to count - 1. In those, @ stands for the line's number and ? for the last. */
static char *with_lines(const char *head, const char *line, int count)
{
    drs_text text;
    FILE *out = drs_text_open(&text);
    fprintf(out, "%s%s", SAMPLE, head);
    for (int n = 1; n < count; n++) {
        for (const char *c = line; *c; c++) {
            if (*c == '@' || *c == '?')
                fprintf(out, "%d", n - (*c == '?'));
            else
                fputc(*c, out);
        }
    }
    return drs_text_close(&text);
}

TEST(forty_helpers_that_use_the_one_before_twice_stay_small)
{
    static const char *const lines[] = {"h@ = h? * sin(h?)\n", "h@ = h? + h? / 2\n",
                                        "h@ = h?[1, 0, 0] * h?[0, 1, 0]\n"};
    for (size_t i = 0; i < COUNT(lines); i++) {
        char *text = with_lines("h0 = u\n", lines[i], 41);
        drs_problem *problem = problem_from(text, "equations.u'=h40\ngrid.periodic=x y z");
        assert_in_range(problem->graph.count, 1, 2000);
        drs_problem_destroy(problem);
        free(text);
    }
}

TEST(input_past_a_limit_is_refused)
{
    static const struct {
        const char *head, *line;
        int count;
        const char *overrides, *message;
    } cases[] = {
        {"f0(a) = sin(a)\n", "f@(a) = f?(f?(a))\n", 60, "equations.u'=f59(u)", "too large"},
        {"f0(a) = a\n", "f@(a) = f?(2 * a) + f?(2 * a + 1)\n", 60, "equations.u'=f59(1)", "too large"},
        {"h0 = u\n", "h@ = h?\n", 400, "equations.u'=h399", "nested deeper than the limit"},
        {"h = ", "(", 100000, "", "nested deeper than the limit"},
        {"h = u", " * u", 100000, "", "too large"},
        {"", "h@ = 1\n", 140000, "", "limit of 131072 keys"},
        {"", "[field f@]\n", 4100, "", "limit of 4096 fields"},
        {"", "; a comment that is repeated until the file is far too long\n", 80000, "", "limit of 4 MiB"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char *text = with_lines(cases[i].head, cases[i].line, cases[i].count);
        assert_refused(text, cases[i].overrides, cases[i].message);
        free(text);
    }
    drs_problem *problem = NULL;
    assert_fails(drs_problem_load("/dev/zero", NULL, 0, &problem, &err), DRS_BAD_INPUT, "limit of 4 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistake_shows_file_line_caret_and_the_nearest_name),
        cmocka_unit_test(a_mistake_in_a_helper_also_shows_its_use),
        cmocka_unit_test(bad_lines_are_named),
        cmocka_unit_test(bad_values_are_named),
        cmocka_unit_test(forty_helpers_that_use_the_one_before_twice_stay_small),
        cmocka_unit_test(input_past_a_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
