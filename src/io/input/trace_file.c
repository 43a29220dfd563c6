#include "io/input/trace_file.h"

#include "base/parallel.h"
#include "io/hdf5/h5.h"
#include "io/input/segy_grid.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    TRACES_AT_ONCE = 4096,
    ROWS_AT_ONCE = 16, /* fill a cache line of each trace */
    DEAD_TRACE = 2,
    COORDINATES_ARE_LENGTHS = 1
};

typedef struct {
    const char *path;
    const drs_grid *grid;
    drs_arena *arena;
    drs_trace_file *out;
    drs_error *err;
} reading;

static drs_status refuse(const reading *self, const char *cause)
{
    return DRS_FAIL(self->err, DRS_BAD_INPUT, "%s: %s", self->path, cause);
}

static void *allocate(const reading *self, int64_t count, size_t size)
{
    return drs_arena_adopt(self->arena, drs_prefer_huge_pages(calloc((size_t)count, size), (size_t)count * size));
}

static drs_status make_room(const reading *self, uint64_t count, uint64_t length)
{
    drs_trace_file *out = self->out;
    if (count == 0 || length == 0)
        return refuse(self, "it has no samples");
    if (length > DRS_MAX_TRACE_LENGTH || count > DRS_MAX_TRACE_SAMPLES / length)
        return DRS_FAIL(self->err, DRS_BAD_INPUT,
                        "%s: it has %" PRIu64 " traces of %" PRIu64
                        " samples, but the limits are %d samples in a trace "
                        "and %d in all",
                        self->path, count, length, DRS_MAX_TRACE_LENGTH, DRS_MAX_TRACE_SAMPLES);
    *out = (drs_trace_file){.count = (int64_t)count, .length = (int64_t)length};
    out->times = allocate(self, out->length, sizeof(double));
    out->positions = allocate(self, out->count * self->grid->dimensions, sizeof(double));
    out->samples = allocate(self, out->count * out->length, drs_element_bytes(self->grid->real));
    return out->times && out->positions && out->samples ? DRS_OK : refuse(self, "there is no memory for its traces");
}

static void drop_positions(const reading *self, const char *cause)
{
    self->out->positions = NULL;
    self->out->no_position = cause;
}

/* Returns whether the value is finite in the run's precision. */
static inline bool put_sample(const reading *self, int64_t trace, int64_t sample, double value)
{
    drs_real_set(self->grid->real, self->out->samples, trace * self->out->length + sample, value);
    return isfinite(drs_rounded(self->grid->real == DRS_FLOAT32, value));
}

static drs_status refuse_sample(const reading *self, int64_t trace, int64_t sample)
{
    return DRS_FAIL(self->err, DRS_BAD_INPUT,
                    "%s: sample %" PRId64 " of trace %" PRId64 " is not finite in the run's precision", self->path,
                    sample + 1, trace + 1);
}

/* Some rows of an HDF5 file, on their way into the traces. */
typedef struct {
    const reading *reading;
    drs_element element;
    void *values;
    int64_t first, count;
    atomic_bool has_bad_sample;
} row_block;

static drs_status turn_rows(void *context, size_t number, drs_error *err)
{
    (void)err;
    row_block *rows = context;
    const reading self = *rows->reading;
    const drs_element element = rows->element;
    const void *values = rows->values;
    const int64_t width = self.out->count, first = rows->first, count = rows->count;
    const int64_t begin = (int64_t)number * TRACES_AT_ONCE, end = drs_min(begin + TRACES_AT_ONCE, width);
    bool are_finite = true;
    for (int64_t trace = begin; trace < end; trace++)
        for (int64_t row = 0; row < count; row++)
            are_finite &= put_sample(&self, trace, first + row, drs_element_at(element, values, row * width + trace));
    if (!are_finite)
        rows->has_bad_sample = true;
    return DRS_OK;
}

/* Samples that have not been read are 0. */
static drs_status refuse_first_bad_sample(const reading *self)
{
    int64_t at = 0;
    while (isfinite(drs_element_at(self->grid->real, self->out->samples, at)))
        at++;
    return refuse_sample(self, at / self->out->length, at % self->out->length);
}

static drs_status read_rows(const reading *self, drs_h5 *file, size_t stored_bytes)
{
    const drs_trace_file *out = self->out;
    const int64_t most = drs_min(drs_max(ROWS_AT_ONCE, (1 << 22) / out->count), out->length);
    row_block rows = {.reading = self, .element = stored_bytes > sizeof(float) ? DRS_FLOAT64 : self->grid->real};
    rows.values = calloc((size_t)(most * out->count), drs_element_bytes(rows.element));
    drs_status status = rows.values ? DRS_OK : refuse(self, "there is no memory for its traces");
    for (; rows.first < out->length && status == DRS_OK; rows.first += most) {
        rows.count = drs_min(most, out->length - rows.first);
        drs_h5_read_rows(file, "/traces", drs_h5_type(rows.element), rows.first, rows.count, rows.values);
        status = file->status;
        if (status == DRS_OK)
            status =
                drs_work_in_parallel(turn_rows, &rows, (size_t)drs_divide_up(out->count, TRACES_AT_ONCE), self->err);
        if (status == DRS_OK && rows.has_bad_sample)
            status = refuse_first_bad_sample(self);
    }
    free(rows.values);
    return status;
}

static void read_points(const reading *self, drs_h5 *file)
{
    const drs_h5_shape expected = {2, {(hsize_t)self->out->count, (hsize_t)self->grid->dimensions}};
    if (!drs_h5_has(file, "/points"))
        drop_positions(self, "this file has no /points");
    else if (!drs_h5_shapes_equal(drs_h5_get_shape(file, "/points", NULL), expected))
        drop_positions(self, "the /points of this file lack a row for each trace, or a column for each axis");
    else
        drs_h5_read_rows(file, "/points", H5T_NATIVE_DOUBLE, 0, self->out->count, self->out->positions);
}

static drs_status read_arrays(const reading *self, drs_h5 *file)
{
    if (file->status == DRS_OK && (!drs_h5_has(file, "/traces") || !drs_h5_has(file, "/time")))
        return refuse(self, "a file of traces needs /traces, of shape (samples, points), and /time");
    size_t stored_bytes = 0;
    const drs_h5_shape shape = drs_h5_get_shape(file, "/traces", &stored_bytes);
    const drs_h5_shape times = drs_h5_get_shape(file, "/time", NULL);
    if (file->status != DRS_OK)
        return file->status;
    if (shape.rank > 2 || times.rank != 1 || times.size[0] != shape.size[0])
        return refuse(self, "/traces must have the shape (samples, points), and /time the shape (samples,)");
    const drs_status status = make_room(self, shape.size[1], shape.size[0]);
    if (status != DRS_OK)
        return status;
    double *time = self->out->times;
    drs_h5_read_rows(file, "/time", H5T_NATIVE_DOUBLE, 0, self->out->length, time);
    for (int64_t n = 0; n < self->out->length && file->status == DRS_OK; n++)
        if (!isfinite(time[n]) || (n > 0 && time[n] <= time[n - 1]))
            return DRS_FAIL(self->err, DRS_BAD_INPUT, "%s: the times must increase, but number %" PRId64 " is %.15g",
                            self->path, n + 1, time[n]);
    read_points(self, file);
    return read_rows(self, file, stored_bytes);
}

static drs_status read_hdf5(const reading *self)
{
    drs_h5 file = drs_h5_open(self->path, self->err);
    const drs_status status = read_arrays(self, &file), closed = drs_h5_close(&file);
    return status == DRS_OK ? closed : status;
}

/* A positive scalar is a factor, and a negative one a divisor. */
static double scaled(const char *header, int field, int scalar_field)
{
    const double value = drs_segy_field(header, field), scalar = (int16_t)drs_segy_field(header, scalar_field);
    return scalar > 0 ? value * scalar : scalar < 0 ? value / -scalar : value;
}

static drs_status read_segy_times(const reading *self, const drs_segy_traces *traces, const char *first)
{
    char binary[SEGY_BINARY_HEADER_SIZE] = "";
    int32_t stated = 0;
    segy_binheader(traces->file, binary);
    segy_get_bfield(binary, SEGY_BIN_INTERVAL, &stated);
    const int in_file = (uint16_t)stated, in_trace = (uint16_t)drs_segy_field(first, SEGY_TR_SAMPLE_INTER);
    if (in_file == 0 && in_trace == 0)
        return refuse(self, "its headers give no sample interval");
    if (in_file != 0 && in_trace != 0 && in_file != in_trace)
        return DRS_FAIL(self->err, DRS_BAD_INPUT,
                        "%s: its sample interval is %d microseconds in the binary header, but %d in the first trace's",
                        self->path, in_file, in_trace);
    const double delay_us = 1e3 * scaled(first, SEGY_TR_DELAY_REC_TIME, SEGY_TR_SCALAR_TRACE_HEADER);
    for (int64_t n = 0; n < self->out->length; n++)
        self->out->times[n] = (delay_us + (double)(n * (in_file ? in_file : in_trace))) / 1e6;
    return DRS_OK;
}

/* The last axis is depth, as it is in a model. */
static void read_segy_position(const reading *self, int64_t trace, const char *header, const char *first)
{
    const int dimensions = self->grid->dimensions;
    double *position = self->out->positions + trace * dimensions;
    position[0] = scaled(header, SEGY_TR_GROUP_X, SEGY_TR_SOURCE_GROUP_SCALAR);
    position[1] = scaled(header, SEGY_TR_GROUP_Y, SEGY_TR_SOURCE_GROUP_SCALAR);
    if (drs_segy_field(header, SEGY_TR_COORD_UNITS) > COORDINATES_ARE_LENGTHS)
        drop_positions(self, "the positions in this file are angles");
    else if (dimensions == 2 && position[1] != scaled(first, SEGY_TR_GROUP_Y, SEGY_TR_SOURCE_GROUP_SCALAR))
        drop_positions(self, "the receivers of this file differ in y, but a 2D grid has only x and depth");
    position[dimensions - 1] = 0 - scaled(header, SEGY_TR_RECV_GROUP_ELEV, SEGY_TR_ELEV_SCALAR);
}

static bool has_positions(const reading *self)
{
    for (int64_t n = 0; n < self->out->count * self->grid->dimensions; n++)
        if (self->out->positions[n] != 0)
            return true;
    return false;
}

static drs_status read_segy_trace(const reading *self, drs_array_file *file, int64_t trace, void *values)
{
    const drs_box box = {{0, trace, 0}, {self->out->length, trace + 1, 1}};
    drs_error cause;
    if (file->read(file, &box, values, &cause) != DRS_OK)
        return refuse(self, cause.message);
    for (int64_t n = 0; n < self->out->length; n++)
        if (!put_sample(self, trace, n, drs_element_at(file->element, values, n)))
            return refuse_sample(self, trace, n);
    return DRS_OK;
}

static drs_status read_segy_traces(const reading *self, drs_array_file *file)
{
    const drs_segy_traces *traces = drs_segy_traces_of(file);
    char first[SEGY_TRACE_HEADER_SIZE] = "", header[SEGY_TRACE_HEADER_SIZE] = "";
    drs_segy_read_header(traces, 0, first);
    drs_status status = make_room(self, (uint64_t)traces->count, (uint64_t)file->size[0]);
    if (status == DRS_OK)
        status = read_segy_times(self, traces, first);
    void *values = drs_allocate((size_t)file->size[0], sizeof(double));
    for (int64_t trace = 0; trace < traces->count && status == DRS_OK; trace++) {
        drs_segy_read_header(traces, trace, header); /* if it fails, so does the trace */
        if (self->out->positions)
            read_segy_position(self, trace, header, first);
        if (drs_segy_field(header, SEGY_TR_TRACE_ID) != DEAD_TRACE)
            status = read_segy_trace(self, file, trace, values);
    }
    free(values);
    if (status == DRS_OK && self->out->positions && !has_positions(self))
        drop_positions(self, "the headers of this file give no receiver's position");
    return status;
}

static drs_status read_segy(const reading *self)
{
    drs_array_file *file = NULL;
    drs_error cause;
    const drs_status status = drs_array_file_open_segy(self->path, NULL, true, &file, &cause) == DRS_OK
                                  ? read_segy_traces(self, file)
                                  : refuse(self, cause.message);
    file->close(file);
    return status;
}

drs_status drs_read_trace_file(const char *path, const drs_grid *grid, drs_arena *arena, drs_trace_file *out,
                               drs_error *err)
{
    DRS_H5_QUIETLY;
    const reading self = {path, grid, arena, out, err};
    struct stat info;
    if (drs_path_is_segy(path))
        return read_segy(&self);
    /* A table may come through a pipe, which can be read only once. */
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && H5Fis_hdf5(path) > 0 ? read_hdf5(&self) : DRS_OK;
}
