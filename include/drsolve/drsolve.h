/* The C interface of drsolve. docs/command-line.md shows it in use.
 *
 * A run spans all ranks of MPI_COMM_WORLD, and needs no mpirun to run on one. Every rank makes the same calls with the
 * same arguments, from one thread, and gets the same status and message. The library installs no signal handlers.
 * Later versions only add functions, enumerators, and members at the end of drs_progress. */
#ifndef DRSOLVE_DRSOLVE_H
#define DRSOLVE_DRSOLVE_H

#include "drsolve/status.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct drs_run drs_run;

/* Such as "0.1.0". */
const char *drs_version(void);

/* Initialises MPI unless the caller has, and then drs_run_destroy finalises it. A program that makes several runs, or
 * uses MPI itself, initialises it first, with MPI_THREAD_FUNNELED or more. */
drs_status drs_run_create(drs_run **out, drs_error *err);
/* Accepts NULL. A run that is still under way leaves its traces and monitor rows, but no new checkpoint. */
void drs_run_destroy(drs_run *run);
int drs_run_rank(const drs_run *run);

/* Each does what the flag of that name does. */
typedef enum {
    DRS_OPTION_SET = 0,     /* "KEY=VALUE"; may be given many times */
    DRS_OPTION_RESTART = 1, /* a file */
    DRS_OPTION_FRESH = 2,   /* takes NULL */
    DRS_OPTION_VERIFY = 3,  /* takes NULL */
    DRS_OPTION_REPORT = 4,  /* a file */
    DRS_OPTION_TRACE = 5,   /* a file */
    DRS_OPTION_EMIT = 6     /* a folder */
} drs_option;

/* Before drs_run_load. The value is copied. */
drs_status drs_run_option(drs_run *run, drs_option option, const char *value, drs_error *err);

typedef enum {
    DRS_MESSAGE_NOTE = 0,
    DRS_MESSAGE_WARNING = 1,
    DRS_MESSAGE_ANSWER = 2 /* what was asked for: a plan, a tuned choice, a verdict */
} drs_message_kind;

/* Called on rank 0 only. The text may have several lines and does not end in a newline. */
typedef void drs_listener(void *context, drs_message_kind kind, const char *text);
void drs_run_listen(drs_run *run, drs_listener *listener, void *context);

typedef struct {
    int64_t step, last_step;
    double gcells_per_second, seconds_left; /* 0 until they are known */
} drs_progress;

typedef enum {
    DRS_GO_ON = 0,
    DRS_PAUSE = 1, /* write a checkpoint and end with DRS_STOPPED; without a [checkpoint] section, go on */
    DRS_QUIT = 2   /* the same, but without that section end with DRS_FAILED */
} drs_request;

/* Called on every rank, several times a second, and must not call the run. One rank's request holds for all. */
typedef drs_request drs_watcher(void *context, const drs_progress *progress);
void drs_run_watch(drs_run *run, drs_watcher *watcher, void *context);

/* Reads and checks a run file or .stc file, once. If `text` is not NULL, it stands for the contents of that file. */
drs_status drs_run_load(drs_run *run, const char *path, const char *text, drs_error *err);

/* Either of these takes the place of running. Plans for this machine or the one that `cluster_path` describes. */
drs_status drs_run_plan(drs_run *run, const char *cluster_path, drs_error *err);
/* Searches the kernel parameters and remembers the best. `table_path` is NULL, or gets every candidate as CSV. */
drs_status drs_run_tune(drs_run *run, const char *table_path, drs_error *err);

#define DRS_ALL_STEPS INT64_MAX

/* Takes up to that many steps, and writes what the run file asks for on the way. The first call sets the run up and
 * resumes it. The run is over at its last step, when stop_when holds, and after any status but DRS_OK; later calls then
 * do nothing and give the same status. */
drs_status drs_run_advance(drs_run *run, int64_t steps, drs_error *err);
/* The number of steps finished, those before a restart included. */
int64_t drs_run_step(const drs_run *run);
int drs_run_is_over(const drs_run *run);

/* These need the fields: call them after drs_run_advance, unless it gave DRS_FAILED, DRS_BAD_INPUT or DRS_NOT_FINITE.
 */

/* Gives every rank the cells low <= (i, j, k) < high of an updated field, x fastest. In 2D, k is ignored. */
drs_status drs_run_read(drs_run *run, const char *field, const int64_t low[3], const int64_t high[3], double *values,
                        drs_error *err);
/* Replaces those cells, with the same finite values on every rank, while the run is under way. Outputs, traces and
 * monitor rows of the current step keep the old values. */
drs_status drs_run_write(drs_run *run, const char *field, const int64_t low[3], const int64_t high[3],
                         const double *values, drs_error *err);
/* The value of a monitor at the current step. */
drs_status drs_run_monitor(drs_run *run, const char *name, double *value, drs_error *err);
/* Writes a checkpoint of the current step, unless there is one. */
drs_status drs_run_checkpoint(drs_run *run, drs_error *err);

#ifdef __cplusplus
}
#endif

#endif
