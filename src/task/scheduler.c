/* The window of tasks, and what each must follow. */
#include "base/memory.h"
#include "task/task.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 256,
    LEAST_WINDOW = 2048,
    MOST_WINDOW = 1 << 16
};

drs_scheduler *drs_scheduler_create(drs_comm *comm, drs_scratch *scratch, drs_timeline *timeline)
{
    drs_scheduler *scheduler = drs_allocate(1, sizeof *scheduler);
    scheduler->comm = comm;
    scheduler->scratch = scratch;
    scheduler->timeline = timeline;
    scheduler->tasks = drs_allocate(FIRST_CAPACITY, sizeof(drs_task));
    scheduler->capacity = FIRST_CAPACITY;
    scheduler->window = LEAST_WINDOW;
    return scheduler;
}

void drs_scheduler_destroy(drs_scheduler *scheduler)
{
    if (!scheduler)
        return;
    for (int i = 0; i < scheduler->channel_count; i++) {
        drs_channel_release(scheduler->channels[i]);
        free(scheduler->channels[i]);
    }
    for (int64_t i = 0; i < scheduler->capacity; i++) {
        free(scheduler->tasks[i].after);
        free(scheduler->tasks[i].payload);
    }
    free(scheduler->channels);
    free(scheduler->tasks);
    free(scheduler);
}

drs_channel *drs_scheduler_add_channel(drs_scheduler *scheduler, const drs_channel_spec *spec)
{
    drs_channel *channel = drs_allocate(1, sizeof *channel);
    channel->spec = *spec;
    channel->row = drs_timeline_add_row(scheduler->timeline, (drs_timeline_row){spec->name, spec->column});
    channel->waiting.first = channel->started.first = DRS_NO_TASK;
    scheduler->channels = drs_grow(scheduler->channels, (size_t)scheduler->channel_count, sizeof(drs_channel *));
    scheduler->channels[scheduler->channel_count++] = channel;
    return channel;
}

void drs_scheduler_fail(drs_scheduler *scheduler, drs_status status, const drs_error *err)
{
    if (status == DRS_OK)
        return;
    scheduler->abandoned = true;
    if (scheduler->status == DRS_OK) {
        scheduler->status = status;
        scheduler->error = *err;
    }
}

static void double_capacity(drs_scheduler *scheduler)
{
    drs_task *tasks = drs_allocate(2 * (size_t)scheduler->capacity, sizeof *tasks);
    for (int64_t number = scheduler->count - scheduler->capacity; number < scheduler->count; number++)
        tasks[number & (2 * scheduler->capacity - 1)] = *drs_scheduler_task(scheduler, number);
    free(scheduler->tasks);
    scheduler->tasks = tasks;
    scheduler->capacity *= 2;
}

void *drs_scheduler_add(drs_scheduler *scheduler, drs_channel *channel, const drs_job *job, size_t payload_bytes,
                        double work)
{
    /* Retired tasks are kept a while, to tell what held up those that follow them. */
    if (4 * (scheduler->count - scheduler->oldest) >= 3 * scheduler->capacity)
        double_capacity(scheduler);
    drs_task *task = drs_scheduler_task(scheduler, scheduler->count);
    if (task->payload_room < payload_bytes) {
        free(task->payload);
        task->payload = drs_allocate(1, payload_bytes);
        task->payload_room = payload_bytes;
    }
    *task = (drs_task){.number = scheduler->count++,
                       .channel = channel,
                       .job = job,
                       .work = work,
                       .after = task->after,
                       .after_room = task->after_room,
                       .payload = task->payload,
                       .payload_room = task->payload_room};
    drs_task_list_append(scheduler, &channel->waiting, task);
    return payload_bytes > 0 ? memset(task->payload, 0, payload_bytes) : NULL;
}

static void follow(void *context, int64_t number)
{
    const drs_scheduler *scheduler = context;
    drs_task *task = drs_scheduler_task(scheduler, scheduler->count - 1),
             *earlier = drs_scheduler_task(scheduler, number);
    const drs_channel_spec *spec = &earlier->channel->spec;
    const bool in_order = spec->kind != DRS_CHANNEL_NETWORK && !spec->any_order;
    if (earlier->channel == task->channel && in_order && spec->kind != DRS_CHANNEL_DISK)
        return;
    earlier->awaited = true;
    /* On a channel that finishes in order, the last task stands for all before it. */
    for (size_t i = 0; i < task->after_count; i++)
        if (task->after[i] == number ||
            (in_order && drs_scheduler_task(scheduler, task->after[i])->channel == earlier->channel)) {
            task->after[i] = drs_max(task->after[i], number);
            return;
        }
    if (task->after_count == task->after_room)
        task->after = drs_grow(task->after, task->after_room++, sizeof number);
    task->after[task->after_count++] = number;
}

void drs_scheduler_touch(drs_scheduler *scheduler, drs_slice slice, drs_access access)
{
    const drs_touch touch = {slice.offset, slice.offset + slice.bytes, scheduler->count - 1};
    assert(touch.low >= 0 && touch.high <= slice.area->bytes);
    drs_tracker_note(&slice.area->tracker, touch, access, scheduler->oldest, follow, scheduler);
}

void drs_scheduler_touch_planes(drs_scheduler *scheduler, const drs_plane_ring *ring, drs_planes planes,
                                drs_access access)
{
    assert(planes.high - planes.low <= ring->planes);
    while (!drs_planes_is_empty(planes)) {
        const drs_slice slice = drs_ring_slice(ring, planes);
        drs_scheduler_touch(scheduler, slice, access);
        planes.low += slice.bytes / ring->plane_bytes;
    }
}

static drs_status run_copy(const void *payload, drs_queue *queue, drs_error *err)
{
    const drs_carriage *load = payload;
    return drs_queue_copy(queue, drs_slice_data(load->to), drs_slice_data(load->from), load->to.bytes, err);
}

static void carry(drs_scheduler *scheduler, drs_channel *channel, const drs_job *job, drs_carriage load)
{
    *(drs_carriage *)drs_scheduler_add(scheduler, channel, job, sizeof load, 0) = load;
    if (load.from.area)
        drs_scheduler_touch(scheduler, load.from, DRS_READ);
    if (load.to.area)
        drs_scheduler_touch(scheduler, load.to, DRS_WRITE);
}

void drs_scheduler_copy(drs_scheduler *scheduler, drs_channel *channel, drs_slice to, drs_slice from)
{
    static const drs_job jobs[][DRS_TIER_DISK + 1] = {
        [DRS_TIER_DEVICE] = {{"copy", run_copy, false}, {"upload", run_copy, false}},
        [DRS_TIER_HOST] = {{"download", run_copy, false}, {"copy", run_copy, false}, {"read", NULL, false}},
        [DRS_TIER_DISK] = {[DRS_TIER_HOST] = {"write", NULL, false}}};
    carry(scheduler, channel, &jobs[to.area->tier][from.area->tier], (drs_carriage){.to = to, .from = from});
}

void drs_scheduler_send(drs_scheduler *scheduler, drs_channel *channel, drs_slice from, int rank, int tag)
{
    static const drs_job job = {.name = "send"};
    carry(scheduler, channel, &job, (drs_carriage){.from = from, .rank = rank, .tag = tag});
}

void drs_scheduler_receive(drs_scheduler *scheduler, drs_channel *channel, drs_slice to, int rank, int tag)
{
    static const drs_job job = {.name = "receive"};
    carry(scheduler, channel, &job, (drs_carriage){.to = to, .receives = true, .rank = rank, .tag = tag});
}

void drs_scheduler_send_word(drs_scheduler *scheduler, drs_channel *channel, int64_t word, int rank, int tag)
{
    static const drs_job job = {.name = "send word"};
    carry(scheduler, channel, &job, (drs_carriage){.rank = rank, .tag = tag, .word = word});
}

void drs_scheduler_await_word(drs_scheduler *scheduler, drs_channel *channel, int rank, int tag)
{
    static const drs_job job = {.name = "await word"};
    carry(scheduler, channel, &job, (drs_carriage){.receives = true, .rank = rank, .tag = tag});
}

int64_t drs_scheduler_task_count(const drs_scheduler *scheduler)
{
    return scheduler->count;
}

void drs_scheduler_look_ahead(drs_scheduler *scheduler, int64_t tasks)
{
    scheduler->window = drs_max(scheduler->window, drs_min(tasks, MOST_WINDOW));
}
