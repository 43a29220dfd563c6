#include "model/read/include.h"

#include "model/points/observed.h"
#include "model/read/draft_text.h"
#include "model/sections/paths.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FILES = 64
};

typedef struct {
    const char *name;
    drs_origin origin;
    bool is_open;
} source_file;

typedef struct {
    drs_loader *loader;
    source_file files[1 + MAX_FILES];
    int count;
    size_t bytes;
    const char *folder; /* of the file being read, as seen from the run file's: empty, or ending in a slash */
} includer;

static bool is_relative(const char *path)
{
    return path[0] != '/' && strncmp(path, "~/", 2) != 0;
}

/* Makes the inputs that the last file names relative to the run file's folder. */
static void move_paths(const includer *self)
{
    drs_document *document = &self->loader->document;
    for (drs_section *section = document->sections; section < document->sections + document->section_count; section++)
        for (int i = 0; i < section->entry_count; i++) {
            drs_entry *entry = &section->entries[i];
            if (entry->layer != document->layer || entry->value.length == 0 ||
                drs_key_value_kind(section->kind, entry->key) != DRS_VALUE_INPUT_PATH)
                continue;
            const drs_span quote = {entry->value.at, entry->value.at[0] == '"' || entry->value.at[0] == '\''};
            if (!is_relative(drs_span_end(quote)) || drs_receivers_section(document, entry->value))
                continue;
            drs_draft_text draft = {0};
            drs_draft_text_copy(&draft, quote);
            drs_draft_text_put(&draft, (drs_span){drs_span_end(quote), 0}, self->folder);
            drs_draft_text_copy(&draft, drs_span_between(drs_span_end(quote), drs_span_end(entry->value)));
            entry->value = drs_draft_text_finish(&draft, document->messages);
        }
}

static void include_all(void *context, drs_span names);

static void read_file(includer *self, source_file file, const char *folder, const char *text)
{
    const char *outer_folder = self->folder;
    source_file *entry = &self->files[self->count++];
    *entry = file;
    entry->is_open = true;
    self->folder = folder;
    drs_document_read(&self->loader->document, file.name, text, file.origin, include_all, self);
    if (folder[0])
        move_paths(self);
    self->folder = outer_folder;
    entry->is_open = false;
}

/* A file that has been read is not read again, or it would undo what others have changed in it. */
static bool is_new(includer *self, source_file file, drs_span where)
{
    drs_messages *messages = &self->loader->messages;
    const bool is_in_library = file.origin == DRS_FROM_LIBRARY;
    for (const source_file *known = self->files; known < self->files + self->count; known++) {
        if ((known->origin == DRS_FROM_LIBRARY) != is_in_library ||
            (is_in_library ? strcmp(known->name, file.name) != 0 : !drs_paths_are_same(known->name, file.name)))
            continue;
        if (known->is_open)
            drs_mistake(messages, where, "the includes form a circle: %s comes to include itself", known->name);
        return false;
    }
    if (self->count > MAX_FILES)
        drs_mistake(messages, where, "more than the limit of %d included files", MAX_FILES);
    return !messages->failed;
}

static void include_file(includer *self, const char *path, drs_span where)
{
    drs_loader *loader = self->loader;
    char *folder = drs_arena_adopt(loader->arena, drs_format("%s%s", is_relative(path) ? self->folder : "", path));
    const source_file file = {.name = drs_input_path(loader, drs_span_copy(loader->arena, drs_span_of(folder)), where),
                              .origin = DRS_FROM_INCLUDE};
    char *slash = strrchr(folder, '/');
    *(slash ? slash + 1 : folder) = '\0';
    const char *text =
        is_new(self, file, where) ? drs_read_text_file(&loader->messages, file.name, DRS_MAX_FILE_BYTES, where) : NULL;
    self->bytes += text ? strlen(text) : 0;
    if (self->bytes > DRS_MAX_FILE_BYTES)
        drs_mistake(&loader->messages, where, "the included files are larger than the limit of %d MiB in all",
                    DRS_MAX_FILE_BYTES >> 20);
    if (text && !loader->messages.failed)
        read_file(self, file, folder, text);
}

static void include_from_library(includer *self, drs_span name, drs_span where)
{
    drs_loader *loader = self->loader;
    int count = 0;
    for (; drs_library[count].name; count++) {
        if (!drs_span_is(name, drs_library[count].name))
            continue;
        const source_file file = {drs_arena_adopt(loader->arena, drs_format("library/%s.ini", drs_library[count].name)),
                                  DRS_FROM_LIBRARY, false};
        if (is_new(self, file, where))
            read_file(self, file, "", drs_library[count].text);
        return;
    }
    const char **names = drs_arena_allocate(loader->arena, count + 1, sizeof *names);
    for (int i = 0; i < count; i++)
        names[i] = drs_library[i].name;
    drs_mistake(&loader->messages, where, "the library has no '%.*s', and a file of your own needs its suffix%s",
                DRS_SPAN(name), count ? drs_choice_hint(&loader->messages, name, names) : "");
}

static bool separates(char c)
{
    return c == ',' || drs_is_blank(c);
}

static void include_all(void *context, drs_span names)
{
    includer *self = context;
    drs_loader *loader = self->loader;
    const char *end = drs_span_end(names);
    if (names.length == 0)
        drs_mistake(&loader->messages, names, "name the files to include");
    for (const char *at = names.at; at < end && !loader->messages.failed; at++) {
        if (separates(*at))
            continue;
        const char *start = at, *close = *at == '"' || *at == '\'' ? memchr(at + 1, *at, end - at - 1) : NULL;
        for (at = close ? close : at; at < end && !separates(*at);)
            at++;
        const drs_span where = drs_span_between(start, at);
        const char *name = drs_read_path(loader, where);
        if (strpbrk(name, "./"))
            include_file(self, name, where);
        else
            include_from_library(self, drs_span_of(name), where);
    }
}

bool drs_read_with_includes(drs_loader *loader, const char *name, const char *text)
{
    includer self = {.loader = loader};
    read_file(&self, (source_file){.name = name, .origin = DRS_FROM_RUN_FILE}, "", text);
    return self.count > 1;
}
