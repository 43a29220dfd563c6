#include "io/checkpoint.h"

#include "base/memory.h"
#include "io/files.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char RETIRED[] = ".old";

enum {
    WIDEST_GAP = 16 /* a kill while they rotate leaves a gap in the numbers, and so may their owner */
};

static char *path_with(const drs_checkpoint_spec *spec, int age, const char *suffix)
{
    return age ? drs_format("%s.%d%s", spec->file, age, suffix) : drs_format("%s%s", spec->file, suffix);
}

char *drs_checkpoint_path(const drs_checkpoint_spec *spec, int age)
{
    return path_with(spec, age, "");
}

static int next_with(const drs_checkpoint_spec *spec, int age, const char *suffix)
{
    int found = -1;
    for (int older = age; found < 0 && older <= age + WIDEST_GAP; older++) {
        char *path = path_with(spec, older, suffix);
        /* A file system's passing failure must not start the run again. Past `keep`, a lasting one ends the search. */
        found = (older < spec->keep ? drs_file_may_exist(path) : drs_file_exists(path)) ? older : -1;
        free(path);
    }
    return found;
}

int drs_checkpoint_next(const drs_checkpoint_spec *spec, int age)
{
    return next_with(spec, age, "");
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

drs_status drs_checkpoint_retire(const drs_checkpoint_spec *spec, const char *spared, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int age = drs_checkpoint_next(spec, 0); age >= 0 && status == DRS_OK;
         age = drs_checkpoint_next(spec, age + 1)) {
        char *path = drs_checkpoint_path(spec, age), *retired = path_with(spec, age, RETIRED);
        if (!is_same_file(path, spared))
            status = drs_file_publish(path, retired, err);
        free(retired);
        free(path);
    }
    return status;
}

void drs_checkpoint_remove_retired(const drs_checkpoint_spec *spec)
{
    for (int age = next_with(spec, 0, RETIRED); age >= 0; age = next_with(spec, age + 1, RETIRED)) {
        char *retired = path_with(spec, age, RETIRED);
        unlink(retired);
        free(retired);
    }
}

drs_status drs_checkpoint_rotate(const drs_checkpoint_spec *spec, drs_error *err)
{
    /* Only those before the first gap have to move. */
    int count = 0;
    while (count < spec->keep - 1 && drs_checkpoint_next(spec, count) == count)
        count++;

    drs_status status = DRS_OK;
    for (int age = count - 1; age >= 0 && status == DRS_OK; age--) {
        char *from = drs_checkpoint_path(spec, age), *to = drs_checkpoint_path(spec, age + 1);
        unlink(to);
        if ((age > 0 || link(from, to) != 0) && rename(from, to) != 0)
            status = drs_file_fail(to, err);
        free(from);
        free(to);
    }
    return status;
}
