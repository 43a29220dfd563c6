#include "model/sections/result_names.h"

#include "model/pattern.h"
#include "model/sections/paths.h"

#include <iconv.h>
#include <stdlib.h>

/* out/heat_{step}.h5 gives out/heat. */
static char *plain_name(const char *pattern)
{
    const int folder = drs_pattern_folder_length(pattern);
    char *stem = drs_format("%s", pattern + folder);
    char *extension = strrchr(stem, '.');
    if (extension && !strpbrk(extension, "/{"))
        *extension = '\0';

    size_t length = 0;
    for (const char *from = stem; *from;) {
        if (strncmp(from, DRS_STEP_MARK, strlen(DRS_STEP_MARK)) != 0) {
            stem[length++] = *from == '/' ? (char)'_' : *from;
            from++;
            continue;
        }
        from += strlen(DRS_STEP_MARK);
        if (length == 0)
            from += strspn(from, "_-./");
        else if (strchr("_-.", stem[length - 1]))
            length--;
    }
    stem[length] = '\0';
    char *name = drs_format("%.*s%s", folder, pattern, length ? stem : "series");
    free(stem);
    return name;
}

static bool is_utf8(const char *text)
{
    iconv_t converter = iconv_open("UCS-4", "UTF-8"); /* both are built into the C library */
    size_t left = strlen(text), room = 4 * left;
    char *wide = drs_allocate(room, 1);
    iconv(converter, &(char *){(char *)text}, &left, &(char *){wide}, &room);
    iconv_close(converter);
    free(wide);
    return left == 0;
}

/* UTF-8 without the characters that XML forbids. */
static bool is_xml_text(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\t')
            return false;
    return is_utf8(text) && !strstr(text, "\xEF\xBF\xBE") && !strstr(text, "\xEF\xBF\xBF");
}

static bool is_taken(const drs_output *outputs, int count, const char *path)
{
    for (int i = 0; i < count; i++)
        if (outputs[i].series_file && drs_paths_are_same(outputs[i].series_file, path))
            return true;
    return false;
}

const char *drs_name_series(drs_loader *loader, const drs_output *outputs, int output, drs_span where)
{
    const char *pattern = outputs[output].file, *listed = pattern + drs_pattern_folder_length(pattern);
    if (strchr(listed, ':'))
        drs_mistake(&loader->messages, where,
                    "ParaView could not open these files, since a ':' ends a file's name in their .xmf series");
    else if (!is_xml_text(listed))
        drs_mistake(&loader->messages, where,
                    "ParaView could not open these files, since a name in their .xmf series must be UTF-8 text");
    const char *name = drs_arena_adopt(loader->arena, plain_name(pattern));
    const char *path = drs_arena_adopt(loader->arena, drs_format("%s.xmf", name));
    for (int number = 2; is_taken(outputs, output, path); number++)
        path = drs_arena_adopt(loader->arena, drs_format("%s.%d.xmf", name, number));
    return drs_output_path(loader, (drs_file_use){.path = path, .where = where});
}

static bool has_extension(const char *path, const char *const *extensions)
{
    for (; *extensions; extensions++)
        if (drs_span_ends_with(drs_span_of(path), *extensions))
            return true;
    return false;
}

void drs_check_extension(drs_loader *loader, const char *path, drs_span where, const char *format,
                         const char *const *allowed)
{
    static const char *const formats[] = {
        ".h5",   ".hdf5", ".hdf", ".nc",    ".csv", ".tsv", ".txt",  ".sgy",  ".segy", ".seg",     ".sg2",
        ".segd", ".su",   ".sac", ".mseed", ".npy", ".npz", ".mat",  ".json", ".xml",  ".xmf",     ".xdmf",
        ".vtk",  ".vti",  ".png", ".jpeg",  ".svg", ".pdf", ".gif",  ".mp4",  ".vtu",  ".nii",     ".mrc",
        ".bin",  ".jpg",  ".tif", ".tiff",  ".raw", ".xls", ".xlsx", ".zarr", ".gz",   ".parquet", NULL};
    if (has_extension(path, formats) && !has_extension(path, allowed))
        drs_mistake(&loader->messages, where, "this file would be %s, whatever its name says: end it in %s", format,
                    allowed[0]);
}

void drs_check_receivers_names(drs_loader *loader)
{
    static const char *const extensions[] = {".h5", ".hdf5", ".hdf", ".sgy", ".segy", NULL};
    const drs_problem *problem = loader->problem;
    const drs_receivers *receivers = problem->receivers;
    for (int i = 0; i < loader->document.section_count && !loader->messages.failed; i++) {
        const drs_section *section = &loader->document.sections[i];
        if (section->kind != DRS_SECTION_RECEIVERS)
            continue;
        drs_check_extension(loader, receivers->file, drs_section_value(section, "file"), "HDF5", extensions);
        bool is_unfit = strchr(receivers->name, '/') || strcmp(receivers->name, ".") == 0;
        for (const drs_receivers *earlier = problem->receivers; earlier < receivers; earlier++)
            is_unfit |= strcmp(earlier->name, receivers->name) == 0;
        if (is_unfit && problem->checkpoint.file)
            drs_mistake(&loader->messages, section->header,
                        "checkpoints keep the traces in an HDF5 group of this name, so it must be unique, hold no '/' "
                        "and not be '.'");
        receivers++;
    }
}
