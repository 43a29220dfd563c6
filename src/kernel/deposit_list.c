/* There may be 2^26 deposits. So only the points' rows are sorted all together, and their cells in batches that fit the
 * cache. Both sorts are stable, which keeps a cell's deposits in file order. */
#include "kernel/deposit_list.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/sort.h"

#include <limits.h>
#include <stdlib.h>

enum {
    BATCH_ROWS = 1 << 10,
    PIECE_ROWS = 1 << 14,
    PIECES_AT_ONCE = 16,
    SHARE_BITS = 4 /* of a share's number along an axis */
};

/* The traces first <= n < end of a source, from sample `start` of the device's on. */
typedef struct {
    int64_t first, end, start;
} trace_range;

/* What one thread makes of some rows. */
typedef struct {
    const drs_keyed *first, *end;
    drs_point *points;
    int64_t count, room;
} piece;

typedef struct {
    const drs_problem *problem;
    const drs_box *stored;
    int64_t period[DRS_AXES];
    trace_range *ranges; /* by source */

    /* The key numbers the plane, field and row. The value holds the point, and its shares along z and y. */
    drs_keyed *rows;
    size_t row_count;
    int64_t deposit_count, widest; /* the most deposits in a row of one point */

    piece pieces[PIECES_AT_ONCE];
} listing;

/* The first copy of a cell from the box's low end on. Others follow with the period. */
static int64_t first_copy(const listing *self, int axis, int64_t cell)
{
    const int64_t low = self->stored->low[axis];
    if (self->problem->grid.periodic[axis])
        return low + drs_wrap(cell - low, self->period[axis]);
    return cell < low ? self->stored->high[axis] : cell;
}

#define DRS_EACH_COPY(at, self, axis, cell)                                                                            \
    for (int64_t at = first_copy(self, axis, cell); (at) < (self)->stored->high[axis]; (at) += (self)->period[axis])

static int64_t count_copies(const listing *self, const drs_source_point *point, int axis)
{
    int64_t count = 0;
    for (int n = 0; n < point->counts[axis]; n++)
        DRS_EACH_COPY (at, self, axis, point->shares[axis][n].cell)
            count++;
    return count;
}

static void count_deposits(listing *self)
{
    const drs_problem *problem = self->problem;
    for (const drs_source_point *point = problem->source_points;
         point < problem->source_points + problem->source_point_count; point++) {
        const int64_t width = count_copies(self, point, 0);
        const int64_t rows = width ? count_copies(self, point, 1) * count_copies(self, point, 2) : 0;
        if (rows == 0)
            continue;
        self->widest = drs_max(self->widest, width);
        self->row_count += (size_t)rows;
        self->deposit_count += rows * width;
        trace_range *range = &self->ranges[point->source];
        range->first = range->end ? range->first : point->number;
        range->end = point->number + 1;
    }
}

static drs_keyed *add_rows(const listing *self, int64_t number, drs_keyed *row)
{
    const drs_source_point *point = &self->problem->source_points[number];
    const int64_t field = self->problem->sources[point->source].field, *low = self->stored->low;
    for (int64_t k = 0; k < point->counts[2]; k++)
        DRS_EACH_COPY (z, self, 2, point->shares[2][k].cell) {
            const int64_t first = ((z - low[2]) * self->problem->field_count + field) * drs_box_extent(self->stored, 1);
            for (int64_t j = 0; j < point->counts[1]; j++)
                DRS_EACH_COPY (y, self, 1, point->shares[1][j].cell)
                    *row++ = (drs_keyed){(uint64_t)(first + y - low[1]), (number << SHARE_BITS | k) << SHARE_BITS | j};
        }
    return row;
}

static void list_rows(listing *self)
{
    drs_keyed *rows = drs_allocate(self->row_count, sizeof *rows), *next = rows;
    drs_keyed *spare = drs_allocate(self->row_count, sizeof *spare);
    for (int64_t number = 0; number < self->problem->source_point_count; number++)
        if (count_copies(self, &self->problem->source_points[number], 0) > 0)
            next = add_rows(self, number, next);
    self->rows = drs_sort_keyed(rows, spare, self->row_count);
    free(self->rows == rows ? spare : rows);
}

/* Gives it the y, z and field of a row's key. */
static drs_point place_of(const listing *self, uint64_t key)
{
    const int64_t height = drs_box_extent(self->stored, 1), layer = (int64_t)key / height;
    return (drs_point){.y = (int)(self->stored->low[1] + (int64_t)key % height),
                       .z = (int)(self->stored->low[2] + layer / self->problem->field_count),
                       .field = (int)(layer % self->problem->field_count)};
}

/* Writes the deposits of a point's row at that place, and returns their number. */
static int64_t spread_row(const listing *self, int64_t value, const drs_point *place, drs_point *out)
{
    const drs_problem *problem = self->problem;
    const int last = (1 << SHARE_BITS) - 1, k = (int)(value >> SHARE_BITS & last), j = (int)(value & last);
    const drs_source_point *point = &problem->source_points[value >> 2 * SHARE_BITS];
    const trace_range *range = &self->ranges[point->source];
    const int64_t trace = range->start + (point->number - range->first) * problem->source_traces[point->source].length;
    int64_t count = 0;
    for (int i = 0; i < point->counts[0]; i++) {
        const double weight = drs_deposit_weight(problem, point, i, j, k);
        DRS_EACH_COPY (x, self, 0, point->shares[0][i].cell)
            out[count++] = (drs_point){(int)x, place->y, place->z, place->field, point->source, (int)trace, weight};
    }
    return count;
}

/* At least that many rows on, if there are, and between two keys. */
static const drs_keyed *cut_after(const drs_keyed *first, int64_t rows, const drs_keyed *end)
{
    const drs_keyed *cut = first + drs_min(rows, end - first);
    while (cut < end && cut->key == cut[-1].key)
        cut++;
    return cut;
}

static void add_batch(const listing *self, const drs_keyed *first, const drs_keyed *end, piece *to)
{
    const size_t room = (size_t)((end - first) * self->widest);
    drs_point *points = drs_allocate(room, sizeof *points), place = {0};
    drs_keyed *keys = drs_allocate(2 * room, sizeof *keys);
    int64_t count = 0, origin = -self->stored->low[0];
    for (const drs_keyed *row = first; row < end; row++) {
        if (row == first || row->key != row[-1].key) {
            place = place_of(self, row->key);
            origin += drs_box_extent(self->stored, 0);
        }
        for (const int64_t spread = count + spread_row(self, row->value, &place, points + count); count < spread;
             count++)
            keys[count] = (drs_keyed){(uint64_t)(origin + points[count].x), count};
    }
    const drs_keyed *sorted = drs_sort_keyed(keys, keys + room, (size_t)count);
    for (int64_t n = 0; n < count; n++)
        to->points[to->count + n] = points[sorted[n].value];
    to->count += count;
    free(keys);
    free(points);
}

static drs_status fill_piece(void *context, size_t number, drs_error *err)
{
    (void)err;
    listing *self = context;
    piece *own = &self->pieces[number];
    const int64_t room = (own->end - own->first) * self->widest;
    if (room > own->room) {
        free(own->points);
        own->points = NULL; /* in case the next call escapes */
        own->room = room + room / 8;
        own->points = drs_allocate((size_t)own->room, sizeof *own->points);
    }
    own->count = 0;
    for (const drs_keyed *first = own->first, *cut; first < own->end; first = cut) {
        cut = cut_after(first, BATCH_ROWS, own->end);
        add_batch(self, first, cut, own);
    }
    return DRS_OK;
}

static void write_deposits(listing *self, drs_list_writer *writer)
{
    for (const drs_keyed *row = self->rows, *end = row + self->row_count; row < end && writer->status == DRS_OK;) {
        size_t count = 0;
        for (; count < PIECES_AT_ONCE && row < end; row = self->pieces[count++].end) {
            self->pieces[count].first = row;
            self->pieces[count].end = cut_after(row, PIECE_ROWS, end);
        }
        writer->status = drs_work_in_parallel(fill_piece, self, count, writer->err);
        for (size_t n = 0; n < count && writer->status == DRS_OK; n++)
            drs_list_append(writer, self->pieces[n].points, self->pieces[n].count);
    }
}

/* Uploads each source's traces from the first to the last that the column needs. */
static drs_status place_traces(const listing *self, drs_device *device, drs_point_list *out, drs_error *err)
{
    const drs_problem *problem = self->problem;
    trace_range *ranges = self->ranges;
    int64_t samples = 0;
    for (int s = 0; s < problem->source_count; s++) {
        ranges[s].start = samples;
        samples += (ranges[s].end - ranges[s].first) * problem->source_traces[s].length;
    }
    const int64_t real_bytes = (int64_t)drs_element_bytes(problem->grid.real);
    void *memory = NULL;
    drs_status status = samples ? drs_device_allocate_private(device, samples * real_bytes, &memory, err) : DRS_OK;
    out->traces = memory;
    for (int s = 0; s < problem->source_count && status == DRS_OK; s++) {
        const drs_source_traces *traces = &problem->source_traces[s];
        const int64_t trace_bytes = traces->length * real_bytes;
        if (trace_bytes > 0 && ranges[s].end > 0)
            status = drs_copy_to_device(device, (char *)memory + ranges[s].start * real_bytes,
                                        (const char *)traces->samples + ranges[s].first * trace_bytes,
                                        (ranges[s].end - ranges[s].first) * trace_bytes, err);
    }
    return status;
}

static drs_status place_deposits(listing *self, drs_device *device, drs_point_list *out, drs_error *err)
{
    if (self->deposit_count > INT_MAX)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the sources have too many copies across the periodic faces");
    list_rows(self);
    out->count = (int)self->deposit_count;
    out->first_plane = place_of(self, self->rows[0].key).z;
    out->planes = place_of(self, self->rows[self->row_count - 1].key).z + 1 - out->first_plane;
    drs_list_writer writer = drs_list_begin(device, out, err);
    write_deposits(self, &writer);
    int *starts = NULL;
    const drs_status status = drs_list_end(&writer, &starts);
    free(starts);
    return status;
}

drs_status drs_deposit_list_create(const drs_problem *problem, const drs_box *stored, drs_device *device,
                                   drs_point_list *out, drs_error *err)
{
    listing self = {.problem = problem,
                    .stored = stored,
                    .ranges = drs_allocate((size_t)problem->source_count, sizeof(trace_range))};
    for (int axis = 0; axis < DRS_AXES; axis++)
        self.period[axis] = problem->grid.periodic[axis] ? problem->grid.size[axis] : INT64_MAX / 4;
    count_deposits(&self);
    drs_status status = place_traces(&self, device, out, err);
    if (status == DRS_OK && self.deposit_count > 0)
        status = place_deposits(&self, device, out, err);
    for (int n = 0; n < PIECES_AT_ONCE; n++)
        free(self.pieces[n].points);
    free(self.rows);
    free(self.ranges);
    return status;
}
