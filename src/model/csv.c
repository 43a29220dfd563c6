#include "model/csv.h"

#include "base/box.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CELLS = 64,
    MAX_FILE_BYTES = 256 << 20,
    LONGEST_NUMBER = 400
};

typedef struct {
    drs_span line;
    drs_span cells[MAX_CELLS];
    int count; /* without empty cells at the end */
} row;

typedef struct {
    drs_messages *messages;
    const drs_csv_layout *layout;
    char separator; /* a blank stands for any run of blanks */
    bool has_header;
    int columns[DRS_CSV_MAX_COLUMNS]; /* the cell of each wanted column */
    int width;                        /* cells in the header */
    drs_span doubtful;                /* the last row before the data, if it may belong to them */
    /* Evidence on what a comma in a number means. */
    drs_span with_point, with_comma;
    bool comma_is_decimal;
} reader;

static bool holds(drs_span span, char c)
{
    return memchr(span.at, c, span.length);
}

static bool is_comment(drs_span line)
{
    static const char *const spreadsheet_errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                                     "#NAME?", "#NUM!",   "#NULL!"};
    line = drs_span_trim(line);
    for (size_t i = 0; i < sizeof spreadsheet_errors / sizeof *spreadsheet_errors; i++)
        if (strncmp(line.at, spreadsheet_errors[i], strlen(spreadsheet_errors[i])) == 0)
            return false;
    return line.length > 0 && (line.at[0] == '#' || line.at[0] == '%');
}

static drs_span unquoted(drs_span cell)
{
    cell = drs_span_trim(cell);
    const bool is_quoted = cell.length >= 2 && cell.at[0] == '"' && drs_span_ends_with(cell, "\"");
    return is_quoted ? drs_span_trim((drs_span){cell.at + 1, cell.length - 2}) : cell;
}

static row split(drs_span line, char separator)
{
    row result = {.line = line};
    bool is_quoted = false;
    for (int start = 0, i = 0, cells = 0; i <= line.length && cells < MAX_CELLS; i++) {
        is_quoted ^= i < line.length && line.at[i] == '"';
        if (i < line.length && (is_quoted || !(separator == ' ' ? drs_is_blank(line.at[i]) : line.at[i] == separator)))
            continue;
        const drs_span cell = unquoted((drs_span){line.at + start, i - start});
        start = i + 1;
        if (cell.length > 0 || separator != ' ')
            result.cells[cells++] = cell;
        if (cell.length > 0)
            result.count = cells;
    }
    return result;
}

/* Also when it is a mistyped number, which must not pass for a title. */
static bool looks_numeric(drs_span cell)
{
    int i = 0;
    while (i < cell.length && strchr("+-.,\u2212", cell.at[i]))
        i++;
    return (i < cell.length && drs_is_digit(cell.at[i])) || drs_span_is_word(cell, "nan") ||
           drs_span_is_word(cell, "inf");
}

static int count_numeric(const row *cells)
{
    int count = 0;
    for (int i = 0; i < cells->count; i++)
        count += looks_numeric(cells->cells[i]);
    return count;
}

/* Whether blanks alone set two numbers apart, as in "1,5 2,5". */
static bool has_blank_between_numbers(drs_span line)
{
    const row words = split(line, ' ');
    for (int i = 0; i + 1 < words.count; i++)
        if (looks_numeric(words.cells[i]) && !drs_span_ends_with(words.cells[i], ",") &&
            looks_numeric(words.cells[i + 1]) && words.cells[i + 1].at[0] != ',')
            return true;
    return false;
}

/* Whether one of the cells between tabs holds several numbers. */
static bool has_space_between_numbers(drs_span line)
{
    const row cells = split(line, '\t');
    for (int i = 0; i < cells.count; i++)
        if (has_blank_between_numbers(cells.cells[i]))
            return true;
    return false;
}

/* The last row of numbers decides, since titles and headers come first. */
static char choose_separator(drs_span text)
{
    drs_span sample = text;
    for (drs_span line; drs_next_line(&text, &line);) {
        bool has_digit = false;
        for (int i = 0; i < line.length && !has_digit; i++)
            has_digit = drs_is_digit(line.at[i]);
        if (has_digit && !is_comment(line))
            sample = drs_span_trim(line);
    }
    if (holds(sample, ';'))
        return ';';
    if (holds(sample, ',') && split(sample, ',').count > 1 && !has_blank_between_numbers(sample))
        return ',';
    const bool is_padded = memmem(sample.at, sample.length, "\t\t", 2);
    return holds(sample, '\t') && !is_padded && !has_space_between_numbers(sample) ? '\t' : ' ';
}

/* "x", "X (m)", "x_km" and "x [m]" all name x. */
static bool names_column(drs_span cell, const char *const *names)
{
    int letters = 0;
    while (letters < cell.length && drs_is_name((drs_span){cell.at + letters, 1}) && cell.at[letters] != '_')
        letters++;
    for (int i = 0; i < 4 && names[i]; i++)
        if (drs_span_is_word((drs_span){cell.at, letters}, names[i]))
            return true;
    return false;
}

/* Takes the order of the columns from a row that names each of them once. */
static void try_header(reader *self, drs_span line)
{
    line = drs_span_trim(line);
    const row header = split(is_comment(line) ? (drs_span){line.at + 1, line.length - 1} : line, self->separator);
    int columns[DRS_CSV_MAX_COLUMNS] = {0};
    int matches[DRS_CSV_MAX_COLUMNS] = {0};
    int width = 0;
    for (int i = 0; i < header.count; i++) {
        if (self->separator == ' ' && strchr("([", header.cells[i].at[0]))
            continue; /* a unit */
        for (int column = 0; column < self->layout->count; column++) {
            if (names_column(header.cells[i], self->layout->names[column])) {
                columns[column] = width;
                matches[column]++;
            }
        }
        width++;
    }
    for (int column = 0; column < self->layout->count; column++)
        if (matches[column] != 1)
            return;
    memcpy(self->columns, columns, sizeof columns);
    self->has_header = true;
    self->width = width;
}

/* Without a header to say which columns count, empty ones are only spacing. */
static void drop_empty_columns(const reader *self, row *cells)
{
    row packed = {.line = cells->line};
    for (int i = 0; i < cells->count; i++)
        if (cells->cells[i].length > 0)
            packed.cells[packed.count++] = cells->cells[i];
    if (!self->has_header && packed.count == self->layout->count)
        *cells = packed;
}

/* Whether a row before the first of the data is a title or a header. One that could also be a damaged row of numbers
 * passes only if more text follows it. */
static bool is_preamble(reader *self, const row *cells)
{
    const int numeric = count_numeric(cells);
    if (!is_comment(cells->line) && (numeric >= self->layout->count || (numeric == cells->count && numeric > 1)))
        return false;
    const bool has_data_shape = cells->count > 1 && 2 * numeric >= cells->count;
    if (!is_comment(cells->line))
        self->doubtful = has_data_shape || (self->has_header && numeric > 0) ? cells->line : (drs_span){0};
    try_header(self, cells->line);
    return true;
}

/* 1,234 may be a thousand and more; 0,234 and 1,23 may not. */
static bool may_group_thousands(const char *number, const char *comma)
{
    const size_t before = comma - number - (number[0] == '-' || number[0] == '+');
    return before >= 1 && before <= 3 && comma[-(long)before] != '0' && strlen(comma + 1) == 3 &&
           strspn(comma + 1, "0123456789") == 3;
}

static double read_number(reader *self, drs_span cell)
{
    char number[LONGEST_NUMBER + 1];
    snprintf(number, sizeof number, "%.*s", cell.length, cell.at);
    char *comma = strchr(number, ',');
    if (strchr(number, '.'))
        self->with_point = cell;
    if (comma) {
        self->with_comma = self->with_comma.at ? self->with_comma : cell;
        self->comma_is_decimal |= !may_group_thousands(number, comma);
        *comma = '.';
    }
    char *end = NULL;
    const double value = strtod(number, &end);
    if (cell.length == 0)
        drs_mistake(self->messages, cell, "this cell is empty");
    else if (strstr(number, "\u2212") || strstr(number, "\u2013"))
        drs_mistake(self->messages, cell, "'%.*s' has a typographic minus sign; write -", DRS_SPAN(cell));
    else if (end - number != cell.length || !isfinite(value))
        drs_mistake(self->messages, cell, "'%.*s' is not a plain, finite number", DRS_SPAN(cell));
    return value;
}

static void check_commas(const reader *self)
{
    if (self->with_comma.at && self->with_point.at)
        drs_mistake(self->messages, self->with_comma,
                    "'%.*s' has a comma, but '%.*s' has a point: use one decimal mark and no thousands separators",
                    DRS_SPAN(self->with_comma), DRS_SPAN(self->with_point));
    else if (self->with_comma.at && !self->comma_is_decimal)
        drs_mistake(self->messages, self->with_comma,
                    "'%.*s' is ambiguous: write a decimal point, or leave out the thousands separator",
                    DRS_SPAN(self->with_comma));
}

static void check_width(const reader *self, const row *cells)
{
    const drs_csv_layout *layout = self->layout;
    int needed = layout->count;
    for (int column = 0; column < layout->count; column++)
        needed = self->columns[column] >= needed ? self->columns[column] + 1 : needed;
    if (cells->count >= needed && cells->count <= self->width)
        return;
    char names[64];
    snprintf(names, sizeof names, "%s %s%s%s", layout->names[0][0], layout->names[1][0], layout->count > 2 ? " " : "",
             layout->count > 2 ? layout->names[2][0] : "");
    if (self->has_header)
        drs_mistake(self->messages, cells->line, "this row has %d columns, but the header has %d", cells->count,
                    self->width);
    else
        drs_mistake(self->messages, cells->line,
                    "this row has %d columns, but %d are needed: %s. With more, name these in a header%s", cells->count,
                    layout->count, names, cells->count == 2 * layout->count ? drs_comma_hint(cells->line) : "");
}

static void read_row(reader *self, const row *cells, drs_csv *csv)
{
    const int count = self->layout->count;
    check_width(self, cells);
    if (csv->row_count == DRS_CSV_MAX_ROWS)
        drs_mistake(self->messages, cells->line, "more than the limit of %d rows", DRS_CSV_MAX_ROWS);
    if (self->messages->failed)
        return;
    csv->values = drs_grow(csv->values, csv->row_count, count * sizeof(double));
    csv->rows = drs_grow(csv->rows, csv->row_count, sizeof(drs_span));
    for (int column = 0; column < count; column++)
        csv->values[csv->row_count * count + column] = read_number(self, cells->cells[self->columns[column]]);
    csv->rows[csv->row_count++] = cells->line;
}

drs_csv drs_csv_parse(drs_messages *messages, const char *name, const char *text, const drs_csv_layout *layout)
{
    drs_span rest = drs_span_of(drs_messages_add_text(messages, name, text, true));
    const drs_span start = {rest.at, 0};
    reader self = {messages, layout, choose_separator(rest), .columns = {0, 1, 2}, .width = layout->count};
    drs_csv csv = {0};
    for (drs_span line; !messages->failed && drs_next_line(&rest, &line);) {
        row cells = split(line, self.separator);
        drop_empty_columns(&self, &cells);
        if (cells.count == 0 || (csv.row_count == 0 ? is_preamble(&self, &cells) : is_comment(line)))
            continue;
        if (self.doubtful.at) {
            const row first = split(self.doubtful, self.separator);
            read_row(&self, &first, &csv);
            self.doubtful.at = NULL;
        }
        read_row(&self, &cells, &csv);
    }
    check_commas(&self);
    if (csv.row_count == 0)
        drs_mistake(messages, start, "this file has no rows of %d numbers", layout->count);
    drs_arena_adopt(messages->arena, csv.values);
    drs_arena_adopt(messages->arena, csv.rows);
    return messages->failed ? (drs_csv){0} : csv;
}

drs_csv drs_csv_read(drs_messages *messages, const char *path, drs_span where, const drs_csv_layout *layout)
{
    const char *text = messages->failed ? NULL : drs_read_text_file(messages, path, MAX_FILE_BYTES, where);
    if (!text)
        return (drs_csv){0};
    /* A copy of the text, and arrays that may be half empty. A row has at least four characters. */
    const int64_t bytes = (int64_t)strlen(text), row_bytes = sizeof(drs_span) + layout->count * sizeof(double);
    const bool fits = drs_check_room(messages, where, bytes + 2 * row_bytes * drs_min(bytes / 4, DRS_CSV_MAX_ROWS),
                                     "the rows of this file");
    return fits ? drs_csv_parse(messages, path, text, layout) : (drs_csv){0};
}
