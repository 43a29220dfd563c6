#include "io/disk/claim.h"

#include "base/clock.h"
#include "base/host_files.h"
#include "base/memory.h"
#include "io/disk/files.h"
#include "io/disk/lock.h"
#include "model/pattern.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct drs_claim {
    char *pattern, *folder;
    drs_lock *lock;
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

static drs_status take_lock(drs_claim *claim, const char *pattern, drs_error *err)
{
    char *path = drs_format("%s/lock", claim->folder);
    drs_status status = DRS_OK;
    claim->lock = drs_lock_acquire(path);
    if (!claim->lock && errno == EWOULDBLOCK)
        status =
            DRS_FAIL(err, DRS_BAD_INPUT, "%s is being written by another job, or by two sections of this one", pattern);
    else if (!claim->lock)
        status = drs_file_fail(pattern, err);
    free(path);
    return status;
}

drs_status drs_claim_acquire(const char *pattern, drs_claim **out, drs_error *err)
{
    *out = NULL;
    struct stat target;
    const bool exists = stat(pattern, &target) == 0;
    if (!exists && errno == ELOOP)
        return DRS_FAIL(err, DRS_BAD_INPUT, "cannot write %s: %m", pattern);
    if (exists && !S_ISREG(target.st_mode))
        return DRS_FAIL(err, DRS_BAD_INPUT, "cannot write %s: it is a folder or a device, not a file", pattern);

    drs_claim *claim = drs_allocate(1, sizeof *claim);
    claim->pattern = drs_format("%s", pattern);
    char *real = drs_follow_links(pattern);
    claim->folder = folder_for(real);
    free(real);
    /* A rank that outlived a killed run must not find one of its names in use again. */
    claim->next_name = (int64_t)(drs_clock_s() * 1e9);
    const drs_status status = take_lock(claim, pattern, err);
    if (status != DRS_OK) {
        drs_claim_release(claim);
        return status;
    }
    remove_temporaries(claim);
    *out = claim;
    return DRS_OK;
}

drs_status drs_claim_beside(const drs_claim *claim, const char *path, drs_claim **out, drs_error *err)
{
    *out = NULL;
    const bool lies_apart = strcmp(path, claim->pattern) != 0 && (drs_is_link(path) || drs_is_link(claim->pattern));
    return lies_apart ? drs_claim_acquire(path, out, err) : DRS_OK;
}

void drs_claim_release(drs_claim *claim)
{
    if (!claim)
        return;
    if (claim->lock)
        remove_temporaries(claim);
    drs_lock_release(claim->lock);
    rmdir(claim->folder); /* fails, as it should, if another job's lock is in it */
    free(claim->folder);
    free(claim->pattern);
    free(claim);
}

char *drs_claim_temporary(drs_claim *claim)
{
    return drs_format("%s/%" PRIx64, claim->folder, claim->next_name++);
}
