#include "model/loader.h"
char *drs_check_stability(const drs_problem *problem, const double (*ranges)[2])
{
    (void)problem;
    (void)ranges;
    return NULL;
}
char *drs_problem_stability(const drs_problem *problem, const double (*ranges)[2])
{
    return drs_check_stability(problem, ranges);
}
