#include "sweep/access/deferred.h"

#include "base/clock.h"

#include <stdlib.h>

struct drs_deferred_piece {
    drs_piece_sink *sink;
    void *context;
    drs_observation observation;
    drs_box points;
    const void *values;
    double begin_s, end_s; /* 0 unless the sink was called */
};

drs_slice drs_deferred_take(drs_deferred *deferred, drs_column *column, const drs_advance *advance,
                            const drs_observation *observation, const drs_box *points, int64_t bytes)
{
    drs_area *pool = drs_column_pool(column, DRS_USE_DEFERRED);
    if (!advance->late_writer || observation->piece || pool->cursor + bytes > pool->bytes)
        return (drs_slice){0};
    const drs_slice slice = drs_area_take(pool, bytes, DRS_DEVICE_ALIGNMENT);
    drs_deferred_piece *piece = drs_allocate(1, sizeof *piece);
    *piece = (drs_deferred_piece){.sink = advance->take_piece,
                                  .context = advance->context,
                                  .observation = *observation,
                                  .points = *points,
                                  .values = drs_slice_data(slice)};
    deferred->pieces = drs_grow(deferred->pieces, deferred->count, sizeof(drs_deferred_piece *));
    deferred->pieces[deferred->count++] = piece;
    return slice;
}

static drs_status call_sink(void *argument, drs_error *err)
{
    drs_deferred_piece *piece = *(drs_deferred_piece **)argument;
    piece->begin_s = drs_clock_s();
    const drs_status status = piece->sink(piece->context, &piece->observation, &piece->points, piece->values, err);
    piece->end_s = drs_clock_s();
    return status;
}

void drs_deferred_hand_over(drs_deferred *deferred, const drs_advance *advance)
{
    if (deferred->handed_over == deferred->count)
        return;
    while (deferred->handed_over < deferred->count) {
        drs_deferred_piece **argument = drs_allocate(1, sizeof(drs_deferred_piece *));
        *argument = deferred->pieces[deferred->handed_over++];
        drs_lane_push(advance->late_writer, call_sink, argument);
    }
    drs_mark_release(deferred->gone);
    deferred->gone = drs_lane_mark(advance->late_writer);
}

bool drs_deferred_collect(drs_deferred *deferred, drs_timeline *timeline)
{
    bool have_gone = true;
    drs_error ignored; /* the lane's owner hears of it */
    if (deferred->gone)
        (void)drs_mark_test(deferred->gone, &have_gone, &ignored);
    if (!have_gone)
        return false;
    for (size_t i = 0; i < deferred->count; i++)
        if (deferred->pieces[i]->end_s > 0)
            drs_timeline_add_span(timeline, (drs_timeline_span){"write", deferred->row, deferred->pieces[i]->begin_s,
                                                                deferred->pieces[i]->end_s});
    drs_deferred_release(deferred);
    return true;
}

void drs_deferred_release(drs_deferred *deferred)
{
    drs_error ignored;
    if (deferred->gone)
        (void)drs_mark_wait(deferred->gone, &ignored);
    drs_mark_release(deferred->gone);
    for (size_t i = 0; i < deferred->count; i++)
        free(deferred->pieces[i]);
    free(deferred->pieces);
    *deferred = (drs_deferred){.row = deferred->row};
}
