/* Turns the two failures that no call site checks for, of bookkeeping memory and of MPI, into a status of the public
 * call. Each run has a guard, and each thread that works for the run is inside a frame of that guard.
 *
 * A failed allocation is served from a reserve, and the ranks' next agreement fails, so all unwind in the usual way.
 * If the reserve does not suffice, or MPI fails, the thread escapes: it jumps out to its frame. The run's objects may
 * then be half changed, and MPI may still be using its buffers, so they are never touched or released again. */
#ifndef DRS_BASE_GUARD_H
#define DRS_BASE_GUARD_H

#include "base/error.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    void *_Atomic reserve; /* NULL once memory has run out on this rank */
    atomic_bool has_escaped;
    atomic_int workers; /* inside drs_guard_work */
    drs_error cause;    /* of the escape */
} drs_guard;

void drs_guard_open(drs_guard *guard);
void drs_guard_close(drs_guard *guard);

typedef struct drs_guard_frame {
    drs_guard *guard;
    struct drs_guard_frame *outer;
    bool is_work;
    jmp_buf way_out;
} drs_guard_frame;

/* For the thread that calls the library. Returns false after an escape; otherwise follow it with setjmp(way_out). */
bool drs_guard_enter(drs_guard_frame *frame, drs_guard *guard);
/* Returns `status`, or after an escape DRS_FAILED and its cause. */
drs_status drs_guard_leave(drs_guard_frame *frame, drs_status status, drs_error *err);

/* The guard of this thread, to hand to those that it starts. NULL outside a frame, as in tests of a single module. */
drs_guard *drs_guard_current(void);

/* Does work of bounded length for another thread, in a frame of its own. After an escape it fails without doing it.
 * The calling thread waits for it before it escapes, so it may use that thread's stack. `guard` may be NULL. */
drs_status drs_guard_work(drs_guard *guard, drs_status (*work)(void *, drs_error *), void *argument, drs_error *err);

/* These act on the guard of this thread. */

/* Frees the reserve, so that an allocation may be tried again. */
void drs_guard_spend_reserve(void);
bool drs_guard_has_spent_reserve(void);
_Noreturn void drs_guard_escape(const char *format, ...) DRS_PRINTF(1);
/* Escapes if a worker has. */
void drs_guard_follow_workers(void);

#endif
