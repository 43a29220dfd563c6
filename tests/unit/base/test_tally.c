#include "base/tally.h"
#include "support/testing.h"

#include <float.h>
#include <math.h>

static drs_tally tally_of(const double *values, size_t count)
{
    drs_tally tally = {0};
    for (size_t i = 0; i < count; i++)
        drs_tally_add(&tally, values[i]);
    return tally;
}

static void assert_same_bits(double actual, double expected)
{
    assert_memory_equal(&actual, &expected, sizeof actual);
}

TEST(sums_are_exact_and_rounded_once)
{
    static const struct {
        double values[4], sum;
    } cases[] = {
        {{0}, 0},
        {{1e308, 1, -1e308}, 1},
        {{DBL_MAX, DBL_TRUE_MIN, -DBL_MAX}, DBL_TRUE_MIN},
        {{DBL_MAX, DBL_MAX, -DBL_MAX}, DBL_MAX},
        {{DBL_MAX, DBL_MAX}, INFINITY},
        {{DBL_MAX, 0x1p970}, INFINITY},
        {{DBL_MAX, 0x1p970, -DBL_TRUE_MIN}, DBL_MAX},
        {{DBL_TRUE_MIN, DBL_TRUE_MIN, DBL_TRUE_MIN}, 3 * DBL_TRUE_MIN},
        {{DBL_MIN, -DBL_TRUE_MIN}, 0x0.fffffffffffffp-1022},
        {{1, 0x1p-53}, 1},                                /* a tie goes to even */
        {{1 + 0x1p-52, 0x1p-53}, 1 + 0x1p-51},            /* likewise */
        {{1, 0x1p-53, DBL_TRUE_MIN}, 1 + 0x1p-52},        /* just above a tie */
        {{1 + 0x1p-52, 0x1p-53, -0x1p-900}, 1 + 0x1p-52}, /* just below one */
        {{INFINITY, -DBL_MAX}, INFINITY},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        drs_tally tally = {0}, negated = {0};
        for (int v = 0; v < 4; v++) {
            drs_tally_add(&tally, cases[i].values[v]);
            drs_tally_add(&negated, -cases[i].values[3 - v]);
        }
        assert_same_bits(drs_tally_sum(&tally), cases[i].sum);
        assert_same_bits(drs_tally_sum(&negated), 0 - cases[i].sum);
    }
}

TEST(any_grouping_equals_integer_arithmetic)
{
    unsigned short seed[3] = {1, 2, 3};
    for (int scale = -1074; scale < 900; scale += 37) {
        __int128 exact = 0;
        drs_tally whole = {0}, parts[3] = {0};
        for (int i = 0; i < 500; i++) {
            const int64_t mantissa = jrand48(seed) * (1 << 21) + nrand48(seed) % (1 << 21);
            const int shift = (int)(nrand48(seed) % 60);
            exact += mantissa * ((__int128)1 << shift);
            drs_tally_add(&whole, ldexp((double)mantissa, scale + shift));
            drs_tally_add(&parts[nrand48(seed) % 3], ldexp((double)mantissa, scale + shift));
        }
        drs_tally_merge(&parts[2], &parts[0]);
        drs_tally_merge(&parts[2], &parts[1]);
        assert_same_bits(drs_tally_sum(&whole), ldexp((double)exact, scale));
        assert_same_bits(drs_tally_sum(&parts[2]), ldexp((double)exact, scale));
        assert_same_bits(drs_tally_min(&parts[2]), drs_tally_min(&whole));
        assert_same_bits(drs_tally_max(&parts[2]), drs_tally_max(&whole));
    }
}

TEST(full_bins_carry)
{
    const drs_tally full = {.bins = {[34] = INT64_C(1) << 62}}; /* 2^76 */
    drs_tally tally = full;
    for (int i = 0; i < 3; i++)
        drs_tally_merge(&tally, &full);
    assert_same_bits(drs_tally_sum(&tally), 0x1p78);

    tally = full;
    drs_tally_add(&tally, 0x1p40);
    assert_in_range(tally.bins[34], 0, UINT32_MAX);
    assert_same_bits(drs_tally_sum(&tally), 0x1p76 + 0x1p40);
}

TEST(extremes_order_zeros_and_infinities)
{
    const drs_tally zeros = tally_of((double[]){0.0, -0.0, 0.0}, 3);
    assert_same_bits(drs_tally_min(&zeros), -0.0);
    assert_same_bits(drs_tally_max(&zeros), 0.0);

    const drs_tally negative = tally_of((double[]){-2, -3, -1}, 3);
    assert_same_bits(drs_tally_min(&negative), -3);
    assert_same_bits(drs_tally_max(&negative), -1);

    const drs_tally infinite = tally_of((double[]){INFINITY, 1, -INFINITY}, 3);
    assert_same_bits(drs_tally_min(&infinite), -INFINITY);
    assert_same_bits(drs_tally_max(&infinite), INFINITY);
    assert_true(isnan(drs_tally_sum(&infinite)));
}

TEST(a_nan_spreads_through_a_merge)
{
    drs_tally tally = tally_of((double[]){1}, 1);
    const drs_tally other = tally_of((double[]){2, NAN}, 2);
    drs_tally_merge(&tally, &other);
    assert_true(isnan(drs_tally_sum(&tally)) && isnan(drs_tally_min(&tally)) && isnan(drs_tally_max(&tally)));
}

TEST(totals_of_floats_equal_tallies)
{
    static const float cases[][3] = {{FLT_TRUE_MIN, FLT_MAX, -FLT_MAX},
                                     {-FLT_MAX, -FLT_MAX, -FLT_MAX},
                                     {1, -3, -FLT_TRUE_MIN},
                                     {-FLT_TRUE_MIN, 0, -FLT_MIN},
                                     {INFINITY, 1, INFINITY},
                                     {1, -INFINITY, 1},
                                     {INFINITY, 0, -INFINITY},
                                     {0, NAN, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        /* One value is added, one is merged, and one comes from another rank. */
        int64_t words[2][2 * DRS_TALLY_BINS] = {0};
        const drs_totals totals = {DRS_FLOAT32, words[0]}, other = {DRS_FLOAT32, words[1]};
        const drs_tally second = tally_of((double[]){cases[i][1]}, 1);
        drs_tally carried = {0};
        drs_tally_merge(&carried, &second);
        drs_totals_add(totals, 1, cases[i][0]);
        drs_totals_merge(totals, 1, &carried);
        drs_totals_add(other, 1, cases[i][2]);
        drs_totals_carry(totals, 2);
        drs_totals_carry(other, 2);
        for (int64_t word = 0; word < 2 * drs_totals_words(DRS_FLOAT32); word++)
            words[0][word] += words[1][word];
        const drs_tally whole = tally_of((double[]){cases[i][0], cases[i][1], cases[i][2]}, 3);
        assert_same_bits(drs_totals_round(totals, 1), drs_tally_sum(&whole));
        assert_same_bits(drs_totals_round(totals, 0), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_are_exact_and_rounded_once),        cmocka_unit_test(totals_of_floats_equal_tallies),
        cmocka_unit_test(any_grouping_equals_integer_arithmetic), cmocka_unit_test(full_bins_carry),
        cmocka_unit_test(extremes_order_zeros_and_infinities),    cmocka_unit_test(a_nan_spreads_through_a_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
