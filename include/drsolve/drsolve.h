/* The C interface of drsolve. The manual's api.md shows it in use, and says what it does to the process.
 *
 * A function that returns a drs_status is collective, as is drs_run_destroy: every rank of the run calls it, from the
 * thread that initialised MPI, and gets the same status. With any status but DRS_OK, `err` holds the message. Arguments
 * are the same on every rank, and pointers are not NULL, unless stated otherwise. Text is copied. DRS_FAILED ends a
 * run. If MPI itself fails, the other ranks may get that status one call later.
 *
 * A callback may ask its run for the rank, size, step and time. Its collective calls on that run are refused.
 *
 * Later versions only add functions, enumerators, and members at the end of drs_progress. */
#ifndef DRSOLVE_DRSOLVE_H
#define DRSOLVE_DRSOLVE_H

#include "drsolve/status.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct drs_run drs_run;

/* Such as "0.2.0". */
const char *drs_version(void);

/* On the ranks of a communicator, which is duplicated. Pass MPI_Comm_c2f(communicator): with that handle this header
 * needs no mpi.h, and other languages can call it. Initialise MPI first, with MPI_THREAD_FUNNELED or more. On failure
 * `*out` is NULL. */
drs_status drs_run_create_on(int64_t communicator, drs_run **out, drs_error *err);
/* On MPI_COMM_WORLD; one rank needs no mpirun. Initialises MPI unless that is done, and then finalises it when the
 * process exits, so any number of runs may follow each other. */
drs_status drs_run_create(drs_run **out, drs_error *err);
/* Accepts NULL. A run that is still under way leaves its traces and monitor rows, but no new checkpoint. Call it before
 * MPI_Finalize: after that it can write and release nothing, and other calls give DRS_FAILED. */
void drs_run_destroy(drs_run *run);
/* Collective. Finalises MPI at once, for a process that will not end by exit(). Does nothing unless drs_run_create
 * initialised MPI and every run has been destroyed. No run can be created afterwards. */
void drs_finalize(void);
/* In the run's communicator. */
int drs_run_rank(const drs_run *run);
int drs_run_ranks(const drs_run *run);

/* All but the last two do what the command's flag of that name does. */
typedef enum {
    DRS_OPTION_SET = 0,     /* "KEY=VALUE"; may be given many times */
    DRS_OPTION_RESTART = 1, /* a file */
    DRS_OPTION_FRESH = 2,   /* takes NULL */
    DRS_OPTION_VERIFY = 3,  /* takes NULL */
    DRS_OPTION_REPORT = 4,  /* a file */
    DRS_OPTION_TRACE = 5,   /* a file */
    DRS_OPTION_EMIT = 6,    /* a folder */
    /* A coefficient or helper for drs_run_read; may be given many times. "*" is all that need no more memory. */
    DRS_OPTION_SHOW = 7,
    DRS_OPTION_KEEP_ROWS = 8 /* takes NULL; keeps the monitors' rows in memory if no file holds them */
} drs_option;

/* Before drs_run_load. */
drs_status drs_run_option(drs_run *run, drs_option option, const char *value, drs_error *err);

typedef enum {
    DRS_TYPE_FLOAT32 = 0,
    DRS_TYPE_FLOAT64 = 1,
    DRS_TYPE_UINT8 = 2
} drs_type;

/* A field's values on the whole grid, described as NumPy does it: the slowest axis first, so (nz, ny, nx), and strides
 * in bytes. Along an axis of length 1, and along leading axes that it lacks, the values repeat. */
typedef struct {
    const char *field;
    const void *values;
    drs_type type;
    int dimensions;
    int64_t shape[3], strides[3];
} drs_field_array;

/* Before drs_run_load. Takes the place of the field's `initial` or `file`. Every rank gives the same values. They are
 * not copied, but read in drs_run_start and in each reset, so keep them until the last of those. */
drs_status drs_run_give(drs_run *run, const drs_field_array *array, drs_error *err);

typedef enum {
    DRS_MESSAGE_NOTE = 0,
    DRS_MESSAGE_WARNING = 1,
    DRS_MESSAGE_ANSWER = 2, /* what was asked for: a plan, a tuned choice, a verdict */
    DRS_MESSAGE_NOTICE = 3  /* a note that should not be hidden: the CPU is used for want of a GPU */
} drs_message_kind;

/* Called on rank 0 only. The text may have several lines and does not end in a newline. Without a listener, or with
 * NULL, messages are dropped. */
typedef void drs_listener(void *context, drs_message_kind kind, const char *text);
void drs_run_listen(drs_run *run, drs_listener *listener, void *context);

typedef struct {
    int64_t step, last_step;
    double gcells_per_second, seconds_left; /* 0 until they are known */
    int64_t case_number, case_count;        /* with [cases], from 1; else 0. The steps are then those of that case */
} drs_progress;

typedef enum {
    DRS_GO_ON = 0,
    DRS_PAUSE = 1, /* write a checkpoint and end with DRS_STOPPED; without a [checkpoint] section, go on */
    DRS_QUIT = 2,  /* the same, but without that section end with DRS_FAILED */
    DRS_RETURN = 3 /* let this drs_run_advance return DRS_OK once the fields are whole; the run can go on */
} drs_request;

/* Called within drs_run_advance, on its thread, several times a second on each rank that has one, and not in step with
 * the others. One rank's request holds for all. */
typedef drs_request drs_watcher(void *context, const drs_progress *progress);
void drs_run_watch(drs_run *run, drs_watcher *watcher, void *context);

/* Reads and checks a run file or .stc file, once. If `text` is not NULL, it stands for the contents of that file, which
 * need not exist: `path` then names it in messages, and gives the folder where inputs are found. */
drs_status drs_run_load(drs_run *run, const char *path, const char *text, drs_error *err);

/* In place of loading. Gives the listener that run file with its includes, overrides and indices worked in. */
drs_status drs_run_expand(drs_run *run, const char *path, drs_error *err);

/* Fills in nx, ny and nz, which is 1 in 2D. Returns 2 or 3 dimensions, or 0 if no run file is loaded. */
int drs_run_size(const drs_run *run, int64_t size[3]);
/* Cell i lies at x = origin[0] + i * spacing[0], and likewise for y and z. */
void drs_run_axes(const drs_run *run, double origin[3], double spacing[3]);
drs_type drs_run_precision(const drs_run *run);
/* A checkpoint may move the last step, when the run starts. If dt follows the monitors, the step that reaches `end`
 * is an estimate until the last row before it, and dt is that of the next step. */
int64_t drs_run_last_step(const drs_run *run);
double drs_run_dt(const drs_run *run);

typedef enum {
    DRS_NAMES_FIELDS = 0,       /* the updated ones */
    DRS_NAMES_COEFFICIENTS = 1, /* those of DRS_OPTION_SHOW */
    DRS_NAMES_HELPERS = 2,      /* likewise */
    DRS_NAMES_MONITORS = 3,
    DRS_NAMES_RECEIVERS = 4,
    DRS_NAMES_GRADIENTS = 5 /* the `fields` of [gradient] */
} drs_names;

/* Counts from 0, and gives NULL past the last. The text lasts as long as the run. */
const char *drs_run_name(const drs_run *run, drs_names kind, int index);

/* The next two take the place of running: the run is then over, and drs_run_advance takes no step. */

/* Gives the listener a plan for the cluster that a file describes, or with NULL for this one. */
drs_status drs_run_plan(drs_run *run, const char *cluster_path, drs_error *err);
/* Searches the kernel parameters and remembers the best. `table_path` is NULL, or gets every candidate as CSV. */
drs_status drs_run_tune(drs_run *run, const char *table_path, drs_error *err);

/* Gives the fields their initial values or those of a checkpoint, unless that is done, and records nothing yet. If the
 * checkpoint shows that the run has finished, it is over at once and holds no fields. */
drs_status drs_run_start(drs_run *run, drs_error *err);

#define DRS_ALL_STEPS INT64_MAX

/* Starts the run if need be, takes up to that many steps, and writes what the run file asks for on the way. The run is
 * over at its last step, when stop_when holds, and after a stop or a failure; later calls then do nothing and give the
 * same status. */
drs_status drs_run_advance(drs_run *run, int64_t steps, drs_error *err);
/* The number of steps finished, those before a restart included, and their time. */
int64_t drs_run_step(const drs_run *run);
double drs_run_time(const drs_run *run);
int drs_run_is_over(const drs_run *run);

/* Starts the run again from step 0, as DRS_OPTION_FRESH would, with the same kernels and buffers. `arrays` replace
 * those that were given for the same fields, and may be NULL if `count` is 0. The run may be over, but not by
 * DRS_FAILED. */
drs_status drs_run_reset(drs_run *run, const drs_field_array *arrays, int count, drs_error *err);

typedef struct {
    int64_t rows, columns; /* a column for each point, or for each monitor */
    drs_type type;         /* of `values`: the run's precision for traces, and double for monitors */
    int64_t *steps;        /* of each row */
    double *times;
    void *values;   /* row after row */
    double *points; /* x y, or x y z, of each column of traces; else NULL */
} drs_records;

/* Give every rank a copy of what a started run has recorded, before a restart too. On failure `out` holds nothing. */
drs_status drs_run_traces(drs_run *run, const char *receivers, drs_records *out, drs_error *err);
drs_status drs_run_monitor_rows(drs_run *run, drs_records *out, drs_error *err);
void drs_records_release(drs_records *records);

/* The rest need the fields. A run holds them from its start, also once it is over, unless it failed or they ceased to
 * be finite. DRS_BAD_INPUT leaves the run as it was. */

/* The cells that this rank holds, which may be none. If all ranks name only their own, no values pass between them. */
void drs_run_own_box(const drs_run *run, int64_t low[3], int64_t high[3]);
/* Gets the cells low <= (i, j, k) < high of an updated field, or of a name that is shown, x fastest. In 2D, k is
 * ignored. Each rank names any box of the grid, which may be empty; `values` may then be NULL. */
drs_status drs_run_read(drs_run *run, const char *name, const int64_t low[3], const int64_t high[3], double *values,
                        drs_error *err);
/* Replaces such cells of an updated field with finite values, rounded to the run's precision, until the run is over.
 * Where the boxes of ranks overlap, the highest rank's values stay. What drs_run_advance has recorded of this step is
 * not changed. */
drs_status drs_run_write(drs_run *run, const char *field, const int64_t low[3], const int64_t high[3],
                         const double *values, drs_error *err);
/* The same with floats. Values in the run's own precision need no copy on their way. */
drs_status drs_run_read_single(drs_run *run, const char *name, const int64_t low[3], const int64_t high[3],
                               float *values, drs_error *err);
drs_status drs_run_write_single(drs_run *run, const char *field, const int64_t low[3], const int64_t high[3],
                                const float *values, drs_error *err);
/* The value of a monitor at the current step. */
drs_status drs_run_monitor(drs_run *run, const char *name, double *value, drs_error *err);
/* Writes a checkpoint of the fields as they are, unless there is one, to the file that [checkpoint] names. */
drs_status drs_run_checkpoint(drs_run *run, drs_error *err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
