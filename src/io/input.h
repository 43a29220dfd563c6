/* A field's values from a file of any format, read a box at a time. No call is collective.
 * HDF5 is not thread-safe, so no call may run while another thread uses it, as io/results.h does. */
#ifndef DRS_IO_INPUT_H
#define DRS_IO_INPUT_H

#include "io/input/convert.h"
#include "model/problem.h"

typedef struct drs_input drs_input;

/* Where the cells of a box go: its first cell at `data`, and x fastest. */
typedef struct {
    void *data;
    drs_element element;
    int64_t pitch, plane; /* elements from a cell to its neighbour along axis 1, and along axis 2 */
} drs_destination;

/* With no gaps between the rows and planes of the box. */
drs_destination drs_destination_packed(void *data, drs_element element, const drs_box *box);

extern const drs_readers drs_input_readers;

/* Checks the file's type and shape. `spec` and `grid` must outlive the input. */
drs_status drs_input_open(const drs_input_spec *spec, const drs_grid *grid, drs_input **out, drs_error *err);
void drs_input_close(drs_input *input);

/* The narrowest type that holds the values: an integer type, or else the grid's real type. */
drs_element drs_input_element(const drs_input *input);

/* Reads share `part` of `parts` of the values that the grid takes from the file, until it is clear that no byte holds
 * them. */
drs_byte_fit drs_input_fit_bytes(drs_input *input, int part, int parts);

/* What will be read of an input, a few planes at a time. */
typedef struct {
    drs_box cells;
    bool is_in_order;   /* from the low planes to the high ones */
    const char *folder; /* where a copy of up to `scratch_bytes` may be kept; it must outlive the input */
    int64_t scratch_bytes;
} drs_input_demand;

/* At most once. Without it, a file that is transposed or has deep chunks is gone through anew for every box. */
void drs_input_expect(drs_input *input, const drs_input_demand *demand);

/* `box` lies inside the grid. A value that is not finite, or does not fit the destination's type, is DRS_BAD_INPUT. */
drs_status drs_input_read(drs_input *input, const drs_box *box, const drs_destination *to, drs_error *err);

/* Cells that have all the values of a field's file: the grid, but only its middle along an axis where they repeat. */
drs_box drs_input_distinct_cells(const drs_grid *grid, const drs_field *field);

enum {
    DRS_INPUT_WALK_CELLS = 1 << 19
};

/* Share `part` of `parts` of some cells, in boxes of up to DRS_INPUT_WALK_CELLS that go through the file once. */
typedef struct {
    drs_box cells;
    drs_pieces tiles;
    const int *file_axis;
    int to_skip, parts;
} drs_input_walk;

drs_input_walk drs_input_walk_begin(const drs_input *input, const drs_box *cells, int part, int parts);
bool drs_input_walk_next(drs_input_walk *walk);

/* Adds share `part` of `parts` of the checksum (io/disk/checksum.h) of these cells' values as the real type `element`.
 */
drs_status drs_input_checksum(drs_input *input, const drs_box *cells, drs_element element, int part, int parts,
                              uint64_t *checksum, drs_error *err);

#endif
