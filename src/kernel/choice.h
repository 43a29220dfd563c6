/* Picks the strategy and shape of the time step's kernels. */
#ifndef DRS_KERNEL_CHOICE_H
#define DRS_KERNEL_CHOICE_H

#include "device/device.h"
#include "kernel/code/code.h"
#include "kernel/layout.h"

enum {
    DRS_MOST_HELPERS = 512
};

/* Decides how a program is cut into kernels; see split/cut.h. */
typedef struct {
    uint64_t stored[DRS_MOST_HELPERS / 64]; /* a bit for each helper */
    int most_items;                         /* of one kernel; 0 leaves the whole rule to be chosen when compiling */
} drs_cut_rule;

static inline bool drs_cut_rule_stores(const drs_cut_rule *rule, int helper)
{
    return rule->stored[helper / 64] >> helper % 64 & 1;
}

static inline void drs_cut_rule_toggle(drs_cut_rule *rule, int helper)
{
    rule->stored[helper / 64] ^= UINT64_C(1) << helper % 64;
}

/* Plain data: one rank chooses and the others take a copy. */
typedef struct {
    drs_strategy strategy;
    int depth;         /* the most steps per launch */
    int width, height; /* of a tile: with its rims where planes stay on the chip, else its own cells */
    int threads;       /* per block */
    int blocks_per_processor;
    int chunk;        /* the most planes per block */
    int thread_width; /* cells per thread along axis 0; for `split`, the most */
    int rows;         /* a thread's along axis 1; for `split`, the layers of threads of a kernel that holds nothing */

    int prefetches;          /* planes on their way in */
    bool running_sums;       /* where planes are held in registers: see fused/timetable.h */
    bool skips_early_planes; /* likewise: a block begins in a loop that evaluates an array only once it is needed */

    /* For `shared`. */
    bool copies_inputs;  /* into shared memory, in place of registers: see split/chain.h */
    int own[2], warm_up; /* see drs_tile_size */
    double inner_share;  /* of its trips, which take the loop of split/inner.h */

    /* For `split`, and the cut for `shared` too. */
    bool holds_columns;
    int keeps; /* of a reduction: a bit for each axis along which it does not add */
    drs_cut_rule cut;
    int kernels, workspace_arrays;
    int temporaries, margin_planes; /* arrays that live in the workspace, and their planes beyond a launch's box */
    int rim_planes;                 /* of fields, beyond the box */
    double mean_margin[DRS_AXES];   /* of the kernels, by their time */

    bool in_place;      /* see drs_kernel_overwritten_field */
    bool is_vetted;     /* its speed allows for what the compiler spills */
    bool tuned;         /* else modelled */
    double unit_s;      /* that a block takes for one plane at full depth; for `split`, the device for one cell */
    double cells_per_s; /* cell updates per second at full depth, with the whole grid on one device */
} drs_kernel_choice;

typedef struct {
    drs_kernel_choice *choices; /* release with free() */
    size_t count, room;
} drs_candidates;

/* Sets its cells_per_s. */
void drs_candidates_add(drs_candidates *list, const drs_problem *problem, const drs_device_traits *device,
                        drs_kernel_choice choice);

/* All that can run the time step, fastest first by the model. Obeys `strategy` and `fused_steps` of [machine], and
 * never goes deeper than `max_depth`. A forced strategy that does not apply gives DRS_BAD_INPUT, with the reason. */
drs_status drs_candidates_list(const drs_problem *problem, const drs_device_traits *device, int64_t max_depth,
                               drs_candidates *out, drs_error *err);

/* Of its speed, what a kernel of that depth keeps in the slabs that spare it that many bytes a cell. */
double drs_slab_share(const drs_kernel_choice *choice, double doubled_bytes);
/* Whether a resident run may hold that many bytes of each cell twice, where slabs would be slower. */
bool drs_may_keep_two_copies(const drs_kernel_choice *choice, double doubled_bytes);

/* The one that the model would take, which also allows for observers, slabs and `fused_steps`. */
const drs_kernel_choice *drs_candidates_pick(const drs_problem *problem, const drs_candidates *list);

/* Takes what --tune has remembered, else the best of those. With a layout, a GPU's best are compiled for it, and what
 * the compiler spills counts against them. */
drs_status drs_kernel_choose(const drs_problem *problem, const drs_device_traits *device, int64_t max_depth,
                             const drs_layout *layout, drs_kernel_choice *out, drs_error *err);

/* A shape that runs any program of that role, without a prediction. */
drs_kernel_choice drs_plain_choice(const drs_problem *problem, const drs_device_traits *device, drs_role role);

/* Expected seconds for one launch of `steps` steps that writes a box of these extents. Pure and quick. */
double drs_kernel_launch_s(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice,
                           const int64_t extent[DRS_AXES], int steps);

static inline bool drs_choice_uses_registers(const drs_kernel_choice *choice)
{
    return choice->strategy == DRS_STRATEGY_REGISTERS || choice->strategy == DRS_STRATEGY_PARTITION;
}

#endif
