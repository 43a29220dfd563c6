/* An image in memory, with rectangles, text in a built-in font, and PNG output. y grows downwards. */
#ifndef DRS_IO_PICTURE_CANVAS_H
#define DRS_IO_PICTURE_CANVAS_H

#include "io/picture/colour.h"

#include <stdbool.h>

enum {
    DRS_GLYPH_ADVANCE = 6,
    DRS_GLYPH_HEIGHT = 7 /* above the baseline; descenders take one more row */
};

typedef struct {
    int width, height;
    drs_colour *pixels; /* release with free() */
} drs_canvas;

/* All white. Without enough memory, `pixels` is NULL and errno is set. */
drs_canvas drs_canvas_create(int width, int height);

/* What lies outside the canvas is clipped. */
void drs_canvas_fill(const drs_canvas *canvas, int x, int y, int width, int height, drs_colour colour);

/* In black, with dots of `scale` pixels, and the top left corner at x and y. Has letters, digits and _ . + - = , */
void drs_canvas_print(const drs_canvas *canvas, int x, int y, int scale, const char *text);

/* The label goes into a text chunk. Sets errno on failure. */
bool drs_canvas_save(const drs_canvas *canvas, const char *label, const char *path);
/* False for a file without a label. */
bool drs_canvas_has_other_label(const char *path, const char *label);

#endif
