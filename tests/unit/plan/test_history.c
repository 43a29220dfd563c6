#include "plan/history/cursor.h"

#include "support/testing.h"

enum {
    STATE_FIELDS = 3,
    MOST_COPIES = 512
};

static drs_history_needs needs_of(int64_t steps, int64_t frame_fields, const int64_t room[DRS_TIERS], bool keeps_end)
{
    drs_history_needs needs = {.steps = steps,
                               .keeps_end = keeps_end,
                               .state_fields = STATE_FIELDS,
                               .frame_fields = frame_fields,
                               .most_bytes = INT64_MAX,
                               .step_s = 1};
    for (int tier = 0; tier < DRS_TIERS; tier++)
        needs.tiers[tier] = (drs_history_tier){.room_bytes = room[tier],
                                               .state_bytes = STATE_FIELDS,
                                               .frame_bytes = frame_fields,
                                               .state_s = 1.5 * tier,
                                               .frame_s = 0.5 * (double)(frame_fields * tier)};
    return needs;
}

/* Fields and copies hold the number of their step. Returns how many steps were taken. */
static int64_t play(const drs_history_plan *plan, int64_t first)
{
    int64_t fields[STATE_FIELDS] = {0}, copies[DRS_TIERS][MOST_COPIES], taken = 0, wanted = first;
    memset(copies, -1, sizeof copies);
    drs_history_cursor cursor = drs_history_begin(plan, first, 0);
    for (drs_history_action action; (action = drs_history_next(&cursor)).verb != DRS_HISTORY_DONE;) {
        const int64_t lead = action.verb == DRS_HISTORY_STEP_BACK ? action.step - cursor.at : 0;
        assert_in_range(lead, 0, plan->lead_steps);
        const bool is_whole = action.verb == DRS_HISTORY_ADVANCE || action.is_whole || lead > 0;
        for (int f = 0; f < (is_whole ? STATE_FIELDS : plan->needs.frame_fields); f++) {
            const int64_t copy = action.place.first_copy + f;
            if (action.verb == DRS_HISTORY_SAVE) {
                assert_in_range(copy, 0, drs_history_copies(plan, action.place.tier) - 1);
                assert_in_range(copy, 0, plan->bytes[action.place.tier] - 1);
                copies[action.place.tier][copy] = fields[f];
            } else if (action.verb == DRS_HISTORY_RESTORE) {
                fields[f] = copies[action.place.tier][copy];
            }
            assert_int_equal(fields[f] + lead, action.step);
            fields[f] = action.verb == DRS_HISTORY_ADVANCE ? cursor.at : fields[f];
        }
        taken += action.verb == DRS_HISTORY_ADVANCE ? cursor.at - action.step : lead;
        if (action.verb == DRS_HISTORY_STEP_BACK) {
            assert_int_equal(action.step, wanted--);
            assert_true(taken >= plan->needs.steps);
        }
    }
    assert_int_equal(wanted, -1);
    for (int f = 0; f < STATE_FIELDS && plan->needs.keeps_end; f++)
        assert_int_equal(fields[f], plan->needs.steps);
    drs_history_release(&cursor);
    return taken;
}

TEST(every_step_is_served_within_the_room_and_at_the_predicted_cost)
{
    for (int64_t steps = 1; steps < 200; steps += 1 + steps)
        for (int64_t code = 0; code < 360; code++) {
            const int64_t room[] = {code % 10 * 2, code / 10 % 3 * 4, code / 30 % 2 * 7};
            const drs_history_needs needs = needs_of(steps, 1 + code / 60 % 3, room, code >= 180);
            const drs_history_plan plan = drs_history_choose(&needs);
            assert_int_equal(plan.states > 0, room[0] / 3 + room[1] / 3 + room[2] / 3 > needs.keeps_end);
            if (plan.states == 0)
                continue;
            for (int tier = 0; tier < DRS_TIERS; tier++)
                assert_in_range(plan.bytes[tier], 0, room[tier]);
            assert_int_equal(play(&plan, steps) - steps, plan.repeated_steps);
            (void)play(&plan, code % (steps + 1) - 1);
        }
}

TEST(leads_serve_every_step_without_frames)
{
    for (int64_t steps = 9; steps < 200; steps += steps)
        for (int64_t code = 0; code < 40; code++) {
            drs_history_needs needs =
                needs_of(steps, 1, (int64_t[]){0, 6 + code % 5 * 3, code / 5 % 2 * 7}, code >= 20);
            needs.most_lead_steps = code / 10 % 2 ? 2 : 7;
            needs.call_s = 20;
            const drs_history_plan plan = drs_history_choose(&needs);
            assert_in_range(plan.lead_steps, 1, needs.most_lead_steps);
            const int64_t repeated = play(&plan, steps) - steps;
            assert_in_range(repeated, plan.repeated_steps * 0.7, plan.repeated_steps + steps);
            (void)play(&plan, code % (steps + 1) - 1);
        }
}

TEST(no_placement_of_states_saves_more_than_a_tenth_of_the_steps)
{
    enum {
        STEPS = 120,
        ROOM = 14
    };
    /* By the room above the latest state, and the distance from there. */
    static int64_t least[ROOM + 1][STEPS + 1];
    for (int room = 0; room + STATE_FIELDS <= ROOM; room++)
        for (int64_t distance = 1; distance <= STEPS; distance++) {
            int64_t *best = &least[room][distance];
            *best = distance + least[room][drs_max(distance - room - 1, 0)];
            for (int64_t passed = 1; passed <= distance && room >= STATE_FIELDS; passed++)
                *best =
                    drs_min(*best, passed + least[room - STATE_FIELDS][distance - passed] + least[room][passed - 1]);
            const drs_history_needs needs = needs_of(distance, 1, (int64_t[]){room + STATE_FIELDS, 0, 0}, false);
            assert_in_range(drs_history_choose(&needs).repeated_steps + (double)distance, *best, *best + *best / 10);
        }
}

TEST(the_longest_runs_are_planned)
{
    for (int64_t room = STATE_FIELDS; room < 10000000; room *= 60) {
        const drs_history_needs needs = needs_of(DRS_TURNING_STEP - 1, 1, (int64_t[]){room, room, 0}, false);
        assert_true(drs_history_choose(&needs).repeated_steps > (double)needs.steps / 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_step_is_served_within_the_room_and_at_the_predicted_cost),
                                       cmocka_unit_test(leads_serve_every_step_without_frames),
                                       cmocka_unit_test(no_placement_of_states_saves_more_than_a_tenth_of_the_steps),
                                       cmocka_unit_test(the_longest_runs_are_planned)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
