/* The public calls that give a run its fields from the caller's memory, and that take it back to step 0. */
#include "model/points/residuals.h"
#include "run/api/call.h"
#include "run/backward/copies.h"
#include "run/cases/cases.h"
#include "run/loop/loop.h"
#include "run/start/working_folder.h"

static drs_status describe(const drs_field_array *array, drs_given *out, drs_error *err)
{
    static const drs_element elements[] = {
        [DRS_TYPE_FLOAT32] = DRS_FLOAT32, [DRS_TYPE_FLOAT64] = DRS_FLOAT64, [DRS_TYPE_UINT8] = DRS_UINT8};
    if ((size_t)array->type >= sizeof elements / sizeof *elements)
        return DRS_FAIL(err, DRS_BAD_INPUT, "there is no type number %d in version %s", (int)array->type,
                        drs_version());
    if (array->dimensions < 0 || array->dimensions > DRS_AXES)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the array for %s has %d axes, but a grid has 2 or 3", array->field,
                        array->dimensions);
    *out = (drs_given){array->field, array->values, elements[array->type], .dimensions = array->dimensions};
    memcpy(out->shape, array->shape, sizeof out->shape);
    memcpy(out->strides, array->strides, sizeof out->strides);
    return DRS_OK;
}

static drs_given *find_given(const drs_run *run, const char *field)
{
    const drs_caller *caller = &run->options.caller;
    for (int i = 0; i < caller->given_count; i++)
        if (strcmp(caller->given[i].field, field) == 0)
            return &caller->given[i];
    return NULL;
}

static void keep(drs_run *run, drs_given given)
{
    drs_caller *caller = &run->options.caller;
    drs_given *place = find_given(run, given.field);
    given.field = place ? place->field : drs_arena_adopt(&run->arena, drs_format("%s", given.field));
    if (!place) {
        caller->given = drs_grow(caller->given, (size_t)caller->given_count, sizeof given);
        place = &caller->given[caller->given_count++];
    }
    *place = given;
}

static drs_status give(drs_run *run, const drs_field_array *array, drs_error *err)
{
    if (run->phase != DRS_PHASE_EMPTY)
        return DRS_FAIL(err, DRS_BAD_INPUT, "arrays must be given before the run file is loaded, or in a reset");
    drs_given given = {0};
    const drs_status status = drs_comm_agree(run->comm, describe(array, &given, err), err);
    if (status == DRS_OK && given.field)
        keep(run, given);
    return status;
}

drs_status drs_run_give(drs_run *run, const drs_field_array *array, drs_error *err)
{
    return DRS_PUBLIC_CALL(run, err, give(run, array, err));
}

/* The kernels and buffers were made for a field that is stored whole only if it was given from the first. */
static drs_status check_arrays(const drs_run *run, const drs_field_array *arrays, int count, drs_error *err)
{
    for (int i = 0; i < count; i++) {
        drs_given given;
        if (!find_given(run, arrays[i].field))
            return DRS_FAIL(err, DRS_BAD_INPUT,
                            "a reset can replace only the arrays that the run was given at first, and there was none "
                            "for %s",
                            arrays[i].field);
        if (describe(&arrays[i], &given, err) != DRS_OK || drs_problem_check_given(run->problem, &given, err) != DRS_OK)
            return DRS_BAD_INPUT;
    }
    return DRS_OK;
}

/* An engine that has met a NaN cannot go on, so the next start makes another. */
static void drop_engine(drs_run *run)
{
    if (run->engine.state)
        run->engine.table->destroy(run->engine.state);
    run->engine = (drs_engine){0};
    drs_copies_store_destroy(run->copies);
    run->copies = NULL;
    drs_hardware_close(&run->hardware);
    run->hardware = (drs_hardware){0};
}

static void release_progress(drs_run *run)
{
    drs_loop_release(run);
    drs_cases_release(run);
    if (run->verifier.state)
        run->verifier.table->destroy(run->verifier.state);
    run->verifier = (drs_engine){0};
    if (!run->holds_fields)
        drop_engine(run);
    if (run->results)
        drs_results_close(run->results);
    run->results = NULL;
    drs_claim_release(run->checkpoint_claim);
    run->checkpoint_claim = NULL;
    drs_origin_close(&run->origin);
}

static drs_status rewind_run(drs_run *run, const drs_field_array *arrays, int count, drs_error *err)
{
    if (!run->whole_problem || run->outcome == DRS_FAILED)
        return DRS_FAIL(err, DRS_BAD_INPUT, "only a run that is loaded, and has not failed, can be reset");
    drs_status status = drs_comm_agree(run->comm, check_arrays(run, arrays, count, err), err);
    if (status == DRS_OK)
        status = drs_working_folder_check(run, err);
    if (status == DRS_OK && run->phase == DRS_PHASE_RUNNING && run->results)
        status = drs_results_flush(run->results, err);
    if (status != DRS_OK)
        return status;
    release_progress(run);
    for (int i = 0; i < count; i++) {
        drs_given given;
        if (describe(&arrays[i], &given, err) == DRS_OK)
            keep(run, given);
    }
    drs_problem_continue(run->problem, &(drs_saved_time){0});
    drs_observed_forget(run->problem);
    run->whole_problem->steps = run->problem->steps;
    run->options.restart = NULL;
    run->options.fresh = run->was_reset = true;
    run->phase = DRS_PHASE_LOADED;
    run->outcome = DRS_OK;
    run->first_step = run->step = 0;
    run->holds_fields = run->stop_met = run->gave_up = false;
    memset(run->stage_records, 0, sizeof run->stage_records);
    run->writes = (drs_writes){0};
    run->monitors.step = DRS_NO_STEP;
    run->times.files_s = 0;
    memset(&run->times.way_back, 0, sizeof run->times.way_back);
    status = drs_origin_reopen(run->comm, run->whole_problem, run->problem, &run->origin, err);
    return status == DRS_OK ? status : drs_run_close(run, status, err);
}

drs_status drs_run_reset(drs_run *run, const drs_field_array *arrays, int count, drs_error *err)
{
    const drs_status status = DRS_PUBLIC_CALL(run, err, rewind_run(run, arrays, count, err));
    return status == DRS_OK ? drs_run_start(run, err) : status;
}
