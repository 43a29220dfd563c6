/* Each test runs twice: with io_uring where the system has it, and with io_uring refused. */
#include "support/resource_limits.h"
#include "support/testing.h"

#include "base/host.h"
#include "store/buffer.h"
#include "store/scratch.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <liburing.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB (INT64_C(1) << 20)

enum {
    PAGE = DRS_SCRATCH_ALIGNMENT
};

/* The functions below take the place of the libraries' own, to play a system that refuses things. */
static bool refuses_ring, is_like_nfs;
static _Atomic bool cuts_transfers;

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

int io_uring_queue_init(unsigned entries, struct io_uring *ring, unsigned flags)
{
    return refuses_ring ? -EPERM : REAL(io_uring_queue_init)(entries, ring, flags);
}

/* The request's own length is left alone, as by a kernel that moves less than it was asked to. */
int io_uring_submit_and_wait(struct io_uring *ring, unsigned wait_nr)
{
    static struct iovec shortened[256];
    for (unsigned i = ring->sq.sqe_head; cuts_transfers && i != ring->sq.sqe_tail; i++) {
        struct io_uring_sqe *entry = &ring->sq.sqes[i & *ring->sq.kring_mask];
        struct iovec *memory = &shortened[i % 256];
        *memory = *(struct iovec *)(uintptr_t)entry->addr;
        memory->iov_len = memory->iov_len > MIB ? MIB + 512 : memory->iov_len;
        entry->addr = (uintptr_t)memory;
    }
    return REAL(io_uring_submit_and_wait)(ring, wait_nr);
}

ssize_t preadv(int fd, const struct iovec *iovec, int count, off_t offset)
{
    (void)count;
    const ssize_t moved =
        pread(fd, iovec->iov_base, cuts_transfers && iovec->iov_len > MIB ? MIB + PAGE : iovec->iov_len, offset);
    return cuts_transfers && moved > MIB ? MIB + 100 : moved;
}

int fallocate(int fd, int mode, off_t offset, off_t len)
{
    errno = EOPNOTSUPP;
    return is_like_nfs ? -1 : REAL(fallocate)(fd, mode, offset, len);
}

int open(const char *file, int oflag, ...)
{
    errno = EOPNOTSUPP;
    return is_like_nfs && (oflag & O_TMPFILE) == O_TMPFILE ? -1 : openat(AT_FDCWD, file, oflag, 0600);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    errno = EINVAL;
    return is_like_nfs && fcntl(fd, F_GETFL) & O_DIRECT ? -1 : REAL(pwrite)(fd, buf, n, offset);
}

static drs_scratch *create(const char *parent, int folder_count, int64_t bytes)
{
    drs_arena arena = {0};
    const char *folders[3];
    for (int i = 0; i < folder_count; i++)
        folders[i] = drs_arena_adopt(&arena, drs_format("%s/new/disk %d", parent, i));
    drs_scratch *scratch = NULL;
    assert_ok(drs_scratch_create(folders, folder_count, bytes, true, &scratch, &err));
    drs_arena_release(&arena);
    return scratch;
}

/* The descriptor of the scratch file whose folder's path has this part. */
static int find_file(const char *part)
{
    for (int descriptor = 3; descriptor < 100; descriptor++) {
        char link[32], target[4096] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, part))
            return descriptor;
    }
    return -1;
}

/* Writes three uneven ranges that cross stripes, and reads them back in two others. The last page is never written. */
static void check_round_trip(drs_scratch *scratch, int64_t bytes)
{
    const int64_t cuts[] = {0, PAGE, bytes / 2 / PAGE * PAGE, bytes - PAGE}, middle = bytes / 3 / PAGE * PAGE;
    drs_buffer written, read;
    assert_ok(drs_buffer_create(bytes, DRS_ANY_NODE, NULL, &written, &err));
    assert_ok(drs_buffer_create(bytes, DRS_ANY_NODE, NULL, &read, &err));
    for (int64_t i = 0; i < cuts[3] / 8; i++)
        ((int64_t *)written.data)[i] = i + 1;
    memset(read.data, 0xff, (size_t)bytes);

    drs_transfer *transfers[3];
    for (int i = 0; i < 3; i++)
        transfers[i] = drs_scratch_write(scratch, cuts[i], (char *)written.data + cuts[i], cuts[i + 1] - cuts[i]);
    while (drs_scratch_total(scratch).written_bytes < cuts[3]) /* they finish though nobody polls them */
        drs_host_pause(1);
    for (int i = 0; i < 3; i++) {
        drs_transfer_times times = {0};
        assert_ok(drs_transfer_test(&transfers[i], &times, &err));
        assert_true(!transfers[i] && times.begin_s > 0 && times.end_s > times.begin_s);
    }
    transfers[0] = drs_scratch_read(scratch, middle, (char *)read.data + middle, bytes - middle);
    transfers[1] = drs_scratch_read(scratch, bytes, NULL, 0);
    transfers[2] = drs_scratch_read(scratch, 0, read.data, middle);
    for (int i = 0; i < 3; i++)
        assert_ok(drs_transfer_wait(&transfers[i], NULL, &err));
    assert_int_equal(memcmp(read.data, written.data, (size_t)bytes), 0);
    assert_int_equal(drs_scratch_total(scratch).read_bytes, bytes);
    assert_true(drs_scratch_total(scratch).busy_s > 0);

    drs_scratch_read(scratch, 0, read.data, bytes); /* abandoned */
    drs_scratch_destroy(scratch);
    drs_buffer_destroy(&written);
    drs_buffer_destroy(&read);
}

static void assert_no_names(const char *parent)
{
    glob_t names;
    char *pattern = drs_format("%s/new/*/*", parent);
    assert_int_equal(glob(pattern, 0, NULL, &names), GLOB_NOMATCH);
    free(pattern);
}

TEST(stripes_are_shared_out_private_and_nameless)
{
    const int64_t bytes = 17 * MIB + PAGE, shares[] = {8 * MIB, 5 * MIB + PAGE, 4 * MIB};
    drs_scratch *scratch = create(*state, 3, bytes);
    for (int i = 0; i < 3; i++) {
        struct stat file;
        assert_int_equal(fstat(find_file((const char *[]){"disk 0", "disk 1", "disk 2"}[i]), &file), 0);
        assert_int_equal(file.st_size, shares[i]);
        assert_int_equal(file.st_mode & 0077, 0);
    }
    assert_no_names(*state);
    if (refuses_ring)
        assert_contains(drs_scratch_notice(scratch), "io_uring is not available (Operation not permitted)");
    check_round_trip(scratch, bytes);
    assert_int_equal(find_file("disk "), -1);
}

TEST(short_transfers_are_resumed)
{
    cuts_transfers = true;
    check_round_trip(create(*state, 1, 9 * MIB), 9 * MIB);
    cuts_transfers = false;
}

TEST(a_plain_file_system_will_do)
{
    is_like_nfs = true;
    drs_scratch *scratch = create(*state, 1, MIB);
    is_like_nfs = false;
    assert_no_names(*state);
    assert_contains(drs_scratch_notice(scratch), "refuses O_DIRECT");
    check_round_trip(scratch, MIB);
}

TEST(a_file_that_ends_early_fails_this_transfer_and_all_later_ones)
{
    drs_scratch *scratch = create(*state, 1, MIB);
    drs_buffer buffer;
    assert_ok(drs_buffer_create(MIB, DRS_ANY_NODE, NULL, &buffer, &err));
    assert_int_equal(ftruncate(find_file("disk 0"), MIB / 2 + 1), 0);
    drs_transfer *transfer = drs_scratch_read(scratch, 0, buffer.data, MIB);
    assert_fails(drs_transfer_wait(&transfer, NULL, &err), DRS_FAILED, "disk 0': Input/output error");
    transfer = drs_scratch_write(scratch, 0, buffer.data, PAGE);
    assert_fails(drs_transfer_wait(&transfer, NULL, &err), DRS_FAILED, "cannot read scratch");
    drs_scratch_destroy(scratch);
    drs_buffer_destroy(&buffer);
}

/* The limit on file sizes acts as a filling disk does: a short write, then an error. */
TEST(a_disk_that_fills_fails_the_write)
{
    drs_scratch *scratch = create(*state, 1, 9 * MIB);
    drs_buffer buffer;
    assert_ok(drs_buffer_create(9 * MIB, DRS_ANY_NODE, NULL, &buffer, &err));
    const rlim_t before = set_limit(RLIMIT_FSIZE, 5 * MIB);
    drs_transfer *transfer = drs_scratch_write(scratch, 0, buffer.data, 9 * MIB);
    const drs_status status = drs_transfer_wait(&transfer, NULL, &err);
    set_limit(RLIMIT_FSIZE, before);
    assert_fails(status, DRS_FAILED, "cannot write scratch");
    drs_scratch_destroy(scratch);
    drs_buffer_destroy(&buffer);
}

TEST(unusable_folders_are_refused_at_once)
{
    drs_scratch *scratch = NULL;
    const char *folders[] = {*state, "/dev/null/folder"};
    assert_fails(drs_scratch_create(folders, 1, INT64_C(1) << 60, true, &scratch, &err), DRS_BAD_INPUT,
                 "1152921504606846976 bytes needed");
    assert_fails(drs_scratch_create(folders, 2, MIB, true, &scratch, &err), DRS_BAD_INPUT,
                 "'/dev/null/folder': Not a directory");
    assert_null(scratch);
    assert_int_equal(find_file(*state), -1);
}

TEST(a_missing_folder_is_described_by_its_parent)
{
    drs_folder_traits here, missing, memory;
    assert_ok(drs_folder_describe(".", &here, &err));
    assert_ok(drs_folder_describe("not/yet/", &missing, &err));
    assert_true(missing.file_system == here.file_system && missing.free_bytes > 0);
    assert_int_equal(access("not", F_OK), -1);
    assert_ok(drs_folder_describe("/dev/shm/not/yet", &memory, &err));
    assert_true(memory.in_memory);
    assert_fails(drs_folder_describe("/dev/null", &memory, &err), DRS_BAD_INPUT, "Not a directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(stripes_are_shared_out_private_and_nameless),
        test_in_folder(short_transfers_are_resumed),
        test_in_folder(a_plain_file_system_will_do),
        test_in_folder(a_file_that_ends_early_fails_this_transfer_and_all_later_ones),
        test_in_folder(a_disk_that_fills_fails_the_write),
        test_in_folder(unusable_folders_are_refused_at_once),
        cmocka_unit_test(a_missing_folder_is_described_by_its_parent),
    };
    const int failures = cmocka_run_group_tests_name("io_uring", tests, NULL, NULL);
    refuses_ring = true;
    return failures + cmocka_run_group_tests_name("threads", tests, NULL, NULL);
}
