#include "io/picture/canvas.h"

#include "base/box.h"
#include "io/disk/files.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

/* Each strip draws its characters side by side. */
static const struct {
    const char *characters, *rows[DRS_GLYPH_HEIGHT + 1];
} FONT[] = {
    {"0123456789_.+-=,A",
     {
         " ###    #    ###  ####  #  #  #####  ###  #####  ###   ###                                       ### ",
         "#   #  ##   #   #     # #  #  #     #         # #   # #   #               #                     #   #",
         "#   # # #       #     # #  #  #     #        #  #   # #   #               #         #####       #   #",
         "# # #   #     ##   ###  ##### ####  ####     #   ###   ####             #####  ####             #####",
         "#   #   #    #        #    #      # #   #   #   #   #     #               #         #####       #   #",
         "#   #   #   #         #    #      # #   #   #   #   #     #               #                     #   #",
         " ###  ##### ##### ####     #  ####   ###    #    ###   ###          #                       #   #   #",
         "                                                            #####                          #         ",
     }},
    {"BCDEFGHIJKLMNOPQR",
     {
         "####   #### ####  ##### #####  #### #   # #####     # #   # #     #   # #   #  ###  ####   ###  #### ",
         "#   # #     #   # #     #     #     #   #   #       # #  #  #     ## ## ##  # #   # #   # #   # #   #",
         "#   # #     #   # #     #     #     #   #   #       # # #   #     # # # ##  # #   # #   # #   # #   #",
         "####  #     #   # ####  ####  #  ## #####   #       # ###   #     #   # # # # #   # ####  #   # #### ",
         "#   # #     #   # #     #     #   # #   #   #       # #  #  #     #   # #  ## #   # #     #   # #  # ",
         "#   # #     #   # #     #     #   # #   #   #   #   # #   # #     #   # #  ## #   # #     # # # #   #",
         "####   #### ####  ##### #      #### #   # #####  ###  #   # ##### #   # #   #  ###  #      ###  #   #",
         "                                                                                              #      ",
     }},
    {"STUVWXYZabcdefghi",
     {
         " #### ##### #   # #   # #   # #   # #   # #####       #               #         ###       #       #  ",
         "#       #   #   # #   # #   # #   # #   #     #       #               #        #          #          ",
         "#       #   #   # #   # #   #  # #   # #     #   ###  ####   ####  ####  ###  ####   #### ####   ##  ",
         " ###    #   #   #  # #  #   #   #     #     #       # #   # #     #   # #   #  #    #   # #   #   #  ",
         "    #   #   #   #  # #  # # #  # #    #    #     #### #   # #     #   # #####  #    #   # #   #   #  ",
         "    #   #   #   #   #   ## ## #   #   #   #     #   # #   # #     #   # #      #     #### #   #   #  ",
         "####    #    ###    #   #   # #   #   #   #####  #### ####   ####  ####  ####  #        # #   # #####",
         "                                                                                    ####             ",
     }},
    {"jklmnopqrstuvwxyz",
     {
         "   #  #      ##                                              #                                       ",
         "      #       #                                              #                                       ",
         "  ##  #   #   #   ####  ####   ###  ####   #### # ###  #### ####  #   # #   # #   # #   # #   # #####",
         "   #  #  #    #   # # # #   # #   # #   # #   # ##    #      #    #   # #   # #   #  # #  #   #    # ",
         "   #  ###     #   # # # #   # #   # #   # #   # #      ###   #    #   #  # #  # # #   #   #   #   #  ",
         "   #  #  #    #   # # # #   # #   # ####   #### #         #  #    #   #  # #  # # #  # #   ####  #   ",
         "   #  #   #    ## # # # #   #  ###  #         # #     ####    ###  ####   #    # #  #   #     # #####",
         "###                                 #         #                                           ####       ",
     }},
};

drs_canvas drs_canvas_create(int width, int height)
{
    const drs_canvas canvas = {width, height, calloc((size_t)width * (size_t)height, sizeof(drs_colour))};
    if (canvas.pixels)
        drs_canvas_fill(&canvas, 0, 0, width, height, (drs_colour){255, 255, 255});
    return canvas;
}

void drs_canvas_fill(const drs_canvas *canvas, int x, int y, int width, int height, drs_colour colour)
{
    for (int64_t row = drs_max(y, 0); row < drs_min(y + height, canvas->height); row++)
        for (int64_t column = drs_max(x, 0); column < drs_min(x + width, canvas->width); column++)
            canvas->pixels[row * canvas->width + column] = colour;
}

static void print_glyph(const drs_canvas *canvas, int x, int y, int scale, const char *const *rows, int64_t left)
{
    for (int row = 0; row <= DRS_GLYPH_HEIGHT; row++)
        for (int column = 0; column < DRS_GLYPH_ADVANCE - 1; column++)
            if (rows[row][left + column] == '#')
                drs_canvas_fill(canvas, x + column * scale, y + row * scale, scale, scale, (drs_colour){0, 0, 0});
}

void drs_canvas_print(const drs_canvas *canvas, int x, int y, int scale, const char *text)
{
    for (; *text; text++, x += DRS_GLYPH_ADVANCE * scale)
        for (size_t strip = 0; strip < sizeof FONT / sizeof *FONT; strip++) {
            const char *found = strchr(FONT[strip].characters, *text);
            if (found)
                print_glyph(canvas, x, y, scale, FONT[strip].rows,
                            (found - FONT[strip].characters) * DRS_GLYPH_ADVANCE);
        }
}

static char LABEL_KEY[] = "drsolve meaning";

/* libpng's own handlers print. */
static void escape(png_structp png, png_const_charp message)
{
    (void)message;
    png_longjmp(png, 1);
}

static void ignore(png_structp png, png_const_charp message)
{
    (void)png, (void)message;
}

static bool write_png(png_structp png, png_infop info, FILE *stream, const drs_canvas *canvas, const char *label)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_init_io(png, stream);
    png_set_IHDR(png, info, (png_uint_32)canvas->width, (png_uint_32)canvas->height, 8, PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_sRGB(png, info, PNG_sRGB_INTENT_PERCEPTUAL);
    png_set_text(png, info,
                 &(png_text){.compression = PNG_TEXT_COMPRESSION_NONE, .key = LABEL_KEY, .text = (char *)label}, 1);
    png_write_info(png, info);
    for (int y = 0; y < canvas->height; y++)
        png_write_row(png, (png_const_bytep)(canvas->pixels + (size_t)y * (size_t)canvas->width));
    png_write_end(png, NULL);
    return true;
}

bool drs_canvas_save(const drs_canvas *canvas, const char *label, const char *path)
{
    FILE *stream = fopen(path, "wbe");
    if (!stream)
        return false;
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, escape, ignore);
    png_infop info = png_create_info_struct(png);
    const bool is_written = info && write_png(png, info, stream, canvas, label);
    png_destroy_write_struct(&png, &info);
    return drs_file_close_stream(stream) && is_written;
}

static bool read_header(png_structp png, png_infop info, FILE *stream)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_init_io(png, stream);
    png_read_info(png, info);
    return true;
}

bool drs_canvas_has_other_label(const char *path, const char *label)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return false;
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, escape, ignore);
    png_infop info = png_create_info_struct(png);
    png_textp texts = NULL;
    const int count = info && read_header(png, info, stream) ? png_get_text(png, info, &texts, NULL) : 0;
    bool is_other = false;
    for (int i = 0; i < count; i++)
        is_other |= strcmp(texts[i].key, LABEL_KEY) == 0 && strcmp(texts[i].text, label) != 0;
    png_destroy_read_struct(&png, &info, NULL);
    fclose(stream);
    return is_other;
}
