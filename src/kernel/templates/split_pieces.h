/* How a CPU's kernel of the `split` strategy gives its loop plain rows of reals.
 *
 * A tile's rows are cut along x into pieces, so that most of them lie in storage that way. Where one does not (at a
 * face, at the end of a region, or of another type), a buffer stands in for it. Along y and z a block is cut into
 * bands, within which all pointers move by steps. So a row costs little but its arithmetic. */
#ifndef DRS_TEMPLATES_SPLIT_PIECES_H
#define DRS_TEMPLATES_SPLIT_PIECES_H

#include "split_rows.h"

enum {
    ROWS = DRS_LOADS + DRS_WRITES,
    ACCESSES = DRS_READS + DRS_WRITES,
    POINTERS = ROWS + ACCESSES,
    HAS_REGULAR_LOOP = DRS_LOADS >= 2 * DRS_READS && DRS_LOADS > 0 && !DRS_IS_VIEW && !DRS_IS_REDUCTION,
    MOST_PIECES = POINTERS < 256 ? 12 : POINTERS < 1024 ? 3 : 1 /* they lie on the stack */
};

static const drs_real zeros[DRS_SEGMENT_PITCH] __attribute__((aligned(64)));

typedef enum {
    STORED,  /* as reals, side by side */
    MISSING, /* all of them: they are 0 */
    MIXED,   /* they need a buffer, unless their row is missing */
    RULED    /* some lie beyond a face that gives them values */
} content;

/* Whole vectors are evaluated from x on, of which `count` cells after the first `skipped` are kept. */
typedef struct {
    int x, whole, skipped, count;
    int pitch; /* of its rows in a buffer */
    struct {
        content is;
        int kept;
    } cells[ROWS];

    /* For one band. */
    bool is_idle, is_regular;
    int batch;                                             /* the most rows at once */
    char *pointers[POINTERS];                              /* as split_loop.h has them */
    drs_offset steps[POINTERS];                            /* to the next row of a batch */
    drs_offset row_steps[POINTERS], plane_steps[POINTERS]; /* from one batch to another */
    int buffered[ROWS], gathers, scatters; /* the numbers of the loads that go by a buffer, and then of the writes */
} piece;

/* What a thread keeps. */
typedef struct {
    drs_real unwanted[DRS_SEGMENT_CELLS] __attribute__((aligned(64))); /* takes the results that are not stored */
    const drs_parameters *p;
    drs_real *buffers;
    drs_tallies tallies;
    int tile_low;          /* along x */
    int leaders[ACCESSES]; /* of each access, the row that lies furthest on */
    row rows[ROWS];        /* the first of a band */
    piece pieces[MOST_PIECES], *end;
} worker;

/* The loads, and then the writes. */
DRS_INLINE drs_row_load row_load(int number)
{
    const drs_row_load write = {.access = DRS_READS + number - DRS_LOADS, .count = 1};
    return number < DRS_LOADS ? drs_loads[number] : write;
}

DRS_INLINE drs_real *buffer_of(const worker *self, int number)
{
    return self->buffers + (drs_offset)number * DRS_SEGMENT_PITCH;
}

static void find_leaders(worker *self)
{
    DRS_ROLLED
    for (int n = 0; n < ROWS; n++) {
        const drs_row_load load = row_load(n), leader = row_load(self->leaders[load.access]);
        if (leader.access != load.access || load.dz > leader.dz || (load.dz == leader.dz && load.dy > leader.dy))
            self->leaders[load.access] = n;
    }
}

/* How many cells from x on can be evaluated before any row meets the end of a stretch. */
static int plain_cells(const drs_launch *launch, int x)
{
    int cells = DRS_SEGMENT_CELLS;
    DRS_ROLLED
    for (int n = 0; n < ROWS; n++) {
        const drs_row_load load = row_load(n);
        if (!drs_is_sink(load.access))
            cells = drs_least(cells, stretch_at(launch, load.access, 0, x + load.dx).count - (load.count - 1));
    }
    return cells;
}

static void survey_piece(const drs_launch *launch, piece *own)
{
    DRS_ROLLED
    for (int n = 0; n < ROWS; n++) {
        const drs_row_load load = row_load(n);
        const int a = load.access, first = own->x + load.dx, count = own->whole + load.count - 1;
        const stretch cells = stretch_at(launch, a, 0, first);
        const bool is_plain = drs_accesses[a].element == DRS_REAL_ELEMENT && (n < DRS_LOADS || own->count == count);
        own->cells[n].kept = cells.kept;
        own->cells[n].is = is_ruled(a, 0, first) || is_ruled(a, 0, first + count - 1) ? RULED
                           : cells.count < count                                      ? MIXED
                           : !cells.is_stored                                         ? MISSING
                           : is_plain                                                 ? STORED
                                                                                      : MIXED;
    }
}

/* Returns where the pieces end, which is before `end` if there are too many. A long row begins with the cells up to an
 * aligned one. What is left after the whole vectors is the end of one more, so that its loads lie within the row. */
DRS_OUTLINE int cut_into_pieces(worker *self, int first, int end)
{
    const drs_launch *launch = &self->p->launch;
    const bool is_short = ROWS > 64 && end - first <= 12 * DRS_LANES; /* more pieces would cost more than buffers */
    int x = first;
    for (self->end = self->pieces; x < end && self->end < self->pieces + MOST_PIECES; x += self->end++->count) {
        piece *own = self->end;
        const int unaligned = end - x > 8 * DRS_LANES ? (launch->stored_low[0] - x) & (DRS_LANES - 1) : 0;
        const int most = is_short ? end - x : drs_least(plain_cells(launch, x), end - x);
        own->whole = unaligned ? DRS_LANES : drs_most(most & -DRS_LANES, DRS_LANES);
        own->count = unaligned ? unaligned : drs_least(own->whole, end - x);
        own->skipped = !unaligned && end - first >= DRS_LANES ? own->whole - own->count : 0;
        own->x = x - own->skipped;
        own->pitch = (own->whole + 2 * DRS_REACH_0 + DRS_LANES - 1) & -DRS_LANES;
        survey_piece(launch, own);
    }
    return x;
}

/* Rows and planes in which each row that is read or written is found from the first by steps. */
typedef struct {
    int y, z, rows, planes;
} band;

/* The largest that has this corner, and no more rows and planes than this. */
DRS_OUTLINE band open_band(worker *self, band own)
{
    DRS_ROLLED
    for (int n = 0; n < ROWS; n++) {
        const drs_row_load load = row_load(n);
        if (drs_is_sink(load.access))
            continue;
        open_row(self->p, load.access, own.y + load.dy, own.z + load.dz, &self->rows[n]);
        const int rows = own.rows;
        if (own.rows > 1)
            own.rows = drs_least(own.rows, rows_alike(&self->p->launch, load.access, 1, own.y + load.dy));
        if (own.rows < rows)
            own.planes = 1; /* the rest of the plane comes first, for the sake of the caches */
        if (own.planes > 1)
            own.planes = drs_least(own.planes, planes_alike(self->p, load.access, own.z + load.dz, &self->rows[n]));
    }
    return own;
}

DRS_INLINE void aim(piece *own, int number, const void *start, int a, bool is_in_storage)
{
    own->pointers[number] = (char *)start;
    own->steps[number] = own->row_steps[number] = is_in_storage ? row_bytes(a) : 0;
    own->plane_steps[number] = is_in_storage ? plane_bytes(a) : 0;
}

static void aim_rows(worker *self, piece *own)
{
    own->is_idle = true;
    own->batch = DRS_IS_VIEW ? 1 : DRS_FAR;
    own->gathers = own->scatters = 0;
    DRS_ROLLED
    for (int n = 0; n < ROWS; n++) {
        const int a = row_load(n).access;
        const row *first = &self->rows[n];
        const content is = own->cells[n].is;
        const bool is_absent =
            !drs_is_sink(a) &&
            (first->is_zero || (!first->is_altered && is != RULED && (!first->start || is == MISSING)));
        own->is_idle &= n < DRS_LOADS || is_absent;
        if (is_absent) {
            aim(own, n, n < DRS_LOADS ? zeros : self->unwanted, a, false);
        } else if (is == STORED && !first->is_altered && !drs_is_sink(a)) {
            aim(own, n, (drs_real *)first->start + own->cells[n].kept, a, true);
        } else {
            aim(own, n, buffer_of(self, n), a, false);
            own->steps[n] = own->pitch * (drs_offset)sizeof(drs_real);
            own->batch = drs_least(own->batch, DRS_SEGMENT_PITCH / own->pitch);
            own->buffered[own->gathers + own->scatters] = n;
            own->gathers += n < DRS_LOADS;
            own->scatters += n >= DRS_LOADS && !drs_is_sink(a);
        }
    }
}

DRS_INLINE bool is_narrow(const piece *own)
{
    return own->whole <= 2 * DRS_LANES;
}

/* A wide piece looks ahead to its next row. That would be too late for a narrow one, which looks to the next plane. */
DRS_OUTLINE void aim_piece(worker *self, piece *own)
{
    aim_rows(self, own);
    own->is_regular = HAS_REGULAR_LOOP;
    for (int l = 0; l < DRS_LOADS && own->is_regular; l++) {
        const int first = drs_loads[l].first;
        own->is_regular =
            l == first || (own->row_steps[l] && own->row_steps[first] &&
                           own->pointers[l] - own->pointers[first] == drs_distance(l) * (drs_offset)sizeof(drs_real));
    }
    DRS_ROLLED
    for (int a = 0; a < ACCESSES; a++) {
        const int n = self->leaders[a];
        const bool is_stored = self->rows[n].start && own->cells[n].is != MISSING;
        const drs_offset ahead =
            (is_narrow(own) ? plane_bytes(a) : row_bytes(a)) + (drs_offset)own->cells[n].kept * drs_accesses[a].bytes;
        aim(own, ROWS + a, is_stored ? self->rows[n].start + ahead : (const char *)zeros, a, is_stored);
    }
}

#endif
