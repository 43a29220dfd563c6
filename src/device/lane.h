/* A thread that runs work in order, and marks that let others see how far it has come: the queues of the CPU device. */
#ifndef DRS_DEVICE_LANE_H
#define DRS_DEVICE_LANE_H

#include "device/device.h"

typedef struct drs_lane drs_lane;
typedef struct drs_mark drs_mark;

/* Unless `shuffle_seed` is 0, the lane pauses at random before work, so that missing waits show. */
drs_status drs_lane_create(unsigned shuffle_seed, drs_lane **out, drs_error *err);
/* Finishes its work first. */
void drs_lane_destroy(drs_lane *lane);

/* Takes over `argument`, a block from malloc. */
void drs_lane_push(drs_lane *lane, drs_host_work *work, void *argument);
/* A mark that is reached when all work pushed so far is over. It may outlive the lane. */
drs_mark *drs_lane_mark(drs_lane *lane);
/* Holds later work back until the mark is reached, and adopts its failure. */
void drs_lane_await(drs_lane *lane, drs_mark *mark);

void drs_mark_release(drs_mark *mark);
/* Once it is reached, these give the first failure before it. */
drs_status drs_mark_test(drs_mark *mark, bool *reached, drs_error *err);
drs_status drs_mark_wait(drs_mark *mark, drs_error *err);
/* When it was reached, by drs_clock_s. */
double drs_mark_time_s(drs_mark *mark);

#endif
