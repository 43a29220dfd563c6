/* An array of numbers in a file of any format, seen as three axes in the order of storage: axis 0 varies fastest. */
#ifndef DRS_IO_INPUT_ARRAY_FILE_H
#define DRS_IO_INPUT_ARRAY_FILE_H

#include "base/box.h"
#include "base/error.h"
#include "io/input/encoding.h"
#include "io/input/sample.h"
#include "model/caller.h"

enum {
    DRS_MAX_RANK = 32
};

/* A shape as the file states it, and as NumPy or h5py would print it. */
typedef struct {
    int rank;
    int64_t size[DRS_MAX_RANK];
} drs_shape;

/* The first member of each format's own struct. Messages need not name the file. */
typedef struct drs_array_file drs_array_file;
struct drs_array_file {
    /* Fills `values` with the box, packed, as `element`. */
    drs_status (*read)(drs_array_file *file, const drs_box *box, void *values, drs_error *err);
    void (*close)(drs_array_file *file);

    drs_shape shape;
    bool is_fortran_order;     /* the first axis of `shape` varies fastest */
    int stated_axis[DRS_AXES]; /* in `shape`, or -1 for an axis of length 1 that was added */
    int64_t size[DRS_AXES];
    int64_t grain[DRS_AXES]; /* the block that the format decodes at once */
    drs_element element;
    drs_encoding encoding;
    bool keeps_missing;            /* set by the caller: what is missing is read as it is stored */
    bool may_be_channels;          /* the file calls its planes so, perhaps by mistake */
    char axis_names[DRS_MAX_RANK]; /* 'x', 'y' or 'z' where the file calls an axis of `shape` that */
    char gap[1024];                /* describes a part that holds no data and reads as zeros, if there is one */
};

/* Takes note of the file's name for an axis of `shape`. */
void drs_array_file_name_axis(drs_array_file *file, int stated, const char *name);

/* Derives the three axes from `shape`, by adding or dropping axes of length 1. The grain becomes one row. */
drs_status drs_array_file_set_axes(drs_array_file *file, drs_error *err);

/* The indices that a box takes along an axis of `shape`. */
typedef struct {
    int64_t start, count;
} drs_stated_range;
drs_stated_range drs_array_file_range(const drs_array_file *file, const drs_box *box, int stated);

/* Such as "(3, 4, 5)". */
typedef struct {
    char text[DRS_MAX_RANK * 22 + 3];
} drs_shape_text;
drs_shape_text drs_shape_format(const drs_shape *shape);

/* Where a plain array lies in a file. */
typedef struct {
    drs_shape shape;
    bool is_fortran_order;
    drs_sample sample;
    int64_t offset;
    bool may_have_trailer;
    int64_t closing_bytes; /* that may follow it in any case */
} drs_plain_layout;

/* On failure these may still set `out`, to a file that must be closed. */
drs_status drs_array_file_open_plain(const char *path, const drs_plain_layout *layout, drs_array_file **out,
                                     drs_error *err);
/* The array fits `shape`, and is repeated to fill it. */
drs_status drs_array_file_open_given(const drs_given *given, const drs_shape *shape, drs_array_file **out,
                                     drs_error *err);
drs_status drs_array_file_open_npy(const char *path, drs_array_file **out, drs_error *err);
drs_status drs_array_file_open_tiff(const char *path, drs_array_file **out, drs_error *err);
/* `path` is a folder or a pattern with *. */
drs_status drs_array_file_open_slices(const char *path, bool is_folder, drs_array_file **out, drs_error *err);
/* `expected`, which may be NULL, says how the traces form lines if their headers do not, or if it `is_declared`. */
drs_status drs_array_file_open_segy(const char *path, const drs_shape *expected, bool is_declared, drs_array_file **out,
                                    drs_error *err);
drs_status drs_array_file_open_netcdf(const char *path, const char *variable, drs_array_file **out, drs_error *err);
/* Without a dataset, it fails with a list of those in the file. */
drs_status drs_array_file_open_hdf5(const char *path, const char *dataset, drs_array_file **out, drs_error *err);

/* Parses the first `bytes` of a .npy file. */
drs_status drs_npy_parse(const char *start, size_t bytes, drs_plain_layout *layout, drs_error *err);

#endif
