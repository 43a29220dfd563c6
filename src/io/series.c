#include "io/series.h"

#include "base/memory.h"
#include "io/files.h"
#include "io/pattern.h"
#include "model/axes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LISTED_PER_UNLISTED = 32
};

struct drs_series {
    const drs_problem *problem;
    const drs_output *output;
    drs_claim *claim;
    char *path;
    int64_t *steps;
    size_t count, unlisted;
};

/* out/heat_{step}.h5 gives out/heat.xmf. */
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

static char *choose_path(const drs_problem *problem, int output)
{
    char *name = plain_name(problem->outputs[output].file);
    int namesakes = 0;
    for (int earlier = 0; earlier < output; earlier++) {
        char *other = plain_name(problem->outputs[earlier].file);
        namesakes += !problem->outputs[earlier].is_picture && strcmp(other, name) == 0;
        free(other);
    }
    char *path = namesakes ? drs_format("%s.%d.xmf", name, namesakes + 1) : drs_format("%s.xmf", name);
    free(name);
    return path;
}

drs_series *drs_series_create(const drs_problem *problem, int output, drs_claim *claim)
{
    drs_series *series = drs_allocate(1, sizeof *series);
    *series = (drs_series){
        .problem = problem, .output = &problem->outputs[output], .claim = claim, .path = choose_path(problem, output)};
    return series;
}

void drs_series_destroy(drs_series *series)
{
    if (!series)
        return;
    free(series->steps);
    free(series->path);
    free(series);
}

static void append(drs_series *series, int64_t step)
{
    if (!drs_output_keeps_every_write(series->output))
        series->count = 0;
    if (series->count > 0 && series->steps[series->count - 1] >= step)
        return;
    series->steps = drs_grow(series->steps, series->count, sizeof *series->steps);
    series->steps[series->count++] = step;
    series->unlisted++;
}

static void append_if_present(drs_series *series, int64_t step)
{
    char *path = drs_pattern_expand(series->output->file, step);
    if (drs_file_may_exist(path))
        append(series, step);
    free(path);
}

void drs_series_resume(drs_series *series, int64_t step, bool is_last_step)
{
    if (!drs_output_keeps_every_write(series->output))
        return;
    const int64_t every = series->output->every;
    for (int64_t earlier = 0; every > 0 && earlier <= step; earlier += every)
        append_if_present(series, earlier);
    if (is_last_step)
        append_if_present(series, step);
}

static void print_escaped(FILE *stream, const char *text)
{
    for (; *text; text++)
        if (strchr("&<>\"'\t\n\r", *text))
            fprintf(stream, "&#%d;", *text);
        else
            fputc(*text, stream);
}

static void print_data_item(FILE *stream, const char *dimensions, size_t bytes, const char *file, const char *group,
                            const char *name)
{
    fprintf(stream, "     <DataItem Dimensions=\"%s\" NumberType=\"Float\" Precision=\"%zu\" Format=\"HDF\">",
            dimensions, bytes);
    print_escaped(stream, file);
    fprintf(stream, ":/%s/", group);
    print_escaped(stream, name);
    fputs("</DataItem>\n", stream);
}

/* ParaView and VisIt disagree on the order of a uniform mesh's origin and spacing, and ParaView puts a 2D mesh in the
 * y-z plane. So this is always a 3D mesh with explicit coordinates. */
static void print_grid(FILE *stream, const drs_series *series, int64_t step, const char *file)
{
    const drs_grid *grid = &series->problem->grid;
    const drs_view *view = &series->output->view;
    int64_t count[DRS_AXES] = {1, 1, 1};
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++)
        count[user_axis] = view->region.count[drs_axis_of(grid, user_axis)];
    char *dimensions = drs_format("%" PRId64 " %" PRId64 " %" PRId64, count[2], count[1], count[0]);

    fprintf(stream, "   <Grid Name=\"step %" PRId64 "\" GridType=\"Uniform\">\n", step);
    fprintf(stream, "    <Time Value=\"%.17g\"/>\n", (double)step * series->problem->dt);
    fprintf(stream, "    <Topology TopologyType=\"3DRectMesh\" Dimensions=\"%s\"/>\n", dimensions);
    fputs("    <Geometry GeometryType=\"VXVYVZ\">\n", stream);
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        char *length = drs_format("%" PRId64, count[user_axis]);
        print_data_item(stream, length, sizeof(double), file, "coordinates", (char[]){"xyz"[user_axis], '\0'});
        free(length);
    }
    if (grid->dimensions == 2)
        fputs("     <DataItem Dimensions=\"1\" NumberType=\"Float\" Precision=\"8\" Format=\"XML\">0</DataItem>\n",
              stream);
    fputs("    </Geometry>\n", stream);
    for (int result = 0; result < view->program.result_count; result++) {
        fputs("    <Attribute Name=\"", stream);
        print_escaped(stream, view->names[result]);
        fputs("\" AttributeType=\"Scalar\" Center=\"Node\">\n", stream);
        print_data_item(stream, dimensions, drs_element_bytes(grid->real), file, "fields", view->names[result]);
        fputs("    </Attribute>\n", stream);
    }
    fputs("   </Grid>\n", stream);
    free(dimensions);
}

static void print_series(FILE *stream, const drs_series *series)
{
    const char *pattern = series->output->file;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Xdmf Version=\"2.0\">\n <Domain>\n"
          "  <Grid Name=\"series\" GridType=\"Collection\" CollectionType=\"Temporal\">\n",
          stream);
    for (size_t i = 0; i < series->count; i++) {
        char *file = drs_pattern_expand(pattern + drs_pattern_folder_length(pattern), series->steps[i]);
        print_grid(stream, series, series->steps[i], file);
        free(file);
    }
    fputs("  </Grid>\n </Domain>\n</Xdmf>\n", stream);
}

drs_status drs_series_flush(drs_series *series, drs_error *err)
{
    if (series->unlisted == 0)
        return DRS_OK;
    char *temporary = drs_claim_temporary(series->claim);
    FILE *stream = fopen(temporary, "we");
    if (stream)
        print_series(stream, series);
    const drs_status status = stream && drs_file_close_stream(stream) ? drs_file_publish(temporary, series->path, err)
                                                                      : drs_file_fail(series->path, err);
    free(temporary);
    if (status == DRS_OK)
        series->unlisted = 0;
    return status;
}

drs_status drs_series_add(drs_series *series, int64_t step, drs_error *err)
{
    append(series, step);
    return series->unlisted * LISTED_PER_UNLISTED >= series->count ? drs_series_flush(series, err) : DRS_OK;
}
