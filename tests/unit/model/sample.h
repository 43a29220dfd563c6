/* A small run file that tests vary through overrides. */
#ifndef DRS_TESTS_SAMPLE_H
#define DRS_TESTS_SAMPLE_H

#include "model/problem.h"
#include "support/testing.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define SAMPLE                                                                                                         \
    "[grid]\nsize = 20 16 12\n"                                                                                        \
    "[time]\nsteps = 10\ndt = 0.1\n"                                                                                   \
    "[parameters]\nalpha = 0.5\n"                                                                                      \
    "[field u]\nboundary = dirichlet\n"                                                                                \
    "[equations]\nu' = u + dt * alpha * laplace(u)\n"

/* `overrides` has one KEY=VALUE on each line. */
static inline drs_status parse(const char *path, const char *text, const char *overrides, drs_problem **out)
{
    char *copy = drs_format("%s", overrides);
    const char *list[64];
    int count = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && line[0];)
        list[count++] = line;
    const drs_status status = drs_problem_parse(path, text, list, count, out, &err);
    free(copy);
    return status;
}

static inline drs_problem *problem_from(const char *text, const char *overrides)
{
    drs_problem *problem = NULL;
    assert_ok(parse("jobs/run.ini", text, overrides, &problem));
    return problem;
}

static inline void assert_refused(const char *text, const char *overrides, const char *message)
{
    drs_problem *problem = NULL;
    assert_fails(parse("run.ini", text, overrides, &problem), DRS_BAD_INPUT, message);
    assert_null(problem);
}

#endif
