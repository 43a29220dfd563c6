#include "support/testing.h"

#include "device/device.h"

#include <math.h>
#include <semaphore.h>

typedef struct {
    drs_device *devices[2];
    drs_queue *queues[2]; /* one on each device */
    drs_event *events[2];
} pair;

static int open_pair(void **state)
{
    pair *p = *state = drs_allocate(1, sizeof *p);
    setenv("DRSOLVE_SHUFFLE", "5", 1);
    for (int i = 0; i < 2; i++) {
        assert_ok(drs_device_open_cpu(1, &p->devices[i], &err));
        assert_ok(drs_queue_create(p->devices[i], false, &p->queues[i], &err));
        assert_ok(drs_event_create(p->devices[i], &p->events[i], &err));
    }
    return 0;
}

static int close_pair(void **state)
{
    pair *p = *state;
    for (int i = 0; i < 2; i++) {
        drs_event_destroy(p->events[i]);
        drs_queue_destroy(p->queues[i]);
        drs_device_close(p->devices[i]);
    }
    free(p);
    return 0;
}

TEST(the_budget_counts_field_buffers_only)
{
    drs_device *device = ((pair *)*state)->devices[0];
    void *large = NULL, *other = NULL;
    drs_device_set_budget(device, 7 << 20);
    assert_ok(drs_device_allocate(device, 3 << 20, &other, &err));
    assert_ok(drs_device_allocate(device, 4 << 20, &large, &err));
    assert_int_equal((uintptr_t)large % 256, 0);
    assert_true(isnan(*(float *)large) && isnan(((double *)large)[(4 << 20) / sizeof(double) - 1]));
    assert_fails(drs_device_allocate(device, 1, &other, &err), DRS_FAILED, "budget of 7340032");
    assert_ok(drs_device_allocate_private(device, 100, &other, &err));
    drs_device_free(device, large);
    assert_ok(drs_device_allocate(device, 1, &other, &err));
    assert_int_equal(drs_device_peak_bytes(device), 7 << 20);
    drs_device_set_budget(device, 4 << 20);
    assert_int_equal(drs_device_peak_bytes(device), (3 << 20) + 1);
}

/* Each copy needs the one before, which ran on the other queue, and the same two events are recorded over and over. */
TEST(events_order_the_queues_of_two_devices)
{
    const pair *p = *state;
    int chain[200] = {42};
    for (int i = 1; i < 200; i++) {
        assert_ok(drs_queue_wait(p->queues[i % 2], p->events[1 - i % 2], &err));
        assert_ok(drs_queue_copy(p->queues[i % 2], &chain[i], &chain[i - 1], sizeof(int), &err));
        assert_ok(drs_queue_clear(p->queues[i % 2], &chain[i - 1], sizeof(int), &err));
        assert_ok(drs_queue_record(p->queues[i % 2], p->events[i % 2], &err));
    }
    assert_ok(drs_queue_drain(p->queues[1], &err));
    assert_memory_equal(chain, ((int[200]){[199] = 42}), sizeof chain);
}

static drs_status hold(void *gate, drs_error *failure)
{
    (void)failure;
    sem_wait(*(sem_t **)gate);
    return DRS_OK;
}

TEST(a_held_queue_holds_up_only_its_own_events)
{
    const pair *p = *state;
    sem_t gate, *argument = &gate;
    drs_event *start = NULL;
    bool done = false;
    double seconds = 0;
    sem_init(&gate, 0, 0);
    assert_ok(drs_event_create(p->devices[0], &start, &err));
    assert_ok(drs_event_test(start, &done, &err));
    assert_true(done);
    assert_ok(drs_queue_record(p->queues[0], start, &err));
    drs_queue_call(p->queues[0], hold, &argument, sizeof argument);
    assert_ok(drs_queue_record(p->queues[0], p->events[0], &err));
    assert_ok(drs_queue_drain(p->queues[1], &err));
    assert_ok(drs_event_test(p->events[0], &done, &err));
    sem_post(&gate);
    assert_false(done);
    assert_ok(drs_queue_drain(p->queues[0], &err));
    assert_ok(drs_event_seconds(start, p->events[0], &seconds, &err));
    assert_true(seconds > 0);
    drs_event_destroy(start);
}

static drs_status refuse(void *argument, drs_error *failure)
{
    return DRS_FAIL(failure, DRS_BAD_INPUT, "%s", (char *)argument);
}

TEST(a_failure_skips_all_work_that_follows_from_it)
{
    const pair *p = *state;
    int values[2] = {1, 1};
    drs_queue_call(p->queues[0], refuse, "first", 6);
    drs_queue_call(p->queues[0], refuse, "second", 7);
    assert_ok(drs_queue_clear(p->queues[0], &values[0], sizeof(int), &err));
    assert_ok(drs_queue_record(p->queues[0], p->events[0], &err));
    assert_ok(drs_queue_wait(p->queues[1], p->events[0], &err));
    assert_ok(drs_queue_clear(p->queues[1], &values[1], sizeof(int), &err));
    assert_fails(drs_queue_drain(p->queues[1], &err), DRS_BAD_INPUT, "first");
    assert_fails(drs_event_test(p->events[0], &(bool){false}, &err), DRS_BAD_INPUT, "first");
    assert_true(values[0] == 1 && values[1] == 1);
}

#define test_on_pair(name) cmocka_unit_test_setup_teardown(name, open_pair, close_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_pair(the_budget_counts_field_buffers_only),
        test_on_pair(events_order_the_queues_of_two_devices),
        test_on_pair(a_held_queue_holds_up_only_its_own_events),
        test_on_pair(a_failure_skips_all_work_that_follows_from_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
