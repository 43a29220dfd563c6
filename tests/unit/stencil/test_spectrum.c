#include "stencil/spectrum.h"
#include "support/testing.h"

#include <math.h>

enum {
    SIZE = 6
};

/* The companion matrix of the polynomial with these roots, with its rows in very different units. */
static double radius_of_roots(const double complex roots[SIZE])
{
    double complex polynomial[SIZE + 1] = {1};
    for (int r = 0; r < SIZE; r++)
        for (int i = r + 1; i > 0; i--)
            polynomial[i] -= roots[r] * polynomial[i - 1];
    double complex matrix[SIZE * SIZE] = {0};
    for (int i = 0; i < SIZE; i++) {
        matrix[(size_t)i * SIZE] = -polynomial[i + 1] * pow(1e5, i);
        if (i + 1 < SIZE)
            matrix[i * SIZE + i + 1] = 1e-5;
    }
    return drs_spectral_radius(matrix, SIZE);
}

TEST(the_radius_is_the_largest_root)
{
    assert_true(fabs(radius_of_roots((double complex[]){0.5, -1, 2 * I, 0.1, 3 - 4 * I, 0}) - 5) < 1e-12);
    assert_true(fabs(radius_of_roots((double complex[]){1, 1, I, -I, -1, 0.5}) - 1) < 1e-7);
}

TEST(a_cycle_converges_and_infinity_does_not_hang)
{
    assert_true(fabs(drs_spectral_radius((double complex[]){0, 0, 1, 1, 0, 0, 0, 1, 0}, 3) - 1) < 1e-14);
    assert_true(isnan(drs_spectral_radius((double complex[]){1, INFINITY, 1, 1}, 2)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_radius_is_the_largest_root),
        cmocka_unit_test(a_cycle_converges_and_infinity_does_not_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
