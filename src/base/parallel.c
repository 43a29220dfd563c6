#include "base/parallel.h"

#include "base/box.h"
#include "base/conventions.h"
#include "base/guard.h"
#include "base/host.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    drs_numbered_work *work;
    void *context;
    size_t count;
    drs_guard *guard;
    pthread_mutex_t lock; /* over the rest */
    size_t next;
    drs_status status;
    drs_error *err;
} work_queue;

static bool take_number(work_queue *queue, size_t *number)
{
    pthread_mutex_lock(&queue->lock);
    *number = queue->next++;
    const bool goes_on = queue->status == DRS_OK && *number < queue->count;
    pthread_mutex_unlock(&queue->lock);
    return goes_on;
}

static drs_status work_off(void *shared, drs_error *err)
{
    work_queue *queue = shared;
    drs_status status = DRS_OK;
    for (size_t number; status == DRS_OK && take_number(queue, &number);)
        status = queue->work(queue->context, number, err);
    return status;
}

static void *serve(void *shared)
{
    const drs_conventions before = drs_conventions_begin();
    work_queue *queue = shared;
    drs_error err;
    const drs_status status = drs_guard_work(queue->guard, work_off, queue, &err);
    if (status != DRS_OK) {
        pthread_mutex_lock(&queue->lock);
        queue->status = status;
        *queue->err = err;
        pthread_mutex_unlock(&queue->lock);
    }
    drs_conventions_end(&before);
    return NULL;
}

drs_status drs_work_in_parallel(drs_numbered_work *work, void *context, size_t count, drs_error *err)
{
    if (count < 2)
        return count ? work(context, 0, err) : DRS_OK;
    work_queue queue = {work, context, count, drs_guard_current(), PTHREAD_MUTEX_INITIALIZER, 0, DRS_OK, err};
    const int wanted = (int)drs_min(drs_host_count_cores().usable, (int64_t)count) - 1;
    pthread_t *helpers = drs_allocate((size_t)wanted, sizeof *helpers);
    int started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, serve, &queue) == 0)
        started++;
    serve(&queue);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    free(helpers);
    return queue.status;
}
