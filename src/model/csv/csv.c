#include "model/csv/csv.h"

#include "base/box.h"
#include "model/csv/csv_header.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FILE_BYTES = 256 << 20,
    LONGEST_NUMBER = 400,
    SAMPLED_LINES = 32
};

static const char SEPARATORS[] = ";\t, ";

typedef struct {
    drs_messages *messages;
    const drs_csv_layout *layout;
    char separator;
    drs_csv_header header, packed_header; /* the second without its empty cells */
    drs_span doubtful;                    /* the last row before the data, if it may belong to them */
    uint64_t first_filled;                /* a bit for each cell of the first row of data that is not empty */
    int first_numeric;                    /* how many numbers that row has */
    /* Evidence on what a comma in a number means. */
    drs_span with_point, with_comma;
    bool comma_is_decimal;
} reader;

static bool holds(drs_span span, char c)
{
    return memchr(span.at, c, span.length);
}

static bool is_spreadsheet_error(drs_span text)
{
    static const char *const errors[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
    const int hashes = (int)strspn(text.at, "#");
    if (hashes >= 3 && hashes + 1 < text.length && strchr(",;", text.at[hashes]) && drs_is_digit(text.at[hashes + 1]))
        return true; /* a column that was too narrow */
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (text.length > 0 && strncmp(text.at, errors[i], strlen(errors[i])) == 0)
            return true;
    return false;
}

static bool is_comment(drs_span line)
{
    line = drs_span_trim(line);
    return line.length > 0 && (line.at[0] == '#' || line.at[0] == '%') && !is_spreadsheet_error(line);
}

static drs_csv_row split(drs_span text, char separator)
{
    drs_csv_row row;
    drs_csv_next_row(&text, separator, &row);
    return row;
}

/* Also when it is a mistyped number or stands for a missing one, which must not pass for a title. */
static bool looks_numeric(drs_span cell)
{
    static const char *const missing[] = {"nan",  "inf",  "infinity", "na",      "n/a",
                                          "<na>", "null", "none",     "missing", "?"};
    while (cell.length > 0 && strchr("+-.,\u2212", cell.at[0]))
        cell = (drs_span){cell.at + 1, cell.length - 1};
    for (size_t i = 0; i < sizeof missing / sizeof *missing; i++)
        if (drs_span_is_word(cell, missing[i]))
            return true;
    return cell.length > 0 && (drs_is_digit(cell.at[0]) || is_spreadsheet_error(cell));
}

/* With either decimal mark. */
static bool is_number(drs_span cell)
{
    int marks = 0;
    for (int i = 0; i < cell.length; i++)
        marks += cell.at[i] == '.' || cell.at[i] == ',';
    return looks_numeric(cell) && (int)strspn(cell.at, "0123456789+-.,eEdD") >= cell.length && marks <= 1 &&
           cell.at[0] != ',' && !drs_span_ends_with(cell, ",");
}

static int count_cells(const drs_csv_row *row, bool (*counts)(drs_span cell))
{
    int count = 0;
    for (int i = 0; i < row->count; i++)
        count += counts(row->cells[i]);
    return count;
}

static bool has_loose_comma(drs_span cell)
{
    return cell.length > 0 && (cell.at[0] == ',' || drs_span_ends_with(cell, ","));
}

/* The separator under which the line has enough numbers, or 0. In "1,5 2,5" it is the blank. */
static char fitting_separator(drs_span line, int needed)
{
    for (const char *separator = ";\t ,"; *separator; separator++) {
        const drs_csv_row row = split(line, *separator);
        if (count_cells(&row, is_number) >= needed && (*separator != ' ' || !count_cells(&row, has_loose_comma)))
            return *separator;
    }
    return 0;
}

/* The last row of numbers decides, since titles and headers come first. */
static char choose_separator(drs_span text, int needed)
{
    drs_span samples[SAMPLED_LINES] = {text};
    int count = 0;
    for (drs_span line; drs_next_line(&text, &line);)
        if ((int)strcspn(line.at, "0123456789\r\n") < line.length && !is_comment(line))
            samples[count++ % SAMPLED_LINES] = line;
    for (int i = count - 1; i >= 0 && i >= count - SAMPLED_LINES; i--) {
        const char separator = fitting_separator(samples[i % SAMPLED_LINES], needed);
        if (separator)
            return separator;
    }
    const char *separator = SEPARATORS; /* no row is sound, so this only shapes the message */
    while (separator[1] && !holds(samples[drs_max(count - 1, 0) % SAMPLED_LINES], *separator))
        separator++;
    return *separator;
}

static bool is_filled(drs_span cell)
{
    return cell.length > 0;
}

static bool is_name(drs_span cell)
{
    return cell.length > 0 && !strchr("([", cell.at[0]);
}

static void keep_cells(drs_csv_row *row, bool (*keeps)(drs_span cell))
{
    row->width = 0;
    for (int i = 0; i < row->count; i++)
        if (keeps(row->cells[i]))
            row->cells[row->width++] = row->cells[i];
    row->count = row->width;
}

/* Returns whether the text names every wanted column. A header in a comment often has a separator of its own. */
static bool try_header(reader *self, drs_span text)
{
    const bool is_in_comment = is_comment(text);
    if (is_in_comment) {
        text = drs_span_trim(text);
        text = drs_span_between(text.at + strspn(text.at, "#%"), drs_span_end(text));
    }
    char separator = self->separator;
    drs_csv_row row = split(text, separator);
    for (const char *other = SEPARATORS; is_in_comment && *other && row.width < 2; other++) {
        separator = *other;
        row = split(text, separator);
    }
    if (separator == ' ')
        keep_cells(&row, is_name); /* without the units */
    if (separator != self->separator && row.count != self->layout->count)
        return false; /* prose */
    const drs_csv_header header = drs_csv_read_header(&row, self->layout);
    const bool names_some = header.misplaced.at || (header.columns[0] >= 0 && row.count == self->layout->count);
    if (header.is_whole || (names_some && !self->header.is_whole)) {
        self->header = header;
        keep_cells(&row, is_filled);
        self->packed_header = drs_csv_read_header(&row, self->layout);
    }
    return header.is_whole;
}

/* Whether a row before the first of the data is a title, a header or its units. One that could also be a damaged row of
 * numbers passes only if a header or more text follows it. */
static bool is_preamble(reader *self, const drs_csv_row *row)
{
    const int numeric = count_cells(row, looks_numeric);
    if (numeric >= self->layout->count && (self->header.is_whole || 2 * numeric > row->count))
        return false;
    if (try_header(self, row->text)) {
        self->doubtful.at = NULL;
        return true;
    }
    if (self->header.is_whole)
        return numeric == 0 && count_cells(row, drs_csv_is_unit) > 0;
    if (numeric >= self->layout->count || (numeric == row->count && numeric > 1))
        return false;
    self->doubtful = row->width > 1 && 2 * numeric >= row->count ? row->text : (drs_span){0};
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
    char *exponent = strpbrk(number, "dD"); /* as Fortran writes it */
    if (exponent && is_number(cell))
        *exponent = 'e';
    char *end = NULL;
    const double value = strtod(number, &end);
    if (cell.length == 0)
        drs_mistake(self->messages, cell, "this cell is empty");
    else if (strstr(number, "\u2212") || strstr(number, "\u2013"))
        drs_mistake(self->messages, cell, "'%.*s' has a typographic minus sign; write -", DRS_SPAN(cell));
    else if (comma && looks_numeric(cell) && strchr(number, '.') != strrchr(number, '.'))
        drs_mistake(self->messages, cell, "'%.*s' has thousands separators; leave them out", DRS_SPAN(cell));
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

typedef struct {
    char text[64];
} name_list;

static name_list wanted_names(const drs_csv_layout *layout)
{
    name_list names;
    snprintf(names.text, sizeof names.text, "%s %s%s%s", layout->names[0][0], layout->names[1][0],
             layout->count > 2 ? " " : "", layout->count > 2 ? layout->names[2][0] : "");
    return names;
}

/* Without a header, the wanted columns are the ones that are not empty. */
static const int *columns_by_place(reader *self, drs_csv_row *row, bool is_first)
{
    static const int in_order[DRS_CSV_MAX_COLUMNS] = {0, 1, 2};
    const int needed = self->layout->count;
    if (self->header.misplaced.at)
        drs_mistake(self->messages, self->header.misplaced,
                    "the header '%.*s' does not match the columns that are needed: %s. Give them these names",
                    DRS_SPAN(drs_span_trim(self->header.text)), wanted_names(self->layout).text);
    uint64_t filled = 0;
    for (int i = 0; i < row->count; i++)
        filled |= (uint64_t)is_filled(row->cells[i]) << i;
    if (is_first)
        self->first_filled = filled;
    if (count_cells(row, is_filled) == needed) {
        if (filled != self->first_filled && self->separator != '\t') /* tabs may only line the numbers up */
            drs_mistake(self->messages, row->text, "this row has its numbers in other columns than the first row has");
        keep_cells(row, is_filled);
    }
    if (row->count != needed)
        drs_mistake(self->messages, row->text,
                    "this row has %d columns, but %d are needed: %s. With more, name these in a header%s", row->count,
                    needed, wanted_names(self->layout).text, row->count == 2 * needed ? drs_comma_hint(row->text) : "");
    return in_order;
}

static const int *columns_by_name(reader *self, drs_csv_row *row, bool is_first)
{
    const drs_csv_header *header = &self->header;
    if (self->separator == '\t' && row->width != header->width &&
        count_cells(row, is_filled) == self->packed_header.count) {
        header = &self->packed_header; /* the tabs only line the columns up */
        keep_cells(row, is_filled);
    }
    int needed = 0;
    for (int column = 0; column < self->layout->count; column++)
        needed = (int)drs_max(needed, header->columns[column] + 1);
    const int numeric = count_cells(row, looks_numeric);
    if (is_first)
        self->first_numeric = numeric;
    /* A short row does not tell which cell it lacks. It passes if that can only be a remark at its end. */
    const bool lacks_remark = needed == self->layout->count && numeric == self->first_numeric;
    if (row->width < needed || row->count > header->count || (row->width < header->count && !lacks_remark))
        drs_mistake(self->messages, row->text, "this row has %d columns, but the header has %d", row->count,
                    header->count);
    return header->columns;
}

static void check_unwanted(reader *self, const drs_csv_row *row, const int *columns)
{
    for (int column = self->layout->count; column < DRS_CSV_MAX_COLUMNS && self->header.is_whole; column++) {
        const drs_span cell =
            columns[column] >= 0 && columns[column] < row->count ? row->cells[columns[column]] : (drs_span){0};
        if (cell.length > 0 && read_number(self, cell) != 0)
            drs_mistake(self->messages, cell, "%s is %.*s here, but the grid has only the axes %s",
                        self->layout->names[column][0], DRS_SPAN(cell), wanted_names(self->layout).text);
    }
}

static void check_summary(const reader *self, const drs_csv_row *row)
{
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum", "average", "mean"};
    for (int i = 0; i < row->count; i++)
        for (size_t word = 0; word < sizeof words / sizeof *words; word++)
            if (drs_span_is_word(row->cells[i], words[word]))
                drs_mistake(self->messages, row->cells[i], "this row seems to sum up the others; delete or rename it");
}

static void read_row(reader *self, drs_csv_row *row, drs_csv *csv)
{
    const int count = self->layout->count;
    const int *columns = (self->header.is_whole ? columns_by_name : columns_by_place)(self, row, csv->row_count == 0);
    if (csv->row_count == DRS_CSV_MAX_ROWS)
        drs_mistake(self->messages, row->text, "more than the limit of %d rows", DRS_CSV_MAX_ROWS);
    if (self->messages->failed)
        return;
    csv->values = drs_grow(csv->values, csv->row_count, count * sizeof(double));
    csv->rows = drs_grow(csv->rows, csv->row_count, sizeof(drs_span));
    for (int column = 0; column < count; column++)
        csv->values[csv->row_count * count + column] = read_number(self, row->cells[columns[column]]);
    check_unwanted(self, row, columns);
    check_summary(self, row);
    csv->rows[csv->row_count++] = row->text;
}

/* A quoted cell may have several lines, but a stray quote must not swallow rows. */
static void check_quotes(reader *self, const drs_csv_row *row)
{
    bool swallows = row->has_open_quote;
    drs_span rest = row->text, line;
    drs_next_line(&rest, &line);
    while (!swallows && drs_next_line(&rest, &line)) {
        const char *quote = memchr(line.at, '"', line.length);
        const drs_csv_row quoted = split(quote ? drs_span_between(line.at, quote) : line, self->separator);
        swallows = count_cells(&quoted, is_number) >= self->layout->count;
    }
    if (swallows)
        drs_mistake(self->messages, row->text, "a quote opens in this row and does not close in it");
}

/* Skips comments and empty rows. */
static bool next_row(reader *self, drs_span *rest, bool has_data, drs_csv_row *row)
{
    drs_span after = *rest, line;
    for (; !self->messages->failed && drs_next_line(&after, &line); after = *rest) {
        if (is_comment(line)) {
            *rest = after;
            if (!has_data)
                try_header(self, line);
            continue;
        }
        drs_csv_next_row(rest, self->separator, row);
        check_quotes(self, row);
        if (row->count > 0)
            return true;
    }
    return false;
}

drs_csv drs_csv_parse(drs_messages *messages, const char *name, const char *text, const drs_csv_layout *layout)
{
    drs_span rest = drs_span_of(drs_messages_add_text(messages, name, text, DRS_FROM_ELSEWHERE));
    const drs_span start = {rest.at, 0};
    reader self = {.messages = messages, .layout = layout, .separator = choose_separator(rest, layout->count)};
    drs_csv csv = {0};
    for (drs_csv_row row; next_row(&self, &rest, csv.row_count > 0, &row);) {
        if (csv.row_count == 0 && is_preamble(&self, &row))
            continue;
        if (self.doubtful.at) {
            drs_csv_row first = split(self.doubtful, self.separator);
            read_row(&self, &first, &csv);
            self.doubtful.at = NULL;
        }
        read_row(&self, &row, &csv);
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

static drs_span without_comment_mark(drs_span line)
{
    line = drs_span_trim(line);
    return drs_span_between(line.at + strspn(line.at, "#%"), drs_span_end(line));
}

/* The first row of text, or else the last comment before the numbers, where NumPy puts it. Takes it off `rest`. */
static drs_span find_header(drs_span *rest)
{
    drs_span header = {rest->at, 0}, after = *rest;
    for (drs_span line; drs_next_line(&after, &line);) {
        const drs_span content = {line.at + strspn(line.at, ";\t, \""), 0};
        if (content.at >= drs_span_end(line))
            continue;
        if (!is_comment(line) && strchr("0123456789+-.", content.at[0]))
            break;
        header = is_comment(line) ? without_comment_mark(line) : line;
        *rest = after;
        if (!is_comment(line))
            break;
    }
    return header;
}

static void read_named_row(reader *self, const drs_csv_row *row, int skipped, drs_csv *csv)
{
    const int count = self->layout->count;
    if (row->count > skipped + count || row->width < skipped + count)
        drs_mistake(self->messages, row->text, "this row has %d columns, but the header has %d", row->count,
                    skipped + count);
    if (csv->row_count == DRS_CSV_MAX_ROWS)
        drs_mistake(self->messages, row->text, "more than the limit of %d rows", DRS_CSV_MAX_ROWS);
    check_summary(self, row);
    if (self->messages->failed)
        return;
    csv->values = drs_grow(csv->values, csv->row_count, count * sizeof(double));
    csv->rows = drs_grow(csv->rows, csv->row_count, sizeof(drs_span));
    for (int column = 0; column < count; column++)
        csv->values[(size_t)csv->row_count * count + column] = read_number(self, row->cells[skipped + column]);
    csv->rows[csv->row_count++] = row->text;
}

static char separator_of(drs_span line)
{
    const char *separator = SEPARATORS;
    while (separator[1] && !holds(line, *separator))
        separator++;
    return *separator;
}

drs_named_csv drs_csv_read_named(drs_messages *messages, const char *path, drs_span where)
{
    const char *text = messages->failed ? NULL : drs_read_text_file(messages, path, MAX_FILE_BYTES, where);
    /* A number has at least two characters. */
    if (!text || !drs_check_room(messages, where, (int64_t)(strlen(text) * (1 + sizeof(double) + sizeof(drs_span))),
                                 "the rows of this file"))
        return (drs_named_csv){0};
    drs_span rest = drs_span_of(drs_messages_add_text(messages, path, text, DRS_FROM_ELSEWHERE));
    const drs_span start = {rest.at, 0}, header = find_header(&rest);
    const drs_csv_row names = split(header, separator_of(header));
    const int skipped = names.count > 1 && names.cells[0].length == 0;
    const drs_csv_layout layout = {.count = names.count - skipped};
    if (names.count == 0)
        drs_mistake(messages, start, "the first row must name the columns");
    else if (names.count == DRS_CSV_MAX_CELLS)
        drs_mistake(messages, header, "more than the limit of %d columns", DRS_CSV_MAX_CELLS - 1);
    if (messages->failed)
        return (drs_named_csv){0};

    /* A header in a comment often has a separator of its own. */
    const bool is_plain = header.at == start.at || strchr("\r\n", header.at[-1]);
    reader self = {.messages = messages, .layout = &layout, .separator = separator_of(header)};
    if (!is_plain && layout.count > 1)
        self.separator = choose_separator(rest, layout.count);
    drs_named_csv table = {.head = drs_span_between(start.at, drs_span_end(header)),
                           .names = drs_arena_allocate(messages->arena, layout.count, sizeof(drs_span)),
                           .column_count = layout.count};
    memcpy(table.names, names.cells + skipped, layout.count * sizeof(drs_span));
    for (drs_csv_row row; next_row(&self, &rest, true, &row);)
        read_named_row(&self, &row, skipped, &table.csv);
    check_commas(&self);
    if (table.csv.row_count == 0)
        drs_mistake(messages, header, "no row of numbers follows this header");
    drs_arena_adopt(messages->arena, table.csv.values);
    drs_arena_adopt(messages->arena, table.csv.rows);
    return messages->failed ? (drs_named_csv){0} : table;
}
