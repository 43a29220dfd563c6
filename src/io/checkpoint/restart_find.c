/* Chooses the file that a run goes on from: a named one, the one that it began with, or its newest sound checkpoint. */
#include "io/checkpoint/restart_state.h"

#include "io/checkpoint/definition.h"
#include "io/checkpoint/restart_note.h"

#include <limits.h>
#include <stdlib.h>

/* Collective. Once memory has run out every agreement fails, which says nothing about the file. */
static bool is_out_of_memory(const drs_comm *comm, drs_error *err)
{
    return drs_comm_agree(comm, DRS_OK, err) != DRS_OK;
}

/* Collective. */
static drs_status open_named(const drs_comm *comm, const drs_problem *problem, const char *path, const char *definition,
                             drs_restart **out, drs_error *err)
{
    drs_error cause;
    if (drs_restart_open_file(comm, problem, path, definition, true, out, &cause) == DRS_OK)
        return DRS_OK;
    if (is_out_of_memory(comm, err))
        return DRS_FAILED;
    return DRS_FAIL(err, DRS_BAD_INPUT, "cannot restart from %s: %s", path, cause.message);
}

drs_status drs_restart_open(const drs_comm *comm, const drs_problem *problem, const char *path, drs_restart **out,
                            drs_error *err)
{
    *out = NULL;
    char *definition = NULL;
    drs_status status = drs_definition_create(comm, problem, &definition, err);
    if (status == DRS_OK)
        status = open_named(comm, problem, path, definition, out, err);
    free(definition);
    return status;
}

/* Collective. */
static drs_status open_noted(const drs_comm *comm, const drs_problem *problem, const char *definition,
                             drs_restart **out, drs_error *err)
{
    char path[PATH_MAX] = "";
    drs_status status = DRS_OK;
    if (drs_comm_rank(comm) == 0)
        status = drs_restart_note_read(&problem->checkpoint, definition, path, sizeof path, err);
    status = drs_comm_agree(comm, status, err);
    drs_comm_broadcast(comm, path, sizeof path, 0);
    if (status != DRS_OK)
        return status;
    status = open_named(comm, problem, path, definition, out, err);
    if (status == DRS_BAD_INPUT)
        drs_error_set(err, "%s\nThis run began with --restart, and has no checkpoint yet. Use --fresh to start again.",
                      err->message);
    return status;
}

/* Collective. */
static int next_candidate(const drs_comm *comm, const drs_checkpoint_spec *spec, int age)
{
    int found = drs_comm_rank(comm) == 0 ? drs_checkpoint_next(spec, age) : -1;
    drs_comm_broadcast(comm, &found, sizeof found, 0);
    return found;
}

static void note_damage(const char *path, const drs_error *cause, drs_error *damage)
{
    const drs_error earlier = *damage;
    drs_error_set(damage, "%s%sthe checkpoint %s is damaged (%s)", earlier.message, earlier.message[0] ? "\n" : "",
                  path, cause->message);
}

/* Collective. */
static drs_status open_newest(const drs_comm *comm, const drs_problem *problem, const char *definition, int age,
                              drs_restart **out, drs_error *warning, drs_error *err)
{
    const drs_checkpoint_spec *spec = &problem->checkpoint;
    drs_error damage = {""};
    drs_status status = DRS_FAILED;
    for (; status == DRS_FAILED && age >= 0; age = next_candidate(comm, spec, age + 1)) {
        char *path = drs_checkpoint_path(spec, age);
        status = drs_restart_open_file(comm, problem, path, definition, false, out, err);
        if (status == DRS_FAILED)
            note_damage(path, err, &damage);
        free(path);
    }
    if (status == DRS_FAILED && is_out_of_memory(comm, err))
        return DRS_FAILED;
    if (status == DRS_FAILED)
        return DRS_FAIL(err, DRS_BAD_INPUT, "%s\nNo sound checkpoint is left. Use --fresh to start again.",
                        damage.message);
    if (status == DRS_OK && damage.message[0]) {
        (*out)->is_fallback = true;
        drs_error_set(warning, "%s; using %s instead", damage.message, (*out)->path);
    }
    return status;
}

drs_status drs_restart_find(const drs_comm *comm, const drs_problem *problem, drs_restart **out, drs_error *warning,
                            drs_error *err)
{
    *out = NULL;
    warning->message[0] = '\0';
    const drs_checkpoint_spec *spec = &problem->checkpoint;
    if (!spec->file)
        return DRS_OK;
    bool has_note = drs_comm_rank(comm) == 0 && drs_restart_note_exists(spec);
    drs_comm_broadcast(comm, &has_note, sizeof has_note, 0);
    const int age = next_candidate(comm, spec, 0);
    if (age < 0 && !has_note)
        return DRS_OK;
    char *definition = NULL;
    drs_status status = drs_definition_create(comm, problem, &definition, err);
    if (status == DRS_OK)
        status = has_note ? open_noted(comm, problem, definition, out, err)
                          : open_newest(comm, problem, definition, age, out, warning, err);
    free(definition);
    return status;
}
