#include "plan/memory/spectra.h"

#include "kernel/spectrum.h"
#include "plan/memory/table.h"

enum {
    PAGE_BYTES = 4096,
    /* The buffers through which a transform passes take about this part of a budget. */
    STAGING_PART = 8,
    LEAN_STAGING_PART = 32,
    /* Far more than a launch, a copy or a message needs to reach its speed. */
    MOST_CHUNK_BYTES = 512 << 20,
    /* The first and the last round or block overlap nothing. */
    LEAST_ROUNDS = 16,
    LEAST_BLOCKS = 16,
    SMALL_BYTES = 256 << 10, /* of a chunk or block that is not worth cutting further for that */
    /* How many rounds a column may be ahead of its slowest peer. */
    MOST_SLOTS = 8,
    RELAY_BYTES = 8 << 20,
    RELAY_SLOTS = 8,
    LINES_PER_SEGMENT = 16 /* that a warp reads at once, so that none straddles two */
};

typedef struct {
    const drs_sketch *sketch;
    drs_spectra_plan *spectra;
    int64_t columns, members; /* that have cells: all, and those of one layer along z */
    int64_t lines, complex_bytes, shells;
    bool keeps_values, writes_whole;
    int64_t device_room, host_room; /* for the buffers through which a transform passes */
} sizing;

bool drs_problem_has_spectra(const drs_problem *problem)
{
    for (int i = 0; i < problem->output_count; i++)
        if (problem->outputs[i].spectrum)
            return true;
    return false;
}

static int64_t times(int64_t a, int64_t b)
{
    return drs_saturated_product(a, b);
}

static int64_t columns_along(const drs_sketch *sketch, int axis)
{
    const drs_grid *grid = &sketch->demands->problem->grid;
    int64_t count = 0;
    for (int index = 0; index < drs_plan_cuts(&sketch->plan, axis); index++)
        count += drs_plan_cut(grid, &sketch->plan, axis, index + 1) > drs_plan_cut(grid, &sketch->plan, axis, index);
    return drs_max(count, 1);
}

static void survey_outputs(sizing *self)
{
    const drs_problem *problem = self->sketch->demands->problem;
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++) {
        if (!output->spectrum)
            continue;
        self->shells = drs_max(self->shells, output->spectrum->shells);
        self->writes_whole |= output->spectrum->shells == 0;
        for (int result = 0; result < output->view.program.result_count; result++)
            self->keeps_values |= drs_view_plain_field(problem, &output->view, result) == DRS_NO_FIELD;
    }
}

static int64_t allowance(const sizing *self, drs_tier tier)
{
    const drs_machine *machine = &self->sketch->plan.machine;
    const int64_t host = machine->host_bytes / machine->devices_per_rank / (machine->device_is_host ? 2 : 1);
    const int64_t budget = tier == DRS_TIER_DEVICE && !machine->device_is_host ? machine->device_bytes : host;
    return budget / (self->sketch->lean ? LEAN_STAGING_PART : STAGING_PART);
}

/* A block that passes through the device is one of two, which take half of the room. */
static void cut_lines(const sizing *self)
{
    const drs_plan *plan = &self->sketch->plan;
    drs_spectra_plan *spectra = self->spectra;
    const int64_t own = drs_divide_up(self->lines, self->columns);
    const int64_t line_bytes = self->sketch->demands->problem->grid.size[2] * self->complex_bytes;
    const int64_t most =
        drs_max(drs_min(self->device_room / 4 / line_bytes, drs_max(own / LEAST_BLOCKS, SMALL_BYTES / line_bytes)), 1);
    spectra->blocks = spectra->tier == DRS_TIER_DEVICE ? 1 : drs_divide_up(own, most);
    const int64_t lines = drs_divide_up(own, spectra->blocks);
    /* Fields on disk share their scratch with the store, and lose direct I/O unless it has that too. */
    const int64_t page_lines = PAGE_BYTES / self->complex_bytes;
    spectra->is_paged = plan->tier == DRS_TIER_DISK
                            ? drs_plan_pads_to_pages(plan) && page_lines * line_bytes <= self->device_room / 4
                            : spectra->tier == DRS_TIER_DISK && lines >= 4 * page_lines;
    spectra->is_direct = self->columns == 1 && spectra->tier == DRS_TIER_DEVICE;
    const bool aligns = !spectra->is_direct && lines >= (int64_t)16 * LINES_PER_SEGMENT;
    spectra->block_lines = drs_round_up(lines, spectra->is_paged ? page_lines : aligns ? LINES_PER_SEGMENT : 1);
    spectra->blocks = drs_divide_up(own, spectra->block_lines);
}

static void set(const sizing *self, drs_spectra_use use, drs_tier tier, int64_t slots, int64_t slot_bytes)
{
    const bool meets_disk = self->spectra->is_paged && tier != DRS_TIER_DEVICE;
    const int64_t alignment = meets_disk ? PAGE_BYTES : DRS_DEVICE_ALIGNMENT;
    int64_t *end = &self->spectra->tier_bytes[tier];
    drs_spectra_buffer *buffer = &self->spectra->buffers[use];
    *buffer = (drs_spectra_buffer){tier, slots, *end, drs_round_up(slot_bytes, alignment)};
    *end = times(*end + times(slots, buffer->slot_bytes), 1);
}

/* Those that grow with the planes of a chunk. */
static void lay_out_rounds(const sizing *self, int64_t planes, int64_t slots)
{
    const drs_sketch *sketch = self->sketch;
    drs_spectra_plan *spectra = self->spectra;
    const int64_t *size = sketch->demands->problem->grid.size, real_bytes = sketch->demands->real_bytes;
    const int64_t gathers = self->members > 1, deals = !spectra->is_direct, has_peers = self->columns > 1;
    const bool arrives =
        sketch->plan.tier != DRS_TIER_DEVICE || (self->keeps_values && spectra->tier != DRS_TIER_DEVICE);
    const int64_t widest = drs_max(times(sketch->plan.layout.plane_cells, real_bytes), spectra->value_plane_bytes);
    const int64_t shares = times(planes * self->members, spectra->value_plane_bytes);
    const int64_t dealt =
        times(times(planes, self->columns * spectra->blocks), spectra->block_lines * self->complex_bytes);
    spectra->chunk_planes = planes;
    memset(spectra->tier_bytes, 0, sizeof spectra->tier_bytes);
    set(self, DRS_SPECTRA_ARRIVALS, DRS_TIER_DEVICE, 2 * (int64_t)arrives, times(planes * self->members, widest));
    set(self, DRS_SPECTRA_GIVEN, DRS_TIER_DEVICE, 2 * gathers, shares);
    set(self, DRS_SPECTRA_TAKEN, DRS_TIER_DEVICE, 2 * gathers, shares);
    set(self, DRS_SPECTRA_GIVEN_MAIL, DRS_TIER_HOST, 2 * gathers, shares);
    set(self, DRS_SPECTRA_TAKEN_MAIL, DRS_TIER_HOST, 2 * gathers, shares);
    set(self, DRS_SPECTRA_PLANES, DRS_TIER_DEVICE, gathers,
        times(planes, drs_round_up(size[0] * size[1], 2) * real_bytes));
    set(self, DRS_SPECTRA_TRANSFORMED, DRS_TIER_DEVICE, deals, times(planes, self->lines * self->complex_bytes));
    set(self, DRS_SPECTRA_OUTBOX, DRS_TIER_DEVICE, deals * (has_peers ? slots : 2), dealt);
    set(self, DRS_SPECTRA_OUT_MAIL, DRS_TIER_HOST, has_peers * slots, dealt);
    set(self, DRS_SPECTRA_IN_MAIL, DRS_TIER_HOST, (has_peers && spectra->tier != DRS_TIER_HOST) * slots, dealt);
}

static bool rounds_fit(const sizing *self, int64_t planes, int64_t slots)
{
    lay_out_rounds(self, planes, slots);
    const int64_t *bytes = self->spectra->tier_bytes;
    return bytes[DRS_TIER_DEVICE] <= self->device_room / (self->spectra->tier == DRS_TIER_DEVICE ? 1 : 2) &&
           bytes[DRS_TIER_HOST] <= self->host_room;
}

/* Chunks are a power of two, which cuFFT takes in one call. */
static void size_rounds(const sizing *self)
{
    const int64_t all = self->sketch->extents.most[2], plane_bytes = self->lines * self->complex_bytes;
    if (self->spectra->is_direct) {
        lay_out_rounds(self, all, 0);
        return;
    }
    const int64_t most = drs_min(
        drs_max(all / self->members / LEAST_ROUNDS, drs_min(SMALL_BYTES / plane_bytes, all / self->members / 2)),
        MOST_CHUNK_BYTES / plane_bytes);
    int64_t planes = 1, slots = 2;
    while (2 * planes <= most && rounds_fit(self, 2 * planes, MOST_SLOTS / 2))
        planes *= 2;
    while (slots < MOST_SLOTS && rounds_fit(self, planes, slots + 1))
        slots++;
    lay_out_rounds(self, planes, slots);
}

static void lay_out_rest(const sizing *self)
{
    const drs_sketch *sketch = self->sketch;
    const drs_spectra_plan *spectra = self->spectra;
    const int64_t planes = sketch->demands->problem->grid.size[2], own_planes = sketch->extents.most[2];
    const int64_t row_bytes = spectra->block_lines * self->complex_bytes, block_bytes = times(planes, row_bytes);
    const int64_t on_disk = spectra->tier == DRS_TIER_DISK, checksum_bytes = sizeof(uint32_t);
    const int64_t value_bytes = self->keeps_values * spectra->value_plane_bytes;
    const int64_t sum_bytes = drs_shell_rows(&sketch->plan.machine.device) * self->shells * (int64_t)sizeof(double);
    const int64_t relay_bytes = drs_min(drs_min(self->host_room / RELAY_SLOTS, RELAY_BYTES), block_bytes);
    set(self, DRS_SPECTRA_STORE, spectra->tier, 1, times(spectra->blocks, block_bytes));
    set(self, DRS_SPECTRA_VALUES, spectra->tier, 1, times(own_planes, value_bytes));
    set(self, DRS_SPECTRA_STORE_CHECKSUMS, DRS_TIER_HOST, on_disk, times(spectra->blocks, planes * checksum_bytes));
    set(self, DRS_SPECTRA_VALUE_CHECKSUMS, DRS_TIER_HOST, on_disk * self->keeps_values, own_planes * checksum_bytes);
    set(self, DRS_SPECTRA_BLOCKS, DRS_TIER_DEVICE, spectra->tier == DRS_TIER_DEVICE ? 0 : drs_min(spectra->blocks, 2),
        block_bytes);
    set(self, DRS_SPECTRA_SUMS, DRS_TIER_DEVICE, 1, sum_bytes);
    set(self, DRS_SPECTRA_HOST_SUMS, DRS_TIER_HOST, 1, sum_bytes);
    const int64_t widest = drs_max(row_bytes, on_disk * value_bytes);
    set(self, DRS_SPECTRA_RELAY, DRS_TIER_HOST,
        (on_disk || self->writes_whole) * (int64_t)(widest > relay_bytes ? 2 : RELAY_SLOTS),
        drs_max(widest, relay_bytes));
}

/* Streamed fields leave all of a device's own memory between sweeps. */
static void widen(sizing *self)
{
    const drs_plan *plan = &self->sketch->plan;
    const drs_machine *machine = &plan->machine;
    const int64_t on_host = (machine->host_bytes - plan->host_bytes) / machine->devices_per_rank / 4;
    const int64_t left = machine->device_bytes - (plan->tier == DRS_TIER_DEVICE ? plan->device_bytes : 0);
    self->host_room = drs_max(self->host_room, on_host);
    self->device_room = drs_max(self->device_room, machine->device_is_host ? on_host : left - left / STAGING_PART);
}

void drs_sketch_size_spectra(drs_sketch *sketch, bool is_wide)
{
    const drs_demands *demands = sketch->demands;
    if (!drs_problem_has_spectra(demands->problem))
        return;
    drs_spectra_plan *spectra = &sketch->plan.spectra;
    *spectra = (drs_spectra_plan){.tier = (drs_tier)drs_max(spectra->tier, sketch->plan.tier)};
    sizing self = {.sketch = sketch,
                   .spectra = spectra,
                   .members = columns_along(sketch, 0) * columns_along(sketch, 1),
                   .lines = drs_spectrum_lines(&demands->problem->grid),
                   .complex_bytes = 2 * demands->real_bytes};
    self.columns = self.members * columns_along(sketch, 2);
    survey_outputs(&self);
    self.device_room = allowance(&self, DRS_TIER_DEVICE);
    self.host_room = allowance(&self, DRS_TIER_HOST);
    if (is_wide)
        widen(&self);
    cut_lines(&self);
    spectra->value_plane_bytes =
        drs_round_up(times(sketch->extents.most[0] * sketch->extents.most[1], demands->real_bytes),
                     spectra->is_paged ? PAGE_BYTES : self.complex_bytes);
    if (self.keeps_values && spectra->tier != DRS_TIER_DEVICE) {
        const int64_t bytes = drs_min(allowance(&self, DRS_TIER_DEVICE) / 8, RELAY_BYTES);
        spectra->passing_planes = drs_max(drs_min(bytes / spectra->value_plane_bytes, sketch->extents.most[2]), 1);
    }
    size_rounds(&self);
    lay_out_rest(&self);
}
