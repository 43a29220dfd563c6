#include "run/access/cells.h"

#include "model/storage.h"
#include "run/access/own.h"

drs_status drs_quantity_find(const drs_problem *problem, const char *name, drs_quantity *out, drs_error *err)
{
    *out = (drs_quantity){-1, -1};
    for (int field = 0; field < problem->field_count; field++)
        if (problem->fields[field].updated && strcmp(problem->fields[field].name, name) == 0)
            out->field = field;
    for (int shown = 0; shown < problem->shown_count; shown++)
        if (strcmp(problem->shown[shown].name, name) == 0)
            out->shown = shown;
    if (out->shown >= 0 && problem->shown[out->shown].refusal)
        return DRS_FAIL(err, DRS_BAD_INPUT, "%s cannot be read: %s", name, problem->shown[out->shown].refusal);
    if (out->field < 0 && out->shown < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "no updated field, and no coefficient or helper that is shown, is called %s", name);
    return DRS_OK;
}

drs_box drs_cells_owned(const drs_run *run)
{
    const int64_t *size = run->problem->grid.size;
    if (drs_run_is_interpreted(run))
        return drs_comm_rank(run->comm) == 0 ? (drs_box){.high = {size[0], size[1], size[2]}} : (drs_box){0};
    return drs_rank_owned_cells(run->problem, &run->plan, drs_comm_seat(run->comm));
}

typedef struct {
    const drs_box *box;
    char *values;
    int64_t real_bytes;
} destination;

/* Of a cell in a packed box. */
static int64_t number_in(const drs_box *box, int64_t x, int64_t y, int64_t z)
{
    return ((z - box->low[2]) * drs_box_extent(box, 1) + y - box->low[1]) * drs_box_extent(box, 0) + x - box->low[0];
}

static drs_status take_piece(void *context, const drs_observation *observation, const drs_box *points,
                             const void *values, drs_error *err)
{
    (void)err;
    const destination *to = context;
    drs_box piece = *points;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        piece.low[axis] += observation->view->region.first[axis];
        piece.high[axis] += observation->view->region.first[axis];
    }
    const drs_box part = drs_box_intersect(&piece, to->box);
    for (int64_t z = part.low[2]; z < part.high[2] && drs_box_cells(&part) > 0; z++)
        for (int64_t y = part.low[1]; y < part.high[1]; y++)
            memcpy(to->values + number_in(to->box, part.low[0], y, z) * to->real_bytes,
                   (const char *)values + number_in(&piece, part.low[0], y, z) * to->real_bytes,
                   (size_t)(drs_box_extent(&part, 0) * to->real_bytes));
    return DRS_OK;
}

drs_status drs_cells_fetch(drs_run *run, drs_quantity quantity, const drs_box *around, const drs_box *box, void *values,
                           drs_error *err)
{
    if (quantity.field >= 0) {
        const drs_status status = run->engine.table->fetch(run->engine.state, (int)quantity.field, box, values, err);
        drs_field_widen(&run->problem->grid, &run->problem->fields[quantity.field], values, drs_box_cells(box));
        return status;
    }
    drs_view *view = &run->problem->shown[quantity.shown].view; /* no copy: its kernel is found by its address */
    for (int axis = 0; axis < DRS_AXES; axis++) {
        view->region.first[axis] = around->low[axis];
        view->region.count[axis] = drs_box_extent(around, axis);
    }
    const drs_advance advance = {
        .first_step = run->step,
        .observations = &(drs_observation){.step = run->step, .view = view},
        .observation_count = 1,
        .context = &(destination){box, values, (int64_t)drs_element_bytes(run->problem->grid.real)},
        .take_piece = take_piece,
    };
    return run->engine.table->advance(run->engine.state, &advance, err);
}
