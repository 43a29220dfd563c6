/* What a run with [backward] asks of the devices between its steps. */
#include "column/held.h"
#include "plan/history/rings.h"
#include "sweep/state.h"

#include <stdlib.h>

drs_status drs_sweep_reserve_copies(drs_sweep *sweep, int64_t copies, int64_t bytes, drs_error *err)
{
    assert(sweep->plan.tier == DRS_TIER_DEVICE);
    int64_t *rings = drs_history_ring_counts(sweep->problem, &sweep->plan, bytes);
    drs_status status = DRS_OK;
    for (int c = 0; c < sweep->column_count && status == DRS_OK; c++)
        status = drs_held_create(&sweep->columns[c], copies, rings, err);
    free(rings);
    return drs_comm_agree(sweep->comm, status, err);
}

void drs_sweep_copy(drs_sweep *sweep, int field, int64_t copy, bool restores)
{
    if (restores)
        drs_sweep_forget_halos(sweep);
    for (int c = 0; c < sweep->column_count; c++)
        (restores ? drs_held_restore : drs_held_save)(&sweep->columns[c], field, copy);
}

void drs_sweep_drop_copies(drs_sweep *sweep, int64_t first)
{
    for (int c = 0; c < sweep->column_count; c++)
        drs_held_drop(&sweep->columns[c], first);
}

void drs_sweep_discard(drs_sweep *sweep, int field)
{
    drs_sweep_forget_halos(sweep);
    for (drs_column *column = sweep->columns; column < sweep->columns + sweep->column_count; column++)
        if (drs_held_is_shared(column, field))
            column->rings[field] = drs_held_replace(column, field);
}

drs_status drs_sweep_renew_residuals(drs_sweep *sweep, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int s = sweep->problem->stage_count - 1; sweep->problem->stages[s].way == DRS_WAY_BACK; s--)
        for (int c = 0; c < sweep->column_count && status == DRS_OK; c++)
            status = drs_kernels_renew_traces(sweep->columns[c].operation_kernels[s], err);
    return drs_comm_agree(sweep->comm, status, err);
}
