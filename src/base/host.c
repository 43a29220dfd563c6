#include "base/host.h"

#include "base/child.h"
#include "base/host_limits.h"

#include <ctype.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* INFINITY if it is not set to a positive number. Slurm writes 0 for "all there is". */
static double slurm_number(const char *name)
{
    const char *text = getenv(name);
    const double number = text ? strtod(text, NULL) : 0;
    return number > 0 ? number : INFINITY;
}

static double slurm_bytes(void)
{
    const double by_cores = slurm_number("SLURM_MEM_PER_CPU") * slurm_number("SLURM_CPUS_ON_NODE");
    const double by_gpus = slurm_number("SLURM_MEM_PER_GPU") * slurm_number("SLURM_GPUS_ON_NODE");
    return 1024.0 * 1024.0 * fmin(slurm_number("SLURM_MEM_PER_NODE"), fmin(by_cores, by_gpus));
}

int64_t drs_host_available_bytes(void)
{
    const double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (int64_t)fmax(0, fmin(installed, fmin(drs_limit_free_bytes(""), slurm_bytes())));
}

drs_host_cores drs_host_count_cores(void)
{
    cpu_set_t own[8], widest[8]; /* the kernel's limit of 8192 processors */
    if (sched_getaffinity(0, sizeof own, own) != 0)
        return (drs_host_cores){1, 1, 1};
    /* Asked for every processor, the kernel grants those of the cpuset. */
    memset(widest, 0xff, sizeof widest);
    sched_setaffinity(0, sizeof widest, widest);
    sched_getaffinity(0, sizeof widest, widest);
    sched_setaffinity(0, sizeof own, own);

    const double quota = ceil(drs_limit_cores(""));
    const int bound = CPU_COUNT_S(sizeof own, own);
    return (drs_host_cores){.usable = (int)fmin(bound, quota),
                            .bound = bound,
                            .on_node = (int)fmin(CPU_COUNT_S(sizeof widest, widest), quota)};
}

/* The last line is [[DAYS-]HOURS:]MINUTES:SECONDS, or a word such as UNLIMITED. Warnings may come before it. */
static double parse_time_left(const char *text)
{
    for (const char *end; (end = strchr(text, '\n')) && end[1];)
        text = end + 1;
    if (!isdigit((unsigned char)*text))
        return INFINITY;
    for (double total = 0;;) {
        char *end = NULL;
        total += (double)strtol(text, &end, 10);
        if (*end != '-' && *end != ':')
            return total;
        total *= *end == '-' ? 24 : 60;
        text = end + 1;
    }
}

double drs_host_time_left_s(void)
{
    const char *job = getenv("SLURM_JOB_ID");
    if (!job)
        return INFINITY;
    const double end = slurm_number("SLURM_JOB_END_TIME"); /* set since Slurm 23.02 */
    if (isfinite(end))
        return fmax(0, end - (double)time(NULL));
    const char *const squeue[] = {"squeue", "--noheader", "--format=%L", "--jobs", job, NULL};
    char *output = NULL;
    const double left = drs_child_run(squeue, &output) ? parse_time_left(output) : INFINITY;
    free(output);
    return left;
}

void drs_host_pause(double idle_s)
{
    /* A sleep lasts at least the kernel's timer slack of 50 us, which would dominate a shorter wait. */
    const double yield_below_s = 200e-6, share = 1.0 / 32, longest_s = 1e-3;
    if (idle_s < yield_below_s)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(idle_s * share, longest_s))}, NULL);
}
