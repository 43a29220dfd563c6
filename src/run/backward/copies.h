/* The numbered copies of fields that plan/history/history.h places, on the devices, in host memory and on scratch. Each
 * rank keeps its own cells. */
#ifndef DRS_RUN_BACKWARD_COPIES_H
#define DRS_RUN_BACKWARD_COPIES_H

#include "plan/history/cursor.h"
#include "run/state.h"

enum {
    DRS_COPY_PIECE_BYTES = 16 << 20 /* go to or from scratch at once, unless a plane is larger */
};

typedef struct drs_copies_store drs_copies_store;

/* What a copy takes in host memory, on the rank that has the most cells. */
int64_t drs_copy_bytes(const drs_run *run);

/* Collective. Reserves all the room of the run's plan, once it has its engine. Destroy it even if this fails. */
drs_status drs_copies_store_create(drs_run *run, drs_copies_store **out, drs_error *err);
void drs_copies_store_destroy(drs_copies_store *store);

/* Collective. Carries out an action that saves or restores. */
drs_status drs_copies_store_move(drs_run *run, const drs_history_action *action, drs_error *err);

#endif
