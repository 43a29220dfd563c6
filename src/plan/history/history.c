#include "plan/history/history.h"

#include "base/memory.h"
#include "stencil/map.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_STATES = 256 /* frames take the rest of the room */
};

static int64_t slow_states(const drs_history_plan *plan)
{
    return plan->slow_states[DRS_TIER_HOST] + plan->slow_states[DRS_TIER_DISK];
}

/* Of that many, and the last step's. */
static int64_t states_on_top(const drs_history_plan *plan, int64_t states)
{
    return drs_max(states + plan->needs.keeps_end - slow_states(plan), 0);
}

/* On a full stack, the frames need not follow the state. */
static int64_t free_frames(const drs_history_plan *plan, int64_t states)
{
    return states < plan->states && states_on_top(plan, states) > 0 ? plan->needs.tiers[plan->top].free_frames : 0;
}

int64_t drs_history_frames(const drs_history_plan *plan, int64_t states)
{
    if (plan->lead_steps > 0)
        return plan->lead_steps;
    const drs_history_tier *top = &plan->needs.tiers[plan->top];
    const int64_t room_bytes = plan->bytes[plan->top] - states_on_top(plan, states) * top->state_bytes;
    return drs_min(room_bytes / top->frame_bytes + free_frames(plan, states), plan->needs.steps);
}

/* How many steps, from that of the latest state on, can be served if none is taken more than `passes` times. With R for
 * this, R(k, p) = R(k, p - 1) + R(k + 1, p). It stops counting at `enough`. */
static int64_t servable(const drs_history_plan *plan, int64_t states, int64_t passes, int64_t enough)
{
    double count = 0, ways = 1;
    for (int64_t more = 0; states + more <= plan->states + 1 && ways > 0 && count < (double)enough; more++) {
        const int64_t frames = drs_history_frames(plan, drs_min(states + more, plan->states));
        count += ways * (double)(frames + 1 + (states + more <= plan->states));
        ways = ways * (double)(more + passes - 1) / (double)(more + 1);
    }
    return llround(fmin(count, (double)enough));
}

int64_t drs_history_next_state(const drs_history_plan *plan, int64_t states, int64_t distance)
{
    const int64_t count = distance + 1;
    /* Two passes with all the frames beat two with a state among them, unless that would lose the free ones. */
    const int64_t passes = free_frames(plan, states) > 0 ? 1 : 2;
    if (states == plan->states || distance <= passes * (drs_history_frames(plan, states) + 1))
        return 0;
    int64_t too_few = 1, enough = 2;
    for (; servable(plan, states, enough, count) < count; enough *= 2)
        too_few = enough;
    while (enough - too_few > 1) {
        const int64_t middle = (too_few + enough) / 2;
        *(servable(plan, states, middle, count) < count ? &too_few : &enough) = middle;
    }
    return drs_max(drs_min(servable(plan, states, too_few, count), count - servable(plan, states + 1, too_few, count)),
                   1);
}

drs_history_place drs_history_state_place(const drs_history_plan *plan, int64_t state)
{
    drs_tier tier = DRS_TIER_DISK;
    state -= !plan->needs.keeps_end;
    for (; tier > plan->top && state >= plan->slow_states[tier]; tier--)
        state -= plan->slow_states[tier];
    return (drs_history_place){tier, state * plan->needs.state_fields};
}

drs_history_place drs_history_frame_place(const drs_history_plan *plan, int64_t states, int64_t frame)
{
    return (drs_history_place){plan->top, states_on_top(plan, states) * plan->needs.state_fields +
                                              frame * plan->needs.frame_fields};
}

int64_t drs_history_copies(const drs_history_plan *plan, drs_tier tier)
{
    int64_t most = plan->slow_states[tier] * plan->needs.state_fields;
    for (int64_t states = 1; states <= plan->states && tier == plan->top; states++)
        most = drs_max(
            most, drs_history_frame_place(plan, states, plan->lead_steps > 0 ? 0 : drs_history_frames(plan, states))
                      .first_copy);
    return most;
}

typedef struct {
    double steps, seconds;
} cost;

/* A schedule has few distinct parts, so each is worked out once. */
typedef struct {
    const drs_history_plan *plan;
    drs_map numbers;
    cost *costs;
    int64_t peak_bytes; /* on the top tier */
} forecast;

static double state_s(const drs_history_plan *plan, int64_t state)
{
    return plan->needs.tiers[drs_history_state_place(plan, state).tier].state_s;
}

/* Each pass from the latest state ends with as many frames as fit. */
static cost cost_without_more_states(forecast *self, int64_t states, int64_t distance)
{
    const drs_history_plan *plan = self->plan;
    const drs_history_tier *top = &plan->needs.tiers[plan->top];
    const int64_t frames = drs_min(drs_history_frames(plan, states), drs_max(distance - 1, 0));
    self->peak_bytes = drs_max(self->peak_bytes, states_on_top(plan, states) * top->state_bytes +
                                                     drs_max(frames - free_frames(plan, states), 0) * top->frame_bytes);
    const double passes = (double)drs_divide_up(distance, frames + 1), length = (double)distance;
    return (cost){passes * (length - (passes - 1) * (double)(frames + 1) / 2),
                  length * plan->needs.call_s + passes * state_s(plan, states) + 2 * (length - passes) * top->frame_s};
}

/* Each pass from the latest state stops a whole lead short, and the last needs only the state. */
static cost cost_with_leads(forecast *self, int64_t states, int64_t distance)
{
    const drs_history_plan *plan = self->plan;
    self->peak_bytes =
        drs_max(self->peak_bytes, states_on_top(plan, states) * plan->needs.tiers[plan->top].state_bytes);
    const int64_t whole_passes = distance / (plan->lead_steps + 1);
    const double passes = (double)whole_passes, lead = (double)plan->lead_steps;
    const double rest = (double)distance - passes * (lead + 1);
    const double advanced = passes * ((double)distance - lead - (passes - 1) * (lead + 1) / 2);
    return (cost){advanced + passes * lead * (lead + 1) / 2 + rest * (rest + 1) / 2,
                  passes * (plan->needs.call_s + state_s(plan, states))};
}

static cost cost_of(forecast *self, int64_t states, int64_t distance)
{
    const drs_history_plan *plan = self->plan;
    const int64_t key[] = {states, distance};
    const int known = drs_map_get(&self->numbers, key, sizeof key);
    if (known != DRS_MAP_ABSENT)
        return self->costs[known];
    cost sum = {0};
    for (int64_t passed; (passed = drs_history_next_state(plan, states, distance)) > 0; distance = passed - 1) {
        const cost later = cost_of(self, states + 1, distance - passed);
        sum.steps += (double)passed + later.steps;
        sum.seconds += plan->needs.call_s + state_s(plan, states + 1) + later.seconds + state_s(plan, states);
    }
    const cost rest = (plan->lead_steps > 0 ? cost_with_leads : cost_without_more_states)(self, states, distance);
    sum = (cost){sum.steps + rest.steps, sum.seconds + rest.seconds};
    self->costs = drs_grow(self->costs, self->numbers.count, sizeof sum);
    self->costs[self->numbers.count] = sum;
    drs_map_insert(&self->numbers, key, sizeof key, (int)self->numbers.count);
    return sum;
}

/* Returns how much of the top tier the schedule uses. */
static int64_t predict(drs_history_plan *plan)
{
    const drs_history_needs *needs = &plan->needs;
    forecast self = {.plan = plan, .costs = drs_grow(NULL, 0, sizeof(cost))};
    const cost all = cost_of(&self, 1, needs->steps);
    plan->repeated_steps = all.steps - (double)needs->steps;
    plan->extra_s = plan->repeated_steps * needs->step_s + all.seconds + state_s(plan, 1) +
                    (needs->keeps_end ? 2 * state_s(plan, 0) : 0);
    for (int tier = 0; tier < DRS_TIERS; tier++)
        plan->extra_s += (double)plan->bytes[tier] * needs->tiers[tier].reserve_s_per_byte;
    drs_map_release(&self.numbers);
    free(self.costs);
    return self.peak_bytes;
}

/* Gives the top tier that room, and returns how much of it is used. The last states that fit may leave too few frames.
 */
static int64_t fill(drs_history_plan *plan, int64_t room_bytes)
{
    const int64_t on_top = room_bytes / plan->needs.tiers[plan->top].state_bytes;
    plan->bytes[plan->top] = room_bytes;
    plan->states = drs_min(slow_states(plan) + on_top - plan->needs.keeps_end, MOST_STATES);
    int64_t used_bytes = plan->states > 0 ? predict(plan) : 0;
    for (drs_history_plan fewer = *plan; --fewer.states > 0; *plan = fewer) {
        const int64_t bytes = predict(&fewer);
        if (fewer.extra_s >= plan->extra_s)
            break;
        used_bytes = bytes;
    }
    return used_bytes;
}

/* Returns whether there is room for them below the top tier. */
static bool place_slow_states(drs_history_plan *plan, int64_t count, int64_t *allowed_bytes)
{
    for (int tier = (int)plan->top + 1; tier < DRS_TIERS; tier++) {
        const drs_history_tier *own = &plan->needs.tiers[tier];
        plan->slow_states[tier] = drs_min(count, drs_min(own->room_bytes, *allowed_bytes) / own->state_bytes);
        plan->bytes[tier] = plan->slow_states[tier] * own->state_bytes;
        *allowed_bytes -= plan->bytes[tier];
        count -= plan->slow_states[tier];
    }
    return count == 0;
}

/* Room that takes time to reserve may be better left alone. */
static void try_rooms(drs_history_plan plan, int64_t room_bytes, drs_history_plan *best)
{
    const drs_history_tier *top = &plan.needs.tiers[plan.top];
    for (double last_s = INFINITY;; room_bytes = room_bytes / 3 * 2) {
        drs_history_plan tight = plan;
        const int64_t used_bytes = fill(&plan, room_bytes);
        (void)fill(&tight, used_bytes);
        if (tight.states > 0 && tight.extra_s <= plan.extra_s) {
            plan = tight;
            room_bytes = used_bytes;
        }
        if (plan.states < 1 || plan.extra_s >= last_s)
            return;
        if (best->states == 0 || plan.extra_s < best->extra_s)
            *best = plan;
        last_s = top->reserve_s_per_byte > 0 ? plan.extra_s : 0;
    }
}

static drs_history_plan choose_tiers(const drs_history_needs *needs, int64_t lead_steps)
{
    drs_history_plan best = {.needs = *needs};
    for (drs_tier top = 0; top < (int)DRS_TIERS && needs->frame_fields > 0; top++)
        for (int64_t slow = 0; slow <= MOST_STATES && needs->tiers[top].room_bytes > 0; slow += 1 + slow / 4) {
            drs_history_plan plan = {.needs = *needs, .top = top, .lead_steps = lead_steps};
            int64_t allowed_bytes = needs->most_bytes;
            if (!place_slow_states(&plan, slow, &allowed_bytes) ||
                (best.states > 0 && slow > 0 && (double)slow * state_s(&plan, slow - needs->keeps_end) > best.extra_s))
                break;
            try_rooms(plan, drs_min(needs->tiers[top].room_bytes, allowed_bytes), &best);
        }
    return best;
}

drs_history_plan drs_history_choose(const drs_history_needs *needs)
{
    drs_history_plan best = choose_tiers(needs, 0);
    for (int64_t lead_steps = drs_min(needs->most_lead_steps, needs->steps); lead_steps > 0; lead_steps /= 2) {
        const drs_history_plan plan = choose_tiers(needs, lead_steps);
        if (plan.extra_s < best.extra_s)
            best = plan;
    }
    return best;
}
