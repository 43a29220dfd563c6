#include "base/child.h"
#include "support/testing.h"

TEST(a_program_gets_its_words_as_they_are_and_may_print_much)
{
    char *output = NULL;
    assert_true(drs_child_run((const char *[]){"printf", "%s%100000s", "$HOME; *", "x", NULL}, &output));
    assert_int_equal(strlen(output), 100008);
    assert_memory_equal(output, "$HOME; * ", 9);
    free(output);
}

TEST(a_program_that_fails_or_is_missing_says_why)
{
    char *output = NULL;
    assert_false(drs_child_run((const char *[]){"sh", "-c", "echo broken >&2; exit 3", NULL}, &output));
    assert_string_equal(output, "broken\n");
    free(output);
    assert_false(drs_child_run((const char *[]){"no-such-program", NULL}, &output));
    assert_contains(output, "no-such-program: No such file");
    free(output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_gets_its_words_as_they_are_and_may_print_much),
        cmocka_unit_test(a_program_that_fails_or_is_missing_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
