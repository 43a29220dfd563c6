/* How a GPU's thread of the `split` strategy loads and stores. It has DRS_WIDTH cells along x, and takes its taps
 * through the caches. Faces and regions cost no branch: a load is predicated, and goes to the mirror where there is
 * one. */
#pragma once

#include "split_cells.h"

/* INNER has the bits of the axes along which it is in DRS_INNER_CELLS: see kernel/split/inner.h. */
template <int INNER> struct Thread {
    const drs_parameters &p;
    drs_tallies &tallies;
    const int x, y;
    int z;
    const int place;   /* of its first cell in the tile of a chain */
    bool owns;         /* it writes these cells to memory */
    drs_offset offset; /* of its first cell in a plane of access 0, if DRS_IS_LIGHT */

    __device__ __forceinline__ drs_cell cell(int level = 0) const
    {
        return drs_cell_at(&p, x, y, z, level);
    }

    template <int AXES = INNER> __device__ __forceinline__ Thread<AXES> above(int planes) const
    {
        return {p, tallies, x, y, z + planes, place, owns, offset};
    }
};

struct drs_planes {
    int low, high;
};

/* The planes before `end` in which those rows are inner ones, as they are that far below and above. */
DRS_INLINE drs_planes inner_planes(int y, int rows, int below, int above, int end)
{
    constexpr drs_cells INNER = DRS_INNER_CELLS;
    const bool is_inner = DRS_INNER_AXES && y >= INNER.low[1] && y + rows <= INNER.high[1];
    return {is_inner ? drs_least(INNER.low[2] + below, end) : end, drs_least(INNER.high[2] - above, end)};
}

/* What a thread keeps at a station, from one plane to the next. */
template <int STATION> struct Held {
};

template <int A> constexpr int TWIN = drs_accesses[A].twin;

template <int A, int AXIS, int OFFSET, int COUNT = 1, int INNER> DRS_INLINE drs_spot locate(const Thread<INNER> &t)
{
    return drs_locate<TWIN<A>, AXIS, OFFSET, COUNT, (INNER >> AXIS & 1) != 0>(&t.p.launch, AXIS == 0   ? t.x
                                                                                           : AXIS == 1 ? t.y
                                                                                                       : t.z);
}

template <int A, int INNER> constexpr bool IS_ABSENT = drs_accesses[A].absent_axes &INNER;

/* Whether the array keeps the thread's cells. */
template <int A, int INNER> DRS_INLINE bool is_kept(const Thread<INNER> &t)
{
    bool kept = true;
    drs_kept<TWIN<A>, 0>(t.x, &kept);
    drs_kept<TWIN<A>, 1>(t.y, &kept);
    drs_kept<TWIN<A>, 2>(t.z, &kept);
    return kept;
}

/* Four threads' cells are one sector of the cache where elements are narrow. So they announce four planes at once. */
constexpr int ANNOUNCED_PLANES = DRS_IS_LIGHT ? 4 : 1;

template <int INNER> DRS_INLINE bool announces_now(const Thread<INNER> &t)
{
    return (t.z & (ANNOUNCED_PLANES - 1)) == 0;
}

template <int INNER> DRS_INLINE int further_lead(const Thread<INNER> &t)
{
    return DRS_THREAD & (ANNOUNCED_PLANES - 1);
}

/* Whether its cells lie in a plane as those of any field that keeps them all. */
DRS_FOLDED bool has_whole_planes(int a)
{
    return drs_accesses[a].is_field && drs_accesses[a].first_range[0] == drs_accesses[a].first_range[2];
}

/* The thread's own place comes first, so that most taps differ from it by a constant. */
template <class Element, int A, int INNER>
DRS_INLINE Element *address(const Thread<INNER> &t, drs_spot xs, drs_spot ys, drs_spot zs)
{
    constexpr drs_offset PITCH = drs_accesses[A].pitch;
    const int own_x = drs_kept_below<TWIN<A>, 0>(t.x), own_y = drs_kept_below<TWIN<A>, 1>(t.y);
    constexpr bool IS_HELD = DRS_IS_LIGHT && has_whole_planes(0) && has_whole_planes(A);
    const drs_offset own = IS_HELD ? t.offset : drs_offset_of<TWIN<A>>(&t.p.launch, own_x, own_y);
    const drs_offset tap = (ys.kept - own_y) * PITCH + (xs.kept - own_x);
    if constexpr (constexpr int LEADER = drs_accesses[A].leader; LEADER >= 0) { /* all but `data` is then shared */
        constexpr long long BYTES = sizeof(Element), PLANE_BYTES = drs_accesses[A].plane_cells * BYTES;
        const long long from_start = drs_ring_index(t.p.rings + 2 * LEADER, zs.kept) * PLANE_BYTES + own * BYTES;
        return (Element *)((char *)t.p.rings[2 * A].data + from_start) + tap;
    }
    if constexpr (!drs_accesses[A].is_field) { /* the planes of the workspace are no ring */
        constexpr long long PLANE = drs_accesses[A].plane_cells;
        const drs_stored &planes = t.p.rings[2 * A];
        return as_it_stands((Element *)planes.data + (t.z + planes.shift) * PLANE + own) + (zs.kept - t.z) * PLANE +
               tap;
    }
    return as_it_stands((Element *)drs_plane_start<A>(&t.p, zs) + own) + tap;
}

template <int COUNT> struct Reals {
    drs_real at[COUNT];
};

template <class Element, int COUNT> union Packed {
    Bits<sizeof(Element) * COUNT> bits;
    Element at[COUNT];
};

struct Half {
    unsigned short bits;
};

template <class Element> constexpr bool IS_HALF = false;
template <> constexpr bool IS_HALF<Half> = true;

/* Cell I. Only a half has a scale. */
template <class Element, int I, int BYTES> DRS_INLINE drs_real unpack(Bits<BYTES> bits, drs_real scale)
{
    if constexpr (IS_HALF<Element>)
        return (drs_real)value_of_half_in<I % 2>(bits.words[I / 2]) * scale;
    else
        return (drs_real)Packed<Element, BYTES / sizeof(Element)>{bits}.at[I];
}

template <class Element, int I = 0>
DRS_INLINE Reals<DRS_WIDTH> unpack_all(Bits<sizeof(Element) * DRS_WIDTH> bits, drs_real scale)
{
    Reals<DRS_WIDTH> reals = {};
    if constexpr (I + 1 < DRS_WIDTH)
        reals = unpack_all<Element, I + 1>(bits, scale);
    reals.at[I] = unpack<Element, I>(bits, scale);
    return reals;
}

template <class Element> DRS_INLINE Bits<sizeof(Element) * DRS_WIDTH> pack(Reals<DRS_WIDTH> values, drs_real scale)
{
    Packed<Element, DRS_WIDTH> packed = {};
    DRS_UNROLL
    for (int i = 0; i < DRS_WIDTH; i += IS_HALF<Element> ? 2 : 1)
        if constexpr (IS_HALF<Element>)
            packed.bits.words[i / 2] = two_halves_of(values.at[i] * (1 / scale),
                                                     DRS_WIDTH > 1 ? values.at[(i + 1) % DRS_WIDTH] * (1 / scale) : 0);
        else
            packed.at[i] = (Element)values.at[i];
    return packed.bits;
}

#ifdef DRS_STATIONS
template <int BYTES> struct alignas(BYTES) SharedBits : Bits<BYTES> {
};

/* A single half has no word of its own. */
template <> struct SharedBits<2> {
    unsigned short half;
    SharedBits() = default;
    __device__ SharedBits(Bits<2> bits) : half((unsigned short)bits.words[0])
    {
    }
    __device__ operator Bits<2>() const
    {
        return {half};
    }
};

template <int BYTES, int A, int INNER>
DRS_INLINE SharedBits<BYTES> &in_shared(const Thread<INNER> &t, drs_spot xs, drs_spot ys, drs_spot zs)
{
    constexpr int PLANES = drs_accesses[A].planes, CELL_BYTES = drs_accesses[A].bytes;
    constexpr int START = DRS_PADDING * sizeof(drs_real) + drs_accesses[A].start * DRS_TILE_CELLS;
    const int plane = (unsigned)(zs.index + DRS_FAR) % PLANES;
    return *(SharedBits<BYTES> *)(dynamic_shared() + (t.place + plane * DRS_TILE_CELLS) * CELL_BYTES +
                                  (START + ((ys.index - t.y) * DRS_TILE_WIDTH + (xs.index - t.x)) * CELL_BYTES));
}

/* The thread's own place for a station's load of that number, which comes by copy. */
template <int INNER> DRS_INLINE SharedBits<16> *landing(const Thread<INNER> &t, int start, int number)
{
    char *first = dynamic_shared() + DRS_PADDING * sizeof(drs_real) + start * DRS_TILE_CELLS;
    return (SharedBits<16> *)first + number * (DRS_TILE_CELLS / DRS_WIDTH) + DRS_THREAD;
}

/* The samples of a step within the launch. */
template <int A, int INNER> DRS_INLINE void record(const Thread<INNER> &t, Reals<DRS_WIDTH> values)
{
    const drs_launch &launch = t.p.launch;
    const drs_whole step = launch.step + drs_accesses[A].later;
    if (!t.owns || !drs_may_have_points(&launch.probes, t.cell()) || step % DRS_PROBE_EVERY != 0)
        return;
    drs_real *row = (drs_real *)launch.samples + (step / DRS_PROBE_EVERY - launch.first_row) * launch.row_length;
    for (const drs_point *point = drs_find_point(&launch.probes, drs_number_of(&t.p, A), t.cell());
         drs_is_point_of(&launch.probes, point, drs_number_of(&t.p, A), t.cell()); point++) {
        DRS_UNROLL
        for (int i = 0; i < DRS_WIDTH; i++)
            if (point->x == t.x + i)
                row[point - launch.probes.points] = values.at[i];
    }
}
#endif

template <class Element, int COUNT, bool ONCE, int A, int INNER>
DRS_INLINE Bits<sizeof(Element) * COUNT> read(const Thread<INNER> &t, drs_spot xs, drs_spot ys, drs_spot zs,
                                              bool wanted)
{
    constexpr int BYTES = sizeof(Element) * COUNT;
    if constexpr (IS_ABSENT<A, INNER>)
        return {};
    wanted &= xs.exists & ys.exists & zs.exists;
#ifdef DRS_STATIONS
    if constexpr (drs_accesses[A].is_shared) {
        SharedBits<BYTES> bits = {};
        if (wanted)
            bits = in_shared<BYTES, A>(t, xs, ys, zs);
        return bits;
    }
#endif
    return load_bits<BYTES, ONCE>(address<const Element, A>(t, xs, ys, zs), wanted);
}

/* COUNT cells of access A, from that offset on. ONCE means that nothing else reads them. */
template <class Element, int COUNT, bool ONCE, int A, int DX, int DY, int DZ> struct Load {
    static constexpr drs_real SCALE = drs_accesses[A].scale;

    static __device__ constexpr bool meets(int axis, int offset, int least_rule)
    {
        return (drs_may_pass(A, axis, 0, offset) && drs_rules[A][axis][0] >= least_rule) ||
               (drs_may_pass(A, axis, 1, offset) && drs_rules[A][axis][1] >= least_rule);
    }

    /* A face of zeros needs no rule, unless a vector straddles it and so brings in what lies in the padding. */
    static __device__ constexpr bool needs_rules(int dx)
    {
        for (int face = 0; face < 6; face++) {
            const bool is_straddled = face == 1 && DRS_SIZE_0 % COUNT != 0;
            if (drs_rules[A][face / 2][face % 2] != DRS_NO_RULE &&
                drs_may_pass(A, face / 2, face % 2,
                             face < 2   ? dx
                             : face < 4 ? DY
                                        : DZ) &&
                (is_straddled || !(drs_accesses[A].zero_faces >> face & 1)))
                return true;
        }
        return false;
    }

    template <int INNER> static __device__ __forceinline__ Bits<sizeof(Element) * COUNT> fetch(const Thread<INNER> &t)
    {
        const drs_spot xs = locate<A, 0, DX, COUNT>(t), ys = locate<A, 1, DY>(t), zs = locate<A, 2, DZ>(t);
        return read<Element, COUNT, ONCE, A>(t, xs, ys, zs, true);
    }

    template <int INNER> static __device__ __forceinline__ bool exists(const Thread<INNER> &t)
    {
        return locate<A, 0, DX, COUNT>(t).exists & locate<A, 1, DY>(t).exists & locate<A, 2, DZ>(t).exists;
    }

    /* Starts them on their way to shared memory. */
    template <int INNER> static __device__ __forceinline__ void copy(const Thread<INNER> &t, void *place, bool wanted)
    {
        const drs_spot xs = locate<A, 0, DX, COUNT>(t), ys = locate<A, 1, DY>(t), zs = locate<A, 2, DZ>(t);
        if constexpr (!IS_ABSENT<A, INNER>)
            copy_async_16<false>(place, address<const Element, A>(t, xs, ys, zs), wanted & exists(t));
    }

    /* What `copy` has brought. */
    template <int INNER, class Place>
    static __device__ __forceinline__ Reals<COUNT> take(const Thread<INNER> &t, const Place *place)
    {
        Place bits = {};
        if (!IS_ABSENT<A, INNER> && exists(t))
            bits = *place;
        return complete(t, bits);
    }

    /* Starts them on their way to the second cache, which takes no register and no room in the first. */
    template <int INNER> static __device__ __forceinline__ void announce(const Thread<INNER> &t)
    {
        const drs_spot xs = locate<A, 0, DX, COUNT>(t), ys = locate<A, 1, DY>(t), zs = locate<A, 2, DZ>(t);
        if (!IS_ABSENT<A, INNER> && (xs.exists & ys.exists & zs.exists))
            prefetch_l2(address<const Element, A>(t, xs, ys, zs));
    }

    /* Applies the rules of the faces that cell I lies beyond. */
    template <int I, int INNER>
    static __device__ __forceinline__ drs_real apply_rules(const Thread<INNER> &t, drs_real value)
    {
        const drs_spot xs = locate<A, 0, DX + I>(t), ys = locate<A, 1, DY>(t), zs = locate<A, 2, DZ>(t);
        if constexpr (COUNT > 1 && meets(0, DX + I, DRS_CONSTANT + 1)) {
            const bool is_outside = (xs.outside[0] > 0) | (xs.outside[1] > 0);
            const auto mirror = read<Element, 1, ONCE, A>(t, xs, ys, zs, is_outside);
            value = is_outside ? unpack<Element, 0>(mirror, SCALE) : value;
        }
        drs_cell cell = drs_cell_at(&t.p, xs.index, ys.index, zs.index, drs_accesses[A].later);
        value = drs_pass_faces<A, 0, DX + I>(xs, t.x + DX + I, value, &cell);
        value = drs_pass_faces<A, 1, DY>(ys, t.y + DY, value, &cell);
        return drs_pass_faces<A, 2, DZ>(zs, t.z + DZ, value, &cell);
    }

    template <int I = 0, int INNER>
    static __device__ __forceinline__ Reals<COUNT> complete(const Thread<INNER> &t, Bits<sizeof(Element) * COUNT> bits)
    {
        Reals<COUNT> reals = {};
        if constexpr (I + 1 < COUNT)
            reals = complete<I + 1>(t, bits);
        reals.at[I] = unpack<Element, I>(bits, SCALE);
        if constexpr (needs_rules(DX + I))
            reals.at[I] = apply_rules<I>(t, reals.at[I]);
        return reals;
    }

    template <int INNER> static __device__ __forceinline__ Reals<COUNT> load(const Thread<INNER> &t)
    {
        return complete(t, fetch(t));
    }
};

template <class Cells, int PLANES> DRS_INLINE void push(Cells (&planes)[PLANES], Cells newest)
{
    DRS_UNROLL
    for (int n = 1; n < PLANES; n++)
        planes[n - 1] = planes[n];
    planes[PLANES - 1] = newest;
}

/* Of a value that access A writes into registers. Zeros that are known need no moves. */
template <int A, int INNER, class Cells, int PLANES> DRS_INLINE void age(Cells (&planes)[PLANES])
{
    DRS_UNROLL
    for (int n = 0; n < (IS_ABSENT<A, INNER> ? PLANES : 1); n++)
        push(planes, {});
}

/* Stores the whole vector, so cells beside those that are wanted may get junk. */
template <class Element, int A, int INNER>
DRS_INLINE void write(const Thread<INNER> &t, Reals<DRS_WIDTH> values, Bits<sizeof(Element) * DRS_WIDTH> bits)
{
    if constexpr (drs_is_sink(A) && DRS_KEEPS && !DRS_DOUBLE) {
        DRS_UNROLL
        for (int i = 0; i < DRS_WIDTH; i++)
            values.at[i] = drs_has_cell(t.p.launch.box, t.cell(), i) ? values.at[i] : 0;
        if (drs_sum_add_easily(t.tallies.sums + (A - DRS_READS), values.at))
            return;
    }
    if constexpr (drs_is_sink(A)) {
        DRS_UNROLL
        for (int i = 0; i < DRS_WIDTH; i++)
            if (DRS_IS_VIEW && drs_has_cell(t.p.launch.box, t.cell(), i))
                drs_put_in_view(&t.p.launch, drs_number_of(&t.p, A), t.cell(), values.at[i]);
            else if (drs_has_cell(t.p.launch.box, t.cell(), i))
                drs_sum_add(t.tallies.sums + (A - DRS_READS), values.at[i]);
        return;
    }
    const drs_spot xs = locate<A, 0, 0, DRS_WIDTH>(t), ys = locate<A, 1, 0>(t), zs = locate<A, 2, 0>(t);
#ifdef DRS_STATIONS
    if constexpr (drs_accesses[A].is_shared)
        in_shared<sizeof(Element) * DRS_WIDTH, A>(t, {t.x}, {t.y}, {t.z}) = {bits};
    if constexpr (drs_accesses[A].is_probed)
        record<A>(t, values);
#endif
    if constexpr (drs_accesses[A].is_in_memory && !IS_ABSENT<A, INNER>)
        store_bits(address<Element, A>(t, xs, ys, zs), bits, t.owns & xs.exists & ys.exists & zs.exists);
}

/* A bit for each of the thread's cells that is to be checked. */
template <int INNER> DRS_INLINE unsigned checked_cells(const Thread<INNER> &t)
{
    unsigned cells = 0;
    DRS_UNROLL
    for (int i = 0; i < DRS_WIDTH; i++)
        cells |= unsigned(t.owns & drs_has_cell(t.p.launch.box, t.cell(), i)) << i;
    return cells;
}

DRS_INLINE void check(const drs_parameters &p, int a, unsigned cells, Reals<DRS_WIDTH> values)
{
    bool is_unsound = false;
    DRS_UNROLL
    for (int i = 0; i < DRS_WIDTH; i++)
        is_unsound |= !drs_is_finite(values.at[i]) & bool(cells >> i & 1);
    if (is_unsound)
        *p.launch.not_finite = 1 + drs_number_of(&p, a);
}
