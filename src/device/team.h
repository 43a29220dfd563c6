/* A few threads that share a pass over host memory, which one core cannot make as fast as a GPU's link. */
#ifndef DRS_DEVICE_TEAM_H
#define DRS_DEVICE_TEAM_H

#include "device/lane.h"

enum {
    DRS_TEAM_MOST_PARTS = 8
};

typedef struct {
    drs_lane *lanes[DRS_TEAM_MOST_PARTS - 1]; /* the calling thread takes a part too */
    int lane_count;
} drs_team;

/* With as many threads as `bytes` of work are worth, and as can be had. */
drs_team drs_team_open(int64_t bytes);
/* With that many threads, as far as they can be had, and at least the caller. */
drs_team drs_team_of(int64_t parts);
void drs_team_close(drs_team *team);

/* Calls `work` for each part side by side, and waits for all. */
typedef void drs_team_work(void *context, int part, int parts);
void drs_team_run(const drs_team *team, drs_team_work *work, void *context);

#endif
