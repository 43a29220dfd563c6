/* Carries bytes between columns whose kernels do not reach each other.
 *
 * They go as a message from host memory. But where GPUs of one node can import each other's memory, the message is only
 * a token that says where the bytes lie: the receiver copies them from there, and returns a receipt. */
#ifndef DRS_SWEEP_POST_H
#define DRS_SWEEP_POST_H

#include "sweep/state.h"

/* What the owner of device memory tells the other ranks, so that those on its node can import it. */
typedef struct {
    int node;
    bool exported;
    drs_memory_handle handle;
} drs_memory_offer;

/* Collective. Imports the memory of every partner on the node, or on all ranks none. */
void drs_post_connect(drs_sweep *sweep);
/* Collective. */
void drs_post_disconnect(drs_sweep *sweep);

/* Whether bytes that lie in that tier need a mailbox on their way to or from the partner. */
bool drs_post_needs_mailbox(const drs_column *column, const drs_site *partner, drs_tier tier);

/* Both ends lie on devices, or neither does. Deliveries between two columns match in the order they are added.
 * `mailbox` is as many bytes of host memory, where one is needed. */
void drs_post_send(drs_sweep *sweep, drs_column *column, const drs_site *to, drs_slice bytes, drs_slice mailbox);
void drs_post_receive(drs_sweep *sweep, drs_column *column, const drs_site *from, drs_slice bytes, drs_slice mailbox);

/* The rank's own column at that site, if its kernels and those of `column` reach each other's memory. Else NULL. */
drs_column *drs_reachable_column(drs_sweep *sweep, const drs_column *column, const drs_site *site);

#endif
