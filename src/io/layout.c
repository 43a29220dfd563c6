#include "io/layout.h"

#include "base/memory.h"
#include "io/sealed.h"
#include "model/axes.h"

#include <stdlib.h>

drs_h5_shape drs_layout_shape(const drs_grid *grid, const int64_t count[DRS_AXES])
{
    drs_h5_shape shape = {.rank = grid->dimensions};
    for (int user_axis = 0; user_axis < shape.rank; user_axis++)
        shape.size[shape.rank - 1 - user_axis] = (hsize_t)count[drs_axis_of(grid, user_axis)];
    return shape;
}

static void write_attributes(drs_h5 *file, const drs_problem *problem, const drs_lattice *region, int64_t step)
{
    const drs_grid *grid = &problem->grid;
    double spacing[DRS_AXES], origin[DRS_AXES];
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        spacing[user_axis] = (double)region->stride[axis] * grid->spacing[axis];
        origin[user_axis] = drs_axis_position(grid, region, axis, 0);
    }
    drs_h5_set(file, "/", "format_version", H5T_NATIVE_INT, 1, &(int){DRS_FORMAT_VERSION});
    drs_h5_set(file, "/", "step", H5T_NATIVE_INT64, 1, &step);
    drs_h5_set(file, "/", "time", H5T_NATIVE_DOUBLE, 1, &(double){(double)step * problem->dt});
    drs_h5_set(file, "/", "spacing", H5T_NATIVE_DOUBLE, grid->dimensions, spacing);
    drs_h5_set(file, "/", "origin", H5T_NATIVE_DOUBLE, grid->dimensions, origin);
}

static void write_coordinates(drs_h5 *file, const drs_grid *grid, const drs_lattice *region, int axis)
{
    const int64_t count = region->count[axis];
    double *positions = drs_allocate((size_t)count, sizeof *positions);
    for (int64_t n = 0; n < count; n++)
        positions[n] = drs_axis_position(grid, region, axis, n);
    char *array = drs_format("/coordinates/%c", drs_axis_letter(grid, axis));
    drs_sealed_put(file, array, H5T_NATIVE_DOUBLE, (drs_h5_shape){1, {(hsize_t)count}}, positions);
    free(array);
    free(positions);
}

drs_status drs_layout_create(const char *path, const char *name, const drs_problem *problem, const drs_view *view,
                             int64_t step, const drs_chunking *chunking, int64_t *offsets, drs_error *err)
{
    const drs_grid *grid = &problem->grid;
    const int64_t *count = view->region.count;
    const int results = view->program.result_count;
    const int64_t bytes = results * drs_chunking_cells(chunking) * (int64_t)drs_element_bytes(grid->real) +
                          (count[0] + count[1] + count[2]) * (int64_t)sizeof(double);

    drs_h5 file = drs_h5_extend(path, name, results + DRS_AXES, bytes, err);
    write_attributes(&file, problem, &view->region, step);
    drs_h5_create_group(&file, "/coordinates");
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++)
        write_coordinates(&file, grid, &view->region, drs_axis_of(grid, user_axis));
    drs_h5_create_group(&file, DRS_FIELDS_GROUP);
    const hid_t type = drs_h5_type(grid->real);
    const drs_h5_shape shape = drs_layout_shape(grid, count);
    for (int result = 0; result < results; result++) {
        char *array = drs_format(DRS_FIELDS_GROUP "/%s", view->names[result]);
        offsets[result] =
            drs_chunking_is_whole(chunking)
                ? drs_h5_create_array(&file, array, type, shape)
                : drs_h5_create_chunked(&file, array, type, shape, drs_layout_shape(grid, chunking->chunk));
        free(array);
    }
    return drs_h5_close(&file);
}
