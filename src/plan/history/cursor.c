#include "plan/history/cursor.h"

#include "base/memory.h"

#include <stdlib.h>

static const int64_t no_frames = INT64_MAX;

drs_history_cursor drs_history_begin(const drs_history_plan *plan, int64_t first, int64_t last)
{
    drs_history_cursor cursor = {.plan = plan,
                                 .wanted = first,
                                 .last = last,
                                 .state_steps = drs_allocate((size_t)plan->states + 1, sizeof(int64_t)),
                                 .first_frame_step = no_frames};
    cursor.state_steps[0] = plan->needs.steps;
    return cursor;
}

void drs_history_release(drs_history_cursor *cursor)
{
    free(cursor->state_steps);
}

static drs_history_action advance(drs_history_cursor *cursor, int64_t to)
{
    const int64_t from = cursor->at;
    cursor->at = to;
    return (drs_history_action){.verb = DRS_HISTORY_ADVANCE, .step = from};
}

static drs_history_action move_state(drs_history_cursor *cursor, drs_history_verb verb, int64_t state, bool is_whole)
{
    cursor->at = cursor->state_steps[state];
    return (drs_history_action){verb, cursor->at, drs_history_state_place(cursor->plan, state), true, is_whole};
}

static drs_history_action save_state(drs_history_cursor *cursor)
{
    cursor->state_steps[++cursor->state_count] = cursor->at;
    return move_state(cursor, DRS_HISTORY_SAVE, cursor->state_count, true);
}

static drs_history_action move_frame(drs_history_cursor *cursor, drs_history_verb verb, int64_t step)
{
    const int64_t frame = step - cursor->first_frame_step;
    cursor->at = step;
    cursor->frame_count = frame + 1;
    return (drs_history_action){verb, step, drs_history_frame_place(cursor->plan, cursor->state_count, frame), false,
                                false};
}

static drs_history_action go_back_to_wanted(drs_history_cursor *cursor)
{
    if (cursor->wanted >= cursor->first_frame_step && cursor->wanted - cursor->first_frame_step < cursor->frame_count)
        return move_frame(cursor, DRS_HISTORY_RESTORE, cursor->wanted);
    cursor->first_frame_step = no_frames;
    while (cursor->state_steps[cursor->state_count] > cursor->wanted)
        cursor->state_count--;
    return move_state(cursor, DRS_HISTORY_RESTORE, cursor->state_count,
                      cursor->state_steps[cursor->state_count] < cursor->wanted);
}

static drs_history_action leave_state(drs_history_cursor *cursor)
{
    const drs_history_plan *plan = cursor->plan;
    const int64_t passed = drs_history_next_state(plan, cursor->state_count, cursor->wanted - cursor->at);
    if (passed > 0)
        return advance(cursor, cursor->at + passed);
    if (plan->lead_steps > 0)
        return advance(cursor, cursor->wanted - plan->lead_steps);
    cursor->first_frame_step = drs_max(cursor->at + 1, cursor->wanted - drs_history_frames(plan, cursor->state_count));
    cursor->frame_count = 0;
    return advance(cursor, cursor->first_frame_step);
}

/* The next action towards the fields of the wanted step, which are not at hand. */
static drs_history_action approach(drs_history_cursor *cursor)
{
    if (cursor->at > cursor->wanted)
        return go_back_to_wanted(cursor);
    if (cursor->state_steps[cursor->state_count] == cursor->at)
        return leave_state(cursor);
    if (cursor->first_frame_step == no_frames)
        return save_state(cursor);
    return cursor->at - cursor->first_frame_step < cursor->frame_count
               ? advance(cursor, cursor->at + 1)
               : move_frame(cursor, DRS_HISTORY_SAVE, cursor->at);
}

drs_history_action drs_history_rewind(drs_history_cursor *cursor)
{
    cursor->state_count = 1;
    return move_state(cursor, DRS_HISTORY_RESTORE, 1, true);
}

drs_history_action drs_history_next(drs_history_cursor *cursor)
{
    const int64_t end = cursor->plan->needs.steps;
    const bool saves = cursor->plan->states > 0, is_over = cursor->wanted < cursor->last;
    const bool keeps_end = saves && cursor->plan->needs.keeps_end;
    if (saves && cursor->state_count == 0)
        return save_state(cursor);
    if (cursor->at == end && !cursor->has_seen_end) {
        cursor->has_seen_end = true;
        if (keeps_end)
            return move_state(cursor, DRS_HISTORY_SAVE, 0, true);
    }
    const bool is_at_hand = cursor->at <= cursor->wanted && cursor->wanted <= cursor->at + cursor->plan->lead_steps;
    if (!cursor->has_seen_end && (!saves || is_over || is_at_hand))
        return advance(cursor, end);
    if (saves && !is_over && !is_at_hand)
        return approach(cursor);
    if (!is_over)
        return (drs_history_action){.verb = DRS_HISTORY_STEP_BACK, .step = cursor->wanted--};
    if (!keeps_end || cursor->has_restored_end)
        return (drs_history_action){.verb = DRS_HISTORY_DONE};
    cursor->has_restored_end = true;
    return move_state(cursor, DRS_HISTORY_RESTORE, 0, true);
}
