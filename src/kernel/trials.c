#include "kernel/trials.h"

#include "base/clock.h"
#include "base/conventions.h"
#include "base/guard.h"
#include "base/host.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_TRIALS = 400,
    MOST_SPILL_BYTES = 400
};

static bool same_family(const drs_kernel_choice *a, const drs_kernel_choice *b)
{
    return a->strategy == b->strategy && a->depth == b->depth && a->running_sums == b->running_sums;
}

/* The model errs most between families, so each shape already picked counts against the rest of its own. */
drs_trials drs_trials_pick(const drs_candidates *candidates)
{
    drs_trials trials = {drs_allocate(MOST_TRIALS, sizeof(drs_trial)), 0};
    double *promise = drs_allocate(candidates->count, sizeof *promise);
    for (size_t c = 0; c < candidates->count; c++)
        promise[c] = candidates->choices[c].cells_per_s;
    while (trials.count < MOST_TRIALS) {
        size_t next = 0;
        for (size_t c = 1; c < candidates->count; c++)
            next = promise[c] > promise[next] ? c : next;
        const drs_kernel_choice *choice = &candidates->choices[next];
        if (promise[next] < candidates->choices[0].cells_per_s / 3)
            break;
        trials.items[trials.count++] = (drs_trial){.choice = *choice, .predicted_cells_per_s = choice->cells_per_s};
        promise[next] = 0;
        for (size_t c = 0; c < candidates->count; c++)
            promise[c] *= same_family(choice, &candidates->choices[c]) ? 0.98 : 1;
    }
    free(promise);
    return trials;
}

void drs_trials_release(drs_trials *trials)
{
    for (size_t t = 0; t < trials->count; t++)
        free(trials->items[t].image.data);
    free(trials->items);
    *trials = (drs_trials){0};
}

typedef struct {
    drs_trials *trials;
    const drs_problem *problem;
    const drs_device_traits *device;
    const drs_layout *layout;
    double deadline_s;
    drs_guard *guard;
    pthread_mutex_t lock; /* over the rest */
    size_t next;
    drs_status status;
    drs_error *err;
} compile_queue;

static drs_trial *take_trial(compile_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    const bool goes_on = queue->status == DRS_OK && queue->next < queue->trials->count &&
                         (queue->next == 0 || drs_clock_s() < queue->deadline_s);
    drs_trial *trial = goes_on ? &queue->trials->items[queue->next++] : NULL;
    pthread_mutex_unlock(&queue->lock);
    return trial;
}

static drs_status compile_trials(void *shared, drs_error *err)
{
    compile_queue *queue = shared;
    drs_status status = DRS_OK;
    for (drs_trial *trial; status == DRS_OK && (trial = take_trial(queue));) {
        const drs_kernel_recipe recipe = {queue->problem, &queue->problem->step, trial->choice.depth,
                                          &trial->choice, queue->layout,         NULL};
        status = drs_program_kernel_compile(&recipe, queue->device, &trial->image, err);
        const bool spills = trial->image.spill_bytes > MOST_SPILL_BYTES && trial != queue->trials->items;
        trial->state = spills ? DRS_TRIAL_SPILLS : DRS_TRIAL_COMPILED;
    }
    return status;
}

static void *serve(void *shared)
{
    const drs_conventions before = drs_conventions_begin();
    compile_queue *queue = shared;
    drs_error err;
    const drs_status status = drs_guard_work(queue->guard, compile_trials, queue, &err);
    if (status != DRS_OK) {
        pthread_mutex_lock(&queue->lock);
        queue->status = status;
        *queue->err = err;
        pthread_mutex_unlock(&queue->lock);
    }
    drs_conventions_end(&before);
    return NULL;
}

drs_status drs_trials_compile(drs_trials *trials, const drs_problem *problem, const drs_device_traits *device,
                              const drs_layout *layout, double deadline_s, drs_error *err)
{
    compile_queue queue = {trials, problem, device, layout, deadline_s, drs_guard_current(), PTHREAD_MUTEX_INITIALIZER,
                           0,      DRS_OK,  err};
    const int wanted = drs_host_count_cores().usable - 1;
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

void drs_trials_write(FILE *table, const drs_trials *trials, const drs_device_traits *device)
{
    static const char *const outcomes[] = {[DRS_TRIAL_COMPILED] = "out of time",
                                           [DRS_TRIAL_SPILLS] = "spills",
                                           [DRS_TRIAL_TIMED] = "timed",
                                           [DRS_TRIAL_FINALIST] = "finalist"};
    fputs("device,strategy,depth,width,height,threads,blocks_per_processor,thread_width,rows,stages,running_sums,chunk,"
          "registers,spill_bytes,predicted_gcells_per_second,gcells_per_second,outcome\n",
          table);
    for (const drs_trial *trial = trials->items; trial < trials->items + trials->count; trial++) {
        const drs_kernel_choice *choice = &trial->choice;
        if (trial->state == DRS_TRIAL_UNTRIED)
            continue;
        fprintf(table, "\"%s\",%s,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%.4g,", device->name,
                drs_strategy_name(choice->strategy), choice->depth, choice->width, choice->height, choice->threads,
                choice->blocks_per_processor, choice->thread_width, choice->rows, choice->stages, choice->running_sums,
                choice->chunk, trial->image.registers, trial->image.spill_bytes, trial->predicted_cells_per_s * 1e-9);
        if (trial->state >= DRS_TRIAL_TIMED)
            fprintf(table, "%.4g", trial->cells_per_s * 1e-9);
        fprintf(table, ",%s\n", outcomes[trial->state]);
    }
}
