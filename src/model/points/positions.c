#include "model/points/positions.h"

#include "model/csv/csv.h"
#include "model/expression/names.h"
#include "model/read/values.h"
#include "model/sections/paths.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum {
    MAX_POINTS = DRS_CSV_MAX_ROWS, /* of all sources together, and of all receivers */
    MAX_SHARES = 1 << 26           /* likewise */
};

static const double on_cell = 1e-9;

static void read_position(drs_loader *loader, drs_span text, double *position)
{
    const drs_list list = drs_read_axes_list(loader, text, false);
    for (int axis = 0; axis < list.count; axis++)
        position[axis] = drs_read_real(loader, list.items[axis]);
}

static drs_positions read_line_of_points(drs_loader *loader, const drs_section *section)
{
    const int dimensions = loader->problem->grid.dimensions;
    drs_positions points = {.first = drs_section_require(&loader->messages, section, "from"),
                            .last = drs_section_require(&loader->messages, section, "to")};
    points.count = (int)drs_read_whole(loader, drs_section_require(&loader->messages, section, "count"), 1, MAX_POINTS);
    double from[DRS_AXES] = {0};
    double to[DRS_AXES] = {0};
    read_position(loader, points.first, from);
    read_position(loader, points.last, to);
    if (!drs_check_room(&loader->messages, section->header, points.count * (int64_t)sizeof from, "these points"))
        return (drs_positions){0};
    double *positions = drs_arena_allocate(loader->arena, points.count, dimensions * sizeof(double));
    for (int i = 0; i < points.count; i++)
        for (int axis = 0; axis < dimensions; axis++)
            positions[i * dimensions + axis] = i == 0 ? from[axis]
                                               : i == points.count - 1
                                                   ? to[axis]
                                                   : from[axis] + i * ((to[axis] - from[axis]) / (points.count - 1));
    points.positions = positions;
    return points;
}

static drs_positions read_points(drs_loader *loader, const drs_section *section, const drs_trace_file *traces,
                                 int64_t *total)
{
    const drs_span at = drs_section_value(section, "at");
    const drs_span file = drs_section_value(section, "points");
    const bool has_line = drs_section_value(section, "from").at || drs_section_value(section, "to").at ||
                          drs_section_value(section, "count").at;
    drs_positions points = {0};
    const drs_span signal = drs_section_value(section, section->kind == DRS_SECTION_SOURCE ? "signal" : "observed");
    const int ways = (at.at != NULL) + (file.at != NULL) + has_line;
    if (ways == 0 && traces->positions) {
        points = (drs_positions){
            .positions = traces->positions, .first = signal, .last = signal, .count = (int)traces->count};
    } else if (ways == 0 && traces->count > 0) {
        drs_mistake(&loader->messages, signal,
                    "%s: give the positions with 'at', 'points', or 'from', 'to' and 'count'", traces->no_position);
    } else if (ways != 1) {
        drs_mistake(&loader->messages, section->header,
                    "give the positions in exactly one way: 'at', 'points', or 'from', 'to' and 'count'");
    } else if (has_line) {
        points = read_line_of_points(loader, section);
    } else if (file.at) {
        const drs_csv_layout layout = {loader->problem->grid.dimensions, {{"x"}, {"y"}, {"z"}}};
        const char *path = drs_input_path(loader, drs_read_path(loader, file), file);
        const drs_csv csv = drs_csv_read(&loader->messages, path, file, &layout);
        points = (drs_positions){.positions = csv.values, .rows = csv.rows, .count = csv.row_count};
    } else {
        double *position = drs_arena_allocate(loader->arena, DRS_AXES, sizeof *position);
        read_position(loader, at, position);
        points = (drs_positions){.positions = position, .first = at, .last = at, .count = 1};
    }
    if (traces->count > 0 && traces->count != points.count)
        drs_mistake(&loader->messages, signal,
                    "each point reads its own trace, but the points number %d and this file's traces %" PRId64,
                    points.count, traces->count);
    *total += points.count;
    if (*total > MAX_POINTS)
        drs_mistake(&loader->messages, section->header, "more than the limit of %d points", MAX_POINTS);
    return points;
}

int drs_read_updated_field(drs_loader *loader, const drs_section *section)
{
    const drs_span name = drs_section_require(&loader->messages, section, "field");
    const int field = drs_field_named(loader, name);
    if (field >= 0 && !loader->problem->fields[field].updated)
        drs_mistake(&loader->messages, name, "'%.*s' is a coefficient and never changes: no line gives %.*s'",
                    DRS_SPAN(name), DRS_SPAN(name));
    return loader->messages.failed ? DRS_NO_FIELD : field;
}

drs_positions drs_read_positions(drs_loader *loader, const drs_section *section, int field, const double *stagger,
                                 const drs_trace_file *traces, int64_t *total)
{
    static const char *const kinds[] = {"linear", "sinc", NULL};
    drs_positions points = read_points(loader, section, traces, total);
    points.field = field;
    points.stagger = stagger;
    points.is_sinc = drs_read_keyword(loader, drs_section_value(section, "interpolation"), kinds, 0);
    return loader->messages.failed ? (drs_positions){0} : points;
}

static drs_span text_of(const drs_positions *points, int point)
{
    return points->rows ? points->rows[point] : point ? points->last : points->first;
}

/* The position in the field's cells, on one if it is that close to it. It lies among those or among the grid's. */
static double cell_coordinate(drs_loader *loader, const drs_positions *points, int point, int user_axis)
{
    const drs_grid *grid = &loader->problem->grid;
    const int axis = drs_axis_of(grid, user_axis);
    const double position = points->positions[point * grid->dimensions + user_axis];
    const double stagger = points->stagger[axis];
    const double last = (double)grid->size[axis] - 1;
    double cells = (position - grid->origin[axis]) / grid->spacing[axis] - stagger;
    /* Map coordinates are rounded more coarsely than on_cell before they get here. */
    const double largest = fabs(grid->origin[axis]) + fmax(last * grid->spacing[axis], fabs(position));
    const double slack = on_cell + 2 * DBL_EPSILON * largest / grid->spacing[axis];
    if (fabs(cells - round(cells)) <= slack)
        cells = round(cells);
    if (grid->periodic[axis] ? fabs(cells) < 0x1p52 : cells >= -stagger - slack && cells <= last)
        return cells;
    drs_mistake(&loader->messages, text_of(points, point),
                "point %d is outside the grid: %c = %.15g, but the cells lie from %.15g to %.15g", point + 1,
                'x' + user_axis, position, grid->origin[axis],
                grid->origin[axis] + (last + stagger) * grid->spacing[axis]);
    return 0;
}

void drs_check_reach(drs_loader *loader, const drs_positions *points, int point, int number, int axis, int64_t first,
                     int64_t end)
{
    const drs_grid *grid = &loader->problem->grid;
    const drs_field *field = &loader->problem->fields[number];
    const int64_t outside[2] = {-first, end - grid->size[axis]};
    for (int side = 0; side < 2 && !grid->periodic[axis]; side++) {
        const drs_rule rule = field->faces[axis][side].rule;
        const char letter = drs_axis_letter(grid, axis);
        if (outside[side] > 0 && rule == DRS_RULE_NONE)
            drs_mistake(&loader->messages, text_of(points, point),
                        "point %d reaches past the %s %c face, where '%s' has no rule: add a boundary to [field %s]",
                        point + 1, side ? "high" : "low", letter, field->name, field->name);
        else if (outside[side] > 0 && field->faces[axis][side].is_spelt_out)
            drs_mistake(&loader->messages, text_of(points, point),
                        "point %d reaches past the %s %c face, where the rule of '%s' reads a coefficient or has a "
                        "varying A: move the point inwards, or use interpolation = linear",
                        point + 1, side ? "high" : "low", letter, field->name);
        else if (outside[side] > 0 && drs_rule_depth(rule, outside[side]) >= grid->size[axis])
            drs_mistake(&loader->messages, text_of(points, point),
                        "point %d reaches %" PRId64 " cells past a face, and the %c axis is too short to mirror them",
                        point + 1, outside[side], letter);
    }
}

drs_footprint drs_footprint_of(drs_loader *loader, const drs_positions *points, int point)
{
    const drs_grid *grid = &loader->problem->grid;
    drs_footprint footprint = {.axes[1] = drs_line_weights_at(0, false)}; /* for a 2D grid */
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        footprint.axes[axis] = drs_line_weights_at(cell_coordinate(loader, points, point, user_axis), points->is_sinc);
        const drs_line_weights *line = &footprint.axes[axis];
        if (points->field != DRS_NO_FIELD)
            drs_check_reach(loader, points, point, points->field, axis, line->first, line->first + line->count);
    }
    return footprint;
}

int64_t drs_count_shares(drs_loader *loader, const drs_positions *points)
{
    int64_t count = 0;
    for (int point = 0; point < points->count && !loader->messages.failed; point++) {
        int64_t shares = 1;
        for (int user_axis = 0; user_axis < loader->problem->grid.dimensions; user_axis++)
            shares *= drs_line_count_at(cell_coordinate(loader, points, point, user_axis), points->is_sinc);
        count += shares;
    }
    return count;
}

bool drs_check_shares(drs_loader *loader, const drs_section *section, int64_t total, int64_t bytes)
{
    if (total > MAX_SHARES)
        drs_mistake(&loader->messages, section->header, "the points have more than the limit of %d weights",
                    MAX_SHARES);
    return drs_check_room(&loader->messages, section->header, bytes, "these points");
}

const char *drs_describe_weights(drs_loader *loader, const drs_positions *points)
{
    const drs_grid *grid = &loader->problem->grid;
    drs_text text;
    FILE *out = drs_text_open(&text);
    fputs(points->is_sinc ? " sinc" : "", out);
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (points->stagger[axis] != 0)
            fprintf(out, " stagger-%c", drs_axis_letter(grid, axis));
    return drs_arena_adopt(loader->arena, drs_text_close(&text));
}
