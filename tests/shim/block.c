/* Runs a grid one block at a time, with a fibre for each thread.
 *
 * A thread runs until it meets its warp or block, and a warp until it meets the block. So each gets as far ahead of the
 * others as the kernel allows, and in an order that keeps changing, which turns a missing barrier into wrong numbers.
 */
#include "headers/shim_runtime.h"
#include "shim.h"

#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WARP = 32,
    STACK_BYTES = 1 << 20,
    SHARED_AREA_BYTES = 256 << 10,
    SHARED_MARGIN_BYTES = 1024, /* checked before the dynamic memory; a guard page lies after it */
    MAX_COPIES = 512
};

typedef enum {
    READY,
    AT_WARP,
    AT_BLOCK,
    ENDED
} fibre_state;

typedef struct {
    void *to;
    char data[16];
    unsigned group;
} delayed_copy;

typedef struct {
    void *stack_pointer;
    char *stack;
    fibre_state state;
    int line;
    unsigned warp_meetings, groups, copies_begun, copies_done;
    delayed_copy *copies; /* a ring */
} fibre;

shim_index threadIdx, blockIdx, blockDim, gridDim;

static const shim_grid *grid;
static fibre fibres[SHIM_MAX_THREADS];
static void *scheduler;
static struct {
    unsigned first, done,
        order; /* the warp's first thread, lanes that have had their turn, and how they are permuted */
} turn;
static char *shared_area, *dynamic_shared;
/* Two sets, since a lane may give its next value before the others have read the last. */
static unsigned long long lane_values[SHIM_MAX_THREADS / WARP][2][WARP];
static unsigned random_state = 1;

void shim_fail(const char *format, ...)
{
    fputs("CUDA shim: ", stderr);
    if (grid)
        fprintf(stderr, "%s, block %u of %u, thread %u of %u: ", grid->name, blockIdx.x, gridDim.x, threadIdx.x,
                blockDim.x);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(98);
}

/* Saves the x86-64 callee-saved registers on this stack, and resumes another that was saved alike. */
void shim_switch(void **save, void *resume) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        ".globl shim_switch\n"
        "shim_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection");

/* The stack of the warp's next ready lane, or the scheduler's. Lanes pass on to each other because they mostly stop at
 * the same place, so that the processor predicts the returns. */
static void *take_turn(void)
{
    while (turn.done < WARP) {
        const unsigned thread = turn.first + (turn.done++ ^ turn.order);
        if (thread < grid->threads && fibres[thread].state == READY) {
            threadIdx.x = thread;
            return fibres[thread].stack_pointer;
        }
    }
    return scheduler;
}

static void stop_at(fibre_state state, int line)
{
    fibre *self = &fibres[threadIdx.x];
    self->state = state;
    self->line = line;
    shim_switch(&self->stack_pointer, take_turn());
}

static void run_thread(void)
{
    grid->entry(grid->parameters);
    stop_at(ENDED, 0);
}

void shim_meet_block(int line)
{
    stop_at(AT_BLOCK, line);
}

const unsigned long long *shim_meet_warp(unsigned mask, unsigned long long value, int line)
{
    if (mask != ~0U)
        shim_fail("line %d: only the full mask is supported", line);
    unsigned long long *values = lane_values[threadIdx.x / WARP][fibres[threadIdx.x].warp_meetings++ % 2];
    values[threadIdx.x % WARP] = value;
    stop_at(AT_WARP, line);
    return values;
}

char *shim_dynamic_shared(void)
{
    return dynamic_shared;
}

static bool lies_in(const char *address, size_t bytes, const char *start, size_t size)
{
    return address >= start && address + bytes <= start + size;
}

void shim_copy_async(void *shared, const void *global)
{
    fibre *self = &fibres[threadIdx.x];
    if (self->copies_begun - self->copies_done == MAX_COPIES)
        shim_fail("more than %d asynchronous copies are unfinished", MAX_COPIES);
    delayed_copy *copy = &self->copies[self->copies_begun++ % MAX_COPIES];
    if (((uintptr_t)shared | (uintptr_t)global) % sizeof copy->data)
        shim_fail("misaligned asynchronous copy from %p to %p", global, shared);
    if (!lies_in(shared, sizeof copy->data, dynamic_shared, grid->dynamic_bytes) &&
        !lies_in(shared, sizeof copy->data, grid->static_shared, grid->static_bytes))
        shim_fail("asynchronous copy to a place outside shared memory");
    copy->to = shared;
    copy->group = self->groups;
    memcpy(copy->data, global, sizeof copy->data);
    memset(shared, SHIM_POISON, sizeof copy->data);
}

void shim_copy_commit(void)
{
    fibres[threadIdx.x].groups++;
}

void shim_copy_wait(int pending_groups)
{
    fibre *self = &fibres[threadIdx.x];
    for (; self->copies_done < self->copies_begun; self->copies_done++) {
        const delayed_copy *copy = &self->copies[self->copies_done % MAX_COPIES];
        if (copy->group + (unsigned)pending_groups >= self->groups)
            break;
        memcpy(copy->to, copy->data, sizeof copy->data);
    }
}

static void reset_fibre(unsigned thread)
{
    fibre *self = &fibres[thread];
    if (!self->stack) {
        self->stack = shim_map_guarded(STACK_BYTES);
        self->copies = malloc(MAX_COPIES * sizeof *self->copies);
    }
    /* As shim_switch leaves a stack: six registers, where to resume, and that function's own return address. The tops
     * are staggered so that they do not share a cache set. */
    void **top = (void **)(self->stack + STACK_BYTES - (size_t)(thread % 32) * 64);
    top[-1] = NULL;
    top[-2] = (void *)run_thread;
    *self = (fibre){.stack_pointer = top - 8, .stack = self->stack, .copies = self->copies};
}

/* Makes those of the threads ready that wait at a meeting of this kind. Returns whether there were any. */
static bool end_meeting(unsigned first, unsigned count, fibre_state kind)
{
    const fibre *waiting = NULL;
    for (unsigned i = first; i < first + count && !waiting; i++)
        waiting = fibres[i].state == kind ? &fibres[i] : NULL;
    const int line = waiting ? waiting->line : 0;
    for (threadIdx.x = first; waiting && threadIdx.x < first + count; threadIdx.x++) {
        fibre *self = &fibres[threadIdx.x];
        if (self->state == ENDED)
            continue;
        if (self->state != kind || self->line != line)
            shim_fail("waits at line %d while another thread waits at line %d", self->line, line);
        self->state = READY;
    }
    return waiting != NULL;
}

/* Item `i` of `count`, in an order that a random draw rotates and may reverse. */
static unsigned in_order(unsigned i, unsigned count, unsigned draw)
{
    return ((draw & 1 ? count - 1 - i : i) + (draw & 2 ? draw / 4 : 0)) % count;
}

static void run_warp(unsigned warp)
{
    const unsigned first = warp * WARP, count = grid->threads - first < WARP ? grid->threads - first : WARP;
    for (bool again = true; again; again = end_meeting(first, count, AT_WARP)) {
        turn.first = first;
        turn.done = 0;
        turn.order = (unsigned)rand_r(&random_state) % WARP;
        scheduler = NULL;
        void *lane = take_turn();
        if (lane)
            shim_switch(&scheduler, lane);
        for (unsigned i = 0; i < count; i++)
            if (fibres[first + i].state == ENDED)
                lane_values[warp][fibres[first + i].warp_meetings++ % 2][i] = 0;
    }
}

static void check_poisoned(const char *start, const char *end)
{
    for (const char *at = start; at < end; at++)
        if (*at != (char)SHIM_POISON)
            shim_fail("some thread wrote byte %td of %zu of dynamic shared memory", at - dynamic_shared,
                      grid->dynamic_bytes);
}

static void run_block(void)
{
    char *margin = dynamic_shared - SHARED_MARGIN_BYTES, *end = shared_area + SHARED_AREA_BYTES;
    memset(margin, SHIM_POISON, (size_t)(end - margin));
    memset(grid->static_shared, SHIM_POISON, grid->static_bytes);
    for (unsigned thread = 0; thread < grid->threads; thread++)
        reset_fibre(thread);
    const unsigned warps = (grid->threads + WARP - 1) / WARP;
    for (bool again = true; again; again = end_meeting(0, grid->threads, AT_BLOCK)) {
        const unsigned draw = (unsigned)rand_r(&random_state);
        for (unsigned i = 0; i < warps; i++)
            run_warp(in_order(i, warps, draw));
    }
    check_poisoned(margin, dynamic_shared);
    check_poisoned(dynamic_shared + grid->dynamic_bytes, end);
}

static void report_fault(int signal_number, siginfo_t *details, void *context)
{
    (void)context;
    const char *address = details->si_addr;
    if (signal_number == SIGILL)
        shim_fail("misaligned access, index out of bounds or trap; DRSOLVE_SHIM_DEBUG=1 names the line");
    if (lies_in(address, 1, shared_area - SHARED_AREA_BYTES, (size_t)3 * SHARED_AREA_BYTES))
        shim_fail("access to byte %td of %zu of dynamic shared memory", address - dynamic_shared, grid->dynamic_bytes);
    shim_fail("illegal access to %p", details->si_addr);
}

void shim_run_grid(const shim_grid *launched)
{
    if (!shared_area)
        shared_area = shim_map_guarded(SHARED_AREA_BYTES);
    grid = launched;
    dynamic_shared = shared_area + SHARED_AREA_BYTES - (grid->dynamic_bytes + 127) / 128 * 128;
    blockDim = (shim_index){grid->threads, 1, 1};
    gridDim = (shim_index){grid->blocks, 1, 1};

    const struct sigaction report = {.sa_sigaction = report_fault, .sa_flags = SA_SIGINFO};
    struct sigaction on_fault, on_trap;
    sigaction(SIGSEGV, &report, &on_fault);
    sigaction(SIGILL, &report, &on_trap);
    const unsigned draw = (unsigned)rand_r(&random_state);
    for (unsigned i = 0; i < grid->blocks; i++) {
        blockIdx.x = in_order(i, grid->blocks, draw);
        run_block();
    }
    sigaction(SIGSEGV, &on_fault, NULL);
    sigaction(SIGILL, &on_trap, NULL);
    grid = NULL;
}
