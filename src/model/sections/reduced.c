#include "model/sections/reduced.h"

#include "model/read/values.h"

#include <xxhash.h>

enum {
    /* The sums of an output take at most this, which holds 1024^2 floats or 512^2 doubles, and this part of a budget.
     */
    MOST_SUM_BYTES = 144 << 20,
    BUDGET_PART = 4,
    LEAST_FUSED_CELLS = 16 /* for each value of the file: the host adds fewer sooner than it merges a tally */
};

static bool is_reduced(const drs_section *output)
{
    return drs_section_value(output, "sum").at || drs_section_value(output, "mean").at;
}

static bool only_reduces(const drs_document *document)
{
    bool has_any = false;
    for (const drs_section *section = document->sections; section < document->sections + document->section_count;
         section++) {
        const bool reduces =
            section->kind == DRS_SECTION_SPECTRUM || (section->kind == DRS_SECTION_OUTPUT && is_reduced(section));
        if (drs_section_is_output(section->kind) && !(reduces && drs_section_value(section, "fields").at))
            return false;
        if (section->kind == DRS_SECTION_GRADIENT)
            return false;
        has_any |= reduces;
        for (int i = 0; i < section->entry_count; i++)
            if (drs_span_ends_with(section->entries[i].key, "'"))
                return false;
    }
    return has_any;
}

void drs_add_idle_field(drs_loader *loader)
{
    static const char text[] =
        "[field idle_state]\nregion.x = 0\nregion.y = 0\n[equations]\nidle_state' = idle_state\n";
    loader->problem->only_reduces = only_reduces(&loader->document);
    if (!loader->problem->only_reduces)
        return;
    for (int i = 0; i < loader->document.section_count; i++) {
        const drs_section *section = &loader->document.sections[i];
        if (section->kind == DRS_SECTION_FIELD && drs_span_is(section->name, "idle_state"))
            drs_mistake(&loader->messages, section->name, "a run of reductions alone needs this name: choose another");
    }
    drs_document_read(&loader->document, "added for a run of reductions alone", text, DRS_FROM_ELSEWHERE, NULL, NULL);
}

/* Clears `keeps` for the axes that the key names. Returns how many points lie along them. */
static double read_axes(drs_loader *loader, const drs_section *section, const char *key, drs_view *view)
{
    const drs_span text = drs_section_value(section, key);
    int axes[DRS_AXES];
    const int count = drs_read_axis_names(loader, text, axes);
    if (text.at && count == 0)
        drs_mistake(&loader->messages, text, "name the axes, as in %s = x y", key);
    double points = 1;
    for (int i = 0; i < count; i++) {
        if (!view->keeps[axes[i]])
            drs_mistake(&loader->messages, text, "an axis cannot be in both 'sum' and 'mean'");
        view->keeps[axes[i]] = false;
        points *= (double)view->region.count[axes[i]];
    }
    return points;
}

/* A reduction's kernel takes every cell of a box. */
static bool suits_kernel(const drs_view *view, double points)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (view->region.stride[axis] > 1)
            return false;
    return points >= LEAST_FUSED_CELLS;
}

void drs_read_reduction(drs_loader *loader, const drs_section *section, drs_output *output)
{
    if (!is_reduced(section))
        return;
    drs_view *view = &output->view, *reduced = drs_arena_allocate(loader->arena, 1, sizeof *reduced);
    *reduced = *view;
    view->keeps[0] = view->keeps[1] = view->keeps[2] = true;
    const double summed = read_axes(loader, section, "sum", view);
    output->divisor = read_axes(loader, section, "mean", view);
    for (int axis = 0; axis < DRS_AXES; axis++)
        reduced->region.count[axis] = view->keeps[axis] ? view->region.count[axis] : 1;
    view->is_reduced = suits_kernel(view, summed * output->divisor);
    output->reduced = reduced;
    output->meaning = XXH3_64bits_withSeed(view->keeps, sizeof view->keeps, output->meaning);
    output->meaning = XXH3_64bits_withSeed(&output->divisor, sizeof output->divisor, output->meaning);
}

int64_t drs_reduced_most_points(const drs_problem *problem, const drs_output *output)
{
    const int64_t budget = problem->machine.host_memory_bytes;
    const int64_t bytes = budget > 0 ? drs_min(budget / BUDGET_PART, MOST_SUM_BYTES) : MOST_SUM_BYTES;
    const int64_t words = drs_totals_words(problem->grid.real) * output->view.program.result_count;
    return drs_max(bytes / (words * (int64_t)sizeof(int64_t)), 1);
}

bool drs_output_needs_halt(const drs_problem *problem, const drs_output *output)
{
    return output->spectrum ||
           (output->reduced && drs_reduced_points(output) > drs_reduced_most_points(problem, output));
}

/* The number of a point's first sum. */
static int64_t first_sum(const drs_reduced_piece *piece, const drs_view *view, const int64_t point[DRS_AXES])
{
    int64_t place = 0;
    for (int axis = DRS_AXES - 1; axis >= 0; axis--)
        if (view->keeps[axis])
            place = place * drs_box_extent(&piece->points, axis) + point[axis] - piece->points.low[axis];
    return place * view->program.result_count;
}

void drs_reduced_add(const drs_reduced_piece *piece, const drs_view *view, const drs_box *points, const void *values)
{
    const int results = view->program.result_count;
    const drs_box part = drs_box_intersect(points, &piece->points);
    const int64_t width = drs_box_extent(&part, 0), step = view->keeps[0] ? results : 0;
    for (int result = 0; result < results; result++)
        for (int64_t z = part.low[2]; z < part.high[2]; z++)
            for (int64_t y = part.low[1]; y < part.high[1]; y++) {
                const int64_t plane = result * drs_box_extent(points, 2) + z - points->low[2];
                const int64_t row = plane * drs_box_extent(points, 1) + y - points->low[1];
                const int64_t from = row * drs_box_extent(points, 0) + part.low[0] - points->low[0];
                const int64_t to = first_sum(piece, view, (int64_t[]){part.low[0], y, z}) + result;
                for (int64_t i = 0; i < width; i++)
                    drs_totals_add(piece->sums, to + i * step, drs_element_at(piece->sums.real, values, from + i));
            }
}

void drs_reduced_merge(const drs_reduced_piece *piece, const drs_view *view, const drs_box *points,
                       const drs_tally *tallies)
{
    const drs_box kept = drs_view_kept_points(view, points);
    const int64_t row = drs_box_extent(&kept, 0) * view->program.result_count;
    for (int64_t z = kept.low[2]; z < kept.high[2]; z++)
        for (int64_t y = kept.low[1]; y < kept.high[1]; y++) {
            const int64_t to = first_sum(piece, view, (int64_t[]){kept.low[0], y, z});
            for (int64_t i = 0; i < row; i++)
                drs_totals_merge(piece->sums, to + i, tallies++);
        }
}

void drs_reduced_values(const drs_reduced_piece *piece, const drs_output *output, int result, void *values)
{
    const int results = output->view.program.result_count;
    const drs_box kept = drs_view_kept_points(&output->view, &piece->points);
    const int64_t count = drs_box_cells(&kept);
    for (int64_t point = 0; point < count; point++)
        drs_real_set(piece->sums.real, values, point,
                     drs_totals_round(piece->sums, point * results + result) / output->divisor);
}
