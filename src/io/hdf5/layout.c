#include "io/hdf5/layout.h"

#include "base/memory.h"
#include "io/checkpoint/history.h"
#include "io/hdf5/sealed.h"
#include "model/axes.h"
#include "model/feedback.h"
#include "model/meaning.h"
#include "stencil/map.h"

#include <math.h>
#include <stdlib.h>

static const char MEANING[] = "meaning";

drs_h5_shape drs_layout_shape(const drs_grid *grid, const int64_t count[DRS_AXES])
{
    drs_h5_shape shape = {.rank = grid->dimensions};
    for (int user_axis = 0; user_axis < shape.rank; user_axis++)
        shape.size[shape.rank - 1 - user_axis] = (hsize_t)count[drs_axis_of(grid, user_axis)];
    return shape;
}

static void write_stagger(drs_h5 *file, const char *object, const drs_grid *grid, const double stagger[DRS_AXES])
{
    double cells[DRS_AXES];
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++)
        cells[user_axis] = stagger[drs_axis_of(grid, user_axis)];
    if (stagger[0] + stagger[1] + stagger[2] > 0)
        drs_h5_set(file, object, "stagger", H5T_NATIVE_DOUBLE, grid->dimensions, cells);
}

static void write_attributes(drs_h5 *file, const drs_problem *problem, const drs_layout_spec *spec)
{
    const drs_lattice *region = &spec->view->region;
    const drs_grid *grid = &problem->grid;
    double spacing[DRS_AXES], origin[DRS_AXES];
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        spacing[user_axis] = (double)region->stride[axis] * grid->spacing[axis];
        origin[user_axis] = drs_axis_position(grid, spec->view, axis, 0);
    }
    drs_h5_set(file, "/", "format_version", H5T_NATIVE_INT, 1, &(int){DRS_FORMAT_VERSION});
    drs_h5_set(file, "/", "step", H5T_NATIVE_INT64, 1, &spec->step);
    drs_h5_set(file, "/", "time", H5T_NATIVE_DOUBLE, 1, &(double){drs_problem_time(problem, spec->step)});
    const drs_time_base base = drs_problem_time_base(problem, spec->step);
    if (base.step > 0 || base.time != 0) {
        drs_h5_set(file, "/", "dt_since_step", H5T_NATIVE_INT64, 1, &base.step);
        drs_h5_set(file, "/", "dt_since_time", H5T_NATIVE_DOUBLE, 1, &base.time);
    }
    const drs_output *output = spec->output;
    if (output && output->interval == 0 && output->every > 0)
        drs_h5_set(file, "/", "every", H5T_NATIVE_INT64, 1, &output->every);
    if (output && output->interval > 0 && drs_output_is_on_the_way(problem, output, spec->step))
        drs_h5_set(file, "/", "interval", H5T_NATIVE_DOUBLE, 1, &output->interval);
    if (output && output->shows_objective)
        drs_h5_set(file, "/", "objective", H5T_NATIVE_DOUBLE, 1, problem->backward.objective_value);
    drs_h5_set(file, "/", "spacing", H5T_NATIVE_DOUBLE, grid->dimensions, spacing);
    drs_h5_set(file, "/", "origin", H5T_NATIVE_DOUBLE, grid->dimensions, origin);
    write_stagger(file, "/", grid, spec->view->stagger);
}

static void write_coordinates(drs_h5 *file, const drs_grid *grid, const drs_view *view, int axis)
{
    const int64_t count = view->region.count[axis];
    double *positions = drs_allocate((size_t)count, sizeof *positions);
    for (int64_t n = 0; n < count; n++)
        positions[n] = drs_axis_position(grid, view, axis, n);
    char *array = drs_format("/coordinates/%c", drs_axis_letter(grid, axis));
    drs_sealed_put(file, array, H5T_NATIVE_DOUBLE, (drs_h5_shape){1, {(hsize_t)count}}, positions);
    free(array);
    free(positions);
}

drs_layout_places drs_layout_places_create(const drs_problem *problem, const drs_view *view, bool is_confined)
{
    drs_layout_places places = {.firsts = drs_allocate((size_t)view->program.result_count, sizeof(int))};
    for (int result = 0; result < view->program.result_count; result++) {
        const drs_field *field = is_confined ? drs_confined_field(problem, view, result) : NULL;
        drs_box boxes[DRS_MOST_CONFINED_BOXES];
        places.firsts[result] = places.count;
        places.count += field ? drs_confined_boxes(&problem->grid, field, &view->region, boxes) : 1;
    }
    places.offsets = drs_allocate((size_t)places.count, sizeof *places.offsets);
    return places;
}

void drs_layout_places_release(drs_layout_places *places)
{
    free(places->offsets);
    free(places->firsts);
}

/* An array for each box, and one that shows them in their places. */
static void create_confined(drs_h5 *file, const char *array, const drs_grid *grid, const drs_field *field,
                            const drs_lattice *lattice, int64_t *offsets)
{
    drs_box boxes[DRS_MOST_CONFINED_BOXES];
    drs_h5_patch patches[DRS_MOST_CONFINED_BOXES];
    drs_arena names = {0};
    const int count = drs_confined_boxes(grid, field, lattice, boxes);
    if (!drs_h5_has(file, DRS_REGIONS_GROUP))
        drs_h5_create_group(file, DRS_REGIONS_GROUP);
    for (int n = 0; n < count; n++) {
        const int64_t extent[] = {drs_box_extent(&boxes[n], 0), drs_box_extent(&boxes[n], 1),
                                  drs_box_extent(&boxes[n], 2)};
        patches[n] = (drs_h5_patch){drs_arena_adopt(&names, drs_format(DRS_REGIONS_GROUP "/%s.%d", basename(array), n)),
                                    drs_layout_shape(grid, boxes[n].low), drs_layout_shape(grid, extent)};
        offsets[n] = drs_h5_create_array(file, patches[n].array, drs_h5_type(grid->real), patches[n].shape);
    }
    drs_h5_create_virtual(file, array, drs_h5_type(grid->real), drs_layout_shape(grid, lattice->count), patches, count);
    drs_arena_release(&names);
}

int drs_layout_read_boxes(drs_h5 *file, const char *array, const drs_grid *grid, drs_box boxes[DRS_MOST_CONFINED_BOXES])
{
    drs_h5_patch patches[DRS_MOST_CONFINED_BOXES];
    const int count = drs_h5_get_patches(file, array, patches, DRS_MOST_CONFINED_BOXES);
    for (int n = 0; n < drs_max(count, 1); n++) {
        boxes[n] = (drs_box){.high = {grid->size[0], grid->size[1], grid->size[2]}};
        for (int stated = 0; stated < grid->dimensions && count > 0; stated++) {
            const int axis = drs_axis_of(grid, grid->dimensions - 1 - stated);
            boxes[n].low[axis] = (int64_t)patches[n].corner.size[stated];
            boxes[n].high[axis] =
                drs_min(boxes[n].low[axis] + (int64_t)patches[n].shape.size[stated], grid->size[axis]);
        }
    }
    return (int)drs_max(count, 1);
}

/* With the padding of chunks. */
static int64_t count_values(const drs_problem *problem, const drs_layout_spec *spec, const drs_chunking *chunking)
{
    const drs_view *view = spec->view;
    const int64_t *count = view->region.count, padding = drs_chunking_cells(chunking) - count[0] * count[1] * count[2];
    int64_t values = spec->is_confined ? drs_confined_values(problem, view) : drs_view_values(view);
    for (int result = 0; result < view->program.result_count; result++)
        values += spec->is_confined && drs_confined_field(problem, view, result) ? 0 : padding;
    return values;
}

/* The first `count` multiples of `first`, of which those past `highest` count back from 0. */
static void write_wave_numbers(drs_h5 *file, const char *array, double first, int64_t count, int64_t highest)
{
    double *numbers = drs_allocate((size_t)count, sizeof *numbers);
    for (int64_t n = 0; n < count; n++)
        numbers[n] = (double)(n <= highest ? n : n - count) * first;
    drs_sealed_put(file, array, H5T_NATIVE_DOUBLE, (drs_h5_shape){1, {(hsize_t)count}}, numbers);
    free(numbers);
}

/* In NumPy's order. */
static void write_wave_vectors(drs_h5 *file, const drs_grid *grid)
{
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        const int64_t size = grid->size[axis];
        const char array[] = {'/', 'k', drs_axis_letter(grid, axis), '\0'};
        write_wave_numbers(file, array, 2 * M_PI / ((double)size * grid->spacing[axis]), axis ? size : size / 2 + 1,
                           axis ? (size - 1) / 2 : size);
    }
}

/* As h5py has it. Release with H5Tclose(). */
static hid_t complex_type(drs_h5 *file, drs_element real)
{
    DRS_H5_QUIETLY;
    const hid_t type = H5Tcreate(H5T_COMPOUND, 2 * drs_element_bytes(real));
    if (drs_h5_check(file, type) && drs_h5_check(file, H5Tinsert(type, "r", 0, drs_h5_type(real))))
        drs_h5_check(file, H5Tinsert(type, "i", drs_element_bytes(real), drs_h5_type(real)));
    return type;
}

static void create_spectra(drs_h5 *file, const drs_grid *grid, const drs_output *output, int64_t *offsets)
{
    const drs_spectrum *spectrum = output->spectrum;
    const hid_t pair = complex_type(file, grid->real);
    const int64_t *size = grid->size;
    const drs_h5_shape shape = spectrum->shells > 0
                                   ? (drs_h5_shape){1, {(hsize_t)spectrum->shells}}
                                   : drs_layout_shape(grid, (int64_t[]){size[0] / 2 + 1, size[1], size[2]});
    if (spectrum->shells > 0)
        write_wave_numbers(file, "/k", spectrum->first_k, spectrum->shells, spectrum->shells);
    else
        write_wave_vectors(file, grid);
    drs_h5_create_group(file, DRS_FIELDS_GROUP);
    for (int result = 0; result < spectrum->file.program.result_count; result++) {
        char *array = drs_format(DRS_FIELDS_GROUP "/%s", spectrum->file.names[result]);
        offsets[result] =
            drs_h5_create_array(file, array, spectrum->shells > 0 ? drs_h5_type(grid->real) : pair, shape);
        drs_h5_set(file, array, MEANING, H5T_NATIVE_UINT64, 1, &(uint64_t){drs_result_meaning(output, result)});
        free(array);
    }
    if (pair >= 0)
        H5Tclose(pair);
}

drs_status drs_layout_create(const char *path, const char *name, const drs_problem *problem,
                             const drs_layout_spec *spec, const drs_chunking *chunking, drs_layout_places *places,
                             drs_error *err)
{
    const drs_view *view = spec->view;
    const drs_grid *grid = &problem->grid;
    const int64_t *count = view->region.count;
    const int results = view->program.result_count;
    char *held = drs_feedback_save(problem, spec->step);
    const int64_t bytes = count_values(problem, spec, chunking) * (int64_t)drs_element_bytes(grid->real) +
                          (count[0] + count[1] + count[2]) * (int64_t)sizeof(double) +
                          (int64_t)(strlen(spec->history) + (held ? strlen(held) : 0));

    const bool has_boxes = places->count != results || count_values(problem, spec, chunking) < drs_view_values(view);
    drs_h5 file = drs_h5_extend(
        path, name, results + (has_boxes ? places->count + 1 : 0) + DRS_AXES + 1 + (held != NULL), bytes, err);
    write_attributes(&file, problem, spec);
    drs_sealed_put_text(&file, DRS_HISTORY_ARRAY, spec->history);
    if (held)
        drs_sealed_put_text(&file, DRS_HELD_ARRAY, held);
    free(held);
    if (spec->output && spec->output->spectrum) {
        create_spectra(&file, grid, spec->output, places->offsets);
        return drs_h5_close(&file);
    }
    drs_h5_create_group(&file, "/coordinates");
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++)
        write_coordinates(&file, grid, view, drs_axis_of(grid, user_axis));
    drs_h5_create_group(&file, DRS_FIELDS_GROUP);
    const hid_t type = drs_h5_type(grid->real);
    const drs_h5_shape shape = drs_layout_shape(grid, count);
    for (int result = 0; result < results; result++) {
        char *array = drs_format(DRS_FIELDS_GROUP "/%s", view->names[result]);
        int64_t *offsets = &places->offsets[places->firsts[result]];
        const drs_field *confined = spec->is_confined ? drs_confined_field(problem, view, result) : NULL;
        if (confined)
            create_confined(&file, array, grid, confined, &view->region, offsets);
        else
            *offsets = drs_chunking_is_whole(chunking)
                           ? drs_h5_create_array(&file, array, type, shape)
                           : drs_h5_create_chunked(&file, array, type, shape, drs_layout_shape(grid, chunking->chunk));
        if (spec->output)
            drs_h5_set(&file, array, MEANING, H5T_NATIVE_UINT64, 1,
                       &(uint64_t){drs_result_meaning(spec->output, result)});
        for (int field = 0; field < problem->field_count; field++)
            if (strcmp(problem->fields[field].name, view->names[result]) == 0)
                write_stagger(&file, array, grid, problem->fields[field].stagger);
        free(array);
    }
    return drs_h5_close(&file);
}

drs_contents drs_layout_contents(const drs_grid *grid, const drs_view *view)
{
    return (drs_contents){drs_layout_shape(grid, view->region.count), drs_element_bytes(grid->real), view->names,
                          view->program.result_count};
}

drs_header drs_layout_read_header(drs_h5 *file)
{
    drs_header header = {.step = -1};
    drs_h5_get(file, "/", "format_version", H5T_NATIVE_INT, 1, &header.version);
    if (header.version > DRS_FORMAT_VERSION)
        return header;
    drs_h5_get(file, "/", "step", H5T_NATIVE_INT64, 1, &header.step);
    drs_h5_get(file, "/", "time", H5T_NATIVE_DOUBLE, 1, &header.time);
    if (drs_h5_has_attribute(file, "/", "dt_since_step")) {
        drs_h5_get(file, "/", "dt_since_step", H5T_NATIVE_INT64, 1, &header.time_base.step);
        drs_h5_get(file, "/", "dt_since_time", H5T_NATIVE_DOUBLE, 1, &header.time_base.time);
    }
    if (drs_h5_has_attribute(file, "/", "every"))
        drs_h5_get(file, "/", "every", H5T_NATIVE_INT64, 1, &header.every);
    if (drs_h5_has_attribute(file, "/", "interval"))
        drs_h5_get(file, "/", "interval", H5T_NATIVE_DOUBLE, 1, &header.interval);
    return header;
}

bool drs_layout_means_the_same(drs_h5 *file, const drs_output *output)
{
    bool is_same = true;
    for (int result = 0; result < output->view.program.result_count && is_same; result++) {
        char *array = drs_format(DRS_FIELDS_GROUP "/%s", output->view.names[result]);
        uint64_t wanted = drs_result_meaning(output, result), found = wanted;
        if (drs_h5_has(file, array) && drs_h5_has_attribute(file, array, MEANING))
            drs_h5_get(file, array, MEANING, H5T_NATIVE_UINT64, 1, &found);
        is_same = found == wanted;
        free(array);
    }
    return is_same;
}

typedef struct {
    drs_arena arena;
    const char **names;
    int count;
} name_list;

static herr_t add_name(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)group, (void)link;
    name_list *list = context;
    list->names = drs_grow(list->names, (size_t)list->count, sizeof *list->names);
    list->names[list->count++] = drs_arena_adopt(&list->arena, drs_format("%s", name));
    return 0;
}

/* In any order of the fields. */
static bool are_same(const drs_contents *a, const drs_contents *b)
{
    drs_map names = {0};
    for (int i = 0; i < a->count; i++)
        drs_map_insert(&names, a->names[i], strlen(a->names[i]), i);
    int shared = 0;
    for (int i = 0; i < b->count; i++)
        shared += drs_map_get(&names, b->names[i], strlen(b->names[i])) != DRS_MAP_ABSENT;
    drs_map_release(&names);
    return shared == a->count && shared == b->count && a->real_bytes == b->real_bytes &&
           drs_h5_shapes_equal(a->shape, b->shape);
}

static const drs_contents *copy_of(drs_contents contents, drs_arena *arena)
{
    const char **names = drs_arena_allocate(arena, (size_t)contents.count, sizeof *names);
    for (int i = 0; i < contents.count; i++)
        names[i] = drs_arena_adopt(arena, drs_format("%s", contents.names[i]));
    drs_contents *copy = drs_arena_allocate(arena, 1, sizeof *copy);
    *copy = contents;
    copy->names = names;
    return copy;
}

const drs_contents *drs_layout_read_contents(drs_h5 *file, const drs_contents *usual, drs_arena *arena)
{
    DRS_H5_QUIETLY;
    name_list list = {0};
    drs_h5_check(file, H5Literate_by_name(file->id, DRS_FIELDS_GROUP, H5_INDEX_NAME, H5_ITER_INC, NULL, add_name, &list,
                                          H5P_DEFAULT));
    drs_contents found = {.names = list.names, .count = list.count};
    char *first = drs_format(DRS_FIELDS_GROUP "/%s", list.count ? list.names[0] : "");
    found.shape = drs_h5_get_shape(file, first, &found.real_bytes);
    const drs_contents *contents = are_same(&found, usual) ? usual : copy_of(found, arena);
    free(first);
    free(list.names);
    drs_arena_release(&list.arena);
    return contents;
}
