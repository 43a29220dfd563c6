#include "run/loop/backlog.h"

#include "base/clock.h"
#include "base/conventions.h"
#include "base/host.h"
#include "base/memory.h"
#include "model/lower/confined.h"

#include <math.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    RECEIPT_TAG = DRS_COMM_TAGS - 1, /* the sweep counts its own up from 0 */
    /* Frequent small files may queue behind a large one, but a stop must not find minutes of them. */
    MOST_FILES = 64,
    /* Of unfinished writes that the next will replace. A live picture need not wait for a checkpoint before it. */
    MOST_REPLACED_BYTES = 16 << 20
};

/* Until an output has been timed: a few syncs on a busy file system. */
static const double cautious_file_s = 0.1;

typedef enum {
    WRITING,
    JOINING,    /* receipts are on their way to rank 0 */
    PUBLISHING, /* on rank 0 */
    ENDED
} file_state;

/* The words of a receipt, which add up over the ranks. */
enum {
    FAILURES,
    POINTS,
    CHECKSUMS /* one for each field of a checkpoint */
};

typedef struct file {
    drs_results *results;
    drs_snapshot *snapshot;
    int kind; /* the number of an output, or their count for a checkpoint */
    int64_t step;
    double since_s;

    file_state state;
    drs_mark *mark;         /* the end of the state's work on a lane */
    uint64_t *own, *others; /* receipts */
    size_t words;
    drs_message **messages;
    STAILQ_ENTRY(file) link;
} file;

struct drs_backlog {
    const drs_comm *comm;
    const drs_problem *problem;
    drs_results *results;
    int checkpoint_kind;
    drs_lane *writer, *recorder;
    drs_mark *recorder_mark; /* recent, to hear of a failure */

    STAILQ_HEAD(, file) files;
    int64_t file_count, *count_by_kind;
    bool is_halted; /* a file is missing, so no later one may appear */
    drs_status status;
    drs_error failure;

    /* On rank 0. */
    double *seconds; /* by kind; 0 until one has been timed */
    double published_at_s;
    int64_t checkpoint_step;
};

/* The recorder prints numbers, and a new thread has the locale of the process. */
static drs_status adopt_conventions(void *argument, drs_error *err)
{
    (void)argument, (void)err;
    (void)drs_conventions_begin();
    return DRS_OK;
}

drs_status drs_backlog_create(const drs_comm *comm, const drs_problem *problem, drs_results *results,
                              int64_t checkpoint_step, drs_backlog **out, drs_error *err)
{
    drs_backlog *backlog = *out = drs_allocate(1, sizeof *backlog);
    *backlog = (drs_backlog){.comm = comm,
                             .problem = problem,
                             .results = results,
                             .checkpoint_kind = problem->output_count,
                             .count_by_kind = drs_allocate((size_t)problem->output_count + 1, sizeof(int64_t)),
                             .seconds = drs_allocate((size_t)problem->output_count + 1, sizeof(double)),
                             .checkpoint_step = checkpoint_step};
    STAILQ_INIT(&backlog->files);
    drs_status status = drs_lane_create(0, &backlog->writer, err);
    if (status == DRS_OK)
        status = drs_lane_create(0, &backlog->recorder, err);
    if (status == DRS_OK)
        drs_lane_push(backlog->recorder, adopt_conventions, NULL);
    return drs_comm_agree(comm, status, err);
}

static void remove_first(drs_backlog *backlog)
{
    file *first = STAILQ_FIRST(&backlog->files);
    STAILQ_REMOVE_HEAD(&backlog->files, link);
    backlog->file_count--;
    backlog->count_by_kind[first->kind]--;
    drs_results_abandon(backlog->results, first->snapshot);
    drs_mark_release(first->mark);
    free(first->messages);
    free(first->own);
    free(first->others);
    free(first);
}

void drs_backlog_destroy(drs_backlog *backlog)
{
    if (!backlog)
        return;
    if (backlog->writer)
        drs_lane_destroy(backlog->writer);
    if (backlog->recorder)
        drs_lane_destroy(backlog->recorder);
    while (backlog->file_count > 0)
        remove_first(backlog);
    drs_mark_release(backlog->recorder_mark);
    free(backlog->seconds);
    free(backlog->count_by_kind);
    free(backlog);
}

drs_lane *drs_backlog_writer(const drs_backlog *backlog)
{
    return backlog->writer;
}

drs_lane *drs_backlog_recorder(const drs_backlog *backlog)
{
    return backlog->recorder;
}

static drs_status sync_file(void *argument, drs_error *err)
{
    file *entry = *(file **)argument;
    drs_snapshot_sums sums = {.checksums = entry->own + CHECKSUMS};
    const drs_status status = drs_results_sync(entry->snapshot, &sums, err);
    entry->own[POINTS] = (uint64_t)sums.points;
    return status;
}

static drs_status publish_file(void *argument, drs_error *err)
{
    const file *entry = *(file **)argument;
    const drs_snapshot_sums sums = {(int64_t)entry->own[POINTS], entry->own + CHECKSUMS};
    return drs_results_publish(entry->results, entry->snapshot, &sums, err);
}

static void begin_state(file *entry, file_state state, drs_lane *lane, drs_host_work *work)
{
    file **argument = drs_allocate(1, sizeof(file *));
    *argument = entry;
    drs_lane_push(lane, work, argument);
    drs_mark_release(entry->mark);
    entry->mark = drs_lane_mark(lane);
    entry->state = state;
}

static file *add_file(drs_backlog *backlog, drs_snapshot *snapshot, int kind, double since_s)
{
    file *entry = drs_allocate(1, sizeof *entry);
    *entry = (file){.results = backlog->results, .snapshot = snapshot, .kind = kind, .since_s = since_s};
    entry->words = CHECKSUMS + (kind == backlog->checkpoint_kind ? backlog->problem->state.program.result_count : 0);
    entry->own = drs_allocate(entry->words, sizeof *entry->own);
    STAILQ_INSERT_TAIL(&backlog->files, entry, link);
    backlog->file_count++;
    backlog->count_by_kind[kind]++;
    begin_state(entry, WRITING, backlog->writer, sync_file);
    return entry;
}

void drs_backlog_add_output(drs_backlog *backlog, drs_snapshot *snapshot, int output, double since_s)
{
    add_file(backlog, snapshot, output, since_s);
}

typedef struct {
    drs_results *results;
    drs_checkpoint_cause cause;
} mark_job;

static drs_status mark_records(void *argument, drs_error *err)
{
    (void)err;
    const mark_job *job = argument;
    drs_results_mark(job->results, job->cause);
    return DRS_OK;
}

void drs_backlog_add_checkpoint(drs_backlog *backlog, drs_snapshot *snapshot, int64_t step, drs_checkpoint_cause cause,
                                double since_s)
{
    mark_job *job = drs_allocate(1, sizeof *job);
    *job = (mark_job){backlog->results, cause};
    drs_lane_push(backlog->recorder, mark_records, job);
    add_file(backlog, snapshot, backlog->checkpoint_kind, since_s)->step = step;
}

/* Returns whether the mark is reached, and sets `succeeded` then. */
static bool is_reached(drs_backlog *backlog, drs_mark *mark, bool *succeeded)
{
    bool reached = false;
    drs_error err;
    const drs_status status = drs_mark_test(mark, &reached, &err);
    if (status != DRS_OK && backlog->status == DRS_OK) {
        backlog->status = status;
        backlog->failure = err;
    }
    *succeeded = status == DRS_OK;
    return reached;
}

static bool is_root(const drs_backlog *backlog)
{
    return drs_comm_rank(backlog->comm) == 0;
}

static int message_count(const drs_backlog *backlog)
{
    return is_root(backlog) ? drs_comm_size(backlog->comm) - 1 : 1;
}

/* A rank that failed sends its receipt too, so that nobody waits in vain. */
static void begin_joining(const drs_backlog *backlog, file *entry)
{
    const int count = message_count(backlog);
    const size_t bytes = entry->words * sizeof *entry->own;
    entry->state = JOINING;
    entry->messages = drs_allocate((size_t)count, sizeof(drs_message *));
    if (!is_root(backlog)) {
        entry->messages[0] = drs_comm_send(backlog->comm, 0, RECEIPT_TAG, entry->own, bytes);
        return;
    }
    entry->others = drs_allocate((size_t)count, bytes);
    for (int i = 0; i < count; i++)
        entry->messages[i] =
            drs_comm_receive(backlog->comm, i + 1, RECEIPT_TAG, entry->others + i * entry->words, bytes);
}

static bool has_joined(const drs_backlog *backlog, const file *entry)
{
    for (int i = 0; i < message_count(backlog); i++)
        if (!drs_message_test(&entry->messages[i]))
            return false;
    return true;
}

static void begin_publishing(drs_backlog *backlog, file *entry)
{
    for (size_t i = 0; i < message_count(backlog) * entry->words; i++)
        entry->own[i % entry->words] += entry->others[i];
    backlog->is_halted |= entry->own[FAILURES] > 0;
    free(entry->others);
    entry->others = NULL;
    if (backlog->is_halted)
        entry->state = ENDED;
    else
        begin_state(entry, PUBLISHING, backlog->recorder, publish_file);
}

/* Returns whether the file is so far on that the next may follow. */
static bool move_on(drs_backlog *backlog, file *entry)
{
    bool succeeded = false;
    if (entry->state == WRITING) {
        if (!is_reached(backlog, entry->mark, &succeeded))
            return false;
        entry->own[FAILURES] = !succeeded;
        begin_joining(backlog, entry);
    }
    if (entry->state != JOINING)
        return true;
    if (!has_joined(backlog, entry))
        return !is_root(backlog);
    if (is_root(backlog))
        begin_publishing(backlog, entry);
    else
        entry->state = ENDED;
    return true;
}

/* The time that a file spent behind others is theirs. */
static void note_published(drs_backlog *backlog, const file *entry)
{
    const double end_s = drs_mark_time_s(entry->mark), took_s = end_s - fmax(entry->since_s, backlog->published_at_s);
    const bool is_checkpoint = entry->kind == backlog->checkpoint_kind;
    backlog->published_at_s = end_s;
    backlog->seconds[entry->kind] = is_checkpoint ? took_s : fmax(backlog->seconds[entry->kind], took_s);
    if (is_checkpoint)
        backlog->checkpoint_step = entry->step;
}

static bool finish_first(drs_backlog *backlog)
{
    const file *first = STAILQ_FIRST(&backlog->files);
    bool is_published = false;
    if (first->state != ENDED && !(first->state == PUBLISHING && is_reached(backlog, first->mark, &is_published)))
        return false;
    if (is_published)
        note_published(backlog, first);
    remove_first(backlog);
    return true;
}

static void move_files(drs_backlog *backlog)
{
    for (file *entry = STAILQ_FIRST(&backlog->files); entry && move_on(backlog, entry);)
        entry = STAILQ_NEXT(entry, link);
    while (backlog->file_count > 0 && finish_first(backlog))
        continue;
}

static drs_status outcome(const drs_backlog *backlog, drs_error *err)
{
    if (backlog->status != DRS_OK)
        *err = backlog->failure;
    return backlog->status;
}

static void renew_recorder_mark(drs_backlog *backlog)
{
    drs_mark_release(backlog->recorder_mark);
    backlog->recorder_mark = drs_lane_mark(backlog->recorder);
}

drs_status drs_backlog_poll(drs_backlog *backlog, drs_error *err)
{
    bool succeeded = false;
    move_files(backlog);
    if (!backlog->recorder_mark || is_reached(backlog, backlog->recorder_mark, &succeeded))
        renew_recorder_mark(backlog);
    return outcome(backlog, err);
}

/* Every rank waits for the same files, so rank 0 has been sent all the receipts that it needs. */
static void wait_for_files(drs_backlog *backlog, int64_t most_left, int kind, int64_t most_of_kind)
{
    const double since_s = drs_clock_s();
    for (move_files(backlog); backlog->file_count > most_left || backlog->count_by_kind[kind] > most_of_kind;
         move_files(backlog))
        drs_host_pause(drs_clock_s() - since_s);
}

void drs_backlog_make_room_for_output(drs_backlog *backlog, int output)
{
    const drs_output *wanted = &backlog->problem->outputs[output];
    const int64_t bytes =
        drs_output_values(backlog->problem, wanted) * (int64_t)drs_element_bytes(backlog->problem->grid.real);
    wait_for_files(backlog, MOST_FILES, output,
                   drs_output_keeps_every_write(wanted) ? MOST_FILES : MOST_REPLACED_BYTES / drs_max(bytes, 1));
}

void drs_backlog_make_room_for_checkpoint(drs_backlog *backlog)
{
    wait_for_files(backlog, MOST_FILES, backlog->checkpoint_kind, 0);
}

drs_status drs_backlog_drain(drs_backlog *backlog, drs_error *err)
{
    wait_for_files(backlog, 0, backlog->checkpoint_kind, 0);
    renew_recorder_mark(backlog);
    const drs_status recorded = drs_mark_wait(backlog->recorder_mark, err);
    drs_comm_broadcast(backlog->comm, &backlog->checkpoint_step, sizeof backlog->checkpoint_step, 0);
    return drs_comm_agree(backlog->comm, backlog->status == DRS_OK ? recorded : outcome(backlog, err), err);
}

drs_backlog_times drs_backlog_estimate(const drs_backlog *backlog)
{
    drs_backlog_times times = {.checkpoint_s = backlog->seconds[backlog->checkpoint_kind]};
    for (int output = 0; output < backlog->checkpoint_kind && is_root(backlog); output++) {
        const drs_output *wanted = &backlog->problem->outputs[output];
        const double took_s = backlog->seconds[output];
        times.outputs_s += took_s;
        if (wanted->every > 0 && drs_output_keeps_every_write(wanted))
            times.step_s += (took_s > 0 ? took_s : cautious_file_s) / (double)wanted->every;
    }
    for (const file *entry = STAILQ_FIRST(&backlog->files); entry && is_root(backlog); entry = STAILQ_NEXT(entry, link))
        times.left_s += backlog->seconds[entry->kind] > 0 ? backlog->seconds[entry->kind] : INFINITY;
    return times;
}

int64_t drs_backlog_checkpoint_step(const drs_backlog *backlog)
{
    return backlog->checkpoint_step;
}
