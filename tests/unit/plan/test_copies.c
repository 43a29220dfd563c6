/* The lists of copies of all columns fit together, and fill every halo and margin once. */
#include "plan/decompose/copies.h"
#include "support/testing.h"

static bool is_same_box(const drs_box *a, const drs_box *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* The next copy from `*next` on that goes that way between the column and `other`, or NULL. */
static const drs_copy *next_with(const drs_copy_list *list, const drs_site *other, bool is_outgoing, int *next)
{
    while (*next < list->copy_count) {
        const drs_copy *copy = &list->copies[(*next)++];
        if (copy->is_outgoing == is_outgoing && drs_site_is_same(&list->peers[copy->peer], other))
            return copy;
    }
    return NULL;
}

/* Returns the cells that the taker gets. */
static int64_t check_pair(const drs_problem *problem, const drs_plan *plan, const drs_site *giver,
                          const drs_site *taker)
{
    drs_copy_list given = drs_copy_list_make(problem, plan, giver), taken = drs_copy_list_make(problem, plan, taker);
    int64_t cells = 0;
    int next_given = 0, next_taken = 0;
    for (const drs_copy *in; (in = next_with(&taken, giver, false, &next_taken));) {
        const drs_copy *out = next_with(&given, taker, true, &next_given);
        assert_true(out && is_same_box(&in->to, &out->to) && is_same_box(&in->from, &out->from));
        const drs_box owned = drs_box_intersect(&in->from, &giver->owned);
        assert_true(is_same_box(&owned, &in->from));
        for (int axis = 0; axis < DRS_AXES; axis++)
            assert_int_equal(drs_wrap(in->to.low[axis], problem->grid.size[axis]), in->from.low[axis]);
        cells += drs_box_cells(&in->to);
    }
    assert_null(next_with(&given, taker, true, &next_given));
    drs_copy_list_release(&given);
    drs_copy_list_release(&taken);
    return cells;
}

static void check_columns(const drs_problem *problem, const drs_plan *plan)
{
    const int count = plan->ranks[0] * plan->ranks[1] * plan->ranks[2];
    for (int t = 0; t < count; t++) {
        const drs_site taker = drs_plan_site_of(problem, plan, t, 0);
        int64_t cells = 0;
        for (int g = 0; g < count; g++) {
            const drs_site giver = drs_plan_site_of(problem, plan, g, 0);
            cells += check_pair(problem, plan, &giver, &taker);
        }
        const int64_t own_plane = drs_box_extent(&taker.owned, 0) * drs_box_extent(&taker.owned, 1);
        const int64_t halos = drs_box_extent(&taker.held, 0) * drs_box_extent(&taker.held, 1) - own_plane;
        const int64_t planes = drs_box_extent(&taker.owned, 2), margins = drs_box_extent(&taker.held, 2) - planes;
        assert_int_equal(cells, own_plane * planes == 0 ? 0 : halos * planes + own_plane * margins);
    }
}

/* With more columns than cells along y, and halos wider than a column or than the grid. */
TEST(what_one_column_gives_another_takes_in_the_same_order)
{
    for (int periodic = 0; periodic < 8; periodic++)
        for (int64_t halo = 1; halo <= 9; halo *= 3) {
            const drs_problem problem = {
                .grid = {.dimensions = 3, .size = {7, 2, 8}, .periodic = {periodic & 1, periodic & 2, periodic & 4}}};
            const drs_plan plan = {.ranks = {2, 3, 3}, .devices = {1, 1, 1}, .halo = {halo, halo, halo + 1}};
            check_columns(&problem, &plan);
        }
}

TEST(corners_go_only_where_they_are_read)
{
    const drs_problem problem = {.grid = {.dimensions = 3, .size = {9, 9, 1}}};
    const drs_plan plan = {.ranks = {3, 3, 1}, .devices = {1, 1, 1}, .halo = {2, 2, 0}};
    const drs_site middle = drs_plan_site(&problem, &plan, (int[DRS_AXES]){1, 1, 0});
    drs_copy_list list = drs_copy_list_make(&problem, &plan, &middle);
    for (int corners = 0; corners < 2; corners++) {
        int64_t cells = 0;
        for (const drs_copy *copy = list.copies; copy < list.copies + list.copy_count; copy++) {
            const drs_copy part = drs_copy_within(&list, &middle, copy, &(drs_depth){{{1, 1}, {1, 1}}, corners});
            cells += drs_box_cells(&part.to);
        }
        assert_int_equal(cells, 2 * 4 * (3 + corners));
    }
    drs_copy_list_release(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_one_column_gives_another_takes_in_the_same_order),
                                       cmocka_unit_test(corners_go_only_where_they_are_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
