#include "base/guard.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    /* Twice the largest buffer of a fixed size. It is never written, so it takes addresses but no pages. */
    RESERVE_BYTES = 64 << 20
};

static _Thread_local drs_guard_frame *innermost;

void drs_guard_open(drs_guard *guard)
{
    *guard = (drs_guard){.reserve = malloc(RESERVE_BYTES)};
}

void drs_guard_close(drs_guard *guard)
{
    free(atomic_exchange(&guard->reserve, NULL));
}

drs_guard *drs_guard_current(void)
{
    return innermost ? innermost->guard : NULL;
}

bool drs_guard_enter(drs_guard_frame *frame, drs_guard *guard)
{
    frame->guard = guard;
    frame->outer = innermost;
    frame->is_work = false;
    innermost = frame;
    return !guard->has_escaped;
}

static void await_workers(const drs_guard *guard)
{
    while (guard->workers > 0)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

drs_status drs_guard_leave(drs_guard_frame *frame, drs_status status, drs_error *err)
{
    const drs_guard *guard = frame->guard;
    innermost = frame->outer;
    if (!guard->has_escaped)
        return status;
    await_workers(guard); /* one of them may be writing the cause */
    *err = guard->cause;
    return DRS_FAILED;
}

static drs_status attempt(drs_guard_frame *frame, drs_status (*work)(void *, drs_error *), void *argument,
                          drs_error *err)
{
    if (!frame->guard->has_escaped)
        if (setjmp(frame->way_out) == 0)
            return work(argument, err);
    return DRS_FAIL(err, DRS_FAILED, "the run was abandoned");
}

drs_status drs_guard_work(drs_guard *guard, drs_status (*work)(void *, drs_error *), void *argument, drs_error *err)
{
    if (!guard)
        return work(argument, err);
    /* Counted before it looks, so that an escape is either seen here or waits for this work. */
    guard->workers++;
    drs_guard_frame frame;
    drs_guard_enter(&frame, guard);
    frame.is_work = true;
    const drs_status status = attempt(&frame, work, argument, err);
    innermost = frame.outer;
    guard->workers--;
    return status;
}

void drs_guard_spend_reserve(void)
{
    if (innermost)
        drs_guard_close(innermost->guard);
}

bool drs_guard_has_spent_reserve(void)
{
    return innermost && !innermost->guard->reserve;
}

void drs_guard_escape(const char *format, ...)
{
    assert(innermost);
    drs_guard *guard = innermost->guard;
    if (!atomic_exchange(&guard->has_escaped, true)) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(guard->cause.message, sizeof guard->cause.message, format, arguments);
        va_end(arguments);
    }
    if (!innermost->is_work)
        await_workers(guard);
    longjmp(innermost->way_out, 1);
}

void drs_guard_follow_workers(void)
{
    if (innermost && innermost->guard->has_escaped)
        drs_guard_escape("a worker escaped");
}
