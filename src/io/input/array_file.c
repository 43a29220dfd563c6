#include "io/input/array_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

drs_shape_text drs_shape_format(const drs_shape *shape)
{
    drs_shape_text result = {"("};
    size_t length = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64, axis ? ", " : "",
                                   shape->size[axis]);
    result.text[length] = ')';
    return result;
}

void drs_array_file_name_axis(drs_array_file *file, int stated, const char *name)
{
    if (strlen(name) == 1 && strchr("xyzXYZ", name[0]))
        file->axis_names[stated] = (char)tolower(name[0]);
}

drs_stated_range drs_array_file_range(const drs_array_file *file, const drs_box *box, int stated)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (file->stated_axis[axis] == stated)
            return (drs_stated_range){box->low[axis], drs_box_extent(box, axis)};
    return (drs_stated_range){0, 1};
}

static drs_status check_size(const drs_shape *shape, drs_error *err)
{
    int64_t bytes = sizeof(double);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->size[axis] < 1)
            return DRS_FAIL(err, DRS_BAD_INPUT, "its shape %s holds no values", drs_shape_format(shape).text);
        if (__builtin_mul_overflow(bytes, shape->size[axis], &bytes))
            return DRS_FAIL(err, DRS_BAD_INPUT, "its shape %s is too large", drs_shape_format(shape).text);
    }
    return DRS_OK;
}

drs_status drs_array_file_set_axes(drs_array_file *file, drs_error *err)
{
    const drs_shape *shape = &file->shape;
    int kept[DRS_MAX_RANK + DRS_AXES], count = 0;
    for (int missing = DRS_AXES - shape->rank; missing > 0; missing--)
        kept[count++] = -1;
    for (int axis = 0, spare = shape->rank - DRS_AXES; axis < shape->rank; axis++)
        if (shape->size[axis] != 1 || spare-- <= 0)
            kept[count++] = axis;
    if (count != DRS_AXES)
        return DRS_FAIL(err, DRS_BAD_INPUT, "its shape %s has more axes than the grid", drs_shape_format(shape).text);

    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int stated = kept[file->is_fortran_order ? axis : DRS_AXES - 1 - axis];
        file->stated_axis[axis] = stated;
        file->size[axis] = stated < 0 ? 1 : shape->size[stated];
        file->grain[axis] = axis == 0 ? file->size[0] : 1;
    }
    return check_size(shape, err);
}
