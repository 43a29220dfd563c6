#include "io/disk/replace.h"

#include "base/host_files.h"
#include "base/memory.h"
#include "io/checkpoint/checkpoint.h"
#include "io/disk/files.h"
#include "io/records/gather.h"
#include "io/xdmf.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct drs_move {
    char *path;
    const char *reason; /* NULL to retire it */
} drs_move;

/* Gives `if_unknown` if the file cannot be read. */
static bool starts_with(const char *path, const char *expected, bool if_unknown)
{
    char start[sizeof DRS_XDMF_START];
    const size_t length = strlen(expected);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !drs_file_close(fd, drs_file_read(fd, start, (int64_t)length, 0)))
        return if_unknown && errno != ENODATA;
    return memcmp(start, expected, length) == 0;
}

static bool is_foreign_hdf5(const char *path, bool is_checkpoint)
{
    DRS_H5_QUIETLY;
    drs_error ignored;
    drs_h5 file = drs_h5_open(path, &ignored);
    /* These are negative if the file is damaged. */
    const htri_t is_marked = is_checkpoint ? H5Lexists(file.id, DRS_DEFINITION_ARRAY, H5P_DEFAULT)
                                           : H5Aexists_by_name(file.id, "/", "format_version", H5P_DEFAULT);
    drs_h5_close(&file);
    return is_marked == 0 || (is_marked < 0 && !is_checkpoint);
}

bool drs_replace_is_foreign(const char *path, drs_file_kind kind)
{
    static const char *const starts[] = {
        [DRS_FILE_RESULT] = "\211HDF",        [DRS_FILE_CHECKPOINT] = "\211HDF", [DRS_FILE_PICTURE] = "\211PNG",
        [DRS_FILE_SERIES] = (DRS_XDMF_START), [DRS_FILE_TABLE] = "step,time,",
    };
    struct stat facts;
    if (stat(path, &facts) != 0 || (S_ISREG(facts.st_mode) && facts.st_size == 0))
        return false;
    if (S_ISREG(facts.st_mode) && kind == DRS_FILE_RESULT && drs_path_is_segy(path))
        return !drs_gather_is_ours(path);
    if (!S_ISREG(facts.st_mode) || !starts_with(path, starts[kind], kind == DRS_FILE_CHECKPOINT))
        return true;
    return (kind == DRS_FILE_RESULT || kind == DRS_FILE_CHECKPOINT) &&
           is_foreign_hdf5(path, kind == DRS_FILE_CHECKPOINT);
}

drs_status drs_replace_check(const char *path, drs_error *err)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return DRS_OK;
    if (!S_ISREG(facts.st_mode))
        return DRS_FAIL(err, DRS_BAD_INPUT, "cannot write %s: it is a folder or a device, not a file", path);
    /* A rename does not ask for this permission, and root always has it. */
    if (!(facts.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)))
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "%s is read-only, and in the way of this run's results: move it, make it writable, or give "
                        "them another name",
                        path);
    return DRS_OK;
}

drs_status drs_replace_prepare(const char *temporary, const char *path, drs_error *err)
{
    if (drs_replace_check(path, err) != DRS_OK)
        return DRS_FAILED;
    char *retired = drs_format("%s" DRS_RETIRED_SUFFIX, path);
    struct stat facts;
    /* Some file systems have no modes, and only a member can give a file to a group. */
    if (stat(path, &facts) == 0 || stat(retired, &facts) == 0) {
        (void)!chown(temporary, (uid_t)-1, facts.st_gid);
        (void)chmod(temporary, facts.st_mode & ACCESSPERMS);
    }
    free(retired);
    return DRS_OK;
}

drs_status drs_replace(const char *temporary, const char *name, drs_error *err)
{
    char *path = drs_follow_links(name);
    drs_status status = drs_replace_prepare(temporary, path, err);
    if (status == DRS_OK)
        status = drs_file_publish(temporary, path, err);
    char *retired = drs_format("%s" DRS_RETIRED_SUFFIX, path);
    if (status == DRS_OK)
        unlink(retired);
    free(retired);
    free(path);
    return status;
}

bool drs_replace_has_retired(const char *path)
{
    char *real = drs_follow_links(path), *retired = drs_format("%s" DRS_RETIRED_SUFFIX, real);
    const bool has_retired = drs_file_exists(retired);
    free(retired);
    free(real);
    return has_retired;
}

/* Takes the path over. */
static void plan(drs_moves *moves, char *path, const char *reason)
{
    moves->moves = drs_grow(moves->moves, moves->count, sizeof(drs_move));
    moves->moves[moves->count++] = (drs_move){path, reason};
}

drs_status drs_moves_set_aside(drs_moves *moves, const char *path, const char *reason, drs_error *err)
{
    const drs_status status = drs_replace_check(path, err);
    if (status == DRS_OK)
        plan(moves, drs_follow_links(path), reason);
    return status;
}

void drs_moves_set_link_aside(drs_moves *moves, const char *path, const char *reason)
{
    plan(moves, drs_format("%s", path), reason);
}

drs_status drs_moves_retire(drs_moves *moves, const char *path, drs_error *err)
{
    return drs_moves_set_aside(moves, path, NULL, err);
}

drs_status drs_moves_clear(drs_moves *moves, const char *path, drs_file_kind kind, drs_error *err)
{
    if (drs_replace_is_foreign(path, kind))
        return drs_moves_set_aside(moves, path, "is not a result that drsolve wrote", err);
    return drs_replace_check(path, err);
}

static char *set_aside(const char *from, const char *path, int64_t step)
{
    char *kept = drs_format("%s.before_%" PRId64, path, step);
    for (int copy = 2; drs_file_exists(kept); copy++) {
        free(kept);
        kept = drs_format("%s.before_%" PRId64 ".%d", path, step, copy);
    }
    if (rename(from, kept) == 0)
        return kept;
    free(kept);
    return NULL;
}

char *drs_replace_keep_retired(const char *path, int64_t step)
{
    char *retired = drs_format("%s" DRS_RETIRED_SUFFIX, path);
    char *kept = set_aside(retired, path, step);
    free(retired);
    return kept;
}

static bool retire(const char *path, int64_t step)
{
    char *retired = drs_format("%s" DRS_RETIRED_SUFFIX, path);
    if (drs_file_exists(retired))
        free(set_aside(retired, path, step));
    const bool is_retired = rename(path, retired) == 0;
    free(retired);
    return is_retired;
}

static bool make(const drs_move *move, int64_t step, drs_error *warning)
{
    if (!drs_file_may_exist(move->path))
        return true;
    if (!move->reason)
        return retire(move->path, step);
    char *kept = set_aside(move->path, move->path, step);
    if (!kept)
        return false;
    drs_error_set(warning, "%s%s%s %s, so it is now %s", warning->message, warning->message[0] ? "\n" : "", move->path,
                  move->reason, kept);
    free(kept);
    return true;
}

static bool share_a_folder(const char *path, const char *other)
{
    const char *slash = strrchr(path, '/');
    const size_t length = slash ? (size_t)(slash - path) + 1 : 0;
    return strncmp(path, other, length) == 0 && !strchr(other + length, '/');
}

drs_status drs_moves_make(drs_moves *moves, int64_t step, drs_error *warning, drs_error *err)
{
    drs_status status = DRS_OK;
    for (size_t i = 0; i < moves->count && status == DRS_OK; i++) {
        const char *path = moves->moves[i].path;
        const bool syncs = i + 1 == moves->count || !share_a_folder(path, moves->moves[i + 1].path);
        if (!make(&moves->moves[i], step, warning) || (syncs && !drs_file_sync_folder_of(path)))
            status = DRS_FAIL(err, DRS_FAILED, "cannot move %s out of the way: %m", path);
    }
    drs_moves_release(moves);
    return status;
}

void drs_moves_release(drs_moves *moves)
{
    for (size_t i = 0; i < moves->count; i++)
        free(moves->moves[i].path);
    free(moves->moves);
    *moves = (drs_moves){0};
}
