/* Problem and machine to decomposition, depths, buffers and predicted time. Nothing here touches the hardware. */
#ifndef DRS_PLAN_PLAN_H
#define DRS_PLAN_PLAN_H

#include "kernel/kernels.h"
#include "model/lower/operations.h"
#include "plan/machine.h"

/* Where the fields live between sweeps. */
typedef enum {
    DRS_TIER_DEVICE,
    DRS_TIER_HOST,
    DRS_TIER_DISK
} drs_tier;

enum {
    DRS_TIERS = DRS_TIER_DISK + 1
};

/* Summed over all ranks. */
typedef struct {
    int64_t to_device, from_device, disk_read, disk_written, network;
    int64_t between_nodes; /* of `network`, which is all that goes between ranks */
} drs_traffic;

/* Where a launch puts the new values of a field. */
typedef enum {
    DRS_UPDATE_SPARE_RINGS, /* in a second ring, which then changes places with the first */
    DRS_UPDATE_IN_PLACE,    /* over the old ones, if the kernel allows it */
    DRS_UPDATE_SLIDING      /* a gap lower in the same ring, over planes that the slab before has finished with */
} drs_update;

/* What the buffers of one column are made from (memory/table.h). Planes are those of the grid, of which a field may
 * keep fewer. */
typedef struct {
    int64_t home_planes; /* where the column lives, margins included */
    int64_t scratch_planes;
    int64_t ring_planes;  /* of each ring on the device */
    int64_t gap_planes;   /* that a sliding ring has on top of those */
    int64_t trail_planes; /* how far behind its first level a sweep may need planes */
    int64_t workspace_bytes;

    /* Where carries are parked. */
    int64_t spread_planes; /* how far levels that are on the device at once may lag each other */
    int64_t widest_carry_planes, carry_planes, device_carry_planes, host_carry_planes;
    int64_t ramp_slab_planes; /* the thickest, or 0 */
    int64_t window_planes;    /* of coefficients, in host memory */
    int64_t retained_planes;  /* about how many stay in host memory between rounds; if any, rounds go up and down */

    int64_t chunk_planes;         /* moved at once through staging, or initialised at once */
    int64_t chunk_bytes;          /* of that many whole planes of reals */
    int64_t staging_bytes;        /* each way, for files and the disk */
    int64_t message_bytes;        /* the most that is packed at once, for all neighbours together */
    int64_t mailbox_bytes;        /* each way */
    int64_t device_mailbox_bytes; /* as much again, where halos are packed on the device */
    int64_t piece_bytes;          /* the most that one chunk of a view yields */
    int64_t device_view_bytes, host_view_bytes;
    int64_t deferred_bytes; /* on the host, for what a resident run writes while it steps */
    int64_t tally_bytes, host_tally_bytes, sample_bytes;
    int64_t alignment; /* of the buffers in host memory that the disk reaches */

    int64_t tier_bytes[DRS_TIERS]; /* all together */
} drs_sizes;

/* The buffers of a column for spectra (spectrum/transform.h). Mail is the same bytes in host memory. */
typedef enum {
    DRS_SPECTRA_ARRIVALS, /* the column's own cells of a round's planes */
    DRS_SPECTRA_GIVEN,    /* those, packed for each column of its layer */
    DRS_SPECTRA_GIVEN_MAIL,
    DRS_SPECTRA_TAKEN, /* the parts of its chunk */
    DRS_SPECTRA_TAKEN_MAIL,
    DRS_SPECTRA_PLANES, /* those, joined */
    DRS_SPECTRA_TRANSFORMED,
    DRS_SPECTRA_OUTBOX, /* sorted into blocks */
    DRS_SPECTRA_OUT_MAIL,
    DRS_SPECTRA_IN_MAIL,
    DRS_SPECTRA_STORE,
    DRS_SPECTRA_STORE_CHECKSUMS,
    DRS_SPECTRA_VALUES, /* of a helper, at all the column's own cells */
    DRS_SPECTRA_VALUE_CHECKSUMS,
    DRS_SPECTRA_BLOCKS, /* that pass through the device */
    DRS_SPECTRA_SUMS,
    DRS_SPECTRA_HOST_SUMS,
    DRS_SPECTRA_RELAY, /* between the device and the disk or a file */
    DRS_SPECTRA_USES
} drs_spectra_use;

typedef struct {
    drs_tier tier;
    int64_t slots, offset, slot_bytes;
} drs_spectra_buffer;

/* Without spectra it has no buffers. */
typedef struct {
    drs_tier tier;  /* of the store and the values */
    bool is_paged;  /* their planes are padded for direct I/O */
    bool is_direct; /* planes are transformed straight into the store */
    int64_t chunk_planes;
    int64_t blocks, block_lines; /* of each column */
    int64_t value_plane_bytes;
    int64_t passing_planes; /* of values, in each of the two slots through which a sweep hands them to a slower tier */
    drs_spectra_buffer buffers[DRS_SPECTRA_USES];
    int64_t tier_bytes[DRS_TIERS];
} drs_spectra_plan;

/* By axis, the faces of ranks that lead from the busiest node to others. */
typedef struct {
    int ranks;             /* of that node */
    int of_node[DRS_AXES]; /* all of theirs */
    int of_rank[DRS_AXES]; /* the most of any one */
} drs_crossings;

/* What exchanges take from a device even where they are hidden, per step. */
typedef struct {
    double parts_s;    /* of launches_s: that they are thin, and compute rims. Only a finished plan has it */
    double packing_s;  /* of halo_wait_s, like the next two */
    double slowed_s;   /* that launches lose to the copies beside them */
    double handling_s; /* for tasks, however small */
} drs_overheads;

/* Predicted seconds, for the largest column. */
typedef struct {
    drs_overheads overheads;
    double launches_s, halo_wait_s, network_s, carries_s; /* per step */
    double halo_copies_s;                                 /* per step, over PCIe or between GPUs */
    double upload_s, download_s, read_s, write_s;         /* per sweep */
    double retained_reads, retained_writes; /* the shares of those two that rounds are spared, at their ends */
    double early_s; /* per sweep: the most that the disk does while slabs that do not overlap are advanced */
    double ramp_launches_s, ramp_carries_s, ramp_early_s; /* the same three, as a sweep begins and ends */
    double chores_s;  /* per sweep and direction: what checksums and requests to the disk take from a CPU's launches */
    double lag_share; /* of the column's planes, that a sweep lags per step */
    double interference;    /* the share of its time that a copy takes from launches */
    double disk_contention; /* the share that is lost while launches and the disk both work */
    double drain_s;         /* between sweeps, where the first slab needs margins from the last */
    double calls_per_step;  /* at least */
    double start_s;         /* to fill and drain the pipeline, per call */
} drs_costs;

/* Plain data, the same on every rank. With stages, the steps of launches, exchanges, sweeps and costs are iterations.
 */
typedef struct {
    drs_machine machine;
    /* kernel.depth is the report's fused_steps. With stages it only stands for all their kernels: see drs_plan_kernel.
     */
    drs_kernel_choice kernel;
    drs_kernel_choice stage_kernels[DRS_MAX_OPERATIONS];
    double iterations_per_step; /* the mean; 0 without stages */
    int legs; /* that a resident step is divided into, and that count as stages (decompose/legs.h); or 0 */
    drs_tier tier;
    drs_update update;
    bool prefers_disk; /* though host memory would hold the fields */

    int ranks[DRS_AXES], devices[DRS_AXES]; /* the grid of ranks, and of the devices of each */
    int strip[2];                           /* of ranks across x and y, as in decompose/seats.h; 0 for all of them */
    drs_crossings crossings;
    bool narrows_copies[DRS_AXES]; /* along this axis each field is sent only as deep as it is read */
    int64_t halo[DRS_AXES];        /* cells that a column holds beyond its own; along z, its margins */
    drs_layout layout;    /* of a field that keeps every cell; on scratch, padded to pages unless planes are packed */
    bool margins_on_host; /* in host memory, while the planes between them are on scratch */
    bool trims_planes; /* on scratch: of the padding of their rows, and unless they are coefficients, of their halos */

    int64_t sweep_steps;    /* the most per sweep */
    int64_t exchange_steps; /* the most between exchanges: across x and y, and if resident also along z */
    int most_stretch;       /* how many times as seldom the halo allows exchanges to be */
    int64_t slab_planes;
    int parts;        /* of a slab, which alternate so that exchanges overlap launches; or slabs of a sliding column */
    bool sends_ahead; /* a resident run exchanges for its next sweep while it waits for a reduction */
    bool overlaps_slabs; /* there is room to move one slab while another is advanced */
    bool parks_carries;  /* only the slab stays in the rings: the planes that the next one needs are moved out */
    int64_t spare_slots; /* on the host, beside those for carries: the disk reads ahead and writes behind in them */
    int ramp_slabs;      /* thick ones, that a round begins and ends with while few carries are parked; or 0 */
    int64_t pass_steps, round_steps; /* the most per trip over PCIe and to the disk; 0 where there is no such trip */

    drs_sizes sizes;
    drs_spectra_plan spectra;
    int64_t device_bytes, host_bytes, scratch_bytes; /* of one device, and of one rank */

    /* Predicted, for the steps that were planned. */
    int64_t steps;
    int64_t halt_steps; /* between halts for checkpoints or stop_when */
    drs_costs costs;
    double stepping_s;
    drs_traffic traffic;
} drs_plan;

enum {
    DRS_STEPS_PER_CHECK = 100, /* the most between checks for NaN, when resident */
    DRS_DEVICE_ALIGNMENT = 256,
    DRS_RING_STAGGER_BYTES = 1280, /* between rings, so that equal offsets fall into different sets of a cache */
    DRS_FLAG_BYTES = 256,
    DRS_FLAG_SLOTS = 2,
    DRS_SAMPLE_SLOTS = 2, /* in host memory */
    DRS_TOKEN_BYTES = 2048
};

/* That of one of the problem's operations (model/lower/operations.h). */
static inline drs_kernel_choice drs_plan_kernel(const drs_plan *plan, int operation)
{
    drs_kernel_choice kernel = plan->iterations_per_step > 0 ? plan->stage_kernels[operation] : plan->kernel;
    kernel.depth = (int)drs_min(kernel.depth, plan->kernel.depth);
    return kernel;
}

/* The most steps of the run that one launch takes. */
static inline int drs_plan_launch_steps(const drs_plan *plan)
{
    return plan->iterations_per_step > 0 ? 1 : plan->kernel.depth;
}

/* Whether the corners of halos are sent only where they are read. */
static inline bool drs_plan_narrows_corners(const drs_plan *plan)
{
    return plan->narrows_copies[0] && plan->narrows_copies[1];
}

static inline bool drs_plan_pads_to_pages(const drs_plan *plan)
{
    return plan->layout.page_cells > 1;
}

/* Plans `steps` more steps of the problem, whose fields must have their final element types. A job that cannot fit
 * gives DRS_BAD_INPUT, with what it needs and the key to change. May compile, to choose a kernel. */
drs_status drs_plan_make(const drs_problem *problem, const drs_machine *machine, int64_t steps, drs_plan *out,
                         drs_error *err);

/* For a plan that has its machine, as drs_kernel_choose does. With stages, its `kernel` gets what the buffers must
 * allow for: the deepest launch, and what all of theirs can do. */
drs_status drs_plan_choose_kernels(const drs_operations *operations, int64_t depth, const drs_layout *layout,
                                   drs_plan *plan, drs_error *err);

/* The most steps per sweep when exchanges are `stretch` times as seldom as planned. */
int64_t drs_plan_longest_sweep(const drs_plan *plan, int stretch);

/* Likewise between exchanges, or 0 if there are none. */
int64_t drs_plan_steps_between_exchanges(const drs_plan *plan, int stretch);

/* How many of `remaining` steps the next sweep takes, so that all are of near-equal length. */
int64_t drs_plan_sweep_steps(const drs_plan *plan, int64_t remaining);

/* How many of `remaining` steps to advance next, where nothing else calls for a halt: enough whole sweeps to last
 * a second, and to make up for filling and draining the pipeline. */
int64_t drs_plan_next_steps(const drs_plan *plan, int64_t remaining);

/* That any sweep of streamed fields has room for, whatever their operations. */
static inline int64_t drs_plan_most_launches(const drs_plan *plan)
{
    return plan->sweep_steps / plan->kernel.depth;
}

/* About how many iterations that many steps have. */
int64_t drs_plan_iterations(const drs_plan *plan, int64_t steps);

/* Predicted seconds for that many iterations in one call. */
double drs_plan_iterations_s(const drs_plan *plan, int64_t iterations);

/* The same for steps. */
double drs_plan_seconds(const drs_plan *plan, int64_t steps);

/* The same, in as many calls as needed, with a halt after every `halt_steps`. */
double drs_plan_halting_seconds(const drs_plan *plan, int64_t steps, int64_t halt_steps);

/* Several lines for people, each ending in a newline: decomposition, depths, memory, traffic, bottleneck and time.
 * Release with free(). */
char *drs_plan_describe(const drs_problem *problem, const drs_plan *plan);

/* "device", "host" or "disk". */
const char *drs_tier_name(drs_tier tier);

#endif
