/* SEG-Y files as arrays: in a model, a trace for each column of cells. */
#include "io/input/array_file.h"

#include "base/memory.h"
#include "io/input/segy_grid.h"

#include <endian.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    DEAD_TRACE = 2, /* a trace identification code */
    IBM_FRACTION = 0xffffff,
    IBM_FIRST_DIGIT = 0xf00000,
    IBM_ZERO_EXPONENT = 0x40000000
};

typedef struct {
    drs_array_file base;
    drs_segy_traces traces;
    drs_segy_grid grid;
    int format, samples;
    int32_t delay;
    drs_element stored;
    void *trace;
} segy_model;

static drs_status check_header(const segy_model *file, int64_t trace, const char *header, drs_error *err)
{
    const int samples = (uint16_t)drs_segy_field(header, SEGY_TR_SAMPLE_COUNT);
    if (samples != 0 && samples != file->samples)
        return DRS_FAIL(err, DRS_BAD_INPUT, "its traces differ in length: trace %" PRId64 " has %d samples, not %d",
                        trace + 1, samples, file->samples);
    if (drs_segy_field(header, SEGY_TR_DELAY_REC_TIME) != file->delay)
        return DRS_FAIL(err, DRS_BAD_INPUT, "trace %" PRId64 " begins at another depth or time than the first",
                        trace + 1);
    return drs_segy_grid_check(&file->grid, trace, header, err);
}

/* The first digit of an IBM real is not 0, unless all are. Many files that claim to hold them hold IEEE reals. */
static bool tidy_ibm(uint32_t *words, int count)
{
    for (int i = 0; i < count; i++) {
        const uint32_t word = be32toh(words[i]), magnitude = word & INT32_MAX;
        if (magnitude == IBM_ZERO_EXPONENT)
            words[i] = 0;
        else if (magnitude > IBM_FRACTION && !(word & IBM_FIRST_DIGIT))
            return false;
    }
    return true;
}

static drs_status read_trace(segy_model *file, int64_t trace, int first, int count, void *to, drs_error *err)
{
    const drs_segy_traces *traces = &file->traces;
    char header[SEGY_TRACE_HEADER_SIZE];
    void *stored = file->stored == file->base.element ? to : file->trace;
    if (!drs_segy_read_header(traces, trace, header) ||
        segy_readsubtr(traces->file, (int)trace, first, first + count, 1, stored, NULL, traces->first_at,
                       traces->data_bytes) != SEGY_OK)
        return DRS_FAIL(err, DRS_FAILED, "cannot read trace %" PRId64, trace + 1);
    const drs_status status = check_header(file, trace, header, err);
    if (status != DRS_OK)
        return status;
    if (drs_segy_field(header, SEGY_TR_TRACE_ID) == DEAD_TRACE && !file->base.keeps_missing) {
        for (int i = 0; i < count; i++)
            drs_real_set(file->base.element, to, i, NAN);
        return DRS_OK;
    }
    if (file->format == SEGY_IBM_FLOAT_4_BYTE && !tidy_ibm(stored, count))
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "its header says that it holds IBM reals, but those of trace %" PRId64
                        " are not normalised; if they are IEEE reals, set its format code to 5",
                        trace + 1);
    segy_to_native(file->format, count, stored);
    for (int i = 0; i < count && stored != to; i++)
        drs_real_set(file->base.element, to, i, drs_element_at(file->stored, stored, i));
    return DRS_OK;
}

static drs_status read_segy(drs_array_file *base, const drs_box *box, void *values, drs_error *err)
{
    const int count = (int)drs_box_extent(box, 0);
    char *to = values;
    drs_status status = DRS_OK;
    for (int64_t line = box->low[2]; line < box->high[2]; line++)
        for (int64_t place = box->low[1]; place < box->high[1] && status == DRS_OK; place++) {
            status = read_trace((segy_model *)base, line * base->size[1] + place, (int)box->low[0], count, to, err);
            to += (size_t)count * drs_element_bytes(base->element);
        }
    return status;
}

const drs_segy_traces *drs_segy_traces_of(const drs_array_file *file)
{
    return &((const segy_model *)file)->traces;
}

static void close_segy(drs_array_file *base)
{
    segy_model *file = (segy_model *)base;
    if (file->traces.file)
        segy_close(file->traces.file);
    free(file->trace);
    free(file);
}

/* Reads the binary header, as if it were big-endian. */
static drs_status read_format(segy_model *file, char binary[SEGY_BINARY_HEADER_SIZE], drs_error *err)
{
    if (segy_binheader(file->traces.file, binary) != SEGY_OK)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it is cut short within its headers, or it is not SEG-Y");
    const int code = (uint16_t)segy_format(binary);
    const bool is_little_endian = code > UINT8_MAX && (code & UINT8_MAX) == 0;
    file->format = is_little_endian ? code >> CHAR_BIT : code;
    switch (file->format) {
    case SEGY_IBM_FLOAT_4_BYTE:
    case SEGY_IEEE_FLOAT_4_BYTE:
        file->stored = DRS_FLOAT32;
        break;
    case SEGY_SIGNED_INTEGER_4_BYTE:
        file->stored = DRS_INT32;
        break;
    case SEGY_SIGNED_SHORT_2_BYTE:
        file->stored = DRS_INT16;
        break;
    case SEGY_SIGNED_CHAR_1_BYTE:
        file->stored = DRS_INT8;
        break;
    default:
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "its format code is %d, but only 1 (IBM), 5 (IEEE) and 2, 3 and 8 (integers) are read",
                        file->format);
    }
    file->base.element = file->stored == DRS_INT32 ? DRS_FLOAT64 : DRS_FLOAT32; /* with room for NaN */
    segy_set_format(file->traces.file, file->format | (is_little_endian ? SEGY_LSB : SEGY_MSB));
    segy_binheader(file->traces.file, binary);
    return DRS_OK;
}

static bool leaves_whole_traces(const segy_model *file, const char *binary, int64_t bytes)
{
    return bytes > 0 &&
           bytes % (SEGY_TRACE_HEADER_SIZE + segy_trsize(file->format, (uint16_t)segy_samples(binary))) == 0;
}

/* Before revision 1 that field was free for any use, but not every writer of extended headers states a revision. */
static int count_extended_headers(const segy_model *file, const char *binary, int64_t file_bytes)
{
    int32_t field = 0, revision = 0;
    segy_get_bfield(binary, SEGY_BIN_EXT_HEADERS, &field);
    segy_get_bfield(binary, SEGY_BIN_SEGY_REVISION, &revision);
    const int count = (int16_t)field;
    const int64_t rest = file_bytes - SEGY_TEXT_HEADER_SIZE - SEGY_BINARY_HEADER_SIZE;
    const bool fits = count >= 0 && leaves_whole_traces(file, binary, rest - (int64_t)count * SEGY_TEXT_HEADER_SIZE);
    return revision == 0 && !fits && leaves_whole_traces(file, binary, rest) ? 0 : count;
}

static drs_status count_traces(segy_model *file, const char *path, const char *binary, drs_error *err)
{
    drs_segy_traces *traces = &file->traces;
    struct stat info;
    if (stat(path, &info) != 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "%m");
    const int extended = count_extended_headers(file, binary, info.st_size);
    if (extended < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it does not say how many extended headers it has");
    traces->first_at = SEGY_BINARY_HEADER_SIZE + (1L + extended) * SEGY_TEXT_HEADER_SIZE;
    char header[SEGY_TRACE_HEADER_SIZE];
    if (!drs_segy_read_header(traces, 0, header))
        return DRS_FAIL(err, DRS_BAD_INPUT, "it is cut short before its first trace");
    file->delay = drs_segy_field(header, SEGY_TR_DELAY_REC_TIME);
    file->samples = (uint16_t)segy_samples(binary);
    if (file->samples == 0)
        file->samples = (uint16_t)drs_segy_field(header, SEGY_TR_SAMPLE_COUNT);
    if (file->samples == 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "its headers do not say how many samples a trace has");
    traces->data_bytes = segy_trsize(file->format, file->samples);

    const int64_t bytes = info.st_size - traces->first_at, each = SEGY_TRACE_HEADER_SIZE + traces->data_bytes;
    traces->count = bytes / each;
    if (bytes % each != 0)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "it is cut short, or its traces differ in length: %" PRId64 " bytes follow %" PRId64
                        " traces of %d samples",
                        bytes % each, traces->count, file->samples);
    if (traces->count > INT_MAX)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it has more than the limit of %d traces", INT_MAX);
    file->trace = drs_allocate((size_t)traces->data_bytes, 1);
    return DRS_OK;
}

static drs_status choose_shape(segy_model *file, const drs_shape *expected, bool is_declared, drs_error *err)
{
    const int64_t count = file->traces.count;
    const bool needs_lines = expected && expected->rank == DRS_AXES;
    const drs_status status =
        is_declared ? DRS_OK : drs_segy_grid_find(&file->traces, needs_lines || !expected, &file->grid, err);
    if (status != DRS_OK)
        return status;
    int64_t length = file->grid.line_length ? file->grid.line_length : count;
    if (needs_lines && length == count) {
        length = expected->size[1];
        if (count != expected->size[0] * length)
            return DRS_FAIL(err, DRS_BAD_INPUT,
                            "it has %" PRId64 " traces, but %s needs %" PRId64 " lines of %" PRId64 "%s", count,
                            is_declared ? "`shape`" : "the grid", expected->size[0], length,
                            is_declared ? ""
                                        : ", and its headers show no lines; give its `shape`, or `axes = x` for a "
                                          "section");
    }
    file->base.shape = length < count ? (drs_shape){3, {count / length, length, file->samples}}
                                      : (drs_shape){2, {count, file->samples}};
    return drs_array_file_set_axes(&file->base, err);
}

drs_status drs_array_file_open_segy(const char *path, const drs_shape *expected, bool is_declared, drs_array_file **out,
                                    drs_error *err)
{
    segy_model *file = drs_allocate(1, sizeof *file);
    *out = &file->base;
    file->base = (drs_array_file){.read = read_segy, .close = close_segy, .encoding.note = "a dead trace"};
    file->traces.file = segy_open(path, "rb");
    if (!file->traces.file)
        return DRS_FAIL(err, DRS_BAD_INPUT, "%m");
    char binary[SEGY_BINARY_HEADER_SIZE];
    drs_status status = read_format(file, binary, err);
    if (status == DRS_OK)
        status = count_traces(file, path, binary, err);
    return status == DRS_OK ? choose_shape(file, expected, is_declared, err) : status;
}
