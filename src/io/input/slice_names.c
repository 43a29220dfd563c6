#include "io/input/slice_names.h"

#include "model/read/span.h"

#include <ctype.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* How two names differ. */
typedef struct {
    bool are_alike; /* but for their numbers, and the case of their letters */
    int place;      /* which of their numbers is the first to differ, or -1 */
    double step;    /* by which it does */
} name_difference;

static double take_number(const char **text, bool has_decimals)
{
    double number = 0, unit = 1;
    for (; drs_is_digit(**text); ++*text)
        number = 10 * number + (**text - '0');
    if (has_decimals && **text == '.' && drs_is_digit((*text)[1]))
        for (++*text; drs_is_digit(**text); ++*text) {
            number = 10 * number + (**text - '0');
            unit *= 10;
        }
    return number / unit;
}

static name_difference compare_names(const char *a, const char *b, bool has_decimals)
{
    name_difference difference = {.place = -1};
    for (int place = 0; *a || *b;) {
        if (drs_is_digit(*a) && drs_is_digit(*b)) {
            const double step = take_number(&b, has_decimals) - take_number(&a, has_decimals);
            if (step != 0 && difference.place < 0)
                difference = (name_difference){.place = place, .step = step};
            place++;
        } else if (tolower((unsigned char)*a++) != tolower((unsigned char)*b++)) {
            return difference;
        }
    }
    difference.are_alike = true;
    return difference;
}

static int order_names(const void *a, const void *b, void *has_decimals)
{
    const double step = compare_names(*(char *const *)a, *(char *const *)b, *(bool *)has_decimals).step;
    return (step < 0) - (step > 0);
}

static int order_letters(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static drs_status order_by_numbers(const drs_slice_names *names, bool has_decimals, drs_error *err)
{
    char **paths = names->paths;
    for (int64_t i = 1; i < names->count; i++)
        if (!compare_names(paths[0], paths[i], has_decimals).are_alike)
            return DRS_FAIL(err, DRS_BAD_INPUT, "%s and %s are not named alike; choose the slices by a pattern with *",
                            paths[0], paths[i]);
    qsort_r((void *)paths, (size_t)names->count, sizeof *paths, order_names, &has_decimals);
    for (int64_t i = 1; i < names->count; i++) {
        const name_difference first = compare_names(paths[0], paths[1], has_decimals),
                              next = compare_names(paths[i - 1], paths[i], has_decimals);
        if (next.place < 0)
            return DRS_FAIL(err, DRS_BAD_INPUT, "%s and %s have the same number", paths[i - 1], paths[i]);
        if (next.place != first.place || fabs(next.step - first.step) > 1e-6 * first.step)
            return DRS_FAIL(err, DRS_BAD_INPUT,
                            "its numbers do not rise evenly at %s, %s and %s: a slice is missing, or these are several "
                            "channels or stacks, of which a pattern with * can choose one",
                            paths[i - 2], paths[i - 1], paths[i]);
    }
    return DRS_OK;
}

/* A point between digits parts two counters, as in s1.9 and s1.10, or lies within a depth, as in z0.75 and z1. */
static drs_status put_in_order(const drs_slice_names *names, size_t common_length, drs_error *err)
{
    qsort((void *)names->paths, (size_t)names->count, sizeof *names->paths, order_letters);
    bool has_numbers = false;
    for (int64_t i = 0; i < names->count; i++)
        has_numbers |= strpbrk(names->paths[i] + common_length, "0123456789") != NULL;
    return !has_numbers || order_by_numbers(names, false, err) == DRS_OK ? DRS_OK : order_by_numbers(names, true, err);
}

drs_status drs_slice_names_find(const char *path, bool is_folder, drs_slice_names *out, drs_error *err)
{
    drs_text text;
    FILE *stream = drs_text_open(&text);
    for (const char *c = path; *c; c++)
        fprintf(stream, "%s%c", strchr(is_folder ? "\\?[*" : "\\?[", *c) ? "\\" : "", *c);
    if (is_folder)
        fputs(drs_span_ends_with(drs_span_of(path), "/") ? "*" : "/*", stream);
    char *pattern = drs_text_close(&text);
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    free(pattern);
    size_t common_length = is_folder ? strlen(path) : strcspn(path, "*");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const drs_span name = drs_span_of(found.gl_pathv[i]);
        if (is_folder && !drs_span_ends_with(name, ".tif") && !drs_span_ends_with(name, ".tiff"))
            continue;
        common_length = strnlen(name.at, common_length);
        out->paths = (char **)drs_grow((void *)out->paths, (size_t)out->count, sizeof *out->paths);
        out->paths[out->count++] = drs_format("%s", name.at);
    }
    globfree(&found);
    if (out->count == 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "%s",
                        is_folder ? "it is a folder without TIFF files" : "no file matches this pattern");
    return put_in_order(out, common_length, err);
}

void drs_slice_names_release(drs_slice_names *names)
{
    for (int64_t i = 0; i < names->count; i++)
        free(names->paths[i]);
    free((void *)names->paths);
}
