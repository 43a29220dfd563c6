#include "kernel/compile/source.h"

#include "base/host_files.h"
#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static drs_status write_files(const char *folder, const drs_source_file *files, int count, drs_error *err)
{
    if (!drs_make_folders(folder, 0777))
        return DRS_FAIL(err, DRS_FAILED, "cannot make the folder %s: %s", folder, strerror(errno));
    drs_status status = DRS_OK;
    for (int f = 0; f < count && status == DRS_OK; f++) {
        char *path = drs_format("%s/%s", folder, files[f].name);
        if (!drs_write_file(path, files[f].text, strlen(files[f].text)))
            status = DRS_FAIL(err, DRS_FAILED, "cannot write %s: %s", path, strerror(errno));
        free(path);
    }
    return status;
}

drs_status drs_source_compile(const char *main_template, const drs_source_file *generated, int generated_count,
                              const drs_device_traits *device, const char *folder, drs_image *out, drs_error *err)
{
    char *include = drs_format("#include \"%s\"\n", main_template);
    drs_source_file *files = drs_allocate(1 + (size_t)generated_count + (size_t)drs_template_count, sizeof *files);
    int count = 0;
    files[count++] = (drs_source_file){device->is_gpu ? "kernel.cu" : "kernel.c", include};
    for (int g = 0; g < generated_count; g++)
        files[count++] = generated[g];
    for (int t = 0; t < drs_template_count; t++)
        if (device->is_gpu || !strstr(drs_templates[t].name, ".cuh"))
            files[count++] = drs_templates[t];
    drs_status status = folder ? write_files(folder, files, count, err) : DRS_OK;
    if (status == DRS_OK)
        status = drs_compile(device, files, count, out, err);
    free(files);
    free(include);
    return status;
}

drs_status drs_source_load_plain(const char *main_template, drs_element real, drs_device *device, const char *folder,
                                 drs_module **out, drs_error *err)
{
    drs_image image = {0};
    const drs_source_file generated = {"generated.h",
                                       real == DRS_FLOAT64 ? "#define DRS_DOUBLE 1\n" : "#define DRS_DOUBLE 0\n"};
    drs_status status =
        drs_source_compile(main_template, &generated, 1, drs_device_describe(device), folder, &image, err);
    if (status == DRS_OK)
        status = drs_module_load(device, image.data, image.bytes, out, err);
    free(image.data);
    return status;
}
