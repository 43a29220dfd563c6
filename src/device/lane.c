#include "device/lane.h"

#include "base/clock.h"
#include "base/guard.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

struct drs_mark {
    atomic_int owners;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool reached; /* set under the lock, after the members below */
    double time_s;
    drs_status status;
    char *failure; /* NULL if there was no memory for it */
};

/* Exactly one of `work`, `reach` and `await` is set. */
typedef struct task {
    drs_host_work *work;
    void *argument;
    drs_mark *reach, *await;
    STAILQ_ENTRY(task) link;
} task;

struct drs_lane {
    pthread_t thread;
    pthread_mutex_t lock; /* guards `tasks` and `closing` */
    pthread_cond_t changed;
    STAILQ_HEAD(, task) tasks;
    bool closing;

    /* The thread's own. */
    drs_guard *guard;
    bool shuffles;
    unsigned random_state;
    drs_status status;
    drs_error error;
};

void drs_mark_release(drs_mark *mark)
{
    if (!mark || atomic_fetch_sub(&mark->owners, 1) > 1)
        return;
    pthread_cond_destroy(&mark->changed);
    pthread_mutex_destroy(&mark->lock);
    free(mark->failure);
    free(mark);
}

static drs_status outcome(const drs_mark *mark, drs_error *err)
{
    return mark->status == DRS_OK ? DRS_OK
                                  : DRS_FAIL(err, mark->status, "%s", mark->failure ? mark->failure : "out of memory");
}

drs_status drs_mark_test(drs_mark *mark, bool *reached, drs_error *err)
{
    *reached = mark->reached;
    return *reached ? outcome(mark, err) : DRS_OK;
}

drs_status drs_mark_wait(drs_mark *mark, drs_error *err)
{
    pthread_mutex_lock(&mark->lock);
    while (!mark->reached)
        pthread_cond_wait(&mark->changed, &mark->lock);
    pthread_mutex_unlock(&mark->lock);
    return outcome(mark, err);
}

double drs_mark_time_s(drs_mark *mark)
{
    return mark->time_s;
}

static void reach(const drs_lane *lane, drs_mark *mark)
{
    pthread_mutex_lock(&mark->lock);
    mark->time_s = drs_clock_s();
    mark->status = lane->status;
    mark->failure = lane->status == DRS_OK ? NULL : strdup(lane->error.message);
    mark->reached = true;
    pthread_cond_broadcast(&mark->changed);
    pthread_mutex_unlock(&mark->lock);
}

/* Rare long pauses let other lanes run far ahead, and frequent short ones swap neighbours, at little cost in all. */
static void pause_at_random(drs_lane *lane)
{
    const int draw = rand_r(&lane->random_state) % 128;
    const long pause_ns = draw == 0 ? 3000000 : draw < 16 ? 10000 * draw : 0;
    if (pause_ns)
        nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
}

static void run_task(drs_lane *lane, const task *next)
{
    if (next->reach) {
        reach(lane, next->reach);
    } else if (lane->status == DRS_OK && next->await) {
        lane->status = drs_mark_wait(next->await, &lane->error);
    } else if (lane->status == DRS_OK) {
        if (lane->shuffles)
            pause_at_random(lane);
        lane->status = drs_guard_work(lane->guard, next->work, next->argument, &lane->error);
    }
}

/* NULL when the lane is closing and has nothing left. */
static task *take_task(drs_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    while (STAILQ_EMPTY(&lane->tasks) && !lane->closing)
        pthread_cond_wait(&lane->changed, &lane->lock);
    task *next = STAILQ_FIRST(&lane->tasks);
    if (next)
        STAILQ_REMOVE_HEAD(&lane->tasks, link);
    pthread_mutex_unlock(&lane->lock);
    return next;
}

static void *serve(void *lane)
{
    for (task *next; (next = take_task(lane));) {
        run_task(lane, next);
        drs_mark_release(next->reach ? next->reach : next->await);
        free(next->argument);
        free(next);
    }
    return NULL;
}

static void release(drs_lane *lane)
{
    pthread_cond_destroy(&lane->changed);
    pthread_mutex_destroy(&lane->lock);
    free(lane);
}

drs_status drs_lane_create(unsigned shuffle_seed, drs_lane **out, drs_error *err)
{
    /* Kernels keep rows on the stack, and the default is only 2 MiB where the stack limit is "unlimited". */
    const size_t stack_bytes = 16 << 20;
    drs_lane *lane = drs_allocate(1, sizeof *lane);
    pthread_mutex_init(&lane->lock, NULL);
    pthread_cond_init(&lane->changed, NULL);
    STAILQ_INIT(&lane->tasks);
    lane->guard = drs_guard_current();
    lane->shuffles = shuffle_seed != 0;
    lane->random_state = shuffle_seed;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    const int reason = pthread_create(&lane->thread, &attributes, serve, lane);
    pthread_attr_destroy(&attributes);
    *out = reason ? NULL : lane;
    if (reason == 0)
        return DRS_OK;
    release(lane);
    return DRS_FAIL(err, DRS_FAILED, "cannot start a thread: %s", strerror(reason));
}

void drs_lane_destroy(drs_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    lane->closing = true;
    pthread_cond_signal(&lane->changed);
    pthread_mutex_unlock(&lane->lock);
    pthread_join(lane->thread, NULL);
    release(lane);
}

static void append(drs_lane *lane, task contents)
{
    task *next = drs_allocate(1, sizeof *next);
    *next = contents;
    pthread_mutex_lock(&lane->lock);
    STAILQ_INSERT_TAIL(&lane->tasks, next, link);
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->changed);
}

void drs_lane_push(drs_lane *lane, drs_host_work *work, void *argument)
{
    append(lane, (task){.work = work, .argument = argument});
}

drs_mark *drs_lane_mark(drs_lane *lane)
{
    drs_mark *mark = drs_allocate(1, sizeof *mark);
    atomic_init(&mark->owners, 2); /* the caller and the task */
    pthread_mutex_init(&mark->lock, NULL);
    pthread_cond_init(&mark->changed, NULL);
    append(lane, (task){.reach = mark});
    return mark;
}

void drs_lane_await(drs_lane *lane, drs_mark *mark)
{
    atomic_fetch_add(&mark->owners, 1);
    append(lane, (task){.await = mark});
}
