/* Where a run's values come from, so that a run can tell its own earlier files from those of another.
 *
 * A history is text, with a line "STEP CAUSE" for the start and for each later change of course. The cause is a
 * checksum of what decides the values from that step on, so equal runs have equal histories. */
#ifndef DRS_IO_CHECKPOINT_HISTORY_H
#define DRS_IO_CHECKPOINT_HISTORY_H

#include "io/hdf5/h5.h"

#define DRS_HISTORY_ARRAY "/history"
#define DRS_UNKNOWN_HISTORY "0 0000000000000000\n" /* of any file of format version 1 */

/* The point at which a run takes up the records that it finds. */
typedef struct {
    const char *history; /* the run's own */
    const char *path;    /* of the saved state, or NULL */
    int64_t step;        /* -1 if it starts from its initial values */
    bool is_last_step;
    bool is_repeat;            /* nothing but its history decides the later steps, so files that share it are right */
    bool is_at_home;           /* the saved state is one of this run's own files */
    bool has_records;          /* the saved state holds traces and monitor rows that can be read */
    uint64_t monitors_meaning; /* of those rows */
} drs_continuation;

uint64_t drs_history_cause(const char *definition);

/* Adds a line, unless the last has that cause. `history` may be empty. Release with free(). */
char *drs_history_extend(const char *history, int64_t first_step, uint64_t cause);

/* Whether both lead to the same values at that step. */
bool drs_history_agrees(const char *history, const char *other, int64_t step);

/* Release with free(). */
char *drs_history_read(drs_h5 *file);

#endif
