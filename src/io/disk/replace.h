/* What becomes of a file that is in a run's way. For one rank.
 *
 *     replaced   an earlier result of the same name. The new one gets its mode
 *     retired    renamed to NAME.drsolve-old, and deleted once a new file has its name
 *     set aside  renamed to NAME.before_STEP, for good
 *
 * None of these happens to a file that is read-only, and one that drsolve did not make is only ever set aside. Under a
 * symbolic link they happen to the file that it leads to, and the link stays. */
#ifndef DRS_IO_DISK_REPLACE_H
#define DRS_IO_DISK_REPLACE_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DRS_RETIRED_SUFFIX ".drsolve-old"

typedef enum {
    DRS_FILE_RESULT, /* HDF5, or SEG-Y by its name */
    DRS_FILE_CHECKPOINT,
    DRS_FILE_PICTURE,
    DRS_FILE_SERIES,
    DRS_FILE_TABLE
} drs_file_kind;

/* Whether it has contents that drsolve did not write as a file of that kind. A damaged checkpoint is not foreign. */
bool drs_replace_is_foreign(const char *path, drs_file_kind kind);

/* DRS_BAD_INPUT if something is there that must stay as it is. */
drs_status drs_replace_check(const char *path, drs_error *err);

/* Gives a finished file the mode of the one that it will replace, or fails if that must stay. */
drs_status drs_replace_prepare(const char *temporary, const char *path, drs_error *err);
/* That, and then gives it its name, and deletes the one that was retired. */
drs_status drs_replace(const char *temporary, const char *name, drs_error *err);
bool drs_replace_has_retired(const char *path);

/* Renames that are planned while a run may still be refused, and made once it is sure to begin. Zeroed, it is empty. */
typedef struct {
    struct drs_move *moves;
    size_t count;
} drs_moves;

/* Each checks the file first. `reason` is a literal that follows the file's name in a sentence. */
drs_status drs_moves_retire(drs_moves *moves, const char *path, drs_error *err);
drs_status drs_moves_set_aside(drs_moves *moves, const char *path, const char *reason, drs_error *err);
/* For a name that the run will not write, whose link would otherwise lead nowhere. */
void drs_moves_set_link_aside(drs_moves *moves, const char *path, const char *reason);
/* For a name that the run will write: sets a foreign file aside. */
drs_status drs_moves_clear(drs_moves *moves, const char *path, drs_file_kind kind, drs_error *err);

/* Adds a line to `warning` for each file that is set aside, and empties the list. */
drs_status drs_moves_make(drs_moves *moves, int64_t step, drs_error *warning, drs_error *err);
void drs_moves_release(drs_moves *moves);

/* Sets aside the file that was retired from `path`. Returns its new name, to free(), or NULL with errno set. */
char *drs_replace_keep_retired(const char *path, int64_t step);

#endif
