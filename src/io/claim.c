#include "io/claim.h"

#include "base/clock.h"
#include "base/memory.h"
#include "io/files.h"
#include "io/pattern.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The ranks of a killed mpirun live on for about a second. */
static const double PATIENCE_S = 3;

struct drs_claim {
    char *folder, *lock_path;
    int lock;
    _Atomic int64_t next_name;
};

static char *folder_for(const char *pattern)
{
    const int length = drs_pattern_folder_length(pattern);
    char *folder = drs_format("%.*s.%s.partial", length, pattern, pattern + length);
    for (char *slash = folder + length; (slash = strchr(slash, '/'));)
        *slash = '_';
    return folder;
}

static void remove_temporaries(const drs_claim *claim)
{
    DIR *folder = opendir(claim->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && strcmp(entry->d_name, "lock") != 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

/* Fails with EWOULDBLOCK while another job has the claim or is releasing it. */
static bool try_lock(drs_claim *claim)
{
    if (!drs_file_make_folders(claim->lock_path))
        return false;
    const int fd = open(claim->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0) {
        errno = errno == ENOENT ? EWOULDBLOCK : errno;
        return false;
    }
    /* Any other failure means that the file system has no locks, which is no reason to refuse the run. */
    const bool is_taken = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    struct stat held, named;
    if (is_taken || fstat(fd, &held) != 0 || stat(claim->lock_path, &named) != 0 || held.st_ino != named.st_ino) {
        close(fd);
        errno = EWOULDBLOCK;
        return false;
    }
    claim->lock = fd;
    return true;
}

static drs_status wait_for_lock(drs_claim *claim, const char *pattern, drs_error *err)
{
    const double deadline = drs_clock_s() + PATIENCE_S;
    while (!try_lock(claim)) {
        if (errno != EWOULDBLOCK)
            return drs_file_fail(pattern, err);
        if (drs_clock_s() > deadline)
            return DRS_FAIL(err, DRS_BAD_INPUT, "%s is being written by another job, or by two sections of this one",
                            pattern);
        usleep(50000);
    }
    return DRS_OK;
}

drs_status drs_claim_acquire(const char *pattern, drs_claim **out, drs_error *err)
{
    *out = NULL;
    struct stat target;
    if (stat(pattern, &target) == 0 && !S_ISREG(target.st_mode))
        return DRS_FAIL(err, DRS_BAD_INPUT, "cannot write %s: it is a folder or a device, not a file", pattern);

    drs_claim *claim = drs_allocate(1, sizeof *claim);
    claim->folder = folder_for(pattern);
    claim->lock_path = drs_format("%s/lock", claim->folder);
    claim->lock = -1;
    /* A rank that outlived a killed run must not find one of its names in use again. */
    claim->next_name = (int64_t)(drs_clock_s() * 1e9);
    const drs_status status = wait_for_lock(claim, pattern, err);
    if (status != DRS_OK) {
        drs_claim_release(claim);
        return status;
    }
    remove_temporaries(claim);
    *out = claim;
    return DRS_OK;
}

void drs_claim_release(drs_claim *claim)
{
    if (!claim)
        return;
    if (claim->lock >= 0) {
        remove_temporaries(claim);
        unlink(claim->lock_path);
        close(claim->lock);
    }
    rmdir(claim->folder); /* fails, as it should, if another job's lock is in it */
    free(claim->lock_path);
    free(claim->folder);
    free(claim);
}

char *drs_claim_temporary(drs_claim *claim)
{
    return drs_format("%s/%" PRIx64, claim->folder, claim->next_name++);
}
