/* TIFF stacks: a page per plane, each in strips or tiles, which are called blocks here. */
#include "io/array_file.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

enum {
    MAX_BLOCK_BYTES = 1 << 30
};

typedef struct {
    uint32_t width, height;
    uint16_t bits, format, channels, compression;
} page_format;

typedef struct {
    drs_array_file base;
    TIFF *tiff;
    page_format format;
    drs_sample sample;
    toff_t *pages; /* where each one's directory lies */
    int64_t page_count, page;

    /* The current page's blocks, and the one that was decoded last. */
    int64_t block_width, block_height, block_pitch_bytes;
    int64_t block_number;
    unsigned char *block;
} tiff_file;

typedef struct {
    TIFFErrorHandler error, warning;
} tiff_printers;

static void restore_printers(const tiff_printers *printers)
{
    TIFFSetErrorHandler(printers->error);
    TIFFSetWarningHandler(printers->warning);
}

/* Until the block ends. libtiff would print its complaints on every rank. */
#define QUIETLY                                                                                                        \
    const tiff_printers printers                                                                                       \
        __attribute__((cleanup(restore_printers), unused)) = {TIFFSetErrorHandler(NULL), TIFFSetWarningHandler(NULL)}

static page_format read_format(TIFF *tiff)
{
    page_format format = {0};
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &format.width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &format.height);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &format.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &format.format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &format.channels);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &format.compression);
    return format;
}

static drs_status go_to_page(tiff_file *file, int64_t page, drs_error *err)
{
    if (page == file->page)
        return DRS_OK;
    file->page = file->block_number = -1;
    if (!TIFFSetSubDirectory(file->tiff, file->pages[page]))
        return DRS_FAIL(err, DRS_BAD_INPUT, "page %" PRId64 " is damaged", page + 1);

    const bool is_tiled = TIFFIsTiled(file->tiff);
    uint32_t width = file->format.width, height = file->format.height;
    TIFFGetField(file->tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &height);
    if (is_tiled)
        TIFFGetField(file->tiff, TIFFTAG_TILEWIDTH, &width);
    file->block_width = width;
    file->block_height = is_tiled ? height : drs_min(height, file->format.height);
    file->block_pitch_bytes = drs_divide_up(file->block_width * file->format.bits, 8);
    if (!width || !height || file->block_pitch_bytes > MAX_BLOCK_BYTES / file->block_height)
        return DRS_FAIL(err, DRS_BAD_INPUT, "page %" PRId64 " has strips or tiles that are empty or over 1 GiB",
                        page + 1);
    free(file->block);
    file->block = calloc((size_t)file->block_height, (size_t)file->block_pitch_bytes);
    if (!file->block)
        return DRS_FAIL(err, DRS_FAILED, "there is too little memory for a strip or tile of page %" PRId64, page + 1);
    file->page = page;
    return DRS_OK;
}

static bool decode_block(tiff_file *file, int64_t x, int64_t y)
{
    TIFF *tiff = file->tiff;
    const bool is_tiled = TIFFIsTiled(tiff);
    const uint32_t number =
        is_tiled ? TIFFComputeTile(tiff, (uint32_t)x, (uint32_t)y, 0, 0) : TIFFComputeStrip(tiff, (uint32_t)y, 0);
    if (number == file->block_number)
        return true;
    const int64_t rows = is_tiled ? file->block_height : drs_min(file->block_height, file->format.height - y);
    const tmsize_t bytes = rows * file->block_pitch_bytes;
    const tmsize_t decoded = is_tiled ? TIFFReadEncodedTile(tiff, number, file->block, bytes)
                                      : TIFFReadEncodedStrip(tiff, number, file->block, bytes);
    file->block_number = decoded == bytes ? (int64_t)number : -1;
    return decoded == bytes;
}

/* Copies what the decoded block, whose corner is at x and y, holds of the box's current plane. */
static void copy_block(const tiff_file *file, int64_t x, int64_t y, const drs_box *box, unsigned char *plane)
{
    const drs_box block = {{x, y, box->low[2]}, {x + file->block_width, y + file->block_height, box->high[2]}};
    const drs_box part = drs_box_intersect(&block, box);
    const int64_t bytes = file->sample.bytes, first = part.low[0] - x, count = drs_box_extent(&part, 0);
    for (int64_t row = part.low[1]; row < part.high[1]; row++) {
        const unsigned char *from = file->block + (row - y) * file->block_pitch_bytes;
        unsigned char *to = plane + ((row - box->low[1]) * drs_box_extent(box, 0) + part.low[0] - box->low[0]) * bytes;
        if (file->format.bits > 1)
            memcpy(to, from + first * bytes, (size_t)(count * bytes));
        else
            for (int64_t bit = first; bit < first + count; bit++)
                *to++ = from[bit / 8] >> (7 - bit % 8) & 1;
    }
}

static drs_status read_tiff(drs_array_file *base, const drs_box *box, void *values, drs_error *err)
{
    QUIETLY;
    tiff_file *file = (tiff_file *)base;
    unsigned char *plane = values;
    for (int64_t page = box->low[2]; page < box->high[2]; page++) {
        const drs_status status = go_to_page(file, page, err);
        if (status != DRS_OK)
            return status;
        const int64_t width = file->block_width, height = file->block_height;
        for (int64_t y = drs_round_down(box->low[1], height); y < box->high[1]; y += height)
            for (int64_t x = drs_round_down(box->low[0], width); x < box->high[0]; x += width) {
                if (!decode_block(file, x, y))
                    return DRS_FAIL(err, DRS_BAD_INPUT, "page %" PRId64 " is damaged or cut short", page + 1);
                copy_block(file, x, y, box, plane);
            }
        plane += drs_box_extent(box, 0) * drs_box_extent(box, 1) * file->sample.bytes;
    }
    drs_sample_decode(file->sample, values, drs_box_cells(box));
    return DRS_OK;
}

static void close_tiff(drs_array_file *base)
{
    tiff_file *file = (tiff_file *)base;
    if (file->tiff)
        TIFFClose(file->tiff);
    free(file->pages);
    free(file->block);
    free(file);
}

static drs_status choose_sample(tiff_file *file, drs_error *err)
{
    const page_format format = file->format;
    if (format.channels != 1)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it has %d channels per pixel; save it as a grey image", format.channels);
    if (!TIFFIsCODECConfigured(format.compression))
        return DRS_FAIL(err, DRS_BAD_INPUT, "libtiff cannot decode its compression, number %d", format.compression);
    const char kinds[] = {[SAMPLEFORMAT_UINT] = 'u', [SAMPLEFORMAT_INT] = 'i', [SAMPLEFORMAT_IEEEFP] = 'f'};
    file->sample.bytes = format.bits == 1 ? 1 : format.bits / 8;
    if (format.format < sizeof kinds && (format.bits == 1 || format.bits % 8 == 0))
        file->sample.kind = kinds[format.format];
    if (!drs_sample_is_supported(file->sample))
        return DRS_FAIL(err, DRS_BAD_INPUT, "its %d-bit pixels are not integers or reals of 1, 8, 16, 32 or 64 bits",
                        format.bits);
    return DRS_OK;
}

static drs_status list_pages(tiff_file *file, drs_error *err)
{
    for (;;) {
        uint32_t subfile_type = 0;
        TIFFGetField(file->tiff, TIFFTAG_SUBFILETYPE, &subfile_type);
        const page_format format = read_format(file->tiff), first = file->format;
        const bool is_thumbnail = file->page_count > 0 && (subfile_type & FILETYPE_REDUCEDIMAGE);
        if (!is_thumbnail) {
            if (format.width != first.width || format.height != first.height || format.bits != first.bits ||
                format.format != first.format || format.channels != first.channels)
                return DRS_FAIL(err, DRS_BAD_INPUT, "page %" PRId64 " differs from the first in size or pixel type",
                                file->page_count + 1);
            file->pages = drs_grow(file->pages, (size_t)file->page_count, sizeof *file->pages);
            file->pages[file->page_count++] = TIFFCurrentDirOffset(file->tiff);
        }
        if (TIFFLastDirectory(file->tiff))
            return DRS_OK;
        if (!TIFFReadDirectory(file->tiff))
            return DRS_FAIL(err, DRS_BAD_INPUT, "it is damaged or cut short after page %" PRId64, file->page_count);
    }
}

/* ImageJ gives a stack of over 4 GiB one directory only, and puts all planes one after the other. */
static bool find_imagej_stack(const tiff_file *file, drs_plain_layout *layout)
{
    const char *description = "";
    TIFFGetField(file->tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
    const char *count = strstr(description, "\nimages=");
    const uint64_t *offsets = NULL;
    if (strncmp(description, "ImageJ=", 7) != 0 || !count || !TIFFLastDirectory(file->tiff) ||
        file->format.compression != COMPRESSION_NONE || file->format.bits == 1 || TIFFIsTiled(file->tiff) ||
        !TIFFGetField(file->tiff, TIFFTAG_STRIPOFFSETS, &offsets) || offsets[0] > INT32_MAX)
        return false;
    *layout = (drs_plain_layout){
        .shape = {3, {strtoll(strchr(count, '=') + 1, NULL, 10), file->format.height, file->format.width}},
        .sample = {file->sample.kind, file->sample.bytes, TIFFIsByteSwapped(file->tiff)},
        .offset = (int64_t)offsets[0],
        .may_have_trailer = true};
    return true;
}

static drs_status describe_stack(tiff_file *file, drs_error *err)
{
    drs_status status = list_pages(file, err);
    if (status != DRS_OK)
        return status;
    file->base.shape = file->page_count > 1
                           ? (drs_shape){3, {file->page_count, file->format.height, file->format.width}}
                           : (drs_shape){2, {file->format.height, file->format.width}};
    file->base.element = drs_sample_element(file->sample);
    status = drs_array_file_set_axes(&file->base, err);
    if (status == DRS_OK)
        status = go_to_page(file, 0, err);
    file->base.grain[0] = file->block_width;
    file->base.grain[1] = file->block_height;
    return status;
}

drs_status drs_array_file_open_tiff(const char *path, drs_array_file **out, drs_error *err)
{
    QUIETLY;
    tiff_file *file = drs_allocate(1, sizeof *file);
    *out = &file->base;
    file->base = (drs_array_file){.read = read_tiff, .close = close_tiff};
    file->page = -1;
    file->tiff = TIFFOpen(path, "rm"); /* m: a mapped file would count as resident memory */
    if (!file->tiff)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it is not a TIFF file, or it is cut short");
    file->format = read_format(file->tiff);
    const drs_status status = choose_sample(file, err);
    if (status != DRS_OK)
        return status;

    drs_plain_layout layout;
    if (!find_imagej_stack(file, &layout))
        return describe_stack(file, err);
    close_tiff(&file->base);
    return drs_array_file_open_plain(path, &layout, out, err);
}
