/* The compiled kernels of one problem on one device, for one column of the grid. Calls only queue work.
 *
 * Fields are given as arrays of rings, by field number; layout.h says where their cells lie. */
#ifndef DRS_KERNEL_KERNELS_H
#define DRS_KERNEL_KERNELS_H

#include "kernel/choice.h"
#include "kernel/layout.h"

typedef struct drs_kernels drs_kernels;

typedef struct {
    drs_layout layout;
    drs_box stored; /* every cell that a kernel may touch, halos and margins included; the rest of a row is padding */
    drs_box owned;  /* inside the grid. If it is empty, as in a trial, the kernels get no sources or probes */
    bool takes_no_steps; /* with these kernels, since each operation has its own. They then get no sources */
} drs_kernel_column;

/* Samples of the column's own probes: a row for each multiple of probe_every, in reals, in memory the device reaches.
 */
typedef struct {
    void *rows;
    int64_t first_row; /* step / probe_every of the row at `rows` */
} drs_samples;

/* `problem` and `device` must outlive the kernels. With `emit_folder`, source is also written there as it is compiled.
 */
drs_status drs_kernels_create(const drs_problem *problem, drs_device *device, const drs_kernel_choice *choice,
                              const drs_kernel_column *column, const char *emit_folder, drs_kernels **out,
                              drs_error *err);
void drs_kernels_destroy(drs_kernels *kernels);
/* Takes the sources' traces from the problem again. No launch may be under way. */
drs_status drs_kernels_renew_traces(drs_kernels *kernels, drs_error *err);

/* Kernels are compiled when first used. These do it ahead of time, so that it is not timed as stepping. */
drs_status drs_kernels_prepare_steps(drs_kernels *kernels, int steps, drs_error *err);
drs_status drs_kernels_prepare_view(drs_kernels *kernels, const drs_view *view, drs_error *err);

/* The column's own probes, as numbers in problem->probes, in the order of a row of samples. */
const int64_t *drs_kernels_probes(const drs_kernels *kernels, int64_t *count);

/* The updated field whose old value is all that the line of `field` gives, else DRS_NO_FIELD. No two fields get the
 * same answer. A launch of one step does not write such a field: the caller takes the other's ring as its new one. */
int drs_kernel_copied_field(const drs_problem *problem, int field);

/* The updated field in whose old ring a launch of one step may write `field`, which is not a copied one. That is the
 * field itself, or the last of a chain of copies such as `old' = u`. The choice must be `in_place`. */
int drs_kernel_overwritten_field(const drs_problem *problem, int field);

/* The field that a result of the view is, cell for cell and in reals, else DRS_NO_FIELD. */
int drs_view_plain_field(const drs_problem *problem, const drs_view *view, int result);

/* Whether a launch in place must be the only one that makes its level in the column: of several kernels, one may read
 * the planes around its box that another then overwrites. */
static inline bool drs_kernel_overwrites_at_once(const drs_kernel_choice *choice)
{
    return choice->kernels > 1;
}

/* Whether a layout may have `wraps` for that axis. */
static inline bool drs_kernel_can_wrap(const drs_grid *grid, const drs_kernel_choice *choice, int axis)
{
    return (choice->strategy == DRS_STRATEGY_SPLIT || choice->strategy == DRS_STRATEGY_SHARED) &&
           grid->periodic[axis] && (axis == 1 || (axis == 0 && grid->size[0] % DRS_ROW_ALIGNMENT == 0));
}

/* Device memory for the values between the kernels of a step, for launches of up to that many planes. Pure and quick.
 */
int64_t drs_kernel_workspace_bytes(const drs_problem *problem, const drs_kernel_choice *choice,
                                   const drs_layout *layout, int64_t planes);

/* A line for each kernel of a step, each ending in a newline. Release with free(). */
char *drs_kernel_describe(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice);

typedef struct {
    drs_box box;                /* cells to write; `from` is read up to steps * reach beyond it, but not past a face */
    int64_t step;               /* steps finished before the launch */
    int steps;                  /* 1 to the choice's depth */
    const drs_field_ring *from; /* every stored field */
    /* Updated fields; the rest of each written plane may be overwritten. Unless the launch is in place, these planes
     * lie apart from those that it reads, but may do so in the same ring, at another shift. */
    const drs_field_ring *to;
    void *workspace; /* of drs_kernel_workspace_bytes, aligned to 256 bytes; the launches of one queue may share it */
    drs_samples samples; /* gets steps (step, step + steps) exclusive, for own probes in the planes of `box` */
    int32_t *not_finite; /* NULL, or where to store 1 + the number of a field that got a NaN or an infinity */
} drs_step_launch;

/* Calls that run a program (step, initialise, view, reduce) share a workspace: keep them on one queue. */
drs_status drs_kernels_step(drs_kernels *kernels, drs_queue *queue, const drs_step_launch *launch, drs_error *err);

/* Runs problem->initial or problem->initial_coefficients. `from` holds its inputs, up to its reach beyond `box`. Only
 * the cells of `box` are written. */
drs_status drs_kernels_initialise(drs_kernels *kernels, drs_queue *queue, const drs_program *program,
                                  const drs_box *box, const drs_field_ring *from, const drs_field_ring *to,
                                  int32_t *not_finite, drs_error *err);

/* Evaluates a view that is not reduced at a box of its region's points (see drs_lattice_within). `values` gets
 * reals, packed, one result after another. `from` is read up to the view's reach beyond those points. */
drs_status drs_kernels_view(drs_kernels *kernels, drs_queue *queue, const drs_view *view, int64_t step,
                            const drs_box *points, const drs_field_ring *from, void *values, drs_error *err);

/* Stores the tallies of a reduced view over `box`, in any memory that the device reaches: one per result, for each of
 * the box's points along the axes that the view keeps. */
drs_status drs_kernels_reduce(drs_kernels *kernels, drs_queue *queue, const drs_view *view, int64_t step,
                              const drs_box *box, const drs_field_ring *from, drs_tally *tallies, drs_error *err);

/* Records the own probes in planes [z_low, z_high) of `from` as the row of `step`, if that step has one. */
drs_status drs_kernels_sample(drs_kernels *kernels, drs_queue *queue, int64_t step, int64_t z_low, int64_t z_high,
                              const drs_field_ring *from, const drs_samples *samples, drs_error *err);

/* One side of a box copy: cell (x, y, z) of the box is element wrap(first_plane + z, planes) * plane_cells +
 * y * pitch + x after `corner`. A packed buffer has as many planes as the box. */
typedef struct {
    void *corner;
    int64_t pitch, plane_cells, first_plane, planes;
} drs_strip;

typedef struct {
    drs_strip to, from;
    int64_t extent[DRS_AXES];
    drs_element element; /* the run's real, or a half */
} drs_strip_copy;

/* Copies boxes between any memory that the device reaches, many per launch. May run on any queue. */
drs_status drs_kernels_copy(drs_kernels *kernels, drs_queue *queue, const drs_strip_copy *copies, int count,
                            drs_error *err);

#endif
