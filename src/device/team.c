#include "device/team.h"

#include "base/box.h"
#include "base/host.h"
#include "base/memory.h"

enum {
    BYTES_PER_THREAD = 8 << 20 /* a millisecond of copying, against which starting a thread is nothing */
};

typedef struct {
    drs_team_work *work;
    void *context;
    int part, parts;
} share;

drs_team drs_team_open(int64_t bytes)
{
    return drs_team_of(bytes / BYTES_PER_THREAD);
}

drs_team drs_team_of(int64_t parts)
{
    drs_team team = {0};
    parts = drs_min(parts, DRS_TEAM_MOST_PARTS);
    if (parts > 1)
        parts = drs_min(parts, drs_min(drs_host_count_cores().usable, drs_host_thread_limit()));
    drs_error ignored; /* fewer threads do the same work */
    while (team.lane_count + 1 < parts && drs_lane_create(0, &team.lanes[team.lane_count], &ignored) == DRS_OK)
        team.lane_count++;
    return team;
}

void drs_team_close(drs_team *team)
{
    while (team->lane_count > 0)
        drs_lane_destroy(team->lanes[--team->lane_count]);
}

static drs_status do_share(void *argument, drs_error *err)
{
    (void)err;
    const share *mine = argument;
    mine->work(mine->context, mine->part, mine->parts);
    return DRS_OK;
}

void drs_team_run(const drs_team *team, drs_team_work *work, void *context)
{
    const int count = team->lane_count;
    drs_mark *done[DRS_TEAM_MOST_PARTS];
    for (int lane = 0; lane < count; lane++) {
        share *theirs = drs_allocate(1, sizeof *theirs);
        *theirs = (share){work, context, lane + 1, count + 1};
        drs_lane_push(team->lanes[lane], do_share, theirs);
        done[lane] = drs_lane_mark(team->lanes[lane]);
    }
    work(context, 0, count + 1);
    for (int lane = 0; lane < count; lane++) {
        drs_error ignored; /* no share fails */
        (void)drs_mark_wait(done[lane], &ignored);
        drs_mark_release(done[lane]);
    }
}
