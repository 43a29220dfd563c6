/* [output], [spectrum] and [checkpoint]. */
#include "base/host_files.h"
#include "model/expression/expression.h"
#include "model/expression/names.h"
#include "model/gradient/gradient.h"
#include "model/read/slices.h"
#include "model/read/values.h"
#include "model/sections/paths.h"
#include "model/sections/result_names.h"
#include "model/sections/spectra.h"

#include <math.h>
#include <string.h>

enum {
    MAX_KEPT = 1000,
    GUESSED_INTERVAL_STEPS = 100
};

static int read_shown_name(drs_loader *loader, drs_span name, drs_scope *scope)
{
    const drs_name *known = drs_name_find(loader, name);
    if (known && (known->kind == DRS_NAME_FIELD || known->kind == DRS_NAME_HELPER))
        return drs_parse_expression(loader, name, scope);
    drs_guess guess = {.word = name};
    for (int i = 0; i < loader->name_count; i++)
        if (loader->names[i].kind == DRS_NAME_FIELD || loader->names[i].kind == DRS_NAME_HELPER)
            drs_guess_consider(&guess, loader->names[i].name);
    drs_mistake(&loader->messages, name, "'%.*s' is neither a field nor a helper%s", DRS_SPAN(name),
                drs_guess_hint(&loader->messages, &guess));
    return 0;
}

static drs_view read_view(drs_loader *loader, drs_span text, drs_output *output)
{
    const drs_list list = drs_read_list(loader, text);
    if (list.count < 1 || list.count > DRS_MAX_RESULTS) {
        drs_mistake(&loader->messages, text, "name from 1 to %d fields and helpers", DRS_MAX_RESULTS);
        return loader->problem->state;
    }
    const char **names = drs_arena_allocate(loader->arena, list.count, sizeof *names);
    int *formulas = drs_arena_allocate(loader->arena, list.count, sizeof *formulas);
    drs_map places = {0};
    drs_scope scope = {.kind = DRS_SCOPE_VIEW};
    for (int i = 0; i < list.count; i++) {
        if (drs_map_insert(&places, list.items[i].at, list.items[i].length, i) != i)
            drs_mistake(&loader->messages, list.items[i], "'%.*s' is repeated", DRS_SPAN(list.items[i]));
        names[i] = drs_span_copy(loader->arena, list.items[i]);
        formulas[i] = read_shown_name(loader, list.items[i], &scope);
    }
    drs_map_release(&places);
    uint64_t *meanings = drs_arena_allocate(loader->arena, list.count, sizeof *meanings);
    output->meaning = drs_shown_meanings(loader, formulas, names, list.count, meanings);
    output->helper_meanings = meanings;
    drs_view view = drs_lower_view(loader, formulas, list.count, text);
    view.names = names;
    return view;
}

static void read_slice(drs_loader *loader, drs_span text, int axis, drs_lattice *region)
{
    const int64_t size = loader->problem->grid.size[axis];
    const drs_slice slice = drs_read_slice(loader, text, size);
    if (slice.first >= slice.end)
        drs_refuse_empty_slice(loader, text, size);
    region->first[axis] = slice.first;
    region->stride[axis] = slice.stride;
    region->count[axis] = drs_divide_up(slice.end - slice.first, slice.stride);
}

static void read_picture(drs_loader *loader, const drs_section *section, drs_output *output)
{
    const drs_span range = drs_section_value(section, "range");
    const int64_t *count = drs_output_file_view(output)->region.count;
    if (range.at && !output->is_picture)
        drs_mistake(&loader->messages, range, "'range' sets the colour bar of a picture, so it needs a .png file");
    if (output->is_picture && output->view.program.result_count != 1)
        drs_mistake(&loader->messages, section->header, "a picture shows one field; name it with 'fields'");
    if (output->is_picture && count[0] > 1 && count[1] > 1 && count[2] > 1)
        drs_mistake(&loader->messages, section->header,
                    "a picture shows one plane; pick it with an index in 'region', as in region = : : 0");
    if (!range.at)
        return;
    const drs_list ends = drs_read_list(loader, range);
    for (int i = 0; i < 2 && ends.count == 2; i++)
        output->range[i] = drs_read_real(loader, ends.items[i]);
    if (output->range[0] >= output->range[1])
        drs_mistake(&loader->messages, range, "a range is two values, low and then high%s", drs_comma_hint(range));
    output->has_range = true;
}

static void read_schedule(drs_loader *loader, const drs_section *section, drs_output *output)
{
    const drs_span text = drs_section_value(section, "interval");
    output->every = drs_read_interval(loader, section, "every", 0);
    if (!text.at)
        return;
    if (output->every > 0)
        drs_mistake(&loader->messages, text, "give 'every' or 'interval', not both");
    output->interval = drs_read_real(loader, text);
    if (!(output->interval > 0))
        drs_mistake(&loader->messages, text, "the interval must be positive");
    const drs_problem *problem = loader->problem;
    const double steps = problem->dt_follows ? GUESSED_INTERVAL_STEPS : round(output->interval / problem->dt);
    output->every = (int64_t)fmin(fmax(steps, 1), (double)drs_max_steps);
}

static drs_span forward_fields(drs_loader *loader)
{
    const drs_problem *problem = loader->problem;
    drs_text text;
    FILE *out = drs_text_open(&text);
    for (const drs_field *field = problem->fields; field < problem->fields + problem->field_count; field++)
        if (field->updated && !field->is_backward)
            fprintf(out, "%s ", field->name);
    return drs_span_trim(drs_span_of(drs_arena_adopt(loader->arena, drs_text_close(&text))));
}

static drs_output read_output(drs_loader *loader, const drs_section *section)
{
    const drs_span file = drs_section_require(&loader->messages, section, "file");
    drs_span fields = drs_section_value(section, "fields");
    const drs_span region = drs_section_value(section, "region");
    drs_output output = {0};
    read_schedule(loader, section, &output);
    output.file = drs_output_path(loader, (drs_file_use){.path = drs_read_path(loader, file),
                                                         .where = file,
                                                         .is_series = true,
                                                         .every = drs_output_grain(&output)});
    const drs_span path = drs_span_of(output.file);
    const bool is_spectrum = section->kind == DRS_SECTION_SPECTRUM;
    output.is_picture = !is_spectrum && drs_span_ends_with(path, ".png");
    if (!output.is_picture && !drs_span_ends_with(path, ".h5") && !drs_span_ends_with(path, ".hdf5"))
        drs_mistake(&loader->messages, file,
                    is_spectrum ? "a spectrum's file must end in .h5" : "an output's file must end in .h5 or .png");

    if (!fields.at && loader->problem->backward.exists)
        fields = forward_fields(loader);
    output.view = fields.at ? read_view(loader, fields, &output) : loader->problem->state;
    if (is_spectrum) {
        drs_read_spectrum(loader, section, &output);
        return output;
    }
    const drs_list slices = region.at ? drs_read_axes_list(loader, region, false) : (drs_list){0};
    for (int i = 0; i < slices.count; i++)
        read_slice(loader, slices.items[i], drs_axis_of(&loader->problem->grid, i), &output.view.region);
    drs_read_reduction(loader, section, &output);
    read_picture(loader, section, &output);
    if (!loader->messages.failed)
        drs_gradient_adopt_output(loader, section, &output);
    return output;
}

void drs_load_outputs(drs_loader *loader)
{
    const int count = drs_document_count(&loader->document, DRS_SECTION_OUTPUT) +
                      drs_document_count(&loader->document, DRS_SECTION_SPECTRUM);
    drs_output *outputs = drs_arena_allocate(loader->arena, count, sizeof *outputs);
    for (int i = 0; i < loader->document.section_count; i++) {
        const drs_section *section = &loader->document.sections[i];
        if (!drs_section_is_output(section->kind))
            continue;
        const int output = loader->problem->output_count++;
        outputs[output] = read_output(loader, section);
        if (!outputs[output].is_picture && !outputs[output].spectrum && !loader->messages.failed)
            outputs[output].series_file = drs_name_series(loader, outputs, output, drs_section_value(section, "file"));
    }
    loader->problem->outputs = outputs;
}

void drs_load_checkpoint(drs_loader *loader)
{
    const drs_section *section = drs_document_section(&loader->document, DRS_SECTION_CHECKPOINT);
    if (!section->header.at)
        return;
    drs_checkpoint_spec *checkpoint = &loader->problem->checkpoint;
    const drs_span file = drs_section_require(&loader->messages, section, "file");
    const drs_span every = drs_section_value(section, "every");
    const drs_span keep = drs_section_value(section, "keep");
    checkpoint->keep = keep.at ? (int)drs_read_whole(loader, keep, 1, MAX_KEPT) : 2;
    const char *path = drs_read_path(loader, file);
    drs_check_extension(loader, path, file, "HDF5", (const char *const[]){".h5", ".hdf5", ".hdf", NULL});
    /* The older ones and the journal must lie beside the real file. */
    path = drs_arena_adopt(loader->arena, drs_follow_links(path));
    checkpoint->file = drs_output_path(loader, (drs_file_use){.path = path, .where = file, .keep = checkpoint->keep});
    if (every.at && drs_is_duration(every))
        checkpoint->every_s = drs_read_seconds(loader, every);
    else
        checkpoint->every_steps = drs_read_interval(loader, section, "every", 0);
}
