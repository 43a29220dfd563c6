#include "base/guard.h"
#include "support/testing.h"

#include <pthread.h>
#include <unistd.h>

static drs_guard guard;
static atomic_int stage;

static drs_status give_up(void *unused, drs_error *ignored)
{
    (void)unused, (void)ignored;
    drs_guard_escape("gave up after %d tries", 3);
}

/* Still at work for a while after the escape has begun. */
static drs_status dawdle(void *unused, drs_error *ignored)
{
    (void)unused, (void)ignored;
    stage = 1;
    while (!guard.has_escaped)
        usleep(100);
    usleep(50000);
    stage = 2;
    return DRS_OK;
}

static void *serve(void *unused)
{
    drs_error own;
    drs_guard_work(&guard, dawdle, unused, &own);
    return NULL;
}

TEST(an_escape_waits_for_work_under_way_and_stops_later_work)
{
    drs_guard_frame frame;
    static pthread_t worker;
    drs_guard_open(&guard);
    assert_true(drs_guard_enter(&frame, &guard));
    if (setjmp(frame.way_out) == 0) {
        pthread_create(&worker, NULL, serve, NULL);
        while (stage == 0)
            usleep(100);
        give_up(NULL, NULL);
    }
    assert_int_equal(stage, 2);
    assert_fails(drs_guard_leave(&frame, DRS_OK, &err), DRS_FAILED, "gave up after 3 tries");
    pthread_join(worker, NULL);
    stage = 0;
    assert_int_equal(drs_guard_work(&guard, dawdle, NULL, &err), DRS_FAILED);
    assert_int_equal(stage, 0);
    drs_guard_close(&guard);
}

TEST(the_escape_of_a_worker_fails_its_work_and_then_the_call)
{
    drs_guard_frame frame;
    drs_guard_open(&guard);
    stage = 0;
    assert_true(drs_guard_enter(&frame, &guard));
    if (setjmp(frame.way_out) == 0) {
        drs_guard_follow_workers();
        assert_int_equal(drs_guard_work(drs_guard_current(), give_up, NULL, &err), DRS_FAILED);
        stage = 1;
        drs_guard_follow_workers();
        stage = 2;
    }
    assert_int_equal(stage, 1);
    assert_fails(drs_guard_leave(&frame, DRS_OK, &err), DRS_FAILED, "gave up");
    assert_null(drs_guard_current());
    drs_guard_close(&guard);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_escape_waits_for_work_under_way_and_stops_later_work),
        cmocka_unit_test(the_escape_of_a_worker_fails_its_work_and_then_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
