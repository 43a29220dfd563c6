/* The shapes that the tuner tries: picking them, compiling them in parallel, and writing their table. */
#ifndef DRS_KERNEL_TRIALS_H
#define DRS_KERNEL_TRIALS_H

#include "kernel/compiled.h"

typedef enum {
    DRS_TRIAL_UNTRIED,
    DRS_TRIAL_COMPILED,
    DRS_TRIAL_SPILLS,
    DRS_TRIAL_TIMED,
    DRS_TRIAL_FINALIST
} drs_trial_state;

typedef struct {
    drs_kernel_choice choice;
    drs_trial_state state;
    drs_compiled *compiled;
    size_t owner; /* of that: the first trial with the same code */
    double predicted_cells_per_s, cells_per_s;
} drs_trial;

typedef struct {
    drs_trial *items;
    size_t count;
} drs_trials;

/* Whether they differ at most in their tile and its threads. */
bool drs_same_family(const drs_kernel_choice *a, const drs_kernel_choice *b);

/* In the order in which they are worth compiling; the first is the model's choice. */
drs_trials drs_trials_pick(const drs_problem *problem, const drs_candidates *candidates);
void drs_trials_release(drs_trials *trials);

/* Takes the first, and then others until the clock passes `deadline_s`. */
drs_status drs_trials_compile(drs_trials *trials, const drs_problem *problem, const drs_device_traits *device,
                              const drs_layout *layout, double deadline_s, drs_error *err);

void drs_trials_write(FILE *table, const drs_trials *trials, const drs_device_traits *device);

#endif
