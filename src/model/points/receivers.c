/* [receivers NAME]: what they read, when, and where it goes. */
#include "model/expression/expression.h"
#include "model/expression/names.h"
#include "model/points/gather.h"
#include "model/points/observed.h"
#include "model/points/sampled_helper.h"
#include "model/read/values.h"
#include "model/sections/paths.h"

#include <inttypes.h>

static double read_sample_interval(drs_loader *loader, const drs_section *section)
{
    const drs_span text = drs_section_value(section, "interval");
    if (!text.at)
        return 0;
    const double interval = drs_read_real(loader, text), dt = loader->problem->dt;
    const double span = loader->problem->has_end ? loader->problem->end : (double)loader->problem->steps * dt;
    if (drs_section_value(section, "every").at)
        drs_mistake(&loader->messages, text, "give 'every' or 'interval', not both");
    if (loader->problem->dt_follows && !(interval > 0))
        drs_mistake(&loader->messages, text, "the interval must be positive");
    if (interval * DRS_MOST_SAMPLES_PER_STEP < dt)
        drs_mistake(&loader->messages, text, "the interval is %g, but it must be at least dt / %d = %g", interval,
                    DRS_MOST_SAMPLES_PER_STEP, dt / DRS_MOST_SAMPLES_PER_STEP);
    if (interval > span + dt / 2 && span > 0)
        drs_mistake(&loader->messages, text,
                    "the interval is %g, but the run lasts only %g. Are both in the same unit?", interval, span);
    return interval;
}

/* Returns whether the section names a helper. */
static bool lower_helper(drs_loader *loader, drs_span name, drs_view *view, uint64_t *meaning)
{
    const drs_name *known = drs_name_find(loader, name);
    if (!known || known->kind != DRS_NAME_HELPER)
        return false;
    const int formula = drs_parse_expression(loader, name, &(drs_scope){.kind = DRS_SCOPE_VIEW});
    *meaning = drs_shown_meanings(loader, &formula, NULL, 1, NULL);
    *view = drs_lower_view(loader, &formula, 1, name);
    bool changes = false;
    for (const drs_array *array = view->program.arrays; array < view->program.arrays + view->program.array_count;
         array++)
        changes |= array->field != DRS_NO_FIELD && loader->problem->fields[array->field].updated;
    if (!changes)
        drs_mistake(&loader->messages, name, "'%.*s' reads no updated field, so there is nothing to record",
                    DRS_SPAN(name));
    return true;
}

static void place_receivers(drs_loader *loader, const drs_section *section, drs_probe_set *set, drs_receivers *group)
{
    const drs_grid *grid = &loader->problem->grid;
    const drs_span name = drs_section_require(&loader->messages, section, "field");
    drs_view view = {0};
    uint64_t meaning = 0;
    const bool is_helper = name.at && lower_helper(loader, name, &view, &meaning);
    group->field = is_helper ? DRS_NO_FIELD : drs_read_updated_field(loader, section);
    if (loader->messages.failed)
        return;
    const double *stagger = is_helper ? view.stagger : loader->problem->fields[group->field].stagger;
    const drs_trace_file observed = drs_read_observed(loader, section);
    const drs_positions points =
        drs_read_positions(loader, section, group->field, stagger, &observed, &set->point_count);
    const int64_t shares = drs_count_shares(loader, &points);
    const int64_t probe_bytes = DRS_PROBE_BYTES * drs_min(shares, drs_grid_cells(grid));
    const int64_t list_bytes = shares * (int64_t)(sizeof(int64_t) + sizeof(double));
    set->share_count += shares;
    if (!drs_check_shares(loader, section, set->share_count,
                          points.count * (int64_t)sizeof(drs_receiver) + list_bytes + probe_bytes))
        return;

    drs_receiver *receivers = drs_arena_allocate(loader->arena, points.count, sizeof *receivers);
    if (is_helper)
        group->helper = drs_sample_helper(loader, section, &view.program, &points, set, receivers);
    for (int point = 0; point < points.count; point++) {
        if (!is_helper) {
            const drs_footprint footprint = drs_footprint_of(loader, &points, point);
            if (loader->messages.failed)
                return;
            receivers[point] = drs_probe_footprint(loader, group->field, &footprint, set);
        }
        for (int axis = 0; axis < grid->dimensions; axis++)
            receivers[point].position[drs_axis_of(grid, axis)] = points.positions[point * grid->dimensions + axis];
    }
    group->quantity = drs_span_copy(loader->arena, name);
    group->points = receivers;
    group->point_count = points.count;
    if (observed.count > 0)
        group->observed = drs_observed_create(loader, section, group, &observed);
    group->sampling = drs_describe_weights(loader, &points);
    if (is_helper)
        group->sampling = drs_arena_adopt(loader->arena, drs_format("%s helper=%016" PRIx64, group->sampling, meaning));
}

static drs_receivers read_receivers(drs_loader *loader, const drs_section *section, drs_probe_set *set)
{
    const drs_span file = drs_section_value(section, "file");
    drs_receivers group = {.sampling = "",
                           .name = drs_span_copy(loader->arena, drs_section_title(section)),
                           .every = drs_read_interval(loader, section, "every", 1),
                           .interval = read_sample_interval(loader, section)};
    const char *path =
        file.at ? drs_read_path(loader, file) : drs_arena_adopt(loader->arena, drs_format("%s.h5", group.name));
    group.file = drs_output_path(loader, (drs_file_use){.path = path, .where = file.at ? file : section->header});

    place_receivers(loader, section, set, &group);
    if (loader->messages.failed)
        return group;
    if (group.interval > 0)
        group.sampling =
            drs_arena_adopt(loader->arena, drs_format("%s interval=%.15g", group.sampling, group.interval));
    group.sampling += group.sampling[0] == ' ';
    if (drs_path_is_segy(group.file))
        group.gather = drs_describe_gather(loader, section, &group);
    return group;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

void drs_load_receivers(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    const int count = drs_document_count(&loader->document, DRS_SECTION_RECEIVERS);
    drs_receivers *groups = drs_arena_allocate(loader->arena, count, sizeof *groups);
    problem->host->lookups.misfits = drs_arena_allocate(loader->arena, count, sizeof(double *));
    drs_probe_set set = {0};
    for (int i = 0; i < loader->document.section_count; i++) {
        if (loader->document.sections[i].kind != DRS_SECTION_RECEIVERS)
            continue;
        groups[problem->receivers_count] = read_receivers(loader, &loader->document.sections[i], &set);
        problem->probe_every = common_divisor(problem->probe_every, groups[problem->receivers_count++].every);
    }
    problem->receivers = groups;
    drs_probe_set_finish(loader, &set);
}
