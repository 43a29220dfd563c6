#include "io/array_file.h"
#include "io/checksum.h"
#include "io/colour.h"
#include "support/testing.h"

#include <math.h>

TEST(checksum_adds_up_over_any_cut)
{
    const float values[] = {1, -2, 0, 0, 5.5F};
    const uint64_t whole = drs_checksum(values, sizeof(float), 0, 5);
    for (int cut = 0; cut <= 5; cut++)
        assert_int_equal(drs_checksum(values, 4, 0, cut) + drs_checksum(values + cut, 4, cut, 5 - cut), whole);
}

TEST(checksum_sees_each_bit_and_the_order)
{
    uint64_t values[] = {7, 9, 0};
    const uint64_t original = drs_checksum(values, 8, 0, 3);
    for (int bit = 0; bit < 3 * 64; bit++) {
        values[bit / 64] ^= (uint64_t)1 << bit % 64;
        assert_int_not_equal(drs_checksum(values, 8, 0, 3), original);
        values[bit / 64] ^= (uint64_t)1 << bit % 64;
    }
    assert_int_not_equal(drs_checksum((uint64_t[]){9, 7, 0}, 8, 0, 3), original);
    assert_int_not_equal(drs_checksum(values, 8, 0, 2), original);
}

/* CIE L*, which the maps are not built from. */
static double lightness(drs_colour colour)
{
    const double luminance = 0.2126 * pow(colour.red / 255.0, 2.2) + 0.7152 * pow(colour.green / 255.0, 2.2) +
                             0.0722 * pow(colour.blue / 255.0, 2.2);
    return 116 * cbrt(luminance) - 16;
}

TEST(colour_maps_change_lightness_evenly)
{
    for (int tenth = 0; tenth < 10; tenth++) {
        const double from = tenth / 10.0, to = from + 0.1;
        assert_float_equal(lightness(drs_colour_sequential(to)) - lightness(drs_colour_sequential(from)), 8, 2);
        assert_float_equal(lightness(drs_colour_diverging(from)) - lightness(drs_colour_diverging(to)), 6.8, 1.5);
        assert_float_equal(lightness(drs_colour_diverging(to)), lightness(drs_colour_diverging(-to)), 3);
    }
}

/* Parses from a block of exactly that length, so that the sanitizer sees any read past it. */
static drs_status parse_npy(const char *dictionary, size_t missing_bytes, drs_plain_layout *layout)
{
    char header[256] = "\x93NUMPY\x01";
    const size_t length = strlen(dictionary), bytes = 10 + length - missing_bytes;
    header[8] = (char)length;
    memcpy(header + 10, dictionary, length + 1);
    char *block = memcpy(malloc(bytes), header, bytes);
    const drs_status status = drs_npy_parse(block, bytes, layout, &err);
    free(block);
    return status;
}

TEST(npy_header_is_read_in_any_order_and_never_past_its_end)
{
    const char dictionary[] = "{\"shape\":(3L,4L),\"fortran_order\":True,\"descr\":\">i2\"}";
    drs_plain_layout layout;
    assert_ok(parse_npy(dictionary, 0, &layout));
    assert_string_equal(drs_shape_format(&layout.shape).text, "(3, 4)");
    assert_true(layout.is_fortran_order && layout.sample.is_swapped);
    assert_int_equal(drs_sample_element(layout.sample), DRS_INT16);
    for (size_t missing = 1; missing < sizeof dictionary + 9; missing++)
        assert_int_equal(parse_npy(dictionary, missing, &layout), DRS_BAD_INPUT);
}

TEST(bad_npy_headers_name_the_cause)
{
    static const char *const cases[][2] = {
        {"{'descr': '<c16', 'fortran_order': False, 'shape': (3,), }", "dtype '<c16'"},
        {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (3,), }", "dtype [("},
        {"{'descr': '|O', 'fortran_order': False, 'shape': (3,), }", "dtype '|O'"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-3,), }", "damaged"},
        {"{'descr': '<f4', 'shape': (3,), }", "damaged"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape'", "damaged"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        drs_plain_layout layout;
        assert_fails(parse_npy(cases[i][0], 0, &layout), DRS_BAD_INPUT, cases[i][1]);
    }
}

TEST(shape_whose_size_overflows_is_refused)
{
    drs_array_file file = {.shape = {3, {INT64_C(1) << 32, INT64_C(1) << 32, 1}}};
    assert_fails(drs_array_file_set_axes(&file, &err), DRS_BAD_INPUT, "too large");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksum_adds_up_over_any_cut),
        cmocka_unit_test(checksum_sees_each_bit_and_the_order),
        cmocka_unit_test(colour_maps_change_lightness_evenly),
        cmocka_unit_test(npy_header_is_read_in_any_order_and_never_past_its_end),
        cmocka_unit_test(bad_npy_headers_name_the_cause),
        cmocka_unit_test(shape_whose_size_overflows_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
