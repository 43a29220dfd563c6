#include "base/box.h"
#include "support/testing.h"

static const drs_box awkward = {{-3, 2, 5}, {8, 9, 10}}; /* 11 by 7 by 5 */

static int count_pieces(const drs_box *whole, int64_t most_cells, const int64_t *grain)
{
    int count = 0;
    for (drs_pieces pieces = drs_pieces_begin(whole, most_cells, grain); drs_pieces_next(&pieces);)
        count++;
    return count;
}

static void check_cover(int64_t most_cells, const int64_t *grain)
{
    int visits[5][7][11] = {{{0}}};
    for (drs_pieces pieces = drs_pieces_begin(&awkward, most_cells, grain); drs_pieces_next(&pieces);) {
        const drs_box piece = pieces.piece, inside = drs_box_intersect(&piece, &awkward);
        assert_in_range(drs_box_cells(&piece), 1, drs_max(most_cells, 1));
        assert_memory_equal(&piece, &inside, sizeof piece);
        for (int64_t k = piece.low[2]; k < piece.high[2]; k++)
            for (int64_t j = piece.low[1]; j < piece.high[1]; j++)
                for (int64_t i = piece.low[0]; i < piece.high[0]; i++)
                    visits[k - awkward.low[2]][j - awkward.low[1]][i - awkward.low[0]]++;
    }
    for (int cell = 0; cell < 5 * 7 * 11; cell++)
        assert_int_equal(visits[cell / 77][cell / 11 % 7][cell % 11], 1);
}

TEST(pieces_are_bounded_and_hold_each_cell_once)
{
    for (int64_t most_cells = 0; most_cells < 500; most_cells++) {
        check_cover(most_cells, NULL);
        check_cover(most_cells, (int64_t[]){4, 3, 2});
        check_cover(most_cells, (int64_t[]){64, 1, 4});
    }
}

TEST(pieces_are_as_large_as_they_may_be)
{
    assert_int_equal(count_pieces(&awkward, INT64_MAX, NULL), 1);
    assert_int_equal(count_pieces(&awkward, 154, NULL), 3);
    assert_int_equal(count_pieces(&awkward, 76, NULL), 2 * 5);
    assert_int_equal(count_pieces(&awkward, 4, NULL), 3 * 7 * 5);
    assert_int_equal(count_pieces(&awkward, 1000, (int64_t[]){4, 3, 2}), 1);
}

TEST(cuts_fall_between_grains)
{
    const int64_t grain[DRS_AXES] = {4, 3, 2};
    for (int64_t most_cells = 24; most_cells < 500; most_cells++)
        for (drs_pieces pieces = drs_pieces_begin(&awkward, most_cells, grain); drs_pieces_next(&pieces);)
            for (int axis = 0; axis < DRS_AXES; axis++)
                assert_true(pieces.piece.low[axis] == awkward.low[axis] || pieces.piece.low[axis] % grain[axis] == 0);
}

TEST(an_empty_box_has_no_pieces)
{
    assert_int_equal(count_pieces(&(drs_box){{0, 4, 0}, {9, 4, 9}}, 10, NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_are_bounded_and_hold_each_cell_once),
        cmocka_unit_test(pieces_are_as_large_as_they_may_be),
        cmocka_unit_test(cuts_fall_between_grains),
        cmocka_unit_test(an_empty_box_has_no_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
