/* A checked problem: all that a run file says, with names resolved, constants folded and equations lowered.
 * Every per-axis array is in the axis order of base/box.h, so y of a 2D grid is axis 2. */
#ifndef DRS_MODEL_PROBLEM_H
#define DRS_MODEL_PROBLEM_H

#include "base/element.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/tally.h"
#include "model/caller.h"
#include "model/region.h"
#include "stencil/arguments.h"
#include "stencil/program.h"
#include "stencil/time.h"

#include <string.h>

enum {
    DRS_MAX_GATHER_SAMPLES = INT16_MAX,
    DRS_MAX_FIELDS = 4096,
    DRS_MAX_RESULTS = 4096,
    DRS_MAX_REACH = 256,
    DRS_MAX_OPERATIONS = 32, /* [equations] and the stages */
    DRS_STAGE_STRIDE = 1 << 20,
    DRS_MOST_SAMPLES_PER_STEP = 100 /* of receivers with an interval */
};

/* Engines only count upwards, so they take the backward step s as their step DRS_BACKWARD_ORIGIN - s. A run with
 * [backward] has fewer than DRS_TURNING_STEP steps. */
#define DRS_BACKWARD_ORIGIN (INT64_C(1) << 32)
#define DRS_TURNING_STEP (DRS_BACKWARD_ORIGIN / 2)

typedef struct {
    int dimensions;         /* 2 or 3 */
    int64_t size[DRS_AXES]; /* each below 2^30 */
    double spacing[DRS_AXES], origin[DRS_AXES];
    bool periodic[DRS_AXES];
    drs_element real; /* DRS_FLOAT32 or DRS_FLOAT64 */
} drs_grid;

/* What becomes of the values that a file marks as missing. */
typedef enum {
    DRS_MISSING_REFUSED,
    DRS_MISSING_REPLACED,
    DRS_MISSING_KEPT
} drs_missing_rule;

/* Where a field's first values come from. */
typedef struct {
    const drs_given *given; /* in place of a file, whose `path` then only names it in messages; else NULL */
    const char *path;       /* as the process can open it */
    const char *dataset;    /* in an HDF5 file, else NULL */
    const char *place;      /* "run.ini:12", for messages */
    bool has_type, has_shape, has_offset, has_axes;
    int64_t skip_bytes; /* before the values of a raw file */
    bool is_big_endian;
    drs_missing_rule missing;
    double replacement;
    drs_element type;
    int64_t shape[DRS_AXES], offset[DRS_AXES];
    int axes[DRS_AXES];     /* the grid axis of each of the file's `dimensions` axes, slowest first */
    bool repeats[DRS_AXES]; /* the file lacks this grid axis, so its values repeat along it; such axes lead `axes` */
} drs_input_spec;

typedef struct {
    const char *name;
    bool updated;     /* else a coefficient */
    bool stored;      /* updated, or read by the time step, an output or a monitor */
    bool is_backward; /* updated, by [backward] */
    bool is_recalled; /* updated going forward, and read by [backward] */
    /* The grid's real type, or a half. Whoever opens the input narrows a real coefficient with integer values. */
    drs_element element;
    double scale;                /* of a half: the power of two that its element is multiplied by */
    const drs_input_spec *input; /* or NULL */
    const char *initial_text;    /* for messages, or NULL */
    int profile;                 /* 1 + the profile that holds a coefficient in place of storage, or 0 */
    drs_face faces[DRS_AXES][2];
    double stagger[DRS_AXES];    /* how far up it lies, in cells: 0 or 1/2 */
    drs_ranges region[DRS_AXES]; /* it is +0 outside */
    drs_ranges kept[DRS_AXES];   /* the cells that are stored, which include the region: see kernel/layout.h */
} drs_field;

static inline bool drs_field_goes_forward(const drs_field *field)
{
    return field->updated && !field->is_backward;
}

/* After its field's line, a cell becomes u + weight * value, a product and a sum, for each of its deposits in turn. */
typedef struct {
    int field;
    int value; /* a real node over the arrays of the time step that come before the field's own */
} drs_source;

typedef struct {
    int64_t cell; /* inside the grid and the field's region, and not in a fixed layer */
    double weight;
} drs_axis_share;

/* It has a deposit for each choice of a share along every axis, with axis 0 fastest. */
typedef struct {
    int source, number;
    int counts[DRS_AXES]; /* none is 0 */
    const drs_axis_share *shares[DRS_AXES];
} drs_source_point;

/* A trace for each point of a source, one after another, in the run's precision. A length of 0 means none. */
typedef struct {
    const void *samples;
    int64_t length;
} drs_source_traces;

/* Values that are derived from the fields at one step, on part of the grid. */
typedef struct {
    drs_program program;
    const char *const *names; /* one per result */
    drs_lattice region;
    double stagger[DRS_AXES]; /* that of the fields which it reads, if they share one */
    bool stays_in_regions;    /* it is asked only for boxes that lie in the regions of all its results' fields */
    bool is_reduced;          /* its kernel adds its results to tallies, and stores none */
    bool keeps[DRS_AXES];     /* the axes along which each point has tallies of its own: see model/sections/reduced.h */
} drs_view;

/* What ends a stage early. It counts steps as the stage's program does, and has the stage's faces. */
typedef struct {
    const char *text; /* without needless blanks; NULL if there is none */
    int64_t every;    /* iterations between tests. The last is tested too */
    drs_view view;
    int node; /* in the host's graph of reductions */
} drs_condition;

typedef enum {
    DRS_ONLY_WAY, /* of a run without [backward] */
    DRS_WAY_OUT,
    DRS_WAY_BACK
} drs_way;

/* [equations], a [stage] or [backward]. Its program is that of one iteration, and in it DRS_OP_STEP is step * stride +
 * iteration.
 */
typedef struct {
    const char *name;  /* NULL for [equations] */
    const char *title; /* such as "[stage relax]" */
    int64_t iterations;
    int64_t every; /* it runs in the steps that this divides */
    drs_way way;
    bool is_written_out; /* by drs_problem_reload */
    int reversed;        /* of [backward NAME], the number of [stage NAME]; else -1 */
    int64_t stride;
    drs_program program;
    const drs_source *sources;       /* as in the problem, with DRS_NO_FIELD for those that it does not add */
    int (*face_values)[DRS_AXES][2]; /* by field, in place of the faces' own; or NULL */
    drs_condition until;
} drs_stage;

/* These take the step as engines count it. */
static inline bool drs_stage_goes_with(const drs_stage *stage, int64_t step)
{
    return stage->way != (step < DRS_TURNING_STEP ? DRS_WAY_BACK : DRS_WAY_OUT);
}

/* In how many steps, from some fixed one on, its `every` would let it run. */
static inline int64_t drs_stage_runs_before(const drs_stage *stage, int64_t step)
{
    return drs_divide_up(step - (stage->way == DRS_WAY_BACK ? DRS_BACKWARD_ORIGIN % stage->every : 0), stage->every);
}

static inline bool drs_stage_runs_in(const drs_stage *stage, int64_t step)
{
    return (step - (stage->way == DRS_WAY_BACK ? DRS_BACKWARD_ORIGIN : 0)) % stage->every == 0 &&
           drs_stage_goes_with(stage, step);
}

/* A cell of a field that receivers read. No two are the same, and they are sorted by z, field, y and x. */
typedef struct {
    int field;
    int64_t cell[DRS_AXES];
} drs_probe;

/* A multiple of the value that a face of the receiver's field has at a cell, as stencil/program.h defines it. */
typedef struct {
    int axis, side;
    int64_t cell[DRS_AXES];
    double weight;
} drs_face_term;

/* It has a term for each choice of a weight along every axis, with axis 0 fastest: their product, in that order, times
 * a probe. Its sample is the sum, in double, of those and then of the faces' terms, rounded to the run's precision. */
typedef struct {
    double position[DRS_AXES];
    int counts[DRS_AXES], face_term_count;
    const double *weights[DRS_AXES];
    const int64_t *probes; /* of the first term of each row along axis 0. The others have the next ones */
    const drs_face_term *face_terms;
} drs_receiver;

/* An array of a helper's program, at the cells where receivers need it. */
typedef struct {
    int count;
    int64_t (*cells)[DRS_AXES];
    int64_t first;        /* the number of its first value among those of all arrays */
    drs_receiver *inputs; /* for an input: each cell's value */
    int tap_count;        /* else: its taps' nodes, and by cell and tap, the number of the value that this reads */
    int *taps, *reads;
} drs_sampled_array;

/* The host evaluates it from probes. The `probes` of its receivers are numbers of its values. */
typedef struct {
    drs_program program;
    drs_sampled_array *arrays;
    int64_t value_count;
} drs_sampled_helper;

/* What the headers of a SEG-Y file say. Positions are x, y and depth, and are stored times their divisor. */
typedef struct {
    int interval_us, shot;
    double source[DRS_AXES];
    int divisors[DRS_AXES];
} drs_gather;

typedef struct drs_observed drs_observed;

typedef struct {
    const char *name, *file;
    const drs_observed *observed;     /* or NULL: see model/points/observed.h */
    const drs_gather *gather;         /* NULL for HDF5 */
    const char *quantity;             /* the name of the field or helper */
    int field;                        /* or DRS_NO_FIELD */
    const drs_sampled_helper *helper; /* or NULL */
    int64_t every;
    double interval;      /* at whose multiples the file has its samples, or 0. Then `every` is 1 */
    const char *sampling; /* says all else that decides the samples; "" for linear weights on whole cells */
    const drs_receiver *points;
    int64_t point_count;
} drs_receivers;

static inline int64_t drs_view_values(const drs_view *view)
{
    return view->region.count[0] * view->region.count[1] * view->region.count[2] * view->program.result_count;
}

/* A coefficient or helper that the caller may read. Whoever reads it sets the view's region. */
typedef struct {
    const char *name;
    bool is_helper;
    const char *refusal; /* why it has no view, or NULL */
    drs_view view;
} drs_shown;

/* What a [spectrum] writes of each result of its view. */
typedef struct {
    int64_t shells;         /* 0 for the whole transform */
    double first_k;         /* the width of a shell */
    double scale[DRS_AXES]; /* the length of each axis's first wave vector, in shells */
    /* The names, and as its region the reals of the file: the shells, or a row for each plane of the transform. */
    drs_view file;
} drs_spectrum;

#define DRS_STEP_MARK "{step}"

typedef struct {
    const char *file; /* may hold DRS_STEP_MARK */
    int64_t every;    /* 0: the last step only. With an interval, a guess for plans */
    double interval;  /* of time, or 0 */
    drs_view view;
    const drs_view *reduced;         /* with `sum` or `mean`, the names and points of the file; else NULL */
    double divisor;                  /* then, of its sums */
    const drs_spectrum *spectrum;    /* or NULL */
    uint64_t meaning;                /* of its `fields`, as in model/meaning.h */
    const uint64_t *helper_meanings; /* by result, and 0 for a field; or NULL */
    const char *series_file;         /* NULL for a picture or a spectrum */
    bool is_picture;
    bool has_range; /* of a picture's colour bar */
    double range[2];
    const char *const *own_names; /* of its fields and helpers, if the view gives them others; else NULL */
    bool shows_objective;         /* of [gradient] */
} drs_output;

static inline const drs_view *drs_output_file_view(const drs_output *output)
{
    return output->spectrum ? &output->spectrum->file : output->reduced ? output->reduced : &output->view;
}

/* It is written on the way only at multiples of this, or with 0 never. */
static inline int64_t drs_output_grain(const drs_output *output)
{
    return output->interval > 0 ? 1 : output->every;
}

/* Without {step} in its name, each write replaces the last. */
static inline bool drs_output_keeps_every_write(const drs_output *output)
{
    return strstr(output->file, DRS_STEP_MARK) != NULL;
}

typedef struct {
    int count; /* 0 without a [monitor] section */
    const char *const *names;
    const char *file;      /* or NULL */
    int64_t every;         /* 0: the first and the last step only */
    const char *stop_when; /* its text without needless blanks, or NULL */
    int64_t stop_every;    /* 0 without stop_when */
    bool are_held;         /* expressions read their rows, as model/feedback.h describes */
    bool steer;            /* and those decide the fields' evolution */
    drs_view view;
    uint64_t meaning, stop_meaning; /* as in model/meaning.h */
} drs_monitors;

typedef struct {
    const char *file; /* NULL without checkpoints */
    int64_t every_steps;
    double every_s; /* at most one of the two is nonzero */
    int keep;
} drs_checkpoint_spec;

typedef enum {
    DRS_BACKEND_AUTO,
    DRS_BACKEND_CUDA,
    DRS_BACKEND_CPU,
    DRS_BACKEND_REFERENCE
} drs_backend;

const char *drs_backend_name(drs_backend backend);

typedef enum {
    DRS_STRATEGY_AUTO,
    DRS_STRATEGY_REGISTERS,
    DRS_STRATEGY_SHARED,
    DRS_STRATEGY_CACHE,
    DRS_STRATEGY_PARTITION,
    DRS_STRATEGY_SPLIT
} drs_strategy;

const char *drs_strategy_name(drs_strategy strategy);

/* The [machine] section. Zero means that the key was not given. */
typedef struct {
    drs_backend backend;
    const int *devices;
    int device_count;
    int64_t device_memory_bytes, host_memory_bytes, history_bytes;
    const char *const *scratch; /* expanded, with the default filled in */
    int scratch_count;
    int ranks[DRS_AXES];
    int threads;
    int64_t fused_steps, pass_steps, round_steps;
    drs_strategy strategy;
    bool may_round_differently; /* reproducible = no */
    double walltime_s;
} drs_machine_spec;

/* [backward], which [gradient] may have written. */
typedef struct {
    bool exists;                    /* then it is the last of the stages */
    bool has_stages;                /* [backward NAME], which come before it in the order in which they run */
    bool reads_monitors;            /* as they are at the last step */
    int cell_digits;                /* as model/sections/extremes.h has them; 0 without cell_of() */
    int64_t last_step;              /* 1 or 0 */
    int objective;                  /* the monitor of [gradient] */
    double *objective_value;        /* for the run to fill in; NULL without [gradient] */
    drs_checkpoint_spec checkpoint; /* in place of the problem's own: see run/backward/resume.h */
} drs_backward_spec;

/* Expressions that only the host evaluates, and the memory behind the problem. */
typedef struct drs_host_values drs_host_values;

typedef struct {
    const char *path;
    const char *text;       /* the run file, followed by any overrides as comments; with includes, its expansion */
    const char *typed_text; /* the run file alone */
    /* Lines "KEY = VALUE" for all that decides the fields' evolution, but for the contents of fields' files. Layout,
     * comments and the way that a parameter's value is written make no difference. */
    const char *definition;
    const char *const *warnings;
    int warning_count;

    drs_grid grid;
    int64_t steps;
    double dt; /* 0 if it follows the monitors */
    bool dt_follows;
    bool has_end; /* then `steps` follows from it */
    double end;
    const char *dt_place; /* for messages */
    bool allow_unstable;

    drs_field *fields;
    int field_count;
    drs_graph graph; /* shared by all programs and faces */
    const drs_table *tables;
    int table_count;
    const drs_profile *profiles;
    int profile_count;
    const drs_arguments *arguments;
    int uniform_count;
    bool calls_transcendental; /* outside constants, uniforms and profiles, so backends may round differently */

    drs_program step; /* results: the next value of each updated field, in the order of the lines */
    /* In place of `step` and of the sources' values, if there are [stage] sections. At least one runs in every step. */
    drs_stage *stages;
    int stage_count;
    const drs_stage *stage; /* in the problem of one stage; else NULL */
    int64_t longest_launch; /* in the problem of one stage (model/lower/operations.h), its iterations; else 0 */
    /* Inputs are fields with a file. Results are the stored fields without one: all, or the coefficients alone. */
    drs_program initial, initial_coefficients;
    drs_view state; /* every updated field, on the whole grid */

    const drs_source *sources;
    int source_count;
    bool only_reduces;                      /* no line updates a field, so the state is a placeholder */
    bool sources_feed_back;                 /* some value reads an updated field */
    const drs_source_traces *source_traces; /* by source */
    int64_t source_trace_bytes;
    const drs_source_point *source_points; /* in file order */
    int64_t source_point_count, deposit_count;
    const drs_receivers *receivers;
    int receivers_count;
    const drs_probe *probes;
    int64_t probe_count;
    bool probes_coefficients;
    int64_t probe_every; /* the greatest common divisor of the receivers' `every` */

    const drs_output *outputs;
    int output_count;
    drs_shown *shown;
    int shown_count;
    drs_monitors monitors;
    drs_backward_spec backward;
    /* "[backward]" or "'observed'" if the run needs its own past, and so can only start at step 0; else NULL. */
    const char *needs_past;
    drs_checkpoint_spec checkpoint;
    drs_machine_spec machine;
    const struct drs_cases *cases; /* NULL without that section: see model/sections/cases.h */

    drs_host_values *host;
} drs_problem;

static inline int drs_point_deposit_count(const drs_source_point *point)
{
    return point->counts[0] * point->counts[1] * point->counts[2];
}

/* Of those shares, rounded to the run's precision. */
static inline double drs_deposit_weight(const drs_problem *problem, const drs_source_point *point, int i, int j, int k)
{
    const double weight = point->shares[0][i].weight * point->shares[1][j].weight * point->shares[2][k].weight;
    return problem->grid.real == DRS_FLOAT32 ? (float)weight : weight;
}

/* Reads a run file, or a .stc stencil file, and applies the KEY=VALUE overrides. Needs no MPI and opens no field's
 * input. A mistake gives DRS_BAD_INPUT, with file, line, a caret and the cause. */
drs_status drs_problem_load(const char *path, const char *const *overrides, int override_count, drs_problem **out,
                            drs_error *err);

/* The same for `text`, as if it were the file at `path`. */
drs_status drs_problem_parse(const char *path, const char *text, const char *const *overrides, int override_count,
                             drs_problem **out, drs_error *err);

enum {
    DRS_MAX_TRACE_LENGTH = 1 << 24, /* so that a float numbers the samples */
    DRS_MAX_TRACE_SAMPLES = 1 << 30 /* of all sources together */
};

/* A file of traces. Its arrays belong to the arena that the reader was given. */
typedef struct {
    int64_t count, length;
    double *times;
    void *samples;           /* finite, as in drs_source_traces */
    double *positions;       /* a row for each trace, in the user's axes; or NULL */
    const char *no_position; /* then why */
} drs_trace_file;

/* For the formats that this folder does not know. */
typedef struct {
    /* Fills `size` with the shape of the file that `spec` names, as NumPy would print it with three axes. */
    drs_status (*shape)(const drs_input_spec *spec, int64_t size[DRS_AXES], drs_error *err);
    /* Leaves `out` empty if the file is neither HDF5 nor SEG-Y. */
    drs_status (*traces)(const char *path, const drs_grid *grid, drs_arena *arena, drs_trace_file *out, drs_error *err);
} drs_readers;

/* Either of the two, by whether `text` is NULL, for a run file that may need those readers. What `caller`
 * points to must outlive the problem. */
drs_status drs_problem_open(const char *path, const char *text, const char *const *overrides, int override_count,
                            const drs_readers *readers, drs_caller caller, drs_problem **out, drs_error *err);
/* Whether the array fits the grid. */
drs_status drs_problem_check_given(const drs_problem *problem, const drs_given *given, drs_error *err);

/* The run file with its includes, overrides and indices worked in. Nothing else is checked. Release with free(). */
drs_status drs_problem_expand(const char *path, const char *const *overrides, int override_count,
                              const drs_readers *readers, char **out, drs_error *err);

void drs_problem_destroy(drs_problem *problem);

bool drs_path_is_segy(const char *path);

/* Whether two paths name one file, which need not exist yet. */
bool drs_paths_are_same(const char *path, const char *other);

/* Whether this is the run file, or a file that it names to be read or written. */
bool drs_problem_uses_file(const drs_problem *problem, const char *path);
bool drs_problem_writes_file(const drs_problem *problem, const char *path);
/* For a file that is read although the run file does not name it. */
void drs_problem_add_input(drs_problem *problem, const char *path);
/* Whether an output with that `every` may be written at that step, which may turn out to be the last. */
bool drs_problem_may_write(const drs_problem *problem, int64_t every, int64_t step);

/* The time of a step: the `t` of expressions, and what all records show. Thread-safe. */
double drs_problem_time(const drs_problem *problem, int64_t step);
/* The step that DRS_OP_RANDOM takes, in that of a program. Backward lines draw as the forward ones that they reverse.
 */
int64_t drs_problem_draw_step(const drs_problem *problem, int64_t step);
/* That from which the time of the step is counted. */
drs_time_base drs_problem_time_base(const drs_problem *problem, int64_t step);
/* From that step to the next. */
double drs_problem_dt(const drs_problem *problem, int64_t step);
/* The same, as if no step were cut short to land on `end`. */
double drs_problem_whole_dt(const drs_problem *problem, int64_t step);

/* The first step after `step` at which the output is written on the way, or `limit` if that is sooner. It must not lie
 * beyond the monitors' next row, if dt follows them. */
int64_t drs_output_next_write(const drs_problem *problem, const drs_output *output, int64_t step, int64_t limit);
bool drs_output_is_on_the_way(const drs_problem *problem, const drs_output *output, int64_t step);

/* What a file says of the time of its step. */
typedef struct {
    int64_t step;
    double time;
    drs_time_base base;
    const char *held; /* from drs_feedback_save, or NULL */
} drs_saved_time;

/* This problem's dt over that of the step before the saved one. 1 if they are the same, or if dt follows monitors. */
double drs_problem_dt_ratio(const drs_problem *problem, const drs_saved_time *saved);
/* The field of which lines such as `old' = u` in [equations] make this one an earlier step, or else itself. */
int drs_problem_latest_field(const drs_problem *problem, int field);

/* Lets time go on, in steps of this problem's dt, from a saved step. With `end`, that moves the last step, maybe to
 * before the saved one. */
void drs_problem_continue(drs_problem *problem, const drs_saved_time *saved);

/* DRS_BAD_INPUT if no step meets a source's signal. Call it once the time base is settled. */
drs_status drs_problem_check_signals(const drs_problem *problem, drs_error *err);

/* The number of the last multiple of the interval at which receivers may have a sample. */
double drs_last_resampled(const drs_problem *problem, double interval);

/* Fills values[uniform_count] for that step, as its program counts them, in double and with the monitors' latest row.
 */
void drs_problem_uniforms(const drs_problem *problem, int64_t step, double *values);
/* The same for a whole step that may lie before that row. Thread-safe. */
void drs_problem_past_uniforms(const drs_problem *problem, int64_t step, double *values);

/* Fills values[monitors.count] from one tally per result of the monitors' view. Returns whether stop_when holds. */
bool drs_problem_monitor(const drs_problem *problem, int64_t step, const drs_tally *tallies, double *values);
/* After that for the last step, and for each of backward.cell_digits in turn, from tallies that are taken anew. */
void drs_problem_locate(const drs_problem *problem, int digit, const drs_tally *tallies);
/* At the last step: those of the objective of [gradient], by its reductions and misfits. */
bool drs_problem_slopes_are_finite(const drs_problem *problem);
/* Whether it holds after that many iterations of its stage in that step, from one tally per result of its view. */
bool drs_condition_holds(const drs_problem *problem, const drs_stage *stage, int64_t step, int64_t iterations,
                         const drs_tally *tallies);
/* Whether any stage has one. */
bool drs_problem_has_conditions(const drs_problem *problem);

/* Marks those that the program reads or writes as `stored`. */
void drs_problem_store_fields_of(drs_problem *problem, const drs_program *program);

/* What of a problem is loaded again. */
typedef struct {
    const int *fields; /* the step's results, or NULL for all */
    int field_count;
    const drs_stage *stage; /* each of whose iterations is then a step; or NULL */
    /* To go on from a run's fields. Monitors are then those of `step`, and stages stay apart, without their conditions,
     * unless a source needs them written out. */
    bool goes_on;
    int64_t step;
} drs_reload;

/* The grid, fields and equations again, in double precision and with this time step. Stages are written out as one
 * step, in which the others have some nonlinear effect. Sources that read an updated field become terms of their lines,
 * with their first few points; the rest are dropped. Monitors are 1. Its step 0 has the time of the problem's time
 * base. NULL if that fails. */
drs_problem *drs_problem_reload(const drs_problem *problem, double dt, drs_reload what);

#endif
