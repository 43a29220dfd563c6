/* The kernels of one program, compiled for one layout, and how they are launched. */
#ifndef DRS_KERNEL_COMPILED_H
#define DRS_KERNEL_COMPILED_H

#include "kernel/code/arguments.h"
#include "kernel/code/code.h"
#include "kernel/compile/compile.h"
#include "kernel/kernels.h"

/* What the programs of one problem share on a device. A zeroed struct is empty. */
typedef struct {
    void *tables; /* of kernel/code/arguments.h */
    void *memory; /* outside the budget; the programs take turns with it */
    int64_t bytes;
    int *slot_taken; /* DRS_MOST_SLOTS flags, all clear between launches */
} drs_workspace;

enum {
    DRS_MOST_SLOTS = 8192,
    DRS_WORKSPACE_BYTES = 256 << 20 /* it is larger only if one tile or plane needs more */
};

drs_status drs_workspace_reserve(drs_workspace *workspace, drs_device *device, drs_queue *queue, int64_t bytes,
                                 drs_error *err);
void drs_workspace_release(drs_workspace *workspace, drs_device *device);

typedef struct {
    const drs_problem *problem; /* must outlive what is made of the recipe */
    const drs_program *program;
    drs_role role;
    int steps;
    drs_kernel_choice choice;
    drs_layout layout;
} drs_kernel_recipe;

typedef struct {
    drs_image image;
    int ring_count;
    drs_module *module;
    drs_function *function;
} drs_kernel;

typedef struct {
    drs_kernel_recipe recipe;
    drs_device_traits traits;
    drs_kernel *kernels; /* none if the program has nothing to write */
    int count;
    drs_kernel deposits; /* of kernel/deposits.h; without rings if the others add them */
    void *details;       /* the strategy's */
    drs_arena arena;

    /* Once it is loaded. */
    drs_device *device;
    drs_launch *parameters; /* followed by the rest of drs_parameters */
    drs_stored *rings;      /* their last part, which the strategy fills before each kernel */
} drs_compiled;

/* Needs no device, and is thread-safe. With `emit_folder`, the source is also written there. */
drs_status drs_compiled_create(const drs_kernel_recipe *recipe, const drs_device_traits *device,
                               const char *emit_folder, drs_compiled **out, drs_error *err);
drs_status drs_compiled_load(drs_compiled *compiled, drs_device *device, drs_error *err);
void drs_compiled_unload(drs_compiled *compiled);
/* Creates and loads. */
drs_status drs_compiled_build(const drs_kernel_recipe *recipe, drs_device *device, const char *emit_folder,
                              drs_compiled **out, drs_error *err);
void drs_compiled_destroy(drs_compiled *compiled);

/* The most of any of its kernels. */
drs_image drs_compiled_resources(const drs_compiled *compiled);

typedef struct {
    drs_box box;
    int64_t step;
    const drs_box *stored;
    const drs_field_ring *from, *to; /* `to` is NULL for a view */
    void *workspace;                 /* as in drs_step_launch; if NULL, the drs_workspace serves */
} drs_launch_place;

/* `launch` holds what is particular to the caller (flags, points, a view's target); this fills in the rest. */
drs_status drs_compiled_launch(drs_compiled *compiled, drs_queue *queue, drs_workspace *workspace,
                               const drs_launch_place *place, const drs_launch *launch, drs_error *err);

/* For strategies: queues one kernel, with the rings as they now are. */
drs_status drs_compiled_queue(drs_compiled *compiled, int kernel, drs_queue *queue, const drs_launch *launch,
                              int64_t blocks, int shared_bytes, drs_error *err);

/* A ring as a kernel sees it, for kept planes from `first_plane` up. */
drs_stored drs_ring_from(const drs_field_ring *ring, int64_t first_plane);
drs_cells drs_cells_of(const drs_box *box);

#endif
