/* There may be 2^26 deposits, so they are never compared, and each is written once. A point has a strip for each of its
 * shares along y, a strip has a row for each along z, and a row has a deposit for each along x. Strips are sorted by
 * field and y, their rows are dealt to the planes, and the rows of one line of cells deal their deposits to those. Each
 * step is stable, which keeps a cell's deposits in file order. */
#include "kernel/deposit_list.h"

#include "base/memory.h"
#include "base/sort.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHARE_BITS = 4, /* of a share's number along an axis */
    SHARE_MASK = (1 << SHARE_BITS) - 1
};

/* The traces first <= n < end of a source, from sample `start` of the device's on. */
typedef struct {
    int64_t first, end, start;
} trace_range;

typedef struct {
    int strip;
    unsigned k : SHARE_BITS, width : 32 - SHARE_BITS; /* its share along z, and its number of deposits */
} row;

/* Where a piece of the list begins. */
typedef struct {
    int64_t row, plane;
} cut;

typedef struct {
    const drs_problem *problem;
    const drs_box *stored;
    int64_t period[DRS_AXES];
    trace_range *ranges; /* by source */
    int64_t point_count, share_count, strip_count, row_count, deposit_count, first_plane, last_plane;

    drs_keyed *strips; /* the key numbers the field and y; the value holds the point, and its share along y */
    /* Those in the box, in the order of their first strips, so that a line finds its own together. Their shares along x
     * are the copies in the box, from its low end, and their numbers are where their samples begin on the device. */
    drs_source_point *points;
    drs_axis_share *shares;
    row *rows;
    int64_t *plane_ends; /* in `rows`, by plane from the first */
    cut *cuts;           /* by piece, and one more */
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

/* 0 if it has no deposit in the box. */
static int64_t strips_of(const listing *self, const drs_source_point *point)
{
    return count_copies(self, point, 0) > 0 && count_copies(self, point, 2) > 0 ? count_copies(self, point, 1) : 0;
}

static void count_deposits(listing *self)
{
    const drs_problem *problem = self->problem;
    for (const drs_source_point *point = problem->source_points;
         point < problem->source_points + problem->source_point_count; point++) {
        const int64_t width = count_copies(self, point, 0), strips = strips_of(self, point);
        if (strips == 0)
            continue;
        self->point_count++;
        self->share_count += width + point->counts[1] + point->counts[2];
        self->strip_count += strips;
        for (int k = 0; k < point->counts[2]; k++)
            DRS_EACH_COPY (z, self, 2, point->shares[2][k].cell) {
                self->first_plane = drs_min(self->first_plane, z);
                self->last_plane = drs_max(self->last_plane, z);
                self->row_count += strips;
                self->deposit_count += strips * width;
            }
        trace_range *range = &self->ranges[point->source];
        range->first = range->end ? range->first : point->number;
        range->end = point->number + 1;
    }
}

static void *allocate(int64_t count, size_t size)
{
    return drs_prefer_huge_pages(drs_allocate((size_t)count, size), (size_t)count * size);
}

static void list_strips(listing *self)
{
    drs_keyed *strips = allocate(self->strip_count, sizeof *strips), *next = strips;
    drs_keyed *spare = allocate(self->strip_count, sizeof *spare);
    for (int64_t number = 0; number < self->problem->source_point_count; number++) {
        const drs_source_point *point = &self->problem->source_points[number];
        const int64_t first = self->problem->sources[point->source].field * drs_box_extent(self->stored, 1);
        for (int64_t j = 0, count = strips_of(self, point) > 0 ? point->counts[1] : 0; j < count; j++)
            DRS_EACH_COPY (y, self, 1, point->shares[1][j].cell)
                *next++ = (drs_keyed){(uint64_t)(first + y - self->stored->low[1]), number << SHARE_BITS | j};
    }
    self->strips = drs_sort_keyed(strips, spare, (size_t)self->strip_count);
    free(self->strips == strips ? spare : strips);
}

/* Returns the end of its shares. */
static drs_axis_share *copy_point(const listing *self, const drs_source_point *point, drs_source_point *copy,
                                  drs_axis_share *shares)
{
    const trace_range *range = &self->ranges[point->source];
    const int64_t length = self->problem->source_traces[point->source].length;
    *copy = *point;
    copy->number = (int)(range->start + (point->number - range->first) * length);
    copy->shares[0] = shares;
    for (int i = 0; i < point->counts[0]; i++)
        DRS_EACH_COPY (x, self, 0, point->shares[0][i].cell)
            *shares++ = (drs_axis_share){x - self->stored->low[0], point->shares[0][i].weight};
    copy->counts[0] = (int)(shares - copy->shares[0]);
    for (int axis = 1; axis < DRS_AXES; axis++) {
        copy->shares[axis] = memcpy(shares, point->shares[axis], (size_t)point->counts[axis] * sizeof *shares);
        shares += point->counts[axis];
    }
    return shares;
}

/* The strips then number these. */
static void copy_points(listing *self)
{
    int64_t *places = drs_allocate((size_t)self->problem->source_point_count, sizeof *places); /* from 1 */
    drs_axis_share *shares = self->shares = allocate(self->share_count, sizeof *shares);
    self->points = allocate(self->point_count, sizeof *self->points);
    int64_t count = 0;
    for (drs_keyed *strip = self->strips; strip < self->strips + self->strip_count; strip++) {
        const int64_t number = strip->value >> SHARE_BITS;
        if (places[number] == 0) {
            shares = copy_point(self, &self->problem->source_points[number], &self->points[count], shares);
            places[number] = ++count;
        }
        strip->value = (places[number] - 1) << SHARE_BITS | (strip->value & SHARE_MASK);
    }
    free(places);
}

static const drs_source_point *point_of(const listing *self, int64_t strip)
{
    return &self->points[self->strips[strip].value >> SHARE_BITS];
}

/* Each plane ends where it begins, until it has its rows. */
static void begin_planes(listing *self)
{
    const int64_t planes = self->last_plane + 1 - self->first_plane;
    int64_t *ends = self->plane_ends = drs_allocate((size_t)planes + 1, sizeof *ends);
    for (const drs_source_point *point = self->points; point < self->points + self->point_count; point++) {
        const int64_t strips = count_copies(self, point, 1);
        for (int k = 0; k < point->counts[2]; k++)
            DRS_EACH_COPY (z, self, 2, point->shares[2][k].cell)
                ends[z - self->first_plane + 1] += strips;
    }
    for (int64_t plane = 0; plane < planes; plane++)
        ends[plane + 1] += ends[plane];
}

static void list_rows(listing *self)
{
    self->rows = allocate(self->row_count, sizeof *self->rows);
    for (int first = 0, end = 0; first < self->strip_count; first = end) {
        /* A face may fold several of a point's strips onto one y. Its shares along z are the slowest. */
        const drs_source_point *point = point_of(self, first);
        while (end < self->strip_count && self->strips[end].key == self->strips[first].key &&
               point_of(self, end) == point)
            end++;
        const unsigned width = (unsigned)point->counts[0];
        for (int k = 0; k < point->counts[2]; k++)
            DRS_EACH_COPY (z, self, 2, point->shares[2][k].cell)
                for (int strip = first; strip < end; strip++)
                    self->rows[self->plane_ends[z - self->first_plane]++] = (row){strip, (unsigned)k, width};
    }
}

/* Moves on to the next line of cells that has rows. There must be one. Returns where they end. */
static int64_t find_line(const listing *self, cut *at)
{
    while (self->plane_ends[at->plane] <= at->row)
        at->plane++;
    const uint64_t key = self->strips[self->rows[at->row].strip].key;
    int64_t end = at->row + 1;
    while (end < self->plane_ends[at->plane] && self->strips[self->rows[end].strip].key == key)
        end++;
    return end;
}

/* Between lines. Returns the first deposit of each piece and their number, to free(). */
static int64_t *cut_pieces(listing *self, size_t *count)
{
    const size_t most = (size_t)(self->deposit_count / DRS_PIECE_POINTS + 2);
    int64_t *firsts = drs_allocate(most, sizeof *firsts), deposits = 0;
    self->cuts = drs_allocate(most, sizeof *self->cuts);
    *count = 0;
    for (cut at = {0}; at.row < self->row_count; firsts[*count] = deposits) {
        while (at.row + 1 < self->row_count && deposits < firsts[*count] + DRS_PIECE_POINTS)
            deposits += self->rows[at.row++].width;
        for (const int64_t end = find_line(self, &at); at.row < end;)
            deposits += self->rows[at.row++].width;
        self->cuts[++*count] = at;
    }
    return firsts;
}

/* By x from the box's low end. Both are all zero between lines. */
typedef struct {
    int *places;
    uint64_t *is_used; /* bits, since most lines are sparse */
} line_cells;

/* Gives each cell the place of its first deposit. Returns their number. */
static int place_cells(const listing *self, const row *first, const row *end, const line_cells *cells)
{
    int64_t low = INT64_MAX, high = 0;
    for (const row *own = first; own < end; own++) {
        const drs_source_point *point = point_of(self, own->strip);
        for (const drs_axis_share *x = point->shares[0], *last = x + own->width; x < last; x++) {
            const int64_t word = x->cell >> 6;
            cells->places[x->cell]++;
            cells->is_used[word] |= UINT64_C(1) << (x->cell & 63);
            low = drs_min(low, word);
            high = drs_max(high, word);
        }
    }
    int total = 0;
    for (int64_t word = low; word <= high; word++)
        for (uint64_t *bits = &cells->is_used[word]; *bits; *bits &= *bits - 1) {
            int *place = &cells->places[word << 6 | __builtin_ctzll(*bits)];
            const int count = *place;
            *place = total;
            total += count;
        }
    return total;
}

static void deal_row(const listing *self, row own, drs_point line, int *places, drs_point *out)
{
    const drs_source_point point = *point_of(self, own.strip);
    const int j = (int)(self->strips[own.strip].value & SHARE_MASK);
    for (int i = 0; i < point.counts[0]; i++) {
        const int64_t cell = point.shares[0][i].cell;
        const double weight = drs_deposit_weight(self->problem, &point, i, j, own.k);
        out[places[cell]++] =
            (drs_point){line.x + (int)cell, line.y, line.z, line.field, point.source, point.number, weight};
    }
}

static void fill_piece(const void *context, size_t piece, drs_point *out)
{
    const listing *self = context;
    const int64_t *low = self->stored->low, width = drs_box_extent(self->stored, 0);
    const int64_t height = drs_box_extent(self->stored, 1);
    const line_cells cells = {drs_allocate((size_t)width, sizeof(int)),
                              drs_allocate((size_t)width / 64 + 1, sizeof(uint64_t))};
    for (cut at = self->cuts[piece]; at.row < self->cuts[piece + 1].row;) {
        const int64_t end = find_line(self, &at), key = (int64_t)self->strips[self->rows[at.row].strip].key;
        const drs_point line = {.x = (int)low[0],
                                .y = (int)(low[1] + key % height),
                                .z = (int)(self->first_plane + at.plane),
                                .field = (int)(key / height)};
        const int count = place_cells(self, self->rows + at.row, self->rows + end, &cells);
        for (; at.row < end; at.row++)
            deal_row(self, self->rows[at.row], line, cells.places, out);
        for (const drs_point *last = out + count; out < last; out++)
            cells.places[out->x - low[0]] = 0;
    }
    free(cells.places);
    free(cells.is_used);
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
    list_strips(self);
    copy_points(self);
    begin_planes(self);
    list_rows(self);
    drs_list_pieces pieces = {.fill = fill_piece, .context = self};
    int64_t *firsts = cut_pieces(self, &pieces.count);
    pieces.firsts = firsts;
    out->count = (int)self->deposit_count;
    out->first_plane = (int)self->first_plane;
    out->planes = (int)(self->last_plane + 1 - self->first_plane);
    int *starts = NULL;
    const drs_status status = drs_list_write(device, &pieces, out, &starts, err);
    free(firsts);
    free(starts);
    return status;
}

drs_status drs_deposit_list_create(const drs_problem *problem, const drs_box *stored, drs_device *device,
                                   drs_point_list *out, drs_error *err)
{
    listing self = {.problem = problem,
                    .stored = stored,
                    .ranges = drs_allocate((size_t)problem->source_count, sizeof(trace_range)),
                    .first_plane = INT64_MAX,
                    .last_plane = INT64_MIN};
    for (int axis = 0; axis < DRS_AXES; axis++)
        self.period[axis] = problem->grid.periodic[axis] ? problem->grid.size[axis] : INT64_MAX / 4;
    count_deposits(&self);
    drs_status status = place_traces(&self, device, out, err);
    if (status == DRS_OK && self.deposit_count > 0)
        status = place_deposits(&self, device, out, err);
    free(self.cuts);
    free(self.plane_ends);
    free(self.shares);
    free(self.points);
    free(self.strips);
    free(self.rows);
    free(self.ranges);
    return status;
}
