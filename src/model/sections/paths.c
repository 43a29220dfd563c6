#include "model/sections/paths.h"

#include "base/host_files.h"
#include "base/units.h"
#include "model/expression/names.h"
#include "model/pattern.h"
#include "model/sections/result_names.h"

#include <stdlib.h>
#include <string.h>

static char *with_parameters(drs_loader *loader, const char *path, drs_span where)
{
    drs_text text;
    FILE *out = drs_text_open(&text);
    for (const char *at = path; *at; at++) {
        const char *close = *at == '{' && (at == path || at[-1] != '$') ? strchr(at, '}') : NULL;
        drs_name *name = close ? drs_name_find(loader, drs_span_between(at + 1, close)) : NULL;
        if (name && name->kind == DRS_NAME_PARAMETER) {
            drs_write_shortest(out, drs_formula_value(&loader->formulas, drs_name_value(loader, name, where)).real);
            at = close;
        } else {
            fputc(*at, out);
        }
    }
    return drs_arena_adopt(loader->arena, drs_text_close(&text));
}

char *drs_read_path(drs_loader *loader, drs_span text)
{
    const bool is_quoted = text.length > 0 && (text.at[0] == '"' || text.at[0] == '\'');
    const char *close = is_quoted ? memchr(text.at + 1, text.at[0], text.length - 1) : NULL;
    char *path = drs_span_copy(loader->arena, text);
    if (close) {
        /* A dataset may follow the quotes. */
        path[close - text.at] = '\0';
        path = drs_arena_adopt(loader->arena, drs_format("%s%s", path + 1, path + (close - text.at) + 1));
    }
    if (is_quoted && (!close || (close + 1 < drs_span_end(text) && close[1] != ':')))
        drs_mistake(&loader->messages, text, "a quoted path must end with its closing quote");
    else if (strncmp(path, "\u201C", 3) == 0 || strncmp(path, "\u2018", 3) == 0)
        drs_mistake(&loader->messages, text, "these are typographic quotes; write \" instead");
    else if (path[0] == '\0')
        drs_mistake(&loader->messages, text, "expected a path");
    else if (strpbrk(path, "\r\n"))
        drs_mistake(&loader->messages, text, "the indented line below continues this path; it may lack an '='");
    path = with_parameters(loader, path, text);
    const char *home = getenv("HOME");
    if (home && strncmp(path, "~/", 2) == 0)
        return drs_arena_adopt(loader->arena, drs_format("%s%s", home, path + 1));
    return path;
}

static const char *note_use(drs_loader *loader, drs_file_use use)
{
    loader->files = drs_grow(loader->files, loader->file_count, sizeof use);
    loader->files[loader->file_count++] = use;
    return use.path;
}

const char *drs_input_path(drs_loader *loader, const char *path, drs_span where)
{
    const char *run_file = loader->problem->path;
    const char *slash = strrchr(run_file, '/');
    if (slash && path[0] != '/')
        path = drs_arena_adopt(loader->arena, drs_format("%.*s/%s", (int)(slash - run_file), run_file, path));
    return note_use(loader, (drs_file_use){.path = path, .where = where});
}

const char *drs_output_path(drs_loader *loader, drs_file_use use)
{
    if (!use.is_series && strstr(use.path, DRS_STEP_MARK))
        drs_mistake(&loader->messages, use.where, "only the file of an [output] can have %s in its name",
                    DRS_STEP_MARK);
    if (drs_span_ends_with(drs_span_of(use.path), "/"))
        drs_mistake(&loader->messages, use.where, "this names a folder, but a file is needed");
    use.is_written = true;
    return note_use(loader, use);
}

/* An absolute path without links or dots, although its end may not exist yet. */
static char *canonical(drs_arena *arena, const char *path)
{
    char *rest = drs_arena_adopt(arena, drs_follow_links(path));
    char *result = rest[0] == '/' ? drs_format("%s", "") : realpath(".", NULL);
    for (char *part; result && (part = strsep(&rest, "/"));) {
        char *slash = strrchr(result, '/');
        if (strcmp(part, "..") == 0 && slash) {
            *slash = '\0';
        } else if (part[0] != '\0' && strcmp(part, ".") != 0) {
            char *longer = drs_format("%s/%s", strcmp(result, "/") == 0 ? "" : result, part);
            char *resolved = realpath(longer, NULL);
            free(result);
            free(resolved ? longer : NULL);
            result = resolved ? resolved : longer;
        }
    }
    return drs_arena_adopt(arena, result ? result : drs_format("%s", path));
}

bool drs_problem_may_write(const drs_problem *problem, int64_t every, int64_t step)
{
    if (problem->dt_follows && problem->has_end)
        return true;
    const int64_t stop_every = problem->monitors.stop_every;
    const bool may_stop =
        step > 0 && ((stop_every > 0 && step % stop_every == 0) || drs_problem_has_conditions(problem));
    return step == problem->steps || (step < problem->steps && (may_stop || (every > 0 && step % every == 0)));
}

static bool writes(const drs_problem *problem, const drs_file_use *use, const char *path)
{
    if (!use->is_written)
        return false;
    if (strcmp(use->path, path) == 0)
        return true;
    int64_t step = 0;
    if (use->is_series && drs_pattern_matches(use->path, path, &step))
        return drs_problem_may_write(problem, use->every, step);
    const size_t length = strlen(use->path);
    if (strncmp(path, use->path, length) != 0 || path[length] != '.' || !drs_is_digit(path[length + 1]))
        return false;
    char *end = NULL;
    const long age = strtol(path + length + 1, &end, 10);
    return *end == '\0' && age >= 1 && age < use->keep;
}

void drs_check_paths(drs_loader *loader)
{
    drs_messages *messages = &loader->messages;
    drs_check_receivers_names(loader);
    note_use(loader, (drs_file_use){.path = loader->problem->path});
    for (int i = 0; i < loader->file_count; i++)
        loader->files[i].path = canonical(loader->arena, loader->files[i].path);
    for (int i = loader->file_count - 1; i >= 0; i--) {
        for (int j = 0; j < loader->file_count && !messages->failed; j++) {
            const drs_file_use *other = &loader->files[j];
            if (i == j || !writes(loader->problem, &loader->files[i], other->path))
                continue;
            if (other->where.at)
                drs_mistake(messages, loader->files[i].where, "this would overwrite the same file that is %s at %s",
                            other->is_written ? "written" : "read", drs_place(messages, other->where));
            else
                drs_mistake(messages, loader->files[i].where, "this would overwrite the run file");
        }
    }
}

bool drs_path_is_segy(const char *path)
{
    return drs_span_ends_with(drs_span_of(path), ".sgy") || drs_span_ends_with(drs_span_of(path), ".segy");
}

bool drs_paths_are_same(const char *path, const char *other)
{
    drs_arena arena = {0};
    const bool are_same = strcmp(canonical(&arena, path), canonical(&arena, other)) == 0;
    drs_arena_release(&arena);
    return are_same;
}

static bool has_file(const drs_problem *problem, const char *path, bool counts_inputs)
{
    drs_arena arena = {0};
    const char *wanted = canonical(&arena, path);
    bool is_found = false;
    for (int i = 0; i < problem->host->file_count; i++) {
        const drs_file_use *use = &problem->host->files[i];
        is_found |= (counts_inputs && strcmp(use->path, wanted) == 0) || writes(problem, use, wanted);
    }
    drs_arena_release(&arena);
    return is_found;
}

bool drs_problem_uses_file(const drs_problem *problem, const char *path)
{
    return has_file(problem, path, true);
}

bool drs_problem_writes_file(const drs_problem *problem, const char *path)
{
    return has_file(problem, path, false);
}

void drs_problem_add_input(drs_problem *problem, const char *path)
{
    drs_host_values *host = problem->host;
    host->files = drs_grow(host->files, host->file_count, sizeof *host->files);
    host->files[host->file_count++] = (drs_file_use){.path = canonical(&host->arena, path)};
}
