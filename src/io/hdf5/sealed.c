#include "io/hdf5/sealed.h"

#include "base/box.h"
#include "base/memory.h"
#include "io/disk/checksum.h"
#include "io/disk/files.h"

#include <stdlib.h>
#include <string.h>

/* A run of whole rows, which moves down an array. */
typedef struct {
    int64_t total_rows, row_elements, row_bytes, capacity;
    size_t element_bytes;
    int64_t first, rows;
    void *values;
} row_window;

static row_window open_window(hid_t type, drs_h5_shape shape)
{
    row_window window = {.total_rows = (int64_t)shape.size[0], .row_elements = 1, .element_bytes = H5Tget_size(type)};
    for (int axis = 1; axis < shape.rank; axis++)
        window.row_elements *= (int64_t)shape.size[axis];
    window.row_bytes = window.row_elements * (int64_t)window.element_bytes;
    window.capacity = drs_min(window.total_rows, DRS_BLOCK_BYTES / drs_max(window.row_bytes, 1) + 1);
    window.values = drs_allocate((size_t)window.capacity, (size_t)window.row_bytes);
    return window;
}

static bool advance(row_window *window, const drs_h5 *file)
{
    window->first += window->rows;
    window->rows = drs_min(window->capacity, window->total_rows - window->first);
    return window->rows > 0 && file->status == DRS_OK;
}

static uint64_t checksum_of(const row_window *window)
{
    return drs_checksum(window->values, window->element_bytes, window->first * window->row_elements,
                        window->rows * window->row_elements);
}

void drs_sealed_set_checksum(drs_h5 *file, const char *array, uint64_t checksum)
{
    drs_h5_set(file, array, "checksum", H5T_NATIVE_UINT64, 1, &checksum);
}

void drs_sealed_expect(drs_h5 *file, const char *array, uint64_t checksum)
{
    uint64_t recorded = 0;
    drs_h5_get(file, array, "checksum", H5T_NATIVE_UINT64, 1, &recorded);
    if (file->status == DRS_OK && recorded != checksum)
        file->status = DRS_FAIL(file->err, DRS_FAILED, "%s does not match its checksum", array);
}

void drs_sealed_put(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, const void *values)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= (int64_t)shape.size[axis];
    drs_h5_create_array(file, array, type, shape);
    drs_h5_write_rows(file, array, type, 0, (int64_t)shape.size[0], values);
    drs_sealed_set_checksum(file, array, drs_checksum(values, H5Tget_size(type), 0, count));
}

void drs_sealed_put_file(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, int fd, int64_t offset)
{
    drs_h5_create_array(file, array, type, shape);
    uint64_t checksum = 0;
    row_window window = open_window(type, shape);
    while (advance(&window, file)) {
        if (!drs_file_read(fd, window.values, window.rows * window.row_bytes, offset + window.first * window.row_bytes))
            file->status = drs_file_fail(file->name, file->err);
        drs_h5_write_rows(file, array, type, window.first, window.rows, window.values);
        checksum += checksum_of(&window);
    }
    free(window.values);
    drs_sealed_set_checksum(file, array, checksum);
}

uint64_t drs_sealed_get_file(drs_h5 *file, const char *array, hid_t type, int64_t rows, int fd, int64_t offset)
{
    drs_h5_shape shape = drs_h5_get_shape(file, array, NULL);
    shape.size[0] = (hsize_t)rows;
    uint64_t checksum = 0;
    row_window window = open_window(type, shape);
    while (advance(&window, file)) {
        drs_h5_read_rows(file, array, type, window.first, window.rows, window.values);
        if (!drs_file_write(fd, window.values, window.rows * window.row_bytes,
                            offset + window.first * window.row_bytes))
            file->status = DRS_FAIL(file->err, DRS_FAILED, "cannot copy %s from %s: %m", array, file->name);
        checksum += checksum_of(&window);
    }
    free(window.values);
    return checksum;
}

void drs_sealed_put_text(drs_h5 *file, const char *array, const char *text)
{
    drs_sealed_put(file, array, H5T_NATIVE_UINT8, (drs_h5_shape){1, {strlen(text)}}, text);
}

char *drs_sealed_get_text(drs_h5 *file, const char *array)
{
    const drs_h5_shape shape = drs_h5_get_shape(file, array, NULL);
    const size_t length = shape.rank == 1 ? shape.size[0] : 0;
    char *text = calloc(length + 1, 1);
    if (!text) {
        file->status = DRS_FAIL(file->err, DRS_FAILED, "cannot read %s: %s does not fit in memory", file->name, array);
        return drs_allocate(1, 1);
    }
    drs_h5_read_rows(file, array, H5T_NATIVE_UINT8, 0, (int64_t)length, text);
    return text;
}

static void verify_array(drs_h5 *file, const char *array, hid_t type)
{
    uint64_t checksum = 0;
    row_window window = open_window(type, drs_h5_get_shape(file, array, NULL));
    while (advance(&window, file)) {
        drs_h5_read_rows(file, array, type, window.first, window.rows, window.values);
        checksum += checksum_of(&window);
    }
    free(window.values);
    drs_sealed_expect(file, array, checksum);
}

typedef struct {
    drs_h5 *file;
    const char *skipped;
} verification;

static herr_t verify_link(hid_t root, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    const verification *task = context;
    char *path = drs_format("/%s", name);
    const hid_t object = H5Oopen(root, name, H5P_DEFAULT);
    const bool is_checked = drs_h5_check(task->file, object) && H5Iget_type(object) == H5I_DATASET &&
                            strncmp(path, task->skipped, strlen(task->skipped)) != 0 &&
                            strncmp(path, DRS_REGIONS_GROUP "/", strlen(DRS_REGIONS_GROUP "/")) != 0;
    const hid_t type = is_checked ? H5Dget_type(object) : H5I_INVALID_HID;
    H5Oclose(object); /* or it could not be opened again with its external storage */
    if (is_checked) {
        verify_array(task->file, path, type);
        H5Tclose(type);
    }
    free(path);
    return task->file->status != DRS_OK;
}

void drs_sealed_verify(drs_h5 *file, const char *skipped)
{
    DRS_H5_QUIETLY;
    verification task = {file, skipped};
    if (file->status == DRS_OK)
        drs_h5_check(file, H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, verify_link, &task));
}
