#include "run/start/destination.h"

#include "base/host_files.h"
#include "io/disk/files.h"
#include "io/disk/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_taken(const drs_run *run, const char *path, const char *other)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)) /* a terminal or pipe loses nothing */
        return false;
    const char *restart = run->options.restart;
    return drs_problem_uses_file(run->problem, path) || (restart && drs_paths_are_same(path, restart)) ||
           (other && drs_paths_are_same(path, other));
}

static bool can_write(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) == 0) {
        errno = EISDIR;
        return !S_ISDIR(facts.st_mode) && access(path, W_OK) == 0;
    }
    const int fd = drs_file_make_folders(path) ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : -1;
    char *made = drs_follow_links(path);
    const bool can = fd >= 0 && close(fd) == 0 && unlink(made) == 0;
    free(made);
    return can;
}

static drs_status check(const drs_run *run, const char *path, const char *other, drs_error *err)
{
    if (is_taken(run, path, other))
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "the report, trace or table would overwrite %s, which the run also reads or writes", path);
    struct stat facts;
    if (stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && drs_replace_check(path, err) != DRS_OK)
        return DRS_BAD_INPUT;
    return can_write(path) ? DRS_OK : drs_file_fail(path, err);
}

drs_status drs_destination_check(const drs_run *run, const char *path, const char *other, drs_error *err)
{
    if (!path)
        return DRS_OK;
    return drs_comm_agree(run->comm, drs_comm_rank(run->comm) == 0 ? check(run, path, other, err) : DRS_OK, err);
}
