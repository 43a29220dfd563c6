#include "run/backward/copies.h"

#include "base/host.h"
#include "run/access/cells.h"
#include "run/access/own.h"
#include "store/buffer.h"
#include "store/scratch.h"

#include <stdlib.h>
#include <xxhash.h>

struct drs_copies_store {
    drs_box cells;
    int64_t bytes; /* of one copy */
    drs_buffer memory;

    drs_scratch *scratch;
    int64_t pieces; /* of a copy, the same on every rank */
    int64_t piece_planes, piece_bytes;
    drs_buffer staging;
    uint64_t *checksums; /* of each piece */
};

/* Every copy has room for the widest forward field. */
static int64_t cell_bytes(const drs_problem *problem)
{
    int64_t bytes = 1;
    for (const drs_field *field = problem->fields; field < problem->fields + problem->field_count; field++)
        if (drs_field_goes_forward(field))
            bytes = drs_max(bytes, (int64_t)drs_element_bytes(field->element));
    return bytes;
}

int64_t drs_copy_bytes(const drs_run *run)
{
    int64_t cells = drs_run_is_interpreted(run) ? drs_run_cells(run) : 0;
    for (int rank = 0; rank < run->plan.machine.ranks && !drs_run_is_interpreted(run); rank++) {
        const drs_box owned = drs_rank_owned_cells(run->problem, &run->plan, rank);
        cells = drs_max(cells, drs_box_cells(&owned));
    }
    return cells * cell_bytes(run->problem);
}

static drs_status reserve_scratch(const drs_run *run, drs_copies_store *store, drs_error *err)
{
    const drs_machine_spec *spec = &run->problem->machine;
    const int64_t planes = drs_max(drs_box_extent(&store->cells, 2), 1);
    store->pieces = drs_max(drs_divide_up(drs_copy_bytes(run), DRS_COPY_PIECE_BYTES), 1);
    store->piece_planes = drs_divide_up(planes, store->pieces);
    store->piece_bytes = drs_round_up(drs_max(store->bytes / planes * store->piece_planes, 1), DRS_SCRATCH_ALIGNMENT);
    const drs_status status = drs_buffer_create(store->piece_bytes, DRS_ANY_NODE, NULL, &store->staging, err);
    const int64_t pieces = drs_history_copies(&run->history, DRS_TIER_DISK) * store->pieces,
                  bytes = pieces * store->piece_bytes;
    store->checksums = drs_allocate((size_t)pieces, sizeof *store->checksums);
    return status == DRS_OK ? drs_scratch_create(spec->scratch, spec->scratch_count, bytes, true, &store->scratch, err)
                            : status;
}

drs_status drs_copies_store_create(drs_run *run, drs_copies_store **out, drs_error *err)
{
    const drs_history_plan *plan = &run->history;
    drs_copies_store *store = *out = drs_allocate(1, sizeof *store);
    store->cells = drs_cells_owned(run);
    store->bytes = drs_box_cells(&store->cells) * cell_bytes(run->problem);
    drs_status status = drs_buffer_create(drs_history_copies(plan, DRS_TIER_HOST) * store->bytes, DRS_ANY_NODE, NULL,
                                          &store->memory, err);
    if (status == DRS_OK && plan->bytes[DRS_TIER_DISK] > 0)
        status = reserve_scratch(run, store, err);
    status = drs_comm_agree(run->comm, status, err);
    return status == DRS_OK && plan->bytes[DRS_TIER_DEVICE] > 0
               ? drs_sweep_reserve_copies(run->engine.state, drs_history_copies(plan, DRS_TIER_DEVICE),
                                          plan->bytes[DRS_TIER_DEVICE], err)
               : status;
}

void drs_copies_store_destroy(drs_copies_store *store)
{
    if (!store)
        return;
    drs_scratch_destroy(store->scratch);
    drs_buffer_destroy(&store->staging);
    drs_buffer_destroy(&store->memory);
    free(store->checksums);
    free(store);
}

static drs_status move_box(const drs_run *run, int field, const drs_box *cells, void *values, bool restores,
                           drs_error *err)
{
    const drs_engine *engine = &run->engine;
    return restores ? engine->table->store(engine->state, field, cells, values, err)
                    : engine->table->fetch(engine->state, field, cells, values, err);
}

/* Collective. Between the staging and scratch. */
static drs_status move_piece(const drs_run *run, int64_t piece, bool reads, drs_error *err)
{
    const drs_copies_store *store = run->copies;
    void *staging = store->staging.data;
    const int64_t bytes = store->piece_bytes;
    drs_transfer *transfer = reads ? drs_scratch_read(store->scratch, piece * bytes, staging, bytes)
                                   : drs_scratch_write(store->scratch, piece * bytes, staging, bytes);
    if (!reads)
        store->checksums[piece] = XXH3_64bits(staging, (size_t)bytes);
    drs_status status = drs_transfer_wait(&transfer, NULL, err);
    if (status == DRS_OK && reads && store->checksums[piece] != XXH3_64bits(staging, (size_t)bytes))
        status = DRS_FAIL(
            err, DRS_FAILED,
            "the scratch space is corrupt: a saved field is not what was written. Check the disks of machine.scratch");
    return drs_comm_agree(run->comm, status, err);
}

static drs_status move_on_scratch(const drs_run *run, int field, int64_t copy, bool restores, drs_error *err)
{
    const drs_copies_store *store = run->copies;
    void *staging = store->staging.data;
    drs_status status = DRS_OK;
    for (int64_t piece = 0; piece < store->pieces && status == DRS_OK; piece++) {
        drs_box cells = store->cells;
        cells.low[2] = drs_min(cells.low[2] + piece * store->piece_planes, cells.high[2]);
        cells.high[2] = drs_min(cells.low[2] + store->piece_planes, cells.high[2]);
        if (restores)
            status = move_piece(run, copy * store->pieces + piece, true, err);
        if (status == DRS_OK)
            status = move_box(run, field, &cells, staging, restores, err);
        if (status == DRS_OK && !restores)
            status = move_piece(run, copy * store->pieces + piece, false, err);
    }
    return status;
}

static drs_status move_field(const drs_run *run, int field, drs_history_place place, bool restores, drs_error *err)
{
    const drs_copies_store *store = run->copies;
    if (place.tier == DRS_TIER_DEVICE) {
        drs_sweep_copy(run->engine.state, field, place.first_copy, restores);
        return DRS_OK;
    }
    if (restores && run->history.bytes[DRS_TIER_DEVICE] > 0)
        drs_sweep_discard(run->engine.state, field);
    return place.tier == DRS_TIER_HOST
               ? move_box(run, field, &store->cells, (char *)store->memory.data + place.first_copy * store->bytes,
                          restores, err)
               : move_on_scratch(run, field, place.first_copy, restores, err);
}

drs_status drs_copies_store_move(drs_run *run, const drs_history_action *action, drs_error *err)
{
    const drs_history_needs *needs = &run->history.needs;
    const bool restores = action->verb == DRS_HISTORY_RESTORE;
    drs_history_place place = action->place;
    const int64_t end = place.first_copy + (action->is_state ? needs->state_fields : needs->frame_fields);
    if (restores && run->history.bytes[DRS_TIER_DEVICE] > 0)
        drs_sweep_drop_copies(run->engine.state, place.tier == DRS_TIER_DEVICE ? end : 0);
    drs_status status = DRS_OK;
    for (int f = 0; f < run->problem->field_count && status == DRS_OK; f++) {
        const drs_field *field = &run->problem->fields[f];
        const bool is_forward = drs_field_goes_forward(field);
        if (action->is_whole ? is_forward : field->is_recalled)
            status = move_field(run, f, place, restores, err);
        place.first_copy += action->is_state ? is_forward : field->is_recalled;
    }
    return status;
}
