/* Numeric datasets of HDF5 and netCDF-4 files. */
#include "io/input/array_file.h"

#include "base/memory.h"
#include "io/input/hdf5_attributes.h"
#include "io/input/hdf5_gaps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_CACHE_BYTES = 16 << 20,
    CHUNK_CACHE_SLOTS = 10007, /* a prime, as HDF5 asks */
    LISTED_BYTES = 1500
};

typedef struct {
    drs_array_file base;
    drs_h5 h5;
    hid_t dataset, memory_type;
    drs_sample sample; /* as `memory_type` delivers it */
} hdf5_file;

static drs_status read_hdf5(drs_array_file *base, const drs_box *box, void *values, drs_error *err)
{
    DRS_H5_QUIETLY;
    hdf5_file *file = (hdf5_file *)base;
    hsize_t start[DRS_MAX_RANK], count[DRS_MAX_RANK];
    for (int stated = 0; stated < DRS_MAX_RANK; stated++) {
        const drs_stated_range range = drs_array_file_range(base, box, stated);
        start[stated] = (hsize_t)range.start;
        count[stated] = (hsize_t)range.count;
    }
    const hid_t in_file = H5Dget_space(file->dataset), in_memory = H5Screate_simple(base->shape.rank, count, NULL);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
    drs_h5 h5 = {.name = "its values", .verb = "read", .err = err};
    drs_h5_check(&h5, H5Dread(file->dataset, file->memory_type, in_memory, in_file, H5P_DEFAULT, values));
    H5Sclose(in_memory);
    H5Sclose(in_file);
    if (h5.status != DRS_OK)
        return DRS_BAD_INPUT;

    drs_sample_decode(file->sample, values, drs_box_cells(box));
    return DRS_OK;
}

static void close_hdf5(drs_array_file *base)
{
    hdf5_file *file = (hdf5_file *)base;
    if (file->memory_type >= 0)
        H5Tclose(file->memory_type);
    if (file->dataset >= 0)
        H5Dclose(file->dataset);
    if (file->h5.id >= 0)
        H5Fclose(file->h5.id);
    free(file);
}

static herr_t list_dataset(hid_t root, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    char *list = context;
    const hid_t group = H5Gopen2(root, name, H5P_DEFAULT);
    if (group >= 0)
        return H5Gclose(group);
    const size_t length = strlen(list);
    const bool fits = length + strlen(name) + sizeof ", /, ..." < LISTED_BYTES;
    snprintf(list + length, LISTED_BYTES - length, "%s%s%s", length ? ", " : "", fits ? "/" : "", fits ? name : "...");
    return !fits;
}

static drs_status fail_with_datasets(const hdf5_file *file, const char *cause, drs_error *err)
{
    char list[LISTED_BYTES] = "";
    H5Lvisit(file->h5.id, H5_INDEX_NAME, H5_ITER_INC, list_dataset, list);
    return DRS_FAIL(err, DRS_BAD_INPUT, "%s; the file holds %s", cause, list[0] ? list : "none");
}

/* `err` has HDF5's own reason. */
static drs_status explain_unreadable(drs_error *err)
{
    const drs_error cause = *err;
    if (!strstr(cause.message, "version"))
        return DRS_BAD_INPUT;
    return DRS_FAIL(err, DRS_BAD_INPUT,
                    "%s. It may be too new for HDF5 %d.%d, with which drsolve was built; save it in an earlier format, "
                    "as h5py does by default",
                    cause.message, H5_VERS_MAJOR, H5_VERS_MINOR);
}

static drs_status explain_unopened(const hdf5_file *file, const char *dataset, drs_error *err)
{
    H5L_info_t link;
    if (H5Lget_info(file->h5.id, dataset, &link, H5P_DEFAULT) < 0)
        return fail_with_datasets(file, "there is no such dataset", err);
    const hid_t group = H5Gopen2(file->h5.id, dataset, H5P_DEFAULT);
    if (group >= 0) {
        H5Gclose(group);
        return fail_with_datasets(file, "it is a group, not a dataset", err);
    }
    char value[LISTED_BYTES] = "";
    const char *path = "", *target = value;
    if (link.type == H5L_TYPE_HARD || link.u.val_size >= sizeof value)
        return explain_unreadable(err);
    H5Lget_val(file->h5.id, dataset, value, sizeof value, H5P_DEFAULT);
    if (link.type == H5L_TYPE_EXTERNAL)
        H5Lunpack_elink_val(value, link.u.val_size, NULL, &path, &target);
    return DRS_FAIL(err, DRS_BAD_INPUT, "it is a link to %s%s%s, which is gone or cannot be read", path,
                    path[0] ? ":" : "", target);
}

static drs_status open_dataset(hdf5_file *file, const char *dataset, size_t cache_bytes, drs_error *err)
{
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, cache_bytes, 0.75);
    H5Pset_virtual_view(access, H5D_VDS_FIRST_MISSING); /* or sources that grow would be padded to the longest */
    if (file->dataset >= 0)
        H5Dclose(file->dataset);
    file->dataset = H5Dopen2(file->h5.id, dataset, access);
    drs_h5 h5 = {.name = "the dataset", .verb = "open", .err = err};
    drs_h5_check(&h5, file->dataset);
    H5Pclose(access);
    return file->dataset < 0 ? explain_unopened(file, dataset, err) : DRS_OK;
}

static drs_status choose_type(hdf5_file *file, drs_error *err)
{
    const hid_t stored = H5Dget_type(file->dataset);
    const H5T_class_t class = H5Tget_class(stored);
    file->sample = (drs_sample){.kind = 'f', .bytes = (int)H5Tget_size(stored)};
    if (class == H5T_FLOAT) {
        file->sample = drs_sample_from_element(drs_sample_element(file->sample));
        file->memory_type = H5Tcopy(drs_h5_type(drs_sample_element(file->sample)));
    } else {
        /* This keeps an enumeration, as which h5py stores bool: HDF5 converts one only to its like. */
        file->memory_type = H5Tget_native_type(stored, H5T_DIR_ASCEND);
        file->sample.kind = H5Tget_sign(stored) == H5T_SGN_2 ? 'i' : 'u';
        file->sample.bytes = (int)H5Tget_size(file->memory_type);
    }
    H5Tclose(stored);
    if ((class != H5T_FLOAT && class != H5T_INTEGER && class != H5T_ENUM) || !drs_sample_is_supported(file->sample))
        return DRS_FAIL(err, DRS_BAD_INPUT, "it does not hold integers or reals");
    return DRS_OK;
}

static drs_status read_meaning(hdf5_file *file, drs_error *err)
{
    double fill = 0;
    const bool has_fill = drs_hdf5_get_fill(file->dataset, &fill);
    const bool is_netcdf =
        H5Aexists(file->h5.id, "_NCProperties") > 0 || H5Aexists(file->dataset, "_Netcdf4Coordinates") > 0 ||
        (has_fill && H5Aexists(file->dataset, "DIMENSION_LIST") > 0 && fill == drs_netcdf_default_fill(file->sample));
    /* netCDF sets a fill value unasked, and for bytes it marks nothing. */
    const bool is_unasked = is_netcdf && file->sample.bytes == 1 && H5Aexists(file->dataset, "_FillValue") <= 0;
    if (!has_fill || is_unasked)
        drs_hdf5_find_gap(file->dataset, file->base.gap, sizeof file->base.gap);
    drs_hdf5_name_axes(file->dataset, &file->base);

    const drs_attributes attributes = {drs_hdf5_find_attribute, &file->dataset, is_netcdf};
    const drs_status status = drs_attributes_interpret(&attributes, &file->sample, &file->base.encoding, err);
    file->base.element = drs_sample_element(file->sample);
    return status;
}

static drs_status read_shape(hdf5_file *file, drs_error *err)
{
    hsize_t size[H5S_MAX_RANK];
    const hid_t space = H5Dget_space(file->dataset);
    const int rank = H5Sget_simple_extent_dims(space, size, NULL);
    H5Sclose(space);
    if (rank < 1)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it is not an array");
    file->base.shape.rank = rank;
    for (int axis = 0; axis < rank; axis++)
        file->base.shape.size[axis] = (int64_t)size[axis];
    return drs_array_file_set_axes(&file->base, err);
}

static drs_status check_filters(const hdf5_file *file, drs_error *err)
{
    drs_status status = DRS_OK;
    const hid_t creation = H5Dget_create_plist(file->dataset);
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        const H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            status = DRS_FAIL(err, DRS_BAD_INPUT,
                              "HDF5 lacks its compression filter %d (%s); install that plugin, or save it with gzip",
                              filter, name);
    }
    H5Pclose(creation);
    return status;
}

/* The cache must hold a compressed chunk, or every read of a part of one would unpack it anew. */
static drs_status fit_chunk_cache(hdf5_file *file, const char *dataset, drs_error *err)
{
    hsize_t chunk[H5S_MAX_RANK];
    const hid_t creation = H5Dget_create_plist(file->dataset);
    const bool is_filtered = H5Pget_nfilters(creation) > 0;
    const int rank = H5Pget_layout(creation) == H5D_CHUNKED ? H5Pget_chunk(creation, H5S_MAX_RANK, chunk) : 0;
    H5Pclose(creation);
    if (rank != file->base.shape.rank)
        return DRS_OK;

    int64_t chunk_bytes = sizeof(double);
    for (int stated = 0; stated < rank; stated++)
        chunk_bytes *= (int64_t)chunk[stated];
    if (!is_filtered && chunk_bytes > CHUNK_CACHE_BYTES)
        return DRS_OK; /* HDF5 reads just the part that is asked for */
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (file->base.stated_axis[axis] >= 0)
            file->base.grain[axis] = (int64_t)chunk[file->base.stated_axis[axis]];
    return open_dataset(file, dataset, (size_t)drs_max(chunk_bytes, CHUNK_CACHE_BYTES), err);
}

drs_status drs_array_file_open_hdf5(const char *path, const char *dataset, drs_array_file **out, drs_error *err)
{
    DRS_H5_QUIETLY;
    hdf5_file *file = drs_allocate(1, sizeof *file);
    *out = &file->base;
    file->base = (drs_array_file){.read = read_hdf5, .close = close_hdf5};
    file->dataset = file->memory_type = H5I_INVALID_HID;
    file->h5 = drs_h5_open(path, err);
    if (file->h5.status != DRS_OK) {
        explain_unreadable(err);
        return file->h5.status;
    }
    if (!dataset)
        return fail_with_datasets(file, "name a dataset, as in FILE:/NAME", err);

    drs_status status = open_dataset(file, dataset, H5D_CHUNK_CACHE_NBYTES_DEFAULT, err);
    if (status == DRS_OK)
        status = read_shape(file, err);
    if (status == DRS_OK)
        status = choose_type(file, err);
    if (status == DRS_OK)
        status = check_filters(file, err);
    if (status == DRS_OK)
        status = read_meaning(file, err);
    return status == DRS_OK ? fit_chunk_cache(file, dataset, err) : status;
}
