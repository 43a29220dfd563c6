/* Equations that between them take every path of the kernel templates. The grid's size is an override. */
#ifndef DRS_TESTS_KERNEL_PROBLEMS_H
#define DRS_TESTS_KERNEL_PROBLEMS_H

#include "model/problem.h"
#include "support/testing.h"

#define STAR                                                                                                           \
    "[grid]\nprecision = single\n[field u]\nboundary = fixed\n[equations]\n"                                           \
    "u' = .28*u + .11*u[0,0,-1] + .12*u[0,-1,0] + .13*u[-1,0,0] + .125*u[1,0,0] + .115*u[0,1,0] + .12*u[0,0,1]\n"

#define MIRRORED_STAR                                                                                                  \
    "[grid]\nprecision = single\n[field u]\nboundary.x_low = dirichlet y + t\nboundary.x_high = neumann z\n"           \
    "boundary.y_low = odd\nboundary.y_high = fixed 1\nboundary.z_low = even\nboundary.z_high = dirichlet x\n"          \
    "[equations]\nu' = u + 0.03 * laplace(u, 4) + 0.01 * diff_z(u)\n"

#define BOX                                                                                                            \
    "[field u]\nboundary = neumann 0.5\nboundary.y = constant x\nboundary.z_high = fixed\n[equations]\n"               \
    "row = .2*u[-1,0,0] + .5*u + .3*u[1,0,0]\n"                                                                        \
    "u' = .1*u[-1,-1,-1] + .2*u[1,1,-1] + .3*row + .15*u[0,1,0] + .12*u[1,-1,1] + .13*u[-1,1,1]\n"

#define WAVE_WITH_SOURCE                                                                                               \
    "[grid]\nprecision = single\nperiodic = x\n[field u]\nboundary.y = even\nboundary.z = odd\n[field old]\n"          \
    "[field c]\n[equations]\nu' = 2*u - old + 0.1 * c * laplace(u, 8)\nold' = u\n"                                     \
    "[source shot]\nfield = u\nvalue = c * (1 + t)\nfrom = 0.5 1.5 9.5\nto = 60.25 20 11\ncount = 5\n"

#define STAGED                                                                                                         \
    "[grid]\nprecision = single\n[field c]\nboundary = neumann\n[field v]\nboundary = dirichlet 1\n[equations]\n"      \
    "mu = c^3 - c - laplace(c) + v\nc' = c + 0.005 * laplace(mu)\nv' = v + 0.1 * c'[1,0,-1] * v[0,1,0] + random(1)\n"

#define STAGGERED                                                                                                      \
    "[grid]\nprecision = single\n[field p]\nboundary = constant 0\nboundary.x = even\n"                                \
    "[field a]\nboundary = constant 0\n[field b]\nboundary = odd\nboundary.z = constant 1\n"                           \
    "[field m]\nregion.x = :40 -3:\n[equations]\n"                                                                     \
    "m' = 0.5 * m + p[0,-2,0]\na' = a + 0.1 * (forward_y(p, 4) + m')\nb' = b + 0.1 * backward_x(p, 4)\n"               \
    "p' = p + 0.1 * (backward_y(a', 4) + forward_x(b', 4) + forward_z(b'))\n"

#define FLAT                                                                                                           \
    "[field u]\nboundary.x = fixed\nboundary.y = dirichlet 2\n[equations]\n"                                           \
    "u' = .3*u + .1*u[-1,-1] + .2*u[1,0] + .15*u[0,1] + .25*u[-1,1]\n"

static inline drs_problem *load_problem(const char *text, const char *size, const char *strategy)
{
    char *overrides[] = {drs_format("grid.size=%s", size), drs_format("machine.strategy=%s", strategy),
                         drs_format("machine.reproducible=no"), drs_format("time.steps=1")};
    drs_problem *problem = NULL;
    assert_ok(drs_problem_parse("test.ini", text, (const char *const *)overrides, 4, &problem, &err));
    for (int o = 0; o < 4; o++)
        free(overrides[o]);
    return problem;
}

#endif
