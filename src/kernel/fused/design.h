/* Everything about one kernel that is settled before its source is written. */
#ifndef DRS_KERNEL_DESIGN_H
#define DRS_KERNEL_DESIGN_H

#include "kernel/fused/rings.h"
#include "kernel/fused/timetable.h"
#include "kernel/tiling.h"
#include "stencil/linear.h"

/* The steps of a launch, as one depth gives them. Shapes of that depth share it. */
typedef struct {
    drs_pipeline *pipeline;
    drs_pipeline *composed;   /* for the `partition` strategy, else NULL */
    drs_timetable *timetable; /* where planes are held in registers, else NULL */
} drs_flow;

/* How the shared memory of templates/patch_memory.cuh is filled. */
typedef struct {
    int rim_rows, rim_padding, prefetched_inputs, mirror_rows;
} drs_patch_memory;

typedef struct {
    const drs_flow *flow;
    drs_kernel_choice choice;
    drs_tile_size size;
    bool needs_tiles; /* some cells are left to templates/tile.h */
    drs_tile_ring *rings;
    int64_t ring_cells;
    drs_patch_memory patch_memory;
    int64_t shared_bytes;
} drs_design;

/* Takes only the strategy and `running_sums` from the choice. Fails, with the reason, if they cannot be composed. */
drs_status drs_flow_create(const drs_problem *problem, int steps, const drs_kernel_choice *choice, drs_flow *out,
                           drs_error *err);
void drs_flow_release(drs_flow *flow);

/* Whether it is a single step of `cache` that reads other planes, which a GPU must then find in its second cache. */
bool drs_flow_leans_on_l2(const drs_flow *flow, int steps);

/* The flow must outlive the design. */
drs_design drs_design_create(const drs_flow *flow, const drs_device_traits *device, const drs_kernel_choice *choice);
void drs_design_release(drs_design *design);

/* Rows that a thread publishes for its neighbours in y. */
int drs_surroundings_rim_rows(const drs_surroundings *around, int rows);
/* Rows of an array that go through shared memory to fill the cells outside the y faces. */
int drs_array_mirror_rows(const drs_pipeline *pipeline, const drs_pipe_array *array);
bool drs_array_is_narrow(const drs_pipeline *pipeline, const drs_pipe_array *array);

#endif
