/* Limits of the process, with which a test makes writes or opens fail. */
#ifndef DRS_TESTS_RESOURCE_LIMITS_H
#define DRS_TESTS_RESOURCE_LIMITS_H

#include "support/testing.h"

#include <signal.h>
#include <sys/resource.h>

/* Returns the limit that held before. As in the command, a write past RLIMIT_FSIZE fails rather than kills. */
static inline rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(resource, &limit), 0);
    assert_int_equal(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}), 0);
    return limit.rlim_cur;
}

#endif
