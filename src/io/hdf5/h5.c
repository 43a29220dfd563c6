#include "io/hdf5/h5.h"

#include "io/disk/files.h"
#include "store/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    ROOM_PER_ARRAY = 4 * PAGE_BYTES /* its header, its share of the group's index, and the padding to a page */
};

bool drs_h5_shapes_equal(drs_h5_shape a, drs_h5_shape b)
{
    return a.rank == b.rank && memcmp(a.size, b.size, (size_t)a.rank * sizeof *a.size) == 0;
}

void drs_h5_start(void)
{
    H5open();
}

drs_h5_printer drs_h5_silence(void)
{
    drs_h5_printer printer = {0};
    unsigned is_current = 0; /* a printer that was set through the interface of HDF5 1.6 cannot be put back */
    printer.was_replaced = H5Eauto_is_v2(H5E_DEFAULT, &is_current) >= 0 && is_current &&
                           H5Eget_auto2(H5E_DEFAULT, &printer.print, &printer.context) >= 0 &&
                           H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0;
    return printer;
}

void drs_h5_restore(const drs_h5_printer *printer)
{
    if (printer->was_replaced)
        H5Eset_auto2(H5E_DEFAULT, printer->print, printer->context);
}

static void silence_for_good(void)
{
    drs_h5_silence();
}

/* HDF5 1.10 leaks a header that fails its checksum, and would then print a page of complaints as it shuts down. */
static void silence_at_exit(void)
{
    (void)atexit(silence_for_good);
}

static void fail_for_reason(drs_h5 *file, int reason)
{
    errno = reason;
    if (reason && file->status == DRS_OK)
        file->status = drs_file_fail(file->name, file->err);
}

/* The system's reason, if there is one, is buried among descriptors and addresses. */
static herr_t describe_innermost(unsigned depth, const H5E_error2_t *entry, void *context)
{
    static const char mark[] = ", errno = ";
    const drs_h5 *file = context;
    if (depth > 0)
        return 0;
    const char *number = strstr(entry->desc, mark);
    const int reason = number ? (int)strtol(number + strlen(mark), NULL, 10) : 0;
    drs_error_set(file->err, "cannot %s %s: %s", file->verb, file->name, reason ? strerror(reason) : entry->desc);
    return 0;
}

bool drs_h5_check(drs_h5 *file, int64_t result)
{
    if (file->driver)
        fail_for_reason(file, file->driver->failure);
    if (result < 0 && file->status == DRS_OK) {
        file->status = DRS_FAIL(file->err, DRS_FAILED, "cannot %s %s", file->verb, file->name);
        H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, describe_innermost, file);
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, silence_at_exit);
    }
    return file->status == DRS_OK;
}

static hid_t create_access_list(void)
{
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
#if H5_VERSION_GE(1, 10, 7) && !(H5_VERS_MINOR == 12 && H5_VERS_RELEASE == 0)
    /* Some network file systems refuse locks, and no file is changed once it has its name. */
    H5Pset_file_locking(access, false, true);
#endif
    return access;
}

/* Without time stamps, equal runs leave equal files. */
static hid_t create_timeless_list(hid_t list_class)
{
    const hid_t list = H5Pcreate(list_class);
    H5Pset_obj_track_times(list, false);
    return list;
}

drs_h5 drs_h5_open(const char *path, drs_error *err)
{
    DRS_H5_QUIETLY;
    drs_h5 file = {.id = H5I_INVALID_HID, .name = path, .verb = "read", .err = err};
    if (access(path, R_OK) != 0) {
        file.status = DRS_FAIL(err, DRS_FAILED, "cannot read %s: %m", path);
        return file;
    }
    /* HDF5 opens the sources of a virtual dataset with its default locking, and reads zeros for one that is open with
     * any other. So that comes first. */
    const hid_t access = create_access_list();
    file.id = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file.id < 0)
        file.id = H5Fopen(path, H5F_ACC_RDONLY, access);
    drs_h5_check(&file, file.id);
    H5Pclose(access);
    return file;
}

static hid_t create_file(const char *path, hid_t access, drs_h5 *file)
{
    const hid_t creation = create_timeless_list(H5P_FILE_CREATE);
    const hid_t id = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    drs_h5_check(file, id);
    H5Pclose(creation);
    return id;
}

drs_h5 drs_h5_extend(const char *path, const char *name, int arrays, int64_t bytes, drs_error *err)
{
    DRS_H5_QUIETLY;
    drs_h5 file = {.id = H5I_INVALID_HID, .name = name, .verb = "write", .err = err};
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    const int64_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size < 0 || !drs_file_reserve(fd, bytes + (arrays + 1L) * ROOM_PER_ARRAY)) {
        file.status = drs_file_fail(name, err);
        if (fd >= 0)
            close(fd);
        return file;
    }
    const hid_t access = create_access_list();
    /* Version 1.8 is the oldest format with checksums on its metadata. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110);
    H5Pset_alignment(access, PAGE_BYTES, PAGE_BYTES);
    file.driver = drs_h5_driver_create(fd, size, access);
    file.id = size > 0 ? H5Fopen(path, H5F_ACC_RDWR, access) : create_file(path, access, &file);
    drs_h5_check(&file, file.id);
    H5Pclose(access);
    return file;
}

drs_status drs_h5_close(drs_h5 *file)
{
    DRS_H5_QUIETLY;
    if (file->id >= 0)
        drs_h5_check(file, H5Fclose(file->id));
    if (file->driver)
        fail_for_reason(file, drs_h5_driver_destroy(file->driver));
    file->id = H5I_INVALID_HID;
    file->driver = NULL;
    return file->status;
}

hid_t drs_h5_type(drs_element element)
{
    const hid_t types[] = {
        [DRS_UINT8] = H5T_NATIVE_UINT8,    [DRS_INT8] = H5T_NATIVE_INT8,   [DRS_UINT16] = H5T_NATIVE_UINT16,
        [DRS_INT16] = H5T_NATIVE_INT16,    [DRS_INT32] = H5T_NATIVE_INT32, [DRS_FLOAT32] = H5T_NATIVE_FLOAT,
        [DRS_FLOAT64] = H5T_NATIVE_DOUBLE,
    };
    return types[element];
}

bool drs_h5_has(drs_h5 *file, const char *object)
{
    DRS_H5_QUIETLY;
    return file->status == DRS_OK && H5Lexists(file->id, object, H5P_DEFAULT) > 0;
}

bool drs_h5_has_attribute(drs_h5 *file, const char *object, const char *name)
{
    DRS_H5_QUIETLY;
    return file->status == DRS_OK && H5Aexists_by_name(file->id, object, name, H5P_DEFAULT) > 0;
}

void drs_h5_set(drs_h5 *file, const char *object, const char *name, hid_t type, int count, const void *values)
{
    DRS_H5_QUIETLY;
    if (file->status != DRS_OK)
        return;
    const hsize_t length = (hsize_t)count;
    const hid_t space = H5Screate_simple(count > 1, &length, NULL);
    const hid_t attribute =
        H5Acreate_by_name(file->id, object, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    if (drs_h5_check(file, attribute))
        drs_h5_check(file, H5Awrite(attribute, type, values));
    H5Aclose(attribute);
    H5Sclose(space);
}

void drs_h5_get(drs_h5 *file, const char *object, const char *name, hid_t type, int count, void *values)
{
    DRS_H5_QUIETLY;
    if (file->status != DRS_OK)
        return;
    const hid_t attribute = H5Aopen_by_name(file->id, object, name, H5P_DEFAULT, H5P_DEFAULT);
    if (!drs_h5_check(file, attribute))
        return;
    const hid_t space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) == count)
        drs_h5_check(file, H5Aread(attribute, type, values));
    else
        file->status = DRS_FAIL(file->err, DRS_FAILED, "cannot read %s: its attribute `%s` should have %d value%s",
                                file->name, name, count, count == 1 ? "" : "s");
    H5Sclose(space);
    H5Aclose(attribute);
}

void drs_h5_create_group(drs_h5 *file, const char *group)
{
    DRS_H5_QUIETLY;
    if (file->status != DRS_OK)
        return;
    const hid_t creation = create_timeless_list(H5P_GROUP_CREATE);
    const hid_t id = H5Gcreate2(file->id, group, H5P_DEFAULT, creation, H5P_DEFAULT);
    drs_h5_check(file, id);
    H5Gclose(id);
    H5Pclose(creation);
}

/* Closes `creation`. */
static hid_t create_unfilled(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, hid_t creation)
{
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    const hid_t space = H5Screate_simple(shape.rank, shape.size, NULL);
    const hid_t dataset = H5Dcreate2(file->id, array, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    drs_h5_check(file, dataset);
    H5Sclose(space);
    H5Pclose(creation);
    return dataset;
}

/* Its space is allocated at once, and not filled. */
static hid_t create_dataset(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, const drs_h5_shape *chunk)
{
    if (file->status != DRS_OK)
        return H5I_INVALID_HID;
    const hid_t creation = create_timeless_list(H5P_DATASET_CREATE);
    if (chunk)
        H5Pset_chunk(creation, chunk->rank, chunk->size);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    return create_unfilled(file, array, type, shape, creation);
}

int64_t drs_h5_create_array(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape)
{
    DRS_H5_QUIETLY;
    const hid_t dataset = create_dataset(file, array, type, shape, NULL);
    if (dataset < 0)
        return 0;
    const int64_t offset = shape.size[0] > 0 ? (int64_t)H5Dget_offset(dataset) : 0;
    drs_h5_check(file, offset);
    H5Dclose(dataset);
    return offset;
}

int64_t drs_h5_create_chunked(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, drs_h5_shape chunk)
{
    DRS_H5_QUIETLY;
    if (file->status != DRS_OK)
        return 0;
    /* In the format of version 1.10, unfiltered chunks that are allocated at once have no index: they lie in order. */
    drs_h5_check(file, H5Fset_libver_bounds(file->id, H5F_LIBVER_V110, H5F_LIBVER_V110));
    const hid_t dataset = create_dataset(file, array, type, shape, &chunk);
    if (dataset < 0)
        return 0;
    H5D_chunk_index_t index = H5D_CHUNK_IDX_NTYPES;
    haddr_t offset = 0;
    if (drs_h5_check(file, H5Dget_chunk_index_type(dataset, &index)) && index != H5D_CHUNK_IDX_NONE)
        file->status = DRS_FAIL(file->err, DRS_FAILED, "cannot write %s: this HDF5 scatters its chunks", file->name);
    drs_h5_check(file, H5Dget_chunk_info_by_coord(dataset, (hsize_t[3]){0}, &(unsigned){0}, &offset, &(hsize_t){0}));
    H5Dclose(dataset);
    return (int64_t)offset;
}

void drs_h5_create_external(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, const char *storage,
                            int64_t bytes)
{
    DRS_H5_QUIETLY;
    if (file->status != DRS_OK)
        return;
    const hid_t creation = create_timeless_list(H5P_DATASET_CREATE);
    drs_h5_check(file, H5Pset_external(creation, storage, 0, (hsize_t)bytes));
    H5Dclose(create_unfilled(file, array, type, shape, creation));
}

void drs_h5_create_virtual(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, const drs_h5_patch *patches,
                           int count)
{
    DRS_H5_QUIETLY;
    if (file->status != DRS_OK)
        return;
    const hid_t creation = create_timeless_list(H5P_DATASET_CREATE),
                space = H5Screate_simple(shape.rank, shape.size, NULL);
    H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &(double){0});
    for (const drs_h5_patch *patch = patches; patch < patches + count; patch++) {
        const hid_t own = H5Screate_simple(shape.rank, patch->shape.size, NULL);
        H5Sselect_hyperslab(space, H5S_SELECT_SET, patch->corner.size, NULL, (hsize_t[]){1, 1, 1}, patch->shape.size);
        drs_h5_check(file, H5Pset_virtual(creation, space, ".", patch->array, own));
        H5Sclose(own);
    }
    const hid_t dataset = H5Dcreate2(file->id, array, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    drs_h5_check(file, dataset);
    H5Dclose(dataset);
    H5Sclose(space);
    H5Pclose(creation);
}

static hid_t open_array(drs_h5 *file, const char *array)
{
    if (file->status != DRS_OK)
        return H5I_INVALID_HID;
    const hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    /* Only the records of a checkpoint have external storage, and HDF5 refuses to open a field in two ways. */
    if (strncmp(array, DRS_FIELDS_GROUP "/", strlen(DRS_FIELDS_GROUP "/")) != 0)
        H5Pset_efile_prefix(access, "${ORIGIN}");
    const hid_t dataset = H5Dopen2(file->id, array, access);
    drs_h5_check(file, dataset);
    H5Pclose(access);
    return dataset;
}

drs_h5_shape drs_h5_get_shape(drs_h5 *file, const char *array, size_t *element_bytes)
{
    DRS_H5_QUIETLY;
    drs_h5_shape shape = {.size = {0, 1, 1}};
    const hid_t dataset = open_array(file, array);
    if (dataset < 0)
        return shape;
    const hid_t space = H5Dget_space(dataset), type = H5Dget_type(dataset);
    const int rank = H5Sget_simple_extent_ndims(space);
    if (rank >= 1 && rank <= 3)
        shape.rank = H5Sget_simple_extent_dims(space, shape.size, NULL);
    else
        file->status = DRS_FAIL(file->err, DRS_FAILED, "cannot read %s: %s has %d axes", file->name, array, rank);
    if (element_bytes)
        *element_bytes = H5Tget_size(type);
    H5Tclose(type);
    H5Sclose(space);
    H5Dclose(dataset);
    return shape;
}

int drs_h5_get_patches(drs_h5 *file, const char *array, drs_h5_patch *patches, int most)
{
    DRS_H5_QUIETLY;
    const hid_t dataset = open_array(file, array);
    if (dataset < 0)
        return 0;
    const hid_t creation = H5Dget_create_plist(dataset);
    size_t count = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL)
        drs_h5_check(file, H5Pget_virtual_count(creation, &count));
    count = count < (size_t)most ? count : (size_t)most;
    for (size_t n = 0; n < count; n++) {
        const hid_t space = H5Pget_virtual_vspace(creation, n);
        hsize_t first[H5S_MAX_RANK] = {0}, last[H5S_MAX_RANK] = {0};
        drs_h5_check(file, H5Sget_select_bounds(space, first, last));
        const int rank = H5Sget_simple_extent_ndims(space);
        patches[n] =
            (drs_h5_patch){.corner = {rank, {first[0], first[1], first[2]}},
                           .shape = {rank, {last[0] + 1 - first[0], last[1] + 1 - first[1], last[2] + 1 - first[2]}}};
        H5Sclose(space);
    }
    H5Pclose(creation);
    H5Dclose(dataset);
    return (int)count;
}

int64_t drs_h5_get_offset(drs_h5 *file, const char *array)
{
    DRS_H5_QUIETLY;
    const hid_t dataset = open_array(file, array);
    if (dataset < 0)
        return 0;
    const int64_t offset = (int64_t)H5Dget_offset(dataset);
    drs_h5_check(file, offset);
    H5Dclose(dataset);
    return offset;
}

/* Writes `from` if it is given, and else reads into `to`. */
static void move_rows(drs_h5 *file, const char *array, hid_t type, int64_t first, int64_t rows, const void *from,
                      void *to)
{
    DRS_H5_QUIETLY;
    drs_h5_shape shape = drs_h5_get_shape(file, array, NULL);
    const hid_t dataset = rows > 0 ? open_array(file, array) : H5I_INVALID_HID;
    if (dataset < 0)
        return;
    const hsize_t start[3] = {(hsize_t)first};
    shape.size[0] = (hsize_t)rows;
    const hid_t in_file = H5Dget_space(dataset), in_memory = H5Screate_simple(shape.rank, shape.size, NULL);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, shape.size, NULL);
    drs_h5_check(file, from ? H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, from)
                            : H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, to));
    H5Sclose(in_memory);
    H5Sclose(in_file);
    drs_h5_check(file, H5Dclose(dataset));
}

void drs_h5_write_rows(drs_h5 *file, const char *array, hid_t type, int64_t first, int64_t rows, const void *values)
{
    move_rows(file, array, type, first, rows, values, NULL);
}

void drs_h5_read_rows(drs_h5 *file, const char *array, hid_t type, int64_t first, int64_t rows, void *values)
{
    move_rows(file, array, type, first, rows, NULL, values);
}
