/* cmocka with the headers that it needs, and checks of a drs_status. */
#ifndef DRS_TESTS_TESTING_H
#define DRS_TESTS_TESTING_H

#include "base/memory.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* For calls to fill in. */
static drs_error err __attribute__((unused));

static inline void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!text || !strstr(text, part)) {
        print_error("\"%s\" lacks \"%s\"\n", text ? text : "(null)", part);
        _fail(file, line);
    }
}

static inline void check_status(drs_status actual, drs_status expected, const char *part, const char *file, int line)
{
    if (actual != expected) {
        print_error("status %d, not %d: %s\n", actual, expected, err.message);
        _fail(file, line);
        abort(); /* not reached, but static analysis cannot tell */
    }
    check_contains(err.message, part, file, line);
}

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_ok(call) check_status(call, DRS_OK, "", __FILE__, __LINE__)
#define assert_fails(call, status, part) check_status(call, status, part, __FILE__, __LINE__)

/* Setup and teardown that give a test an empty folder as its state. It lies in the working folder, which unlike /tmp is
 * seldom in memory. */
static inline int make_folder(void **state)
{
    char name[] = "test-XXXXXX";
    *state = mkdtemp(name) ? realpath(name, NULL) : NULL;
    return !*state;
}

static inline int remove_entry(const char *path, const struct stat *found, int kind, struct FTW *place)
{
    (void)found, (void)kind, (void)place;
    return remove(path);
}

static inline int remove_folder(void **state)
{
    const int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

#define test_in_folder(name) cmocka_unit_test_setup_teardown(name, make_folder, remove_folder)

#endif
