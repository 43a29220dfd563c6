/* The public calls that read and write boxes. If each rank names only its own cells, they move straight between the
 * caller's memory and the engine. Otherwise all ranks serve each box in turn. */
#include "device/team.h"
#include "io/disk/checksum.h"
#include "model/feedback.h"
#include "model/lower/region_cells.h"
#include "model/storage.h"
#include "run/access/cells.h"
#include "run/api/call.h"
#include "run/backward/backward.h"
#include "run/cases/cases.h"
#include "run/inspect.h"
#include "run/loop/monitors.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    SCAN_CELLS = 1 << 14 /* stay in the cache between their test and their checksum */
};

/* The arguments of a call. */
typedef struct {
    const char *name;
    const int64_t *low, *high;
    drs_element element;
    void *values;
} request;

/* What a rank tells the others. It has no padding, since it is hashed. */
typedef struct {
    drs_quantity quantity;
    drs_box cells;
    uint64_t checksum; /* of the values to be written */
    int64_t is_own;
} selection;

typedef struct {
    selection mine;
    int64_t count;     /* of its cells */
    void *reals;       /* its values in the run's precision: the caller's, or `copy` */
    void *copy, *room; /* the latter for the largest box of any rank */
    selection *by_rank;
    int ranks;
    bool is_local;
} transfer;

static void release(const transfer *self)
{
    free(self->copy);
    free(self->room);
    free(self->by_rank);
}

static drs_status allocate_cells(const drs_run *run, int64_t cells, void **out, drs_error *err)
{
    *out = calloc((size_t)cells + 1, drs_element_bytes(run->problem->grid.real)); /* a whole number of words */
    return *out ? DRS_OK : DRS_FAIL(err, DRS_BAD_INPUT, "there is no memory for a box of %" PRId64 " cells", cells);
}

static drs_status select_cells(const drs_run *run, const request *asked, bool writes, transfer *self, drs_error *err)
{
    const int64_t *low = asked->low, *high = asked->high;
    if (run->batches && drs_cases_check_sum(run, asked->name, err) != DRS_OK)
        return DRS_BAD_INPUT;
    if (drs_quantity_find(run->problem, asked->name, &self->mine.quantity, err) != DRS_OK)
        return DRS_BAD_INPUT;
    int64_t size[3];
    const int dimensions = drs_run_size(run, size);
    for (int axis = 0; axis < dimensions; axis++)
        if (low[axis] < 0 || high[axis] < low[axis] || high[axis] > size[axis])
            return DRS_FAIL(err, DRS_BAD_INPUT,
                            "the box of %s spans %" PRId64 ":%" PRId64 " along %c, which is no part of 0:%" PRId64,
                            asked->name, low[axis], high[axis], "xyz"[axis], size[axis]);
    self->mine.cells = dimensions == 2 ? (drs_box){{low[0], 0, low[1]}, {high[0], 1, high[1]}}
                                       : (drs_box){{low[0], low[1], low[2]}, {high[0], high[1], high[2]}};
    self->count = drs_box_cells(&self->mine.cells);
    const drs_box owned = run->batches ? (drs_box){0} : drs_cells_owned(run),
                  own = drs_box_intersect(&self->mine.cells, &owned);
    self->mine.is_own = drs_box_cells(&own) == self->count;

    const int64_t field = self->mine.quantity.field;
    const bool is_altered = drs_run_is_interpreted(run) || (field >= 0 && drs_is_half(&run->problem->fields[field]));
    const bool copies = (writes && is_altered) || asked->element != run->problem->grid.real;
    const drs_status status = copies ? allocate_cells(run, self->count, &self->copy, err) : DRS_OK;
    self->reals = copies ? self->copy : asked->values;
    return status;
}

/* Collective. `status` says whether this rank's selection is sound. */
static drs_status share_selections(const drs_run *run, drs_status status, transfer *self, drs_error *err)
{
    status = drs_comm_agree(run->comm, status, err);
    if (status != DRS_OK)
        return status;
    self->ranks = drs_comm_size(run->comm);
    self->by_rank = drs_allocate((size_t)self->ranks, sizeof *self->by_rank);
    drs_comm_allgather(run->comm, &self->mine, sizeof self->mine, self->by_rank);
    int64_t most = 0;
    self->is_local = true;
    for (const selection *other = self->by_rank; other < self->by_rank + self->ranks; other++) {
        most = drs_max(most, drs_box_cells(&other->cells));
        self->is_local &= other->is_own && memcmp(&other->quantity, &self->mine.quantity, sizeof(drs_quantity)) == 0;
    }
    return self->is_local ? DRS_OK : drs_comm_agree(run->comm, allocate_cells(run, most, &self->room, err), err);
}

static bool is_same(const selection *a, const selection *b)
{
    return memcmp(a, b, offsetof(selection, checksum)) == 0;
}

/* Of equal selections, only the highest rank's is served. */
static bool is_served(const transfer *self, int rank)
{
    for (int higher = rank + 1; higher < self->ranks; higher++)
        if (is_same(&self->by_rank[rank], &self->by_rank[higher]))
            return false;
    return drs_box_cells(&self->by_rank[rank].cells) > 0;
}

static drs_box around_all(const transfer *self)
{
    drs_box around = {0};
    for (int rank = 0; rank < self->ranks; rank++)
        around = drs_box_around(&around, &self->by_rank[rank].cells);
    return around;
}

static size_t bytes_of(const drs_run *run, const selection *box)
{
    return (size_t)drs_box_cells(&box->cells) * drs_element_bytes(run->problem->grid.real);
}

static drs_status fetch_own_part(drs_run *run, const selection *box, void *values, drs_error *err)
{
    if (!run->batches)
        return drs_cells_fetch(run, box->quantity, &box->cells, &box->cells, values, err);
    const drs_problem *problem = run->problem;
    const drs_quantity of = box->quantity;
    drs_cases_fetch(run, of.field >= 0 ? problem->fields[of.field].name : problem->shown[of.shown].name, &box->cells,
                    values);
    return DRS_OK;
}

static drs_status fetch_in_turn(drs_run *run, const transfer *self, drs_error *err)
{
    for (int rank = 0; rank < self->ranks; rank++) {
        if (!is_served(self, rank))
            continue;
        const selection *box = &self->by_rank[rank];
        const int64_t words = drs_divide_up((int64_t)bytes_of(run, box), sizeof(uint64_t));
        memset(self->room, 0, (size_t)words * sizeof(uint64_t));
        const drs_status status = fetch_own_part(run, box, self->room, err);
        if (status != DRS_OK)
            return status;
        drs_inspect_join_words(run->comm, self->room, words);
        if (is_same(box, &self->mine))
            memcpy(self->reals, self->room, bytes_of(run, box));
    }
    return DRS_OK;
}

static bool reads_forward(const drs_problem *problem, drs_quantity quantity)
{
    return quantity.field >= 0 ? drs_field_goes_forward(&problem->fields[quantity.field])
                               : quantity.shown >= 0 &&
                                     drs_backward_reads_forward(problem, &problem->shown[quantity.shown].view.program);
}

static drs_status fetch(drs_run *run, const transfer *self, drs_error *err)
{
    const drs_box around = around_all(self);
    if (drs_box_cells(&around) == 0)
        return DRS_OK;
    bool reads_view = false; /* which may read the monitors */
    bool needs_forward = false;
    for (int rank = 0; rank < self->ranks; rank++) {
        reads_view |= self->by_rank[rank].quantity.field < 0;
        needs_forward |= reads_forward(run->problem, self->by_rank[rank].quantity);
    }
    drs_status status = needs_forward && !run->batches ? drs_backward_return(run, err) : DRS_OK;
    if (status == DRS_OK && reads_view && !run->batches)
        status = drs_monitors_settle(run, err);
    if (status != DRS_OK)
        return status;
    return self->is_local ? drs_cells_fetch(run, self->mine.quantity, &around, &self->mine.cells, self->reals, err)
                          : fetch_in_turn(run, self, err);
}

static void convert(drs_element to, void *converted, drs_element from, const void *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        drs_real_set(to, converted, i, drs_element_at(from, values, i));
}

static drs_status read_box(drs_run *run, const request *asked, drs_error *err)
{
    if (!run->holds_fields && !drs_cases_have_finished(run))
        return drs_inspect_refuse(err);
    transfer self = {0};
    drs_status status = share_selections(run, select_cells(run, asked, false, &self, err), &self, err);
    if (status == DRS_OK)
        status = drs_inspect_conclude(run, fetch(run, &self, err), err);
    if (status == DRS_OK && self.copy)
        convert(asked->element, asked->values, run->problem->grid.real, self.copy, self.count);
    release(&self);
    return status;
}

drs_status drs_run_read(drs_run *run, const char *name, const int64_t low[3], const int64_t high[3], double *values,
                        drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, read_box(run, &(request){name, low, high, DRS_FLOAT64, values}, err));
}

drs_status drs_run_read_single(drs_run *run, const char *name, const int64_t low[3], const int64_t high[3],
                               float *values, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, read_box(run, &(request){name, low, high, DRS_FLOAT32, values}, err));
}

typedef struct {
    drs_element real;
    const char *values;
    int64_t count;
    uint64_t checksums[DRS_TEAM_MOST_PARTS];
    bool has_flaw[DRS_TEAM_MOST_PARTS];
} scan;

static void scan_part(void *context, int part, int parts)
{
    scan *self = context;
    const size_t bytes = drs_element_bytes(self->real);
    const int64_t end = self->count * (part + 1) / parts;
    for (int64_t first = self->count * part / parts; first < end; first += SCAN_CELLS) {
        const char *values = self->values + (size_t)first * bytes;
        const int64_t count = drs_min(SCAN_CELLS, end - first);
        self->has_flaw[part] |= !drs_inspect_are_finite(self->real, values, count);
        self->checksums[part] += drs_checksum(values, bytes, first, count);
    }
}

/* One pass over the values, before any is stored. */
static drs_status check_values(const drs_run *run, const request *asked, transfer *self, drs_error *err)
{
    const drs_element real = run->problem->grid.real;
    if (self->mine.quantity.field < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "only an updated field can be written, which %s is not%s", asked->name,
                        run->problem->shown[self->mine.quantity.shown].is_helper ? "" : ": give it anew in a reset");
    if (self->copy)
        convert(real, self->copy, asked->element, asked->values, self->count);
    scan found = {.real = real, .values = self->reals, .count = self->count};
    drs_team team = drs_team_open((int64_t)bytes_of(run, &self->mine));
    drs_team_run(&team, scan_part, &found);
    drs_team_close(&team);
    bool has_flaw = false;
    for (int part = 0; part < DRS_TEAM_MOST_PARTS; part++) {
        self->mine.checksum += found.checksums[part];
        has_flaw |= found.has_flaw[part];
    }
    for (int64_t i = 0; has_flaw && i < self->count; i++)
        if (!isfinite(drs_element_at(real, self->reals, i)))
            return DRS_FAIL(err, DRS_BAD_INPUT,
                            "value %" PRId64 " for %s is %g: NaN, infinite or too large for the precision", i,
                            asked->name, drs_element_at(asked->element, asked->values, i));
    const drs_field *field = &run->problem->fields[self->mine.quantity.field];
    const int64_t overflow = drs_field_find_overflow(&run->problem->grid, field, self->reals, self->count);
    if (overflow < self->count)
        return DRS_FAIL(err, DRS_BAD_INPUT, "value %" PRId64 " for %s is %g, which is too large%s", overflow,
                        asked->name, drs_element_at(real, self->reals, overflow), drs_field_range_note(field).text);
    return DRS_OK;
}

/* The interpreter keeps the cells outside a region too, so it gets a copy in which they are cleared. A half is made
 * from a copy as well. */
static drs_status store_box(drs_run *run, const selection *box, void *reals, drs_error *err)
{
    const int field = (int)box->quantity.field;
    if (drs_run_is_interpreted(run))
        drs_region_clear_outside(run->problem->fields[field].region, &box->cells, reals,
                                 drs_element_bytes(run->problem->grid.real));
    drs_field_narrow(&run->problem->grid, &run->problem->fields[field], reals, drs_box_cells(&box->cells));
    return run->engine.table->store(run->engine.state, field, &box->cells, reals, err);
}

static drs_status store_in_turn(drs_run *run, const transfer *self, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int rank = 0; status == DRS_OK && rank < self->ranks; rank++) {
        if (!is_served(self, rank))
            continue;
        const selection *box = &self->by_rank[rank];
        void *reals = rank == drs_comm_rank(run->comm) ? self->reals : self->room;
        drs_comm_broadcast(run->comm, reals, bytes_of(run, box), rank);
        status = store_box(run, box, reals, err);
    }
    return status;
}

static drs_status store(drs_run *run, const transfer *self, drs_error *err)
{
    const drs_box around = around_all(self);
    if (drs_box_cells(&around) == 0)
        return DRS_OK;
    for (int rank = 0; rank < self->ranks && !run->writes.has_branched; rank++)
        if (is_served(self, rank)) {
            run->writes.checksum =
                XXH3_64bits_withSeed(&self->by_rank[rank], offsetof(selection, is_own), run->writes.checksum);
            run->writes.is_pending = true;
        }
    run->monitors.step = DRS_NO_STEP;
    drs_feedback_drop_row(run->problem, run->step);
    if (run->recorded.checkpoint == run->step)
        run->recorded.checkpoint = DRS_NO_STEP;
    return self->is_local ? store_box(run, &self->mine, self->reals, err) : store_in_turn(run, self, err);
}

static drs_status write_box(drs_run *run, const request *asked, drs_error *err)
{
    if (!run->holds_fields)
        return drs_inspect_refuse(err);
    if (run->phase != DRS_PHASE_RUNNING || run->options.verify)
        return DRS_FAIL(err, DRS_BAD_INPUT, "a field cannot be written once the run is over, or while it is verified");
    if (run->problem->backward.exists)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "a run with [backward] takes its steps again, so its fields cannot be written: give their "
                        "first values as arrays");
    transfer self = {0};
    drs_status status = select_cells(run, asked, true, &self, err);
    if (status == DRS_OK)
        status = check_values(run, asked, &self, err);
    status = share_selections(run, status, &self, err);
    if (status == DRS_OK)
        status = drs_inspect_conclude(run, store(run, &self, err), err);
    release(&self);
    return status;
}

drs_status drs_run_write(drs_run *run, const char *field, const int64_t low[3], const int64_t high[3],
                         const double *values, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, write_box(run, &(request){field, low, high, DRS_FLOAT64, (void *)values}, err));
}

drs_status drs_run_write_single(drs_run *run, const char *field, const int64_t low[3], const int64_t high[3],
                                const float *values, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, write_box(run, &(request){field, low, high, DRS_FLOAT32, (void *)values}, err));
}
