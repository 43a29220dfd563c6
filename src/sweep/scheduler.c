#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "sweep/task.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 256,
    LEAST_WINDOW = 2048,
    MOST_WINDOW = 1 << 16,
    TASKS_PER_PUMP = 32,
    /* A large message may move only a fragment per test. */
    PUMPS_PER_PAUSE = 8
};

enum {
    VOTE_FAILED,
    VOTE_WORKING
};

static const double poll_every_s = 0.05, report_every_s = 0.1;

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
    for (int i = 0; i < scheduler->lane_count; i++) {
        drs_lane_release(scheduler->lanes[i]);
        free(scheduler->lanes[i]);
    }
    for (int64_t i = 0; i < scheduler->capacity; i++) {
        free(scheduler->tasks[i].after);
        free(scheduler->tasks[i].payload);
    }
    free(scheduler->lanes);
    free(scheduler->tasks);
    free(scheduler);
}

drs_task_lane *drs_scheduler_add_lane(drs_scheduler *scheduler, const drs_lane_spec *spec)
{
    drs_task_lane *lane = drs_allocate(1, sizeof *lane);
    lane->spec = *spec;
    lane->row = drs_timeline_add_row(scheduler->timeline, (drs_timeline_row){spec->name, spec->column});
    lane->waiting.first = lane->started.first = DRS_NO_TASK;
    scheduler->lanes = drs_grow(scheduler->lanes, (size_t)scheduler->lane_count, sizeof(drs_task_lane *));
    scheduler->lanes[scheduler->lane_count++] = lane;
    return lane;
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

void *drs_scheduler_add(drs_scheduler *scheduler, drs_task_lane *lane, const drs_job *job, size_t payload_bytes,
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
                       .lane = lane,
                       .job = job,
                       .work = work,
                       .after = task->after,
                       .after_room = task->after_room,
                       .payload = task->payload,
                       .payload_room = task->payload_room};
    drs_task_list_append(scheduler, &lane->waiting, task);
    return memset(task->payload, 0, payload_bytes);
}

static void follow(void *context, int64_t number)
{
    const drs_scheduler *scheduler = context;
    drs_task *task = drs_scheduler_task(scheduler, scheduler->count - 1),
             *earlier = drs_scheduler_task(scheduler, number);
    const drs_lane_spec *spec = &earlier->lane->spec;
    const bool in_order = spec->kind != DRS_LANE_NETWORK && !spec->any_order;
    if (earlier->lane == task->lane && in_order && spec->kind != DRS_LANE_DISK)
        return;
    earlier->awaited = true;
    /* On a lane that finishes in order, the last task stands for all before it. */
    for (size_t i = 0; i < task->after_count; i++)
        if (task->after[i] == number ||
            (in_order && drs_scheduler_task(scheduler, task->after[i])->lane == earlier->lane)) {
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

static void carry(drs_scheduler *scheduler, drs_task_lane *lane, const drs_job *job, drs_carriage load)
{
    *(drs_carriage *)drs_scheduler_add(scheduler, lane, job, sizeof load, 0) = load;
    if (load.from.area)
        drs_scheduler_touch(scheduler, load.from, DRS_READ);
    if (load.to.area)
        drs_scheduler_touch(scheduler, load.to, DRS_WRITE);
}

void drs_scheduler_copy(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice to, drs_slice from)
{
    static const drs_job jobs[][DRS_TIER_DISK + 1] = {
        [DRS_TIER_DEVICE] = {{"copy", run_copy, false}, {"upload", run_copy, false}},
        [DRS_TIER_HOST] = {{"download", run_copy, false}, {"copy", run_copy, false}, {"read", NULL, false}},
        [DRS_TIER_DISK] = {[DRS_TIER_HOST] = {"write", NULL, false}}};
    carry(scheduler, lane, &jobs[to.area->tier][from.area->tier], (drs_carriage){.to = to, .from = from});
}

void drs_scheduler_send(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice from, int rank, int tag)
{
    static const drs_job job = {.name = "send"};
    carry(scheduler, lane, &job, (drs_carriage){.from = from, .rank = rank, .tag = tag});
}

void drs_scheduler_receive(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice to, int rank, int tag)
{
    static const drs_job job = {.name = "receive"};
    carry(scheduler, lane, &job, (drs_carriage){.to = to, .receives = true, .rank = rank, .tag = tag});
}

void drs_scheduler_send_word(drs_scheduler *scheduler, drs_task_lane *lane, int64_t word, int rank, int tag)
{
    static const drs_job job = {.name = "send word"};
    carry(scheduler, lane, &job, (drs_carriage){.rank = rank, .tag = tag, .word = word});
}

void drs_scheduler_await_word(drs_scheduler *scheduler, drs_task_lane *lane, int rank, int tag)
{
    static const drs_job job = {.name = "await word"};
    carry(scheduler, lane, &job, (drs_carriage){.receives = true, .rank = rank, .tag = tag});
}

/* Of the tasks that this one follows, the last to end, if its lane had to wait for that. */
static const drs_task *holder_of(const drs_scheduler *scheduler, const drs_task *task)
{
    const drs_task *holder = NULL;
    for (size_t i = 0; i < task->after_count; i++) {
        const drs_task *earlier = drs_scheduler_task(scheduler, task->after[i]);
        if (earlier->number == task->after[i] && earlier->end_s > (holder ? holder->end_s : task->lane->free_s))
            holder = earlier;
    }
    return holder;
}

/* A copy that was held up by the disk, a halo or an output passes the blame on. */
static void account(drs_scheduler *scheduler, drs_task *task)
{
    drs_timeline *timeline = scheduler->timeline;
    drs_task_lane *lane = task->lane;
    const drs_task *holder = holder_of(scheduler, task);
    const drs_wait held_by = holder ? holder->cause : DRS_WAIT_COUNT;
    task->cause = lane->spec.cause;
    if (task->cause == DRS_WAIT_COUNT) {
        *(task->job->is_output ? &timeline->totals.output_s : &timeline->totals.stepping_s) +=
            task->end_s - task->begin_s;
        if (held_by != DRS_WAIT_COUNT)
            timeline->totals.waited_s[held_by] += fmax(0, task->begin_s - lane->free_s);
    } else if (task->cause <= DRS_WAIT_DOWNLOAD && held_by > DRS_WAIT_DOWNLOAD && held_by != DRS_WAIT_COUNT) {
        task->cause = held_by;
    }
    lane->free_s = fmax(lane->free_s, task->end_s);
    if (task->end_s > scheduler->last_end_s && lane->spec.cause != DRS_WAIT_COUNT) {
        scheduler->last_end_s = task->end_s;
        scheduler->last_cause = task->cause;
    }
    drs_timeline_add_span(timeline, (drs_timeline_span){task->job->name, lane->row, task->begin_s, task->end_s});
}

/* Returns whether a poll ended in which no rank was still at work. */
static bool poll_ranks(drs_scheduler *scheduler, bool working)
{
    if (!scheduler->poll) {
        const double now_s = drs_clock_s();
        if (working && now_s < scheduler->polled_s + poll_every_s)
            return false;
        scheduler->polled_s = now_s;
        scheduler->votes[VOTE_FAILED] = scheduler->abandoned;
        scheduler->votes[VOTE_WORKING] = working;
        scheduler->poll = drs_comm_begin_max(scheduler->comm, scheduler->votes, 2);
    }
    if (!drs_message_test(&scheduler->poll))
        return false;
    scheduler->abandoned |= scheduler->votes[VOTE_FAILED] != 0;
    return !scheduler->votes[VOTE_WORKING];
}

static void report_progress(drs_scheduler *scheduler)
{
    const double now_s = drs_clock_s();
    if (!scheduler->progress || scheduler->abandoned || now_s < scheduler->reported_s + report_every_s)
        return;
    scheduler->reported_s = now_s;
    drs_error err;
    drs_scheduler_fail(scheduler, scheduler->progress(scheduler->context, scheduler->work_done, &err), &err);
}

static void end_idle_turns(const drs_scheduler *scheduler)
{
    for (int i = 0; i < scheduler->lane_count; i++) {
        drs_turn *turn = scheduler->lanes[i]->spec.turn;
        if (turn && turn->tasks == 0)
            drs_turn_end(turn);
    }
}

/* Returns whether anything happened. */
static bool pump(drs_scheduler *scheduler)
{
    bool any = false;
    for (int i = 0; i < scheduler->lane_count; i++)
        any |= drs_lane_collect_tasks(scheduler, scheduler->lanes[i]);
    for (int i = 0; i < scheduler->lane_count; i++)
        any |= drs_lane_start_tasks(scheduler, scheduler->lanes[i]);
    end_idle_turns(scheduler);
    /* Tasks retire in program order, so the times of all that they follow are known. */
    for (; scheduler->oldest < scheduler->count; scheduler->oldest++) {
        drs_task *task = drs_scheduler_task(scheduler, scheduler->oldest);
        if (task->state != DRS_TASK_DONE)
            break;
        if (!scheduler->abandoned)
            account(scheduler, task);
    }
    if (scheduler->watching)
        (void)poll_ranks(scheduler, true);
    report_progress(scheduler);
    scheduler->count_when_pumped = scheduler->count;
    return any;
}

/* Whether a device stands idle until this thread notices that a turn is over. */
static bool awaits_turn(const drs_scheduler *scheduler)
{
    bool awaits = false;
    for (int i = 0; i < scheduler->lane_count; i++) {
        const drs_turn *turn = scheduler->lanes[i]->spec.turn;
        awaits |= turn && (turn->is_held || turn->is_wanted);
    }
    return awaits;
}

/* How long the newest kernel has run on this thread's own cores, or 0 if any such device has none. */
static double host_kernel_s(const drs_scheduler *scheduler, double now_s)
{
    double since_s = -INFINITY;
    for (int i = 0; i < scheduler->lane_count; i++) {
        const drs_task_lane *lane = scheduler->lanes[i];
        if (lane->spec.cause == DRS_WAIT_COUNT && !drs_device_describe(lane->spec.device)->is_gpu)
            since_s = fmax(since_s, lane->in_flight > 0 ? lane->clock_s : now_s);
    }
    return isfinite(since_s) ? now_s - since_s : 0;
}

/* Polling takes its time from the kernels on a CPU: a third of a core, when it followed every message of a slow link.
 */
static void pump_until(drs_scheduler *scheduler, int64_t pending)
{
    const double sparing_kernel_s = 500e-6, patience = 8;
    double busy_s = drs_clock_s();
    for (int64_t pumps = 1; scheduler->count - scheduler->oldest > pending; pumps++) {
        const bool any = pump(scheduler);
        const double now_s = drs_clock_s(), kernel_s = host_kernel_s(scheduler, now_s);
        if (any || awaits_turn(scheduler))
            busy_s = now_s;
        if (!any && kernel_s > sparing_kernel_s)
            drs_host_pause(fmax(now_s - busy_s, patience * kernel_s));
        else if (!any && pumps % PUMPS_PER_PAUSE == 0)
            drs_host_pause(now_s - busy_s);
    }
}

int64_t drs_scheduler_task_count(const drs_scheduler *scheduler)
{
    return scheduler->count;
}

void drs_scheduler_look_ahead(drs_scheduler *scheduler, int64_t tasks)
{
    scheduler->window = drs_max(scheduler->window, drs_min(tasks, MOST_WINDOW));
}

void drs_scheduler_take_turns(drs_scheduler *scheduler)
{
    scheduler->takes_turns = true;
}

void drs_scheduler_pace(drs_scheduler *scheduler)
{
    if (scheduler->count >= scheduler->count_when_pumped + TASKS_PER_PUMP)
        (void)pump(scheduler);
    pump_until(scheduler, scheduler->window);
}

void drs_scheduler_drain(drs_scheduler *scheduler)
{
    pump_until(scheduler, 0);
}

bool drs_scheduler_is_abandoned(const drs_scheduler *scheduler)
{
    return scheduler->abandoned;
}

void drs_scheduler_begin(drs_scheduler *scheduler, drs_progress_callback *progress, void *context)
{
    const double now_s = drs_clock_s();
    scheduler->progress = progress;
    scheduler->context = context;
    scheduler->work_done = 0;
    scheduler->reported_s = scheduler->polled_s = scheduler->last_end_s = now_s;
    scheduler->watching = drs_comm_size(scheduler->comm) > 1;
    for (int i = 0; i < scheduler->lane_count; i++)
        scheduler->lanes[i]->free_s = now_s;
}

bool drs_scheduler_end(drs_scheduler *scheduler, drs_status *status, drs_error *err)
{
    drs_scheduler_drain(scheduler);
    /* Each device then waited for whatever ended last. */
    for (int i = 0; i < scheduler->lane_count; i++) {
        const drs_task_lane *lane = scheduler->lanes[i];
        if (lane->spec.cause == DRS_WAIT_COUNT && scheduler->last_end_s > lane->free_s)
            scheduler->timeline->totals.waited_s[scheduler->last_cause] += scheduler->last_end_s - lane->free_s;
    }
    for (const double since_s = drs_clock_s(); scheduler->watching && !poll_ranks(scheduler, false);)
        drs_host_pause(drs_clock_s() - since_s);

    const bool failed = scheduler->abandoned;
    *status = scheduler->status;
    if (*status != DRS_OK)
        *err = scheduler->error;
    scheduler->takes_turns = scheduler->abandoned = scheduler->watching = false;
    scheduler->status = DRS_OK;
    scheduler->progress = NULL;
    return failed;
}
