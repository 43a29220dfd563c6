#include "io/input.h"

#include "base/memory.h"
#include "io/disk/checksum.h"
#include "io/disk/files.h"
#include "io/input/formats.h"
#include "io/input/placement.h"
#include "io/input/plane_cache.h"
#include "io/input/trace_file.h"
#include "model/axes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TILE_CELLS = DRS_BLOCK_BYTES / sizeof(double),
    CACHE_BYTES = 32 << 20,
    CACHE_BLOCK_BYTES = 16 << 20
};

struct drs_input {
    const drs_input_spec *spec;
    const drs_grid *grid;
    drs_placement placement;

    drs_plane_cache_setup cache_setup; /* its region is empty until cells are expected */
    drs_placement cached;              /* the same through the cache, once that has been opened */
};

/* Puts the place in the run file and the file's name before the message. */
static drs_status name_file(const drs_input_spec *spec, drs_status status, drs_error *err)
{
    if (status == DRS_OK)
        return DRS_OK;
    const drs_error cause = *err;
    return DRS_FAIL(err, status, "%s%s%s%s%s: %s", spec->place ? spec->place : "", spec->place ? ": " : "", spec->path,
                    spec->dataset ? ":" : "", spec->dataset ? spec->dataset : "", cause.message);
}

drs_status drs_input_open(const drs_input_spec *spec, const drs_grid *grid, drs_input **out, drs_error *err)
{
    drs_input *input = drs_allocate(1, sizeof *input);
    input->spec = spec;
    input->grid = grid;
    *out = input;
    if (drs_placement_open(spec, grid, &input->placement, err) == DRS_OK)
        return DRS_OK;
    drs_input_close(input);
    *out = NULL;
    return name_file(spec, DRS_BAD_INPUT, err);
}

static drs_status read_shape(const drs_input_spec *spec, int64_t size[DRS_AXES], drs_error *err)
{
    drs_array_file *file = NULL;
    drs_status status = drs_format_open(spec, NULL, &file, err);
    if (status == DRS_OK && file->may_be_channels)
        status =
            DRS_FAIL(err, DRS_BAD_INPUT, "it calls its pages channels; if they are planes, give `size` in numbers");
    for (int stated = 0; status == DRS_OK && stated < DRS_AXES; stated++)
        size[stated] = file->size[file->is_fortran_order ? stated : DRS_AXES - 1 - stated];
    if (file)
        file->close(file);
    return name_file(spec, status == DRS_OK ? DRS_OK : DRS_BAD_INPUT, err);
}

const drs_readers drs_input_readers = {read_shape, drs_read_trace_file};

void drs_input_close(drs_input *input)
{
    if (!input)
        return;
    if (input->cached.file)
        input->cached.file->close(input->cached.file);
    if (input->placement.file)
        input->placement.file->close(input->placement.file);
    free(input);
}

drs_element drs_input_element(const drs_input *input)
{
    const drs_placement *placement = &input->placement;
    drs_element element = placement->file->encoding.is_packed ? DRS_FLOAT64 : placement->file->element;
    double room;
    if (!isnan(placement->replacement) && !drs_convert_row(&placement->replacement, DRS_FLOAT64, 1, &room, element, 1))
        element = DRS_FLOAT64;
    if (input->spec->has_type)
        element = input->spec->type;
    return element < DRS_FLOAT32 ? element : input->grid->real;
}

/* The index in the file of the value nearest to grid index `cell`. */
static int64_t file_index(const drs_placement *placement, int axis, int64_t cell)
{
    return drs_min(drs_max(cell - placement->offset[axis], 0), placement->file->size[placement->file_axis[axis]] - 1);
}

static char *address(const drs_destination *to, const drs_box *box, const int64_t cell[DRS_AXES])
{
    const int64_t index =
        cell[0] - box->low[0] + (cell[1] - box->low[1]) * to->pitch + (cell[2] - box->low[2]) * to->plane;
    return (char *)to->data + index * (int64_t)drs_element_bytes(to->element);
}

drs_destination drs_destination_packed(void *data, drs_element element, const drs_box *box)
{
    return (drs_destination){data, element, drs_box_extent(box, 0), drs_box_extent(box, 0) * drs_box_extent(box, 1)};
}

static drs_status refuse_value(const drs_input *input, const int64_t cell[DRS_AXES], double value, drs_element element,
                               drs_error *err)
{
    const drs_cell_phrase place = drs_grid_cell_phrase(input->grid, cell);
    const char *indices = input->grid->dimensions == 2 ? "(i, j)" : "(i, j, k)";
    const char *marks = input->placement.file->encoding.note;
    if (isnan(value) && marks[0])
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "the value for cell %s = %s is NaN or missing, which the file marks by %s. "
                        "`missing = NUMBER` replaces such values, and `missing = keep` ignores the marks",
                        indices, place.text, marks);
    if (!isfinite(value))
        return DRS_FAIL(err, DRS_BAD_INPUT, "the value for cell %s = %s is %s", indices, place.text,
                        isnan(value) ? "NaN or missing" : "infinite");
    return DRS_FAIL(err, DRS_BAD_INPUT, "the value %.9g for cell %s = %s does not fit %s", value, indices, place.text,
                    element == DRS_FLOAT32 ? "single precision" : "the field's `type`");
}

/* A tile of the file in memory, and the cells of the grid that take their values from it. */
typedef struct {
    const drs_placement *placement;
    drs_box in_file, cells;
    const char *values;
    int64_t stride[DRS_AXES]; /* elements, along each grid axis */
} loaded_tile;

/* Fills the tile's row of cells that begins at `first`. */
static drs_status spread_row(const drs_input *input, const loaded_tile *tile, const int64_t first[DRS_AXES], char *to,
                             drs_element element, drs_error *err)
{
    const drs_placement *placement = tile->placement;
    const drs_element stored = placement->element;
    const char *from = tile->values;
    for (int axis = 1; axis < DRS_AXES; axis++)
        from += (file_index(placement, axis, first[axis]) - tile->in_file.low[placement->file_axis[axis]]) *
                tile->stride[axis] * (int64_t)drs_element_bytes(stored);

    /* Cells before and after the file's extent repeat the values at its ends. */
    const int64_t cells = drs_box_extent(&tile->cells, 0), bytes = (int64_t)drs_element_bytes(element);
    const int64_t count = drs_box_extent(&tile->in_file, placement->file_axis[0]);
    const int64_t before = drs_min(drs_max(placement->offset[0] - first[0], 0), cells - count);
    const int64_t good = drs_convert_row(from, stored, tile->stride[0], to + before * bytes, element, count);
    if (good < count) {
        const int64_t cell[DRS_AXES] = {first[0] + before + good, first[1], first[2]};
        return refuse_value(input, cell, drs_element_at(stored, from, good * tile->stride[0]), element, err);
    }
    for (int64_t i = 0; i < before; i++)
        memcpy(to + i * bytes, to + before * bytes, (size_t)bytes);
    for (int64_t i = before + count; i < cells; i++)
        memcpy(to + i * bytes, to + (i - 1) * bytes, (size_t)bytes);
    return DRS_OK;
}

/* Fills the tile's cells of plane k, if they are one column, as if that were a row. Returns whether that went well. */
static bool spread_column(const loaded_tile *tile, int64_t k, const drs_box *box, const drs_destination *to)
{
    const drs_placement *placement = tile->placement;
    const int64_t count = drs_box_extent(&tile->cells, 1), first[] = {tile->cells.low[0], tile->cells.low[1], k};
    if (to->pitch != 1 || drs_box_extent(&tile->in_file, placement->file_axis[1]) != count)
        return false;
    const int64_t plane = file_index(placement, 2, k) - tile->in_file.low[placement->file_axis[2]];
    const char *from = tile->values + plane * tile->stride[2] * (int64_t)drs_element_bytes(placement->element);
    return drs_convert_row(from, placement->element, tile->stride[1], address(to, box, first), to->element, count) ==
           count;
}

static drs_status read_tile(const drs_input *input, const drs_placement *placement, const drs_pieces *tiles,
                            const drs_box *box, const drs_destination *to, drs_error *err)
{
    const drs_box *part = &tiles->piece;
    void *values = drs_allocate((size_t)drs_box_cells(part), drs_element_bytes(placement->element));
    drs_status status = drs_placement_read(placement, part, values, err);

    loaded_tile tile = {.placement = placement, .in_file = *part, .cells = *box, .values = values};
    const int64_t strides[DRS_AXES] = {1, drs_box_extent(part, 0), drs_box_extent(part, 0) * drs_box_extent(part, 1)};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int along = placement->file_axis[axis];
        tile.stride[axis] = strides[along];
        if (part->low[along] > tiles->whole.low[along])
            tile.cells.low[axis] = part->low[along] + placement->offset[axis];
        if (part->high[along] < tiles->whole.high[along])
            tile.cells.high[axis] = part->high[along] + placement->offset[axis];
    }
    for (int64_t k = tile.cells.low[2]; k < tile.cells.high[2]; k++) {
        const bool is_done = status == DRS_OK && spread_column(&tile, k, box, to);
        for (int64_t j = tile.cells.low[1]; j < tile.cells.high[1] && status == DRS_OK && !is_done; j++) {
            const int64_t first[DRS_AXES] = {tile.cells.low[0], j, k};
            status = spread_row(input, &tile, first, address(to, box, first), to->element, err);
        }
    }
    free(values);
    return status;
}

/* The part of the file that gives these cells their values. */
static drs_box by_grid_axes(const drs_placement *placement, const drs_box *cells)
{
    drs_box needed;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        needed.low[axis] = file_index(placement, axis, cells->low[axis]);
        needed.high[axis] = file_index(placement, axis, cells->high[axis] - 1) + 1;
    }
    return needed;
}

/* The same by the file's own axes. */
static drs_box in_file(const drs_placement *placement, const drs_box *cells)
{
    const drs_box needed = by_grid_axes(placement, cells);
    drs_box turned = {0};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        turned.low[placement->file_axis[axis]] = needed.low[axis];
        turned.high[placement->file_axis[axis]] = needed.high[axis];
    }
    return turned;
}

static drs_status read_box(const drs_input *input, const drs_placement *placement, const drs_box *box,
                           const drs_destination *to, drs_error *err)
{
    const drs_box needed = in_file(placement, box);
    drs_status status = DRS_OK;
    for (drs_pieces tiles = drs_placement_tiles(placement, &needed, TILE_CELLS);
         status == DRS_OK && drs_pieces_next(&tiles);)
        status = read_tile(input, placement, &tiles, box, to, err);
    return name_file(input->spec, status, err);
}

void drs_input_expect(drs_input *input, const drs_input_demand *demand)
{
    input->cached = input->placement;
    input->cache_setup = (drs_plane_cache_setup){.file = input->placement.file,
                                                 .is_in_order = demand->is_in_order,
                                                 .memory_bytes = CACHE_BYTES,
                                                 .block_bytes = CACHE_BLOCK_BYTES,
                                                 .folder = demand->folder,
                                                 .scratch_bytes = demand->scratch_bytes};
    input->cached.file = NULL;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        input->cache_setup.file_axis[axis] = input->placement.file_axis[axis];
        input->cached.file_axis[axis] = axis;
    }
    input->cache_setup.region = by_grid_axes(&input->placement, &demand->cells);
}

drs_status drs_input_read(drs_input *input, const drs_box *box, const drs_destination *to, drs_error *err)
{
    if (drs_box_cells(box) == 0)
        return DRS_OK;
    const drs_box needed = by_grid_axes(&input->placement, box);
    const drs_box expected = drs_box_intersect(&needed, &input->cache_setup.region);
    const bool is_expected = drs_box_cells(&expected) == drs_box_cells(&needed) && drs_box_cells(&needed) > 1;
    if (is_expected && !input->cached.file)
        input->cached.file = drs_plane_cache_open(&input->cache_setup, drs_box_extent(box, 2));
    return read_box(input, is_expected && input->cached.file ? &input->cached : &input->placement, box, to, err);
}

drs_input_walk drs_input_walk_begin(const drs_input *input, const drs_box *cells, int part, int parts)
{
    drs_box turned;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        turned.low[input->placement.file_axis[axis]] = cells->low[axis];
        turned.high[input->placement.file_axis[axis]] = cells->high[axis];
    }
    return (drs_input_walk){.tiles = drs_placement_tiles(&input->placement, &turned, DRS_INPUT_WALK_CELLS),
                            .file_axis = input->placement.file_axis,
                            .to_skip = part,
                            .parts = parts};
}

drs_box drs_input_distinct_cells(const drs_grid *grid, const drs_field *field)
{
    drs_box cells;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const bool is_taken_once = field->input->repeats[axis] && field->region[axis].count == 0;
        cells.low[axis] = is_taken_once ? (grid->size[axis] - 1) / 2 : 0;
        cells.high[axis] = is_taken_once ? cells.low[axis] + 1 : grid->size[axis];
    }
    return cells;
}

bool drs_input_walk_next(drs_input_walk *walk)
{
    for (int step = 0; step <= walk->to_skip; step++)
        if (!drs_pieces_next(&walk->tiles))
            return false;
    walk->to_skip = walk->parts - 1;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        walk->cells.low[axis] = walk->tiles.piece.low[walk->file_axis[axis]];
        walk->cells.high[axis] = walk->tiles.piece.high[walk->file_axis[axis]];
    }
    return true;
}

drs_byte_fit drs_input_fit_bytes(drs_input *input, int part, int parts)
{
    const drs_placement *placement = &input->placement;
    const int64_t *size = input->grid->size;
    const drs_box needed = in_file(placement, &(drs_box){.high = {size[0], size[1], size[2]}});
    drs_byte_fit fit = {true, true};
    drs_pieces tiles = drs_pieces_begin(&needed, TILE_CELLS, placement->file->grain);
    for (int64_t number = 0; (fit.is_unsigned || fit.is_signed) && drs_pieces_next(&tiles); number++) {
        if (number % parts != part)
            continue;
        const int64_t cells = drs_box_cells(&tiles.piece);
        void *values = drs_allocate((size_t)cells, drs_element_bytes(placement->element));
        drs_error ignored; /* loading reports it, if the run needs those cells */
        if (drs_placement_read(placement, &tiles.piece, values, &ignored) == DRS_OK)
            drs_convert_fit_bytes(values, placement->element, cells, &fit);
        else
            fit = (drs_byte_fit){false, false};
        free(values);
    }
    return fit;
}

static uint64_t checksum_box(const drs_grid *grid, const drs_box *box, const drs_destination *values)
{
    uint64_t checksum = 0;
    for (int64_t k = box->low[2]; k < box->high[2]; k++)
        for (int64_t j = box->low[1]; j < box->high[1]; j++) {
            const int64_t first[DRS_AXES] = {box->low[0], j, k};
            checksum += drs_checksum(address(values, box, first), drs_element_bytes(values->element),
                                     (k * grid->size[1] + j) * grid->size[0] + first[0], drs_box_extent(box, 0));
        }
    return checksum;
}

drs_status drs_input_checksum(drs_input *input, const drs_box *cells, drs_element element, int part, int parts,
                              uint64_t *checksum, drs_error *err)
{
    drs_status status = DRS_OK;
    void *buffer = drs_allocate((size_t)drs_min(drs_box_cells(cells), DRS_INPUT_WALK_CELLS), sizeof(double));
    for (drs_input_walk walk = drs_input_walk_begin(input, cells, part, parts);
         status == DRS_OK && drs_input_walk_next(&walk);) {
        const drs_destination values = drs_destination_packed(buffer, element, &walk.cells);
        status = read_box(input, &input->placement, &walk.cells, &values, err);
        *checksum += checksum_box(input->grid, &walk.cells, &values);
    }
    free(buffer);
    return status;
}
