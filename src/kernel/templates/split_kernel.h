/* A CPU's kernel of the `split` strategy. It takes a row in segments, with one vectorised loop that sees only plain
 * rows of reals. Where storage has no such row (at a face, in a region, or of another type), a buffer stands in for it.
 */
#include "generated.h"

enum {
    LANES = (__BIGGEST_ALIGNMENT__ > 16 ? __BIGGEST_ALIGNMENT__ : 16) / sizeof(drs_real)
};

static void read_cells(drs_real *restrict to, const void *restrict from, const drs_access *restrict access, int count)
{
#define READ(number, type)                                                                                             \
    for (int i = 0; access->element == number && i < count; i++)                                                       \
        to[i] = (drs_real)((const type *)from)[i];
    DRS_EACH_PLAIN_ELEMENT(READ)
    if (DRS_HAS_HALVES && access->element == DRS_HALF_ELEMENT)
        drs_from_halves(to, from, access->scale, count);
}

static void write_cells(void *restrict to, const drs_real *restrict from, const drs_access *restrict access, int count)
{
#define WRITE(number, type)                                                                                            \
    for (int i = 0; access->element == number && i < count; i++)                                                       \
        ((type *)to)[i] = (type)from[i];
    DRS_EACH_PLAIN_ELEMENT(WRITE)
    if (DRS_HAS_HALVES && access->element == DRS_HALF_ELEMENT)
        drs_to_halves(to, from, access->scale, count);
}

/* A row of an access, and the cells of it that may be touched. */
typedef struct {
    drs_spot y, z;
    char *start; /* of kept index 0 */
    int low, high;
    bool is_altered;
    bool is_plain; /* those cells are reals, which lie side by side and are read as they are */
} row;

/* Whether a face's rule makes more of the row than a copy of its mirror. */
DRS_INLINE bool is_altered(int a, int axis, drs_spot spot)
{
    const int rule = drs_rules[a][axis][spot.outside[1] > 0];
    return (spot.outside[0] > 0 || spot.outside[1] > 0) && rule != DRS_EVEN && rule != DRS_FIXED;
}

DRS_OUTLINE row open_row(const drs_parameters *p, int a, int y, int z)
{
    const drs_launch *launch = &p->launch;
    const drs_access *access = &drs_accesses[a];
    row own = {drs_locate(a, 1, 0, 1, launch, y), drs_locate(a, 2, 0, 1, launch, z), 0, 0, 0};
    own.is_altered = is_altered(a, 1, own.y) || is_altered(a, 2, own.z);
    if (!own.y.exists || !own.z.exists)
        return own;
    own.start = drs_plane_start(a, p, own.z) + drs_offset_of(a, launch, 0, own.y.kept) * access->bytes;
    own.is_plain =
        !own.is_altered && access->element == DRS_REAL_ELEMENT && access->first_range[0] == access->first_range[1];
    own.low = DRS_WRAPS & 1 ? 0 : drs_most(launch->box.low[0] - access->margin[0], access->cells.low[0]);
    own.high = DRS_WRAPS & 1 ? DRS_SIZE_0 : drs_least(launch->box.high[0] + access->margin[0], access->cells.high[0]);
    return own;
}

/* Whether each row from low + 1 to high - 1 follows the one before it in memory, or none of them is stored. */
static bool are_rows_alike(const drs_launch *launch, int a, int low, int high)
{
    const drs_spot first = drs_locate(a, 1, 0, 1, launch, low), last = drs_locate(a, 1, 0, 1, launch, high - 1);
    return first.exists == last.exists && last.kept - first.kept == (first.exists ? high - 1 - low : 0);
}

/* Those cells as they are stored, if that is a plain row of reals, else NULL. */
DRS_INLINE drs_real *plain_cells(int a, const row *own, int x, int count)
{
    if (own->is_plain)
        return x >= own->low && x + count <= own->high ? (drs_real *)own->start + x : 0;
    if (x < own->low || x + count > own->high || drs_accesses[a].element != DRS_REAL_ELEMENT || own->is_altered)
        return 0;
    const int kept = drs_kept_below(a, 0, x);
    return drs_kept_below(a, 0, x + count) == kept + count ? (drs_real *)own->start + kept : 0;
}

/* Copies the stored cells among `count` from x on, into the buffer or out of it. */
static void move_cells(int a, const row *own, int x, int count, drs_real *buffer, bool stores)
{
    const drs_access *access = &drs_accesses[a];
    const int end = drs_least(x + count, own->high);
    for (int first = drs_most(x, own->low), next; first < end; first = next) {
        const int wrapped = DRS_PERIODIC & 1 ? drs_wrapped(first, DRS_SIZE_0) : first;
        next = DRS_PERIODIC & 1 ? drs_least(end, first + DRS_SIZE_0 - wrapped) : end;
        for (int bound = 2 * access->first_range[0]; bound < 2 * access->first_range[1]; bound++)
            if (drs_kept_ranges[bound / 2][bound % 2] > wrapped)
                next = drs_least(next, first + drs_kept_ranges[bound / 2][bound % 2] - wrapped);
        bool is_kept = true;
        char *stored = own->start + (drs_offset)drs_kept(a, 0, first, &is_kept) * access->bytes;
        if (is_kept && stores)
            write_cells(stored, buffer + (first - x), access, next - first);
        else if (is_kept)
            read_cells(buffer + (first - x), stored, access, next - first);
    }
}

DRS_OUTLINE drs_real outside_cell(const drs_parameters *p, int a, const row *own, int x)
{
    const drs_spot spot = drs_locate(a, 0, 0, 1, &p->launch, x);
    drs_real value = 0;
    if (spot.exists && own->start)
        read_cells(&value, own->start + (drs_offset)spot.kept * drs_accesses[a].bytes, &drs_accesses[a], 1);
    drs_cell cell = drs_cell_at(p, x, own->y.index, own->z.index, drs_accesses[a].later);
    return drs_pass_faces(a, 0, 0, spot, x, value, &cell);
}

/* Fills the cells beyond one x face, among `count` from `first` on. Most have their mirror in the buffer already. */
DRS_OUTLINE void fill_side(const drs_parameters *p, int a, const row *own, int side, int first, int count,
                           drs_real *buffer)
{
    if (!(DRS_WRAPS & 1) && drs_accesses[a].zero_faces >> side & 1)
        return;
    const int low = side ? drs_most(first, DRS_SIZE_0) : first;
    const int high = drs_least(first + count, side ? DRS_SIZE_0 + DRS_REACH_0 : 0);
    for (int x = low; x < high; x++) {
        const int n = drs_outside_by(0, side, x);
        const int from = DRS_WRAPS & 1 ? drs_wrapped(x, DRS_SIZE_0) : drs_mirror_index(a, 0, side, n);
        const drs_cell cell = drs_cell_at(p, x, own->y.index, own->z.index, drs_accesses[a].later);
        if (from < drs_most(first, 0) || from >= drs_least(first + count, DRS_SIZE_0))
            buffer[x - first] = outside_cell(p, a, own, x);
        else
            buffer[x - first] =
                DRS_WRAPS & 1 ? buffer[from - first] : drs_apply_rule(a, 0, side, n, buffer[from - first], cell);
    }
}

/* Turns the row of a mirror into that beyond a y or z face. The commonest rules get loops that can be vectorised. */
DRS_OUTLINE void pass_face(int a, int axis, drs_spot spot, drs_cell cell, int count, drs_real *buffer)
{
    const int side = spot.outside[1] > 0;
    if (!is_altered(a, axis, spot))
        return;
    if (drs_accesses[a].zero_faces >> (2 * axis + side) & 1)
        memset(buffer, 0, (size_t)count * sizeof *buffer);
    else if (drs_rules[a][axis][side] == DRS_ODD)
        for (int i = 0; i < count; i++)
            buffer[i] = -buffer[i];
    else
        for (int i = 0; i < count; i++, cell.at[0]++)
            buffer[i] = drs_apply_rule(a, axis, side, spot.outside[side], buffer[i], cell);
}

static void gather(const drs_parameters *p, int a, const row *own, const int at[3], int count, drs_real *buffer)
{
    const bool has_gaps = drs_accesses[a].first_range[0] < drs_accesses[a].first_range[1];
    const int first = drs_least(drs_most(own->low - at[0], 0), count);
    const int end = has_gaps ? first : drs_least(drs_most(own->high - at[0], first), count);
    memset(buffer, 0, (size_t)first * sizeof *buffer);
    memset(buffer + end, 0, (size_t)(count - end) * sizeof *buffer);
    move_cells(a, own, at[0], count, buffer, false);
    fill_side(p, a, own, 0, at[0], count, buffer);
    fill_side(p, a, own, 1, at[0], count, buffer);
    pass_face(a, 1, own->y, drs_cell_at(p, at[0], at[1], own->z.index, drs_accesses[a].later), count, buffer);
    pass_face(a, 2, own->z, drs_cell_at(p, at[0], at[1], at[2], drs_accesses[a].later), count, buffer);
}

/* `ahead` has, for each access, the cells that the next row is the first to touch. A system has more such streams than
 * the processor would follow by itself. */
DRS_OUTLINE void evaluate(const drs_real *const *rows, drs_real *const *results, const char *const *ahead,
                          drs_cell cell, int count)
{
    const drs_parameters p = *cell.p; /* a copy that no result can alias */
    const int first = cell.at[0];
    cell.uniforms = p.uniforms;
    cell.p = &p;
    for (int vector = 0; vector < count; vector += LANES) {
        DRS_UNROLL
        for (int a = 0; a < DRS_READS + DRS_WRITES; a++)
            if (!drs_is_sink(a))
                __builtin_prefetch(ahead[a] + vector * drs_accesses[a].bytes);
#pragma GCC ivdep /* a result may take the place of an input only at its own cell */
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            cell.at[0] = first + vector + lane;
            drs_evaluate(rows, results, (drs_offset)vector + lane, cell, false);
        }
    }
}

static void evaluate_with_deposits(const drs_real *const *rows, drs_real *const *results, drs_cell cell, int count)
{
    for (int x = 0; DRS_HAS_DEPOSITS && x < count; x++, cell.at[0]++)
        drs_evaluate(rows, results, x, cell, true);
}

static bool has_deposits_in_row(const drs_point_list *list, drs_cell cell)
{
    cell.at[0] = -DRS_FAR;
    const drs_point *end = list->points + drs_points_before(list, cell.at[2] + 1);
    for (const drs_point *point = list->points + drs_points_before(list, cell.at[2]); point < end;) {
        const int field = point->field;
        point = drs_find_point(list, field, cell);
        if (point < end && point->field == field && point->y == cell.at[1])
            return true;
        point = drs_find_point(list, field + 1, drs_cell_at(cell.p, -DRS_FAR, -DRS_FAR, cell.at[2], 0));
    }
    return false;
}

/* What a thread keeps for a row. */
typedef struct {
    const drs_parameters *p;
    drs_real *buffers;
    drs_tallies tallies;
    row rows[DRS_LOADS + DRS_WRITES];
    int alike[DRS_LOADS + DRS_WRITES][2]; /* the block's rows in which each is found from the one before */
    bool has_deposits;
    int tile_low;                        /* along x */
    int leaders[DRS_READS + DRS_WRITES]; /* of each access, the row that lies furthest on */
} worker;

static void deliver(worker *self, int a, const drs_real *values, drs_cell cell, int count)
{
    const drs_launch *launch = &self->p->launch;
    const int skipped = drs_most(launch->box.low[0] - cell.at[0], 0);
    const int end = drs_least(count, launch->box.high[0] - cell.at[0]);
    if (skipped >= end || !drs_has_cell(launch->box, cell, skipped))
        return;
    int is_unsound = 0;
    for (int i = skipped; i < end && launch->not_finite; i++)
        is_unsound |= !drs_is_finite(values[i]);
    if (is_unsound && drs_accesses[a].is_field)
        *launch->not_finite = 1 + drs_number_of(self->p, a);
    for (int i = skipped; i < end && drs_is_sink(a); i++)
        if (DRS_IS_REDUCTION)
            drs_sum_add(self->tallies.sums + (DRS_KEEPS & 1 ? cell.at[0] + i - self->tile_low : 0) * DRS_WRITES +
                            (a - DRS_READS),
                        values[i]);
        else
            drs_put_in_view(launch, drs_number_of(self->p, a),
                            drs_cell_at(self->p, cell.at[0] + i, cell.at[1], cell.at[2], 0), values[i]);
}

/* Whole vectors are evaluated from `cell` on, of which `count` cells after the first `skipped` are kept. */
static void run_segment(worker *self, drs_cell cell, int skipped, int count)
{
    const int whole = (skipped + count + LANES - 1) & -LANES;
    const drs_real *rows[DRS_LOADS + 1];
    drs_real *results[DRS_WRITES], *buffer = self->buffers;
    for (int l = 0; l < DRS_LOADS; l++, buffer += DRS_SEGMENT_PITCH) {
        const drs_row_load *load = &drs_loads[l];
        const int at[3] = {cell.at[0] + load->dx, cell.at[1] + load->dy, cell.at[2] + load->dz};
        rows[l] = plain_cells(load->access, &self->rows[l], at[0], whole + load->count - 1);
        if (!rows[l])
            gather(self->p, load->access, &self->rows[l], at, whole + load->count - 1, buffer);
        rows[l] = rows[l] ? rows[l] : buffer;
    }
    for (int w = 0; w < DRS_WRITES; w++) {
        results[w] = whole == count ? plain_cells(DRS_READS + w, &self->rows[DRS_LOADS + w], cell.at[0], count) : 0;
        results[w] = results[w] ? results[w] : buffer + w * DRS_SEGMENT_PITCH;
    }
    const char *ahead[DRS_READS + DRS_WRITES];
    DRS_UNROLL
    for (int a = 0; a < DRS_READS + DRS_WRITES; a++) {
        const char *start = self->rows[self->leaders[a]].start;
        ahead[a] = !start ? (char *)self->buffers
                          : start + (drs_accesses[a].pitch + drs_kept_below(a, 0, cell.at[0])) * drs_accesses[a].bytes;
    }
    if (self->has_deposits)
        evaluate_with_deposits(rows, results, cell, whole);
    else
        evaluate(rows, results, ahead, cell, whole);
    cell.at[0] += skipped;
    for (int w = 0; w < DRS_WRITES; w++) {
        if (results[w] == buffer + w * DRS_SEGMENT_PITCH)
            move_cells(DRS_READS + w, &self->rows[DRS_LOADS + w], cell.at[0], count, results[w] + skipped, true);
        deliver(self, DRS_READS + w, results[w] + skipped, cell, count);
    }
}

/* The loads, and then the writes. */
DRS_INLINE drs_row_load row_load(int number)
{
    const drs_row_load write = {DRS_READS + number - DRS_LOADS, 0, 1, 0, 0};
    return number < DRS_LOADS ? drs_loads[number] : write;
}

static void survey_rows(worker *self, drs_cells own)
{
    for (int n = 0; n < DRS_LOADS + DRS_WRITES; n++) {
        const drs_row_load load = row_load(n);
        const int low = drs_most(own.low[1] + load.dy, 0), high = drs_least(own.high[1] + load.dy, DRS_SIZE_1);
        const bool are_alike =
            low < high && !drs_is_sink(load.access) && are_rows_alike(&self->p->launch, load.access, low, high);
        const drs_row_load leader = row_load(self->leaders[load.access]);
        if (leader.access != load.access || load.dz > leader.dz || (load.dz == leader.dz && load.dy > leader.dy))
            self->leaders[load.access] = n;
        self->alike[n][0] = low - load.dy;
        self->alike[n][1] = (are_alike ? high : low) - load.dy;
    }
}

/* `follows` says that the rows before these are open. */
static void open_rows(worker *self, int y, int z, bool follows)
{
    for (int n = 0; n < DRS_LOADS + DRS_WRITES; n++) {
        const drs_row_load load = row_load(n);
        row *own = &self->rows[n];
        if (follows && y > self->alike[n][0] && y < self->alike[n][1]) {
            own->y.index++;
            if (own->start)
                own->start += drs_accesses[load.access].pitch * drs_accesses[load.access].bytes;
        } else if (!drs_is_sink(load.access)) {
            *own = open_row(self->p, load.access, y + load.dy, z + load.dz);
        }
    }
}

/* What is left after the whole vectors is the end of one more, which lies within the row so that its loads are plain.
 */
static void run_row(worker *self, int first, int end, int y, int z)
{
    self->has_deposits =
        DRS_HAS_DEPOSITS && has_deposits_in_row(&self->p->launch.deposits, drs_cell_at(self->p, 0, y, z, 0));
    for (int x = first, count; x < end; x += count) {
        count = drs_least(end - x < LANES ? end - x : (end - x) & -LANES, DRS_SEGMENT_CELLS);
        const int skipped = count < LANES && x > first ? LANES - count : 0;
        run_segment(self, drs_cell_at(self->p, x - skipped, y, z, 0), skipped, count);
    }
}

static bool writes_at(const drs_launch *launch, int axis, int index)
{
    bool writes = !DRS_SKIPS;
    for (int a = DRS_READS; a < DRS_READS + DRS_WRITES && !writes; a++)
        writes = drs_is_written(a, axis, 1, launch, index);
    return writes;
}

/* In a sum along axes, a block's cells add to one point, or to one for each x. */
static void run_block(worker *self, drs_cells own)
{
    const drs_launch *launch = &self->p->launch;
    drs_word words[DRS_SUMS][DRS_SUM_WORDS];
    drs_tallies_begin(&self->tallies, words);
    self->tile_low = own.low[0];
    survey_rows(self, own);
    for (int z = own.low[2]; z < own.high[2]; z++) {
        bool follows = false;
        for (int y = own.low[1]; y < own.high[1] && writes_at(launch, 2, z); y++) {
            const bool writes = writes_at(launch, 1, y);
            if (writes) {
                open_rows(self, y, z, follows);
                run_row(self, drs_most(own.low[0], launch->domain.low[0]), own.high[0], y, z);
            }
            follows = writes;
        }
    }
    if (DRS_IS_REDUCTION) {
#pragma omp critical
        drs_tallies_merge(&self->tallies, drs_cell_at(self->p, own.low[0], own.low[1], own.low[2], 0));
    }
}

void drs_program(const drs_parameters *p, int threads)
{
#pragma omp parallel num_threads(threads) if (drs_least(threads, p->launch.blocks) > 1)
    {
        worker self = {p, (drs_real *)p->launch.workspace +
                              omp_get_thread_num() * (drs_offset)(DRS_LOADS + DRS_WRITES) * DRS_SEGMENT_PITCH};
#pragma omp for schedule(dynamic) nowait
        for (int block = 0; block < p->launch.blocks; block++)
            run_block(&self, drs_block_cells(&p->launch, block));
    }
}
