/* An expression. The first byte picks the key that it is the value of, and the precision. */
#include "fuzz.h"

static const char run_file[] = "[grid]\nsize = 40 36 32\nperiodic = y\nprecision = %s\n"
                               "[time]\nsteps = 10\ndt = 0.1\n"
                               "[parameters]\na = 0.5\nD = [0, 1, 0.3]\n"
                               "[field c]\ninitial = i %% 3\n"
                               "[field v]\nboundary = fixed\n"
                               "[field u]\nboundary = dirichlet t\n"
                               "[equations]\nh = u * u[1, 0, 0]\nf(p, q) = p - q[0, 0, 1]\n"
                               "v' = v + a * diff_x(u)\nu' = u + dt * a * laplace(u)\n"
                               "[source s]\nfield = u\nat = 1 2 3\nvalue = 1\nsignal = signal.csv\n";

static const char *const keys[] = {
    "equations.u'=", "field.u.initial=", "field.u.boundary=neumann ", "source.s.value=", "monitor.m=", "parameters.a=",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (bytes == 0)
        return 0;
    const size_t count = sizeof keys / sizeof *keys;
    char *text = drs_format(run_file, data[0] / count % 2 ? "single" : "double");
    char *override = drs_format("%s%.*s", keys[data[0] % count], (int)bytes - 1, (const char *)data + 1);
    fuzz_problem("run.ini", text, override);
    free(override);
    free(text);
    return 0;
}
