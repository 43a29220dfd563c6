/* What the host hands to the kernels. Compiled on both sides, so it includes nothing and uses plain types. */
#ifndef DRS_TEMPLATES_PARAMETERS_H
#define DRS_TEMPLATES_PARAMETERS_H

enum {
    DRS_MOVES_PER_LAUNCH = 16,
    DRS_KEPT_ROW_CELLS = 32 /* in a tile of a CPU whose sums keep x */
};

/* Plane z is at index z + shift, less `planes` if that is past the end. */
typedef struct {
    void *data;
    int planes, shift;
} drs_stored;

/* A deposit or a probe. A row of samples has the order of the probes, so that it is written in one piece. */
typedef struct __attribute__((aligned(16))) {
    int x, y, z, field, source;
    int trace; /* where a deposit's own samples begin in `traces` */
    double weight;
} drs_point;

/* Sorted by plane, field, y and x. Deposits on one cell of one field are in file order. */
typedef struct {
    const drs_point *points;
    const int *starts;     /* planes + 1 entries */
    const void *traces;    /* reals */
    const unsigned *marks; /* see DRS_MARK_WORD */
    unsigned last_mark;    /* one less than a power of two */
    int first_plane, planes, count;
} drs_point_list;

/* Bit z % 32 of this word is set if a point lies in the 16 cells around x. It may be set for others too. */
#define DRS_MARK_WORD(list, x, y, z)                                                                                   \
    ((((unsigned)(x) >> 4) + 67 * (unsigned)(y) + 68399 * ((unsigned)(z) >> 5)) & (list)->last_mark)

/* Cells low <= i < high. */
typedef struct {
    int low[3], high[3];
} drs_cells;

/* The launch of a program. The rest of drs_parameters follows it. */
typedef struct {
    drs_cells box;
    int tiles_origin; /* x where the first tile's own cells begin */
    int tiles[2], chunk, blocks;
    drs_cells domain; /* for `split`: the box with the kernel's margin, and the size of a tile */
    int tile[2];
    int stored_low[2], stored_high[2];
    long long step;
    int *not_finite;
    const void *tables; /* the problem's profiles and tables */

    void *workspace; /* `slot_count` sets of rings, or the buffers of a CPU's threads */
    int *slot_taken, slot_count;

    drs_point_list deposits, probes;
    void *samples;
    long long first_row;
    int row_length;

    int stride[3];        /* a view keeps every stride-th cell from box.low on, packed in `values` */
    void *values;         /* or the tallies of a reduction */
    long long view_cells; /* of each result; in a reduction, the tallies of each point */
} drs_launch;

/* Cell (x, y, z) is x * x_step + y * pitch + wrap(first_plane + z * z_step, planes) * plane_cells after `corner`. */
typedef struct {
    void *corner;
    long long pitch, plane_cells;
    int x_step, z_step, first_plane, planes;
} drs_move_side;

typedef struct {
    drs_move_side to, from;
    long long extent[3], element;
} drs_move;

typedef struct {
    drs_move moves[DRS_MOVES_PER_LAUNCH];
    long long count;
} drs_move_launch;

typedef struct {
    drs_move pair;
    double tolerance;
    int *differs;
} drs_compare_launch;

/* Where a probe lies in its field's ring. */
typedef struct {
    long long offset; /* in its plane; negative if the cell is not kept */
    int plane, field;
} drs_probe_place;

/* Samples the probes of one field, into each of several rows. */
typedef struct {
    const drs_probe_place *probes;
    long long count, field, plane_cells;
    drs_stored ring;
    double scale;
    int element, rows;
    long long row_length;
    void *samples;
} drs_sample_launch;

typedef struct {
    unsigned long long *to, *from;
    long long count;
} drs_drain_launch;

/* The layout of drs_tally. */
enum {
    DRS_SUM_BINS = 68,
    DRS_SUM_NANS = 68,
    DRS_SUM_POSITIVE,
    DRS_SUM_NEGATIVE,
    DRS_SUM_HIGHEST,
    DRS_SUM_LOWEST,
    DRS_SUM_WORDS
};

#endif
