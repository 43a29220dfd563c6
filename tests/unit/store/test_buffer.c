#include "support/testing.h"

#include "base/host.h"
#include "store/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

TEST(every_page_is_resident_and_counted)
{
    const int64_t page = sysconf(_SC_PAGESIZE), rounded = (70 << 20) + page;
    drs_host_usage usage = {0};
    drs_buffer large, empty;
    assert_ok(drs_buffer_create((70 << 20) + 1, 0, &usage, &large, &err));
    assert_ok(drs_buffer_create(0, DRS_ANY_NODE, &usage, &empty, &err));
    assert_int_equal(large.bytes, rounded);
    unsigned char *resident = drs_allocate((size_t)(rounded / page), 1);
    assert_int_equal(mincore(large.data, (size_t)rounded, resident), 0);
    for (int64_t i = 0; i < rounded / page; i++)
        assert_true(resident[i] & 1);
    free(resident);
    drs_buffer_destroy(&large);
    drs_buffer_destroy(&large);
    assert_int_equal(usage.bytes, page);
    assert_int_equal(usage.peak_bytes, rounded + page);
    drs_buffer_destroy(&empty);
}

TEST(an_impossible_size_is_refused)
{
    drs_buffer buffer;
    assert_fails(drs_buffer_create(INT64_MAX, DRS_ANY_NODE, NULL, &buffer, &err), DRS_FAILED, "host_memory");
    assert_null(buffer.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_page_is_resident_and_counted),
        cmocka_unit_test(an_impossible_size_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
