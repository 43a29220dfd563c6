#include "sweep/held.h"

#include "base/clock.h"

#include <stdlib.h>

struct drs_held_piece {
    drs_piece_sink *sink;
    void *context;
    drs_observation observation;
    drs_box points;
    const void *values;
    double begin_s, end_s; /* 0 unless the sink was called */
};

drs_slice drs_held_take(drs_held *held, drs_column *column, const drs_advance *advance,
                        const drs_observation *observation, const drs_box *points, int64_t bytes)
{
    if (!advance->late_writer || column->held->cursor + bytes > column->held->bytes)
        return (drs_slice){0};
    const drs_slice slice = drs_area_take(column->held, bytes, DRS_DEVICE_ALIGNMENT);
    drs_held_piece *piece = drs_allocate(1, sizeof *piece);
    *piece = (drs_held_piece){.sink = advance->take_piece,
                              .context = advance->context,
                              .observation = *observation,
                              .points = *points,
                              .values = drs_slice_data(slice)};
    held->pieces = drs_grow(held->pieces, held->count, sizeof(drs_held_piece *));
    held->pieces[held->count++] = piece;
    return slice;
}

static drs_status call_sink(void *argument, drs_error *err)
{
    drs_held_piece *piece = *(drs_held_piece **)argument;
    piece->begin_s = drs_clock_s();
    const drs_status status = piece->sink(piece->context, &piece->observation, &piece->points, piece->values, err);
    piece->end_s = drs_clock_s();
    return status;
}

void drs_held_hand_over(drs_held *held, const drs_advance *advance)
{
    if (held->handed_over == held->count)
        return;
    while (held->handed_over < held->count) {
        drs_held_piece **argument = drs_allocate(1, sizeof(drs_held_piece *));
        *argument = held->pieces[held->handed_over++];
        drs_lane_push(advance->late_writer, call_sink, argument);
    }
    drs_mark_release(held->gone);
    held->gone = drs_lane_mark(advance->late_writer);
}

bool drs_held_collect(drs_held *held, drs_timeline *timeline)
{
    bool have_gone = true;
    drs_error ignored; /* the lane's owner hears of it */
    if (held->gone)
        (void)drs_mark_test(held->gone, &have_gone, &ignored);
    if (!have_gone)
        return false;
    for (size_t i = 0; i < held->count; i++)
        if (held->pieces[i]->end_s > 0)
            drs_timeline_add_span(
                timeline, (drs_timeline_span){"write", held->row, held->pieces[i]->begin_s, held->pieces[i]->end_s});
    drs_held_release(held);
    return true;
}

void drs_held_release(drs_held *held)
{
    drs_error ignored;
    if (held->gone)
        (void)drs_mark_wait(held->gone, &ignored);
    drs_mark_release(held->gone);
    for (size_t i = 0; i < held->count; i++)
        free(held->pieces[i]);
    free(held->pieces);
    *held = (drs_held){.row = held->row};
}
