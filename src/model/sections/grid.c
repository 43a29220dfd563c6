/* [grid] and [time]. Their values and the parameters may refer to each other, so nx, dx, dt and the like are declared
 * as parameters and worked out on demand. */
#include "model/expression/names.h"
#include "model/read/values.h"
#include "model/sections/input_spec.h"

#include <math.h>

static const char *const size_names[] = {"nx", "ny", "nz"};
static const char *const spacing_names[] = {"dx", "dy", "dz"};

static drs_span value_or(const drs_section *section, const char *key, const char *absent)
{
    const drs_span value = drs_section_value(section, key);
    return value.at ? value : drs_span_of(absent);
}

void drs_declare_grid(drs_loader *loader)
{
    const drs_section *grid = drs_document_section(&loader->document, DRS_SECTION_GRID);
    const drs_span size_text = drs_resolve_grid_size(loader, drs_section_require(&loader->messages, grid, "size"));
    const drs_list size = drs_read_extents(loader, size_text);
    if (size.count != 2 && size.count != 3) {
        drs_mistake(&loader->messages, size_text, "the size takes 2 or 3 values, nx ny or nx ny nz, not %d",
                    size.count);
        return;
    }
    loader->problem->grid.dimensions = size.count;
    const drs_list spacing = drs_read_axes_list(loader, value_or(grid, "spacing", "1"), true);
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const bool exists = axis < size.count;
        drs_name_add(loader, DRS_NAME_PARAMETER, drs_span_of(size_names[axis]),
                     exists ? size.items[axis] : drs_span_of("1"))
            ->is_size = true;
        /* In 2D, dz is the one spacing if there is only one. */
        const bool is_shared = spacing.items[0].at == spacing.items[1].at;
        drs_name_add(loader, DRS_NAME_PARAMETER, drs_span_of(spacing_names[axis]),
                     exists || is_shared ? spacing.items[exists ? axis : 0] : drs_span_of("1"));
    }
    const drs_section *time = drs_document_section(&loader->document, DRS_SECTION_TIME);
    drs_name_add(loader, DRS_NAME_PARAMETER, drs_span_of("dt"), value_or(time, "dt", "1"));
}

static double positive_value(drs_loader *loader, const char *built_in, const char *hint)
{
    drs_name *name = drs_name_find(loader, drs_span_of(built_in));
    const double value = drs_formula_value(&loader->formulas, drs_name_value(loader, name, name->body)).real;
    if (!(value > 0 && isfinite(value)))
        drs_mistake(&loader->messages, name->body, "%s must be positive and finite, but it is %g%s", built_in, value,
                    hint);
    return loader->messages.failed ? 1 : value;
}

bool drs_read_periodic(drs_loader *loader, int axis)
{
    const drs_span periodic = value_or(drs_document_section(&loader->document, DRS_SECTION_GRID), "periodic", "none");
    int axes[DRS_AXES];
    const int count = drs_span_is_word(periodic, "none") ? 0 : drs_read_axis_names(loader, periodic, axes);
    for (int i = 0; i < count; i++)
        if (axes[i] == axis)
            return true;
    return false;
}

void drs_load_grid(drs_loader *loader)
{
    static const char *const precisions[] = {"single", "double", NULL};
    const drs_section *section = drs_document_section(&loader->document, DRS_SECTION_GRID);
    drs_grid *grid = &loader->problem->grid;
    grid->real =
        drs_read_keyword(loader, drs_section_value(section, "precision"), precisions, 1) ? DRS_FLOAT64 : DRS_FLOAT32;
    loader->problem->host->target.is_single = drs_is_single(loader);

    grid->size[1] = 1;
    grid->spacing[1] = 1;
    const drs_list origin = drs_read_axes_list(loader, value_or(section, "origin", "0"), true);
    const char *comma_hint = drs_comma_hint(drs_section_value(section, "spacing"));
    double cells = 1;
    for (int user_axis = 0; user_axis < grid->dimensions && user_axis < DRS_AXES; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        grid->size[axis] = (int64_t)positive_value(loader, size_names[user_axis], "");
        grid->spacing[axis] = positive_value(loader, spacing_names[user_axis], comma_hint);
        grid->origin[axis] = drs_read_real(loader, origin.items[user_axis]);
        cells *= (double)grid->size[axis];
        loader->formulas.index_bound = fmax(loader->formulas.index_bound, (double)grid->size[axis] + DRS_MAX_REACH);
    }
    if (cells > 0x1p50)
        drs_mistake(&loader->messages, drs_section_value(section, "size"),
                    "the grid has %.3g cells, more than the limit of 2^50", cells);

    for (int axis = 0; axis < DRS_AXES; axis++)
        grid->periodic[axis] = drs_read_periodic(loader, axis);
    drs_name *dt = drs_name_find(loader, drs_span_of("dt"));
    const int formula = drs_name_value(loader, dt, dt->body);
    loader->problem->dt_follows = loader->formulas.facts[formula].reads != 0;
    loader->problem->dt = loader->problem->dt_follows ? 0 : positive_value(loader, "dt", "");
}

void drs_load_steps(drs_loader *loader)
{
    const drs_section *section = drs_document_section(&loader->document, DRS_SECTION_TIME);
    const drs_span steps = drs_section_value(section, "steps");
    const drs_span end = drs_section_value(section, "end");
    static const char *const answers[] = {"no", "yes", "false", "true", NULL};
    loader->problem->allow_unstable =
        drs_read_keyword(loader, drs_section_value(section, "allow_unstable"), answers, 0) % 2;
    loader->problem->dt_place = drs_place(&loader->messages, drs_name_find(loader, drs_span_of("dt"))->body);
    if (steps.at && end.at) {
        drs_mistake(&loader->messages, end, "give 'steps' or 'end', not both");
    } else if (steps.at) {
        loader->problem->steps = drs_read_whole(loader, steps, 0, drs_max_steps);
    } else if (end.at && loader->problem->dt_follows) {
        loader->problem->has_end = true;
        loader->problem->end = drs_read_real(loader, end);
        if (loader->problem->end < 0)
            drs_mistake(&loader->messages, end, "the run starts at t = 0, so it cannot end at %g",
                        loader->problem->end);
    } else if (end.at) {
        loader->problem->has_end = true;
        loader->problem->end = drs_read_real(loader, end);
        const double count = drs_problem_end_step(loader->problem);
        if (count == 0 && loader->problem->end != 0)
            drs_mistake(&loader->messages, end,
                        "no step would be taken: the run lasts %g, but one step is dt = %g. Are both in the same unit?",
                        loader->problem->end, loader->problem->dt);
        else if (count >= 0 && count <= (double)drs_max_steps)
            loader->problem->steps = (int64_t)count;
        else
            drs_mistake(&loader->messages, end, "this makes %g steps, which is not from 0 to 2^53", count);
    } else {
        drs_mistake(&loader->messages, section->header,
                    "the number of steps is missing: give 'steps' or 'end' in [time], or --set time.steps=N");
    }
}
