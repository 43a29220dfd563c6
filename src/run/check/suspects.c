#include "run/check/suspects.h"

#include "model/storage.h"
#include "run/access/cells.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_VALUES = 1 << 23,
    STEPS_FOR_ALL = 1 << 18, /* the host looks at a value in the time that a GPU steps it a thousand times */
    PIECE_CELLS = 1 << 20,
    MOST_PLANE_PIECES = 8 /* each moves its whole plane */
};

enum {
    MAGNITUDE,
    SAWTOOTH
};

typedef struct {
    double score;
    int64_t number; /* of the cell, with x fastest */
} suspect;

/* Ties go to the first cell, whichever rank has it. */
static void keep_greater(suspect *kept, suspect other)
{
    if (other.score > kept->score || (other.score == kept->score && other.number < kept->number))
        *kept = other;
}

static void scan_row(const drs_field *field, const void *values, int64_t first, int64_t count, int64_t number,
                     suspect found[DRS_SUSPECTS])
{
    double before = drs_field_value(field, values, first), rises[2] = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        const double value = drs_field_value(field, values, first + i), rise = value - before;
        if (fabs(value) > found[MAGNITUDE].score)
            found[MAGNITUDE] = (suspect){fabs(value), number + i};
        /* It takes three turns, so that a front or a spike is none. */
        const double bar = found[SAWTOOTH].score;
        if ((rise > bar && rises[0] < -bar && rises[1] > bar) || (rise < -bar && rises[0] > bar && rises[1] < -bar))
            found[SAWTOOTH] = (suspect){fmin(fabs(rise), fmin(fabs(rises[0]), fabs(rises[1]))), number + i - 1};
        rises[1] = rises[0];
        rises[0] = rise;
        before = value;
    }
}

static void scan_piece(const drs_problem *problem, int field, const drs_box *piece, const void *values,
                       suspect found[DRS_SUSPECTS])
{
    const int64_t *size = problem->grid.size, width = drs_box_extent(piece, 0);
    int64_t first = 0;
    for (int64_t z = piece->low[2]; z < piece->high[2]; z++)
        for (int64_t y = piece->low[1]; y < piece->high[1]; y++, first += width)
            scan_row(&problem->fields[field], values, first, width, (z * size[1] + y) * size[0] + piece->low[0], found);
}

/* The rank's part of every stride-th plane, and of the last. Release with free(). */
static drs_box *list_pieces(const drs_run *run, int64_t stride, int64_t most_cells, int64_t *count)
{
    const drs_box own = drs_cells_owned(run);
    const int64_t last = run->problem->grid.size[2] - 1;
    drs_box *list = NULL, planes = own;
    *count = 0;
    for (int64_t z = own.low[2]; z < own.high[2]; z = planes.high[2]) {
        planes.low[2] = drs_min(drs_round_up(z, stride), last);
        planes.high[2] = stride == 1 ? own.high[2] : planes.low[2] + 1;
        const drs_box part = drs_box_intersect(&planes, &own);
        for (drs_pieces pieces = drs_pieces_begin(&part, most_cells, NULL); drs_pieces_next(&pieces);) {
            list = drs_grow(list, (size_t)*count, sizeof *list);
            list[(*count)++] = pieces.piece;
        }
    }
    return list;
}

static int64_t choose_stride(const drs_run *run, int64_t steps)
{
    const double values = (double)drs_run_cells(run) * run->problem->state.program.result_count;
    return (int64_t)ceil(values / fmax(LEAST_VALUES, values * (double)steps / STEPS_FOR_ALL));
}

/* The part of a piece that lies between the first and the last cells of a field's region. */
static drs_box near_region(const drs_field *field, const drs_box *piece)
{
    drs_box around = *piece;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const drs_ranges *ranges = &field->region[axis];
        if (ranges->count > 0) {
            around.low[axis] = ranges->items[0].low;
            around.high[axis] = ranges->items[ranges->count - 1].high;
        }
    }
    const drs_box part = drs_box_intersect(piece, &around);
    return drs_box_cells(&part) > 0 ? part : (drs_box){0};
}

/* Collective. `found` goes by field. */
static drs_status scan(drs_run *run, int64_t steps, suspect (*found)[DRS_SUSPECTS], drs_error *err)
{
    const drs_problem *problem = run->problem;
    const drs_box own = drs_cells_owned(run);
    const int64_t plane_cells = drs_box_extent(&own, 0) * drs_box_extent(&own, 1);
    int64_t count = 0, most_cells = 1;
    drs_box *pieces =
        list_pieces(run, choose_stride(run, steps), drs_max(PIECE_CELLS, plane_cells / MOST_PLANE_PIECES), &count);
    for (int64_t i = 0; i < count; i++)
        most_cells = drs_max(most_cells, drs_box_cells(&pieces[i]));
    void *values = drs_allocate((size_t)most_cells, drs_element_bytes(problem->grid.real));
    int64_t rounds = count;
    drs_comm_reduce_int64(run->comm, DRS_COMM_MAX, &rounds, 1);
    drs_status status = DRS_OK;
    for (int64_t i = 0; i < rounds && status == DRS_OK; i++) {
        const drs_box piece = i < count ? pieces[i] : (drs_box){0};
        for (int field = 0; field < problem->field_count && status == DRS_OK; field++) {
            if (!drs_field_goes_forward(&problem->fields[field]))
                continue;
            const drs_box part = near_region(&problem->fields[field], &piece);
            status = run->engine.table->fetch(run->engine.state, field, &part, values, err);
            if (status == DRS_OK)
                scan_piece(problem, field, &part, values, found[field]);
        }
    }
    free(values);
    free(pieces);
    return status;
}

/* Collective. */
static suspect join(const drs_comm *comm, suspect own)
{
    suspect all = own;
    drs_comm_reduce_double(comm, DRS_COMM_MAX, &all.score, 1);
    all.number = own.score == all.score ? own.number : INT64_MAX;
    drs_comm_reduce_int64(comm, DRS_COMM_MIN, &all.number, 1);
    return all;
}

drs_status drs_suspects_find(drs_run *run, int64_t steps, int64_t cells[DRS_SUSPECTS][DRS_AXES], drs_error *err)
{
    const int count = run->problem->field_count;
    suspect(*found)[DRS_SUSPECTS] = drs_allocate((size_t)count, sizeof *found);
    const drs_status status = scan(run, steps, found, err);
    double *sizes = drs_allocate((size_t)count, sizeof *sizes);
    for (int field = 0; field < count; field++)
        sizes[field] = found[field][MAGNITUDE].score;
    drs_comm_reduce_double(run->comm, DRS_COMM_MAX, sizes, (size_t)count);
    const int64_t *size = run->problem->grid.size;
    for (int kind = 0; kind < DRS_SUSPECTS; kind++) {
        suspect best = {0};
        for (int field = 0; field < count; field++) {
            const suspect own = found[field][kind];
            if (own.score > 0)
                keep_greater(&best, (suspect){kind == SAWTOOTH ? own.score / sizes[field] : own.score, own.number});
        }
        const int64_t number = join(run->comm, best).number;
        memcpy(cells[kind], (int64_t[]){number % size[0], number / size[0] % size[1], number / size[0] / size[1]},
               sizeof cells[kind]);
    }
    free(sizes);
    free(found);
    return status;
}
