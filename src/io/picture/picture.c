#include "io/picture/picture.h"

#include "base/memory.h"
#include "io/disk/files.h"
#include "io/picture/canvas.h"
#include "model/axes.h"
#include "model/meaning.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHADES = 511, /* odd, so that zero has a shade of its own */
    LONG_SIDE_AT_LEAST = 400,
    SIDE_AT_LEAST = 48,
    SIDE_AT_MOST = 4096,
    BAR_HEIGHT_AT_LEAST = 160,
    TICKS = 5,
    LABEL_CHARACTERS = 12 /* longer labels are printed at half the size */
};

/* Values count as signed when both signs reach this share of the largest magnitude. Less is an undershoot. */
static const double SIGNED_SHARE = 0.02;
static const drs_colour BLACK = {0, 0, 0}, NOT_A_NUMBER = {128, 128, 128};

typedef struct {
    const drs_grid *grid;
    const drs_view *view;
    int fd;
    int axes[2]; /* across and up */
    int64_t count[2];
    void *row;

    double low, high;
    drs_colour shades[SHADES];

    drs_canvas canvas;
    int scale;              /* of the font */
    int left, top, size[2]; /* of the plane, in pixels */
    int bar_left, bar_height;
} figure;

static void choose_axes(figure *fig)
{
    const int64_t *count = fig->view->region.count;
    int flat = 0;
    if (fig->grid->dimensions == 3 && count[2] == 1)
        flat = 2;
    else if (count[1] == 1)
        flat = 1;
    fig->axes[0] = flat == 0 ? 1 : 0;
    fig->axes[1] = flat == 2 ? 1 : 2;
    for (int side = 0; side < 2; side++)
        fig->count[side] = count[fig->axes[side]];
}

static bool load_row(const figure *fig, int64_t row)
{
    const int64_t bytes = fig->count[0] * (int64_t)drs_element_bytes(fig->grid->real);
    return drs_file_read(fig->fd, fig->row, bytes, row * bytes);
}

static bool find_range(figure *fig)
{
    fig->low = INFINITY;
    fig->high = -INFINITY;
    for (int64_t row = 0; row < fig->count[1]; row++) {
        if (!load_row(fig, row))
            return false;
        for (int64_t column = 0; column < fig->count[0]; column++) {
            const double value = drs_element_at(fig->grid->real, fig->row, column);
            fig->low = isfinite(value) && value < fig->low ? value : fig->low;
            fig->high = isfinite(value) && value > fig->high ? value : fig->high;
        }
    }
    if (fig->low > fig->high)
        fig->low = fig->high = 0;
    return true;
}

static double value_at(const figure *fig, double share)
{
    return fig->low * (1 - share) + fig->high * share;
}

static void choose_shades(figure *fig, bool is_range_fixed)
{
    if (fig->low == fig->high) {
        const double margin = fig->low == 0 ? 1 : fabs(fig->low) / 2;
        fig->low -= margin;
        fig->high += margin;
    }
    const double largest = fmax(-fig->low, fig->high);
    const bool is_signed = fmin(-fig->low, fig->high) > SIGNED_SHARE * largest;
    if (is_signed && !is_range_fixed) {
        fig->low = -largest;
        fig->high = largest;
    }
    for (int shade = 0; shade < SHADES; shade++) {
        const double share = shade / (SHADES - 1.0);
        fig->shades[shade] =
            is_signed ? drs_colour_diverging(value_at(fig, share) / largest) : drs_colour_sequential(share);
    }
}

static drs_colour colour_of(const figure *fig, double value)
{
    const double share = (value - fig->low) / (fig->high - fig->low);
    return isnan(share) ? NOT_A_NUMBER : fig->shades[lround(fmin(fmax(share, 0), 1) * (SHADES - 1))];
}

/* Lengths are true to scale, and square cells become a whole number of pixels unless there are too many. */
static void choose_size(figure *fig)
{
    double pitch[2], pixels[2];
    for (int side = 0; side < 2; side++)
        pitch[side] = fabs(fig->grid->spacing[fig->axes[side]]) * (double)fig->view->region.stride[fig->axes[side]];
    for (int side = 0; side < 2; side++)
        pixels[side] = (double)fig->count[side] * pitch[side] / fmin(pitch[0], pitch[1]);
    const double longest = fmax(pixels[0], pixels[1]);
    const double zoom = fmin(ceil(LONG_SIDE_AT_LEAST / longest), SIDE_AT_MOST / longest);
    for (int side = 0; side < 2; side++)
        fig->size[side] = (int)fmax(round(pixels[side] * zoom), SIDE_AT_LEAST);
    fig->scale = 2 + (int)(longest * zoom / 1200);
}

static int text_width(const figure *fig, size_t characters)
{
    return (int)characters * DRS_GLYPH_ADVANCE * fig->scale;
}

static int line_height(const figure *fig)
{
    return 2 * DRS_GLYPH_HEIGHT * fig->scale;
}

typedef struct {
    char text[32];
} label;

static label format_number(double value, int digits)
{
    label result;
    snprintf(result.text, sizeof result.text, "%.*g", digits, value + 0.0); /* the sum turns -0 into 0 */
    return result;
}

static label position_label(const figure *fig, int side, bool is_last)
{
    const int64_t n = is_last ? fig->count[side] - 1 : 0;
    return format_number(drs_axis_position(fig->grid, fig->view, fig->axes[side], n), 5);
}

/* Enough digits to tell the ticks apart. */
static int tick_digits(const figure *fig)
{
    const double lost = log10(fmax(fabs(fig->low), fabs(fig->high)) / (fig->high - fig->low));
    return 4 + (int)fmin(fmax(lost, 0), 13);
}

static void lay_out(figure *fig)
{
    choose_axes(fig);
    choose_size(fig);
    const size_t first = strlen(position_label(fig, 1, false).text), last = strlen(position_label(fig, 1, true).text);
    fig->left = text_width(fig, (first > last ? first : last) + 2);
    fig->top = 3 * line_height(fig) / 2;
    fig->bar_left = fig->left + fig->size[0] + text_width(fig, 2);
    fig->bar_height = (int)drs_max(fig->size[1], BAR_HEIGHT_AT_LEAST);
    /* The size must not depend on the values, or the pictures would not make a film. */
    fig->canvas.width = (int)drs_max(fig->bar_left + text_width(fig, LABEL_CHARACTERS + 3), text_width(fig, 48));
    fig->canvas.height = fig->top + fig->bar_height + 3 * line_height(fig) / 2;
}

int64_t drs_picture_bytes(const drs_problem *problem, const drs_output *output)
{
    figure fig = {.grid = &problem->grid, .view = drs_output_file_view(output)};
    lay_out(&fig);
    return (int64_t)fig.canvas.width * fig.canvas.height * (int64_t)sizeof(drs_colour);
}

static bool draw_plane(const figure *fig)
{
    drs_canvas_fill(&fig->canvas, fig->left - 1, fig->top - 1, fig->size[0] + 2, fig->size[1] + 2, BLACK);
    for (int64_t y = 0; y < fig->size[1]; y++) {
        if (!load_row(fig, (2 * y + 1) * fig->count[1] / (2L * fig->size[1])))
            return false;
        drs_colour *pixels = fig->canvas.pixels + (fig->top + fig->size[1] - 1 - y) * fig->canvas.width + fig->left;
        for (int64_t x = 0; x < fig->size[0]; x++) {
            const int64_t column = (2 * x + 1) * fig->count[0] / (2L * fig->size[0]);
            pixels[x] = colour_of(fig, drs_element_at(fig->grid->real, fig->row, column));
        }
    }
    return true;
}

static void print_right_aligned(const figure *fig, int right, int y, const char *text)
{
    drs_canvas_print(&fig->canvas, right - text_width(fig, strlen(text)), y, fig->scale, text);
}

static void draw_axes(const figure *fig)
{
    const int glyph = DRS_GLYPH_HEIGHT * fig->scale, bottom = fig->top + fig->size[1], below = bottom + glyph / 2;
    const int beside = fig->left - text_width(fig, 1) / 2;
    const char across[] = {drs_axis_letter(fig->grid, fig->axes[0]), '\0'};
    const char up[] = {drs_axis_letter(fig->grid, fig->axes[1]), '\0'};
    const label first = position_label(fig, 0, false), last = position_label(fig, 0, true);
    if (text_width(fig, 2 * (size_t)drs_max((int64_t)strlen(first.text), (int64_t)strlen(last.text)) + 3) <=
        fig->size[0]) {
        drs_canvas_print(&fig->canvas, fig->left, below, fig->scale, first.text);
        print_right_aligned(fig, fig->left + fig->size[0], below, last.text);
    }
    print_right_aligned(fig, fig->left + (fig->size[0] + text_width(fig, 1)) / 2, below, across);
    print_right_aligned(fig, beside, bottom - glyph, position_label(fig, 1, false).text);
    print_right_aligned(fig, beside, fig->top, position_label(fig, 1, true).text);
    print_right_aligned(fig, beside, fig->top + (fig->size[1] - glyph) / 2, up);
}

static void draw_bar(const figure *fig)
{
    const int width = text_width(fig, 2), last = fig->bar_height - 1, right = fig->bar_left + width;
    drs_canvas_fill(&fig->canvas, fig->bar_left - 1, fig->top - 1, width + 2, fig->bar_height + 2, BLACK);
    for (int y = 0; y <= last; y++)
        drs_canvas_fill(&fig->canvas, fig->bar_left, fig->top + last - y, width, 1,
                        fig->shades[y * (SHADES - 1) / last]);

    label labels[TICKS];
    int scale = fig->scale;
    for (int tick = 0; tick < TICKS; tick++) {
        labels[tick] = format_number(value_at(fig, tick / (TICKS - 1.0)), tick_digits(fig));
        if (strlen(labels[tick].text) > LABEL_CHARACTERS)
            scale = fig->scale / 2;
    }
    for (int tick = 0; tick < TICKS; tick++) {
        const int y = fig->top + last - tick * last / (TICKS - 1);
        drs_canvas_fill(&fig->canvas, right, y, 2 * fig->scale, 1, BLACK);
        drs_canvas_print(&fig->canvas, right + 4 * fig->scale, y - DRS_GLYPH_HEIGHT * scale / 2, scale,
                         labels[tick].text);
    }
}

static label meaning_of(const drs_output *output)
{
    label meaning;
    snprintf(meaning.text, sizeof meaning.text, "%016" PRIx64, drs_result_meaning(output, 0));
    return meaning;
}

bool drs_picture_means_the_same(const char *path, const drs_output *output)
{
    return !drs_canvas_has_other_label(path, meaning_of(output).text);
}

static bool draw(figure *fig, const drs_output *output, const char *title, const char *path)
{
    if (!output->has_range && !find_range(fig))
        return false;
    choose_shades(fig, output->has_range);
    fig->canvas = drs_canvas_create(fig->canvas.width, fig->canvas.height);
    if (!fig->canvas.pixels)
        return false;
    drs_canvas_print(&fig->canvas, text_width(fig, 1), line_height(fig) / 3, fig->scale, title);
    draw_axes(fig);
    draw_bar(fig);
    return draw_plane(fig) && drs_canvas_save(&fig->canvas, meaning_of(output).text, path);
}

bool drs_picture_draw(const drs_problem *problem, const drs_output *output, int64_t step, const char *values_path,
                      const char *path)
{
    figure fig = {.grid = &problem->grid,
                  .view = drs_output_file_view(output),
                  .fd = open(values_path, O_RDONLY | O_CLOEXEC),
                  .low = output->range[0],
                  .high = output->range[1]};
    if (fig.fd < 0)
        return false;
    lay_out(&fig);
    fig.row = drs_allocate((size_t)fig.count[0], drs_element_bytes(fig.grid->real));
    char *title =
        drs_format("%s   step %" PRId64 "   t = %.6g", output->view.names[0], step, drs_problem_time(problem, step));
    const bool is_drawn = draw(&fig, output, title, path);
    free(title);
    free(fig.row);
    free(fig.canvas.pixels);
    return drs_file_close(fig.fd, is_drawn);
}
