/* Variables of classic netCDF files: CDF-1, CDF-2 and CDF-5. Those of netCDF-4 are HDF5 datasets. */
#include "io/input/array_file.h"

#include "base/memory.h"
#include "io/hdf5/h5.h"
#include "io/input/attributes.h"
#include "io/input/netcdf_library.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LISTED_BYTES = 1500,
    TAIL_BYTES = 1 << 20 /* the library reads a header in blocks, which may reach past the end of a small file */
};

typedef struct {
    drs_array_file base;
    drs_netcdf library;
    int id, variable;
    drs_sample sample;
} netcdf_file;

static drs_status check(const netcdf_file *file, int result, drs_error *err)
{
    if (result == NC_NOERR)
        return DRS_OK;
    return DRS_FAIL(err, DRS_BAD_INPUT, "it is damaged or cut short (%s)", file->library.nc_strerror(result));
}

static drs_status read_netcdf(drs_array_file *base, const drs_box *box, void *values, drs_error *err)
{
    netcdf_file *file = (netcdf_file *)base;
    size_t start[DRS_MAX_RANK], count[DRS_MAX_RANK];
    for (int stated = 0; stated < DRS_MAX_RANK; stated++) {
        const drs_stated_range range = drs_array_file_range(base, box, stated);
        start[stated] = (size_t)range.start;
        count[stated] = (size_t)range.count;
    }
    const int result = file->library.nc_get_vara(file->id, file->variable, start, count, values);
    drs_sample_decode(file->sample, values, drs_box_cells(box));
    return check(file, result, err);
}

static void close_netcdf(drs_array_file *base)
{
    netcdf_file *file = (netcdf_file *)base;
    if (file->id >= 0)
        file->library.nc_close(file->id);
    free(file);
}

static bool find_attribute(void *context, const char *name, drs_attribute *out)
{
    const netcdf_file *file = context;
    const drs_netcdf *library = &file->library;
    nc_type type = NC_NAT;
    size_t count = 0;
    if (library->nc_inq_att(file->id, file->variable, name, &type, &count) != NC_NOERR)
        return false;
    out->is_real = type == NC_FLOAT || type == NC_DOUBLE;
    if (type == NC_CHAR && count < sizeof out->text)
        library->nc_get_att_text(file->id, file->variable, name, out->text);
    else if (count <= DRS_ATTRIBUTE_NUMBERS &&
             library->nc_get_att_double(file->id, file->variable, name, out->numbers) == NC_NOERR)
        out->count = (int)count;
    return true;
}

static drs_status find_variable(netcdf_file *file, const char *name, drs_error *err)
{
    if (name && file->library.nc_inq_varid(file->id, name + strspn(name, "/"), &file->variable) == NC_NOERR)
        return DRS_OK;
    char list[LISTED_BYTES] = "", other[NC_MAX_NAME + 1];
    int count = 0;
    file->library.nc_inq_nvars(file->id, &count);
    for (int variable = 0; variable < count; variable++)
        if (file->library.nc_inq_varname(file->id, variable, other) == NC_NOERR)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s/%s", variable ? ", " : "", other);
    return DRS_FAIL(err, DRS_BAD_INPUT, "%s; the file holds %s",
                    name ? "there is no such variable" : "name a variable, as in FILE:/NAME", count ? list : "none");
}

static drs_status describe_variable(netcdf_file *file, drs_error *err)
{
    static const drs_sample samples[NC_UINT64 + 1] = {
        [NC_BYTE] = {'i', 1, false},  [NC_SHORT] = {'i', 2, false},  [NC_INT] = {'i', 4, false},
        [NC_INT64] = {'i', 8, false}, [NC_UBYTE] = {'u', 1, false},  [NC_USHORT] = {'u', 2, false},
        [NC_UINT] = {'u', 4, false},  [NC_UINT64] = {'u', 8, false}, [NC_FLOAT] = {'f', 4, false},
        [NC_DOUBLE] = {'f', 8, false}};
    const drs_netcdf *library = &file->library;
    drs_shape *shape = &file->base.shape;
    int dimensions[DRS_MAX_RANK];
    nc_type type = NC_NAT;
    library->nc_inq_varndims(file->id, file->variable, &shape->rank);
    if (shape->rank < 1 || shape->rank > DRS_MAX_RANK)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it is not an array of 1 to %d axes", DRS_MAX_RANK);
    library->nc_inq_var(file->id, file->variable, NULL, &type, NULL, dimensions, NULL);
    if (type < 0 || type > NC_UINT64 || !samples[type].kind)
        return DRS_FAIL(err, DRS_BAD_INPUT, "it does not hold integers or reals");
    for (int stated = 0; stated < shape->rank; stated++) {
        char name[NC_MAX_NAME + 1] = "";
        size_t size = 0;
        library->nc_inq_dim(file->id, dimensions[stated], name, &size);
        shape->size[stated] = (int64_t)size;
        drs_array_file_name_axis(&file->base, stated, name);
    }
    file->sample = samples[type];
    const drs_attributes attributes = {find_attribute, file, true};
    const drs_status status = drs_attributes_interpret(&attributes, &file->sample, &file->base.encoding, err);
    file->base.element = drs_sample_element(file->sample);
    return status == DRS_OK ? drs_array_file_set_axes(&file->base, err) : status;
}

/* Whether the variable's last value lies in the first `bytes` of the image, and so does not change with the rest. */
static bool ends_within(const netcdf_file *file, char *image, size_t bytes)
{
    size_t last[DRS_MAX_RANK];
    for (int stated = 0; stated < file->base.shape.rank; stated++)
        last[stated] = (size_t)file->base.shape.size[stated] - 1;
    int id = -1;
    if (file->library.nc_open_mem("image", NC_NOWRITE, bytes + TAIL_BYTES, image, &id) != NC_NOERR)
        return false;
    uint64_t before = 0, after = 0;
    const int result = file->library.nc_get_var1(id, file->variable, last, &before);
    memset(image + bytes, 1, TAIL_BYTES);
    file->library.nc_get_var1(id, file->variable, last, &after);
    file->library.nc_close(id);
    return result == NC_NOERR && before == after;
}

/* The library reads zeros past the end of a file, and does not tell where a variable lies. In memory it can be asked.
 */
static drs_status check_length(const netcdf_file *file, const char *path, drs_error *err)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "%m");
    const size_t bytes = (size_t)lseek(fd, 0, SEEK_END), pages = (size_t)drs_round_down((int64_t)bytes, getpagesize());
    /* Only the tail is writable, or the whole size would count against the system's memory. */
    char *image = mmap(NULL, bytes + TAIL_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    drs_status status = DRS_OK;
    if (image == MAP_FAILED || mmap(image, bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED ||
        mprotect(image + pages, bytes - pages + TAIL_BYTES, PROT_READ | PROT_WRITE) != 0)
        status = DRS_FAIL(err, DRS_FAILED, "cannot map it to check its length: %m");
    else if (!ends_within(file, image, bytes))
        status =
            DRS_FAIL(err, DRS_BAD_INPUT, "it is cut short: this variable does not end within its %zu bytes", bytes);
    if (image != MAP_FAILED)
        munmap(image, bytes + TAIL_BYTES);
    close(fd);
    return status;
}

drs_status drs_array_file_open_netcdf(const char *path, const char *variable, drs_array_file **out, drs_error *err)
{
    DRS_H5_QUIETLY; /* puts back the error printer, which netCDF replaces when it starts */
    netcdf_file *file = drs_allocate(1, sizeof *file);
    *out = &file->base;
    file->base = (drs_array_file){.read = read_netcdf, .close = close_netcdf};
    file->id = -1;
    drs_status status = drs_netcdf_load(&file->library, err);
    if (status != DRS_OK)
        return status;
    char *absolute = realpath(path, NULL); /* which the library cannot take for a URL */
    if (!absolute)
        return DRS_FAIL(err, DRS_BAD_INPUT, "%m");
    status = check(file, file->library.nc_open(absolute, NC_NOWRITE, &file->id), err);
    free(absolute);
    if (status == DRS_OK)
        status = find_variable(file, variable, err);
    if (status == DRS_OK)
        status = describe_variable(file, err);
    return status == DRS_OK ? check_length(file, path, err) : status;
}
