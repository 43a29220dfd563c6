/* Numeric datasets of HDF5 and netCDF-4 files. */
#include "io/array_file.h"

#include "base/memory.h"
#include "io/h5.h"

#include <math.h>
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

    /* netCDF: a value is stored * scale + offset, and one that is stored as `missing` is unknown. */
    bool is_packed, has_missing;
    double scale, offset, missing;
} hdf5_file;

static void unpack(const hdf5_file *file, double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (file->has_missing && values[i] == file->missing)
            values[i] = NAN;
        else if (file->is_packed)
            values[i] = values[i] * file->scale + file->offset;
}

static drs_status read_hdf5(drs_array_file *base, const drs_box *box, void *values, drs_error *err)
{
    DRS_H5_QUIETLY;
    hdf5_file *file = (hdf5_file *)base;
    hsize_t start[DRS_MAX_RANK] = {0}, count[DRS_MAX_RANK];
    for (int stated = 0; stated < DRS_MAX_RANK; stated++)
        count[stated] = 1;
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (base->stated_axis[axis] >= 0) {
            start[base->stated_axis[axis]] = (hsize_t)box->low[axis];
            count[base->stated_axis[axis]] = (hsize_t)drs_box_extent(box, axis);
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
    if (file->is_packed || file->has_missing)
        unpack(file, values, drs_box_cells(box));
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
    const hid_t dataset = H5Dopen2(root, name, H5P_DEFAULT);
    if (dataset < 0)
        return 0;
    H5Dclose(dataset);
    const size_t length = strlen(list);
    const bool fits = length + strlen(name) + sizeof ", /, ..." < LISTED_BYTES;
    snprintf(list + length, LISTED_BYTES - length, "%s%s%s", length ? ", " : "", fits ? "/" : "", fits ? name : "...");
    return !fits;
}

static drs_status fail_with_datasets(const hdf5_file *file, const char *dataset, drs_error *err)
{
    char list[LISTED_BYTES] = "";
    H5Lvisit(file->h5.id, H5_INDEX_NAME, H5_ITER_INC, list_dataset, list);
    return DRS_FAIL(err, DRS_BAD_INPUT, "%s; the file holds %s",
                    dataset ? "there is no such dataset" : "name a dataset, as in FILE:/NAME", list[0] ? list : "none");
}

static bool get_number(hdf5_file *file, const char *dataset, const char *name, double *value)
{
    const bool is_present = drs_h5_has_attribute(&file->h5, dataset, name);
    if (is_present)
        drs_h5_get(&file->h5, dataset, name, H5T_NATIVE_DOUBLE, 1, value);
    return is_present;
}

static drs_status choose_type(hdf5_file *file, const char *dataset, drs_error *err)
{
    const hid_t stored = H5Dget_type(file->dataset);
    const H5T_class_t class = H5Tget_class(stored);
    file->sample = (drs_sample){.kind = 'f', .bytes = (int)H5Tget_size(stored)};
    if (class != H5T_FLOAT)
        file->sample.kind = H5Tget_sign(stored) == H5T_SGN_2 ? 'i' : 'u';

    file->scale = 1;
    const bool is_scaled = get_number(file, dataset, "scale_factor", &file->scale);
    file->is_packed = get_number(file, dataset, "add_offset", &file->offset) || is_scaled;
    /* Among plain integers, a fill value is as likely to be a label. */
    if (class == H5T_FLOAT || file->is_packed)
        file->has_missing = get_number(file, dataset, "_FillValue", &file->missing) && !isnan(file->missing);

    file->base.element = file->is_packed || file->has_missing ? DRS_FLOAT64 : drs_sample_element(file->sample);
    if (class == H5T_ENUM && !file->is_packed) {
        /* h5py stores bool this way. HDF5 converts an enumeration only to its like. */
        file->memory_type = H5Tget_native_type(stored, H5T_DIR_ASCEND);
    } else {
        file->memory_type = H5Tcopy(drs_h5_type(file->base.element));
        file->sample = drs_sample_from_element(file->base.element);
    }
    H5Tclose(stored);
    if ((class != H5T_FLOAT && class != H5T_INTEGER && class != H5T_ENUM) || !drs_sample_is_supported(file->sample))
        return DRS_FAIL(err, DRS_BAD_INPUT, "it does not hold integers or reals");
    return file->h5.status;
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

/* With HDF5's default cache of 1 MiB, every read of a plane would fetch its chunks anew. */
static drs_status fit_chunk_cache(hdf5_file *file, const char *dataset)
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

    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, (size_t)drs_max(chunk_bytes, CHUNK_CACHE_BYTES), 0.75);
    H5Dclose(file->dataset);
    file->dataset = H5Dopen2(file->h5.id, dataset, access);
    drs_h5_check(&file->h5, file->dataset);
    H5Pclose(access);
    return file->h5.status;
}

static bool is_classic_netcdf(const char *path)
{
    char signature[3] = "";
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return false;
    const bool matches = fread(signature, sizeof signature, 1, stream) == 1 && memcmp(signature, "CDF", 3) == 0;
    fclose(stream);
    return matches;
}

drs_status drs_array_file_open_hdf5(const char *path, const char *dataset, drs_array_file **out, drs_error *err)
{
    DRS_H5_QUIETLY;
    if (is_classic_netcdf(path))
        return DRS_FAIL(err, DRS_BAD_INPUT, "it is classic netCDF; convert it with `nccopy -k nc4`");
    hdf5_file *file = drs_allocate(1, sizeof *file);
    *out = &file->base;
    file->base = (drs_array_file){.read = read_hdf5, .close = close_hdf5};
    file->dataset = file->memory_type = H5I_INVALID_HID;
    file->h5 = drs_h5_open(path, err);
    if (file->h5.status != DRS_OK)
        return file->h5.status;
    if (dataset)
        file->dataset = H5Dopen2(file->h5.id, dataset, H5P_DEFAULT);
    if (file->dataset < 0)
        return fail_with_datasets(file, dataset, err);

    drs_status status = read_shape(file, err);
    if (status == DRS_OK)
        status = choose_type(file, dataset, err);
    if (status == DRS_OK)
        status = check_filters(file, err);
    return status == DRS_OK ? fit_chunk_cache(file, dataset) : status;
}
