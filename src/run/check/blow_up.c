#include "run/check/blow_up.h"

#include "run/check/suspects.h"
#include "run/check/symptoms.h"
#include "run/inspect.h"

#include <inttypes.h>
#include <math.h>

enum {
    LEAST_INSIDE = 8,
    WINDOW_CELLS = 1 << 15,
    MOST_VALUES = 1 << 22,
    SHRINK = 4,
    MOST_SHRINK = 256,
    MOST_BACK = 16
};

static const double step_work = 2e6, curing_work = 4e8;

typedef struct {
    bool is_spoilt;
    drs_symptom symptom;
    double curing_dt; /* or 0 */
} verdict;

/* A window cannot test a condition on the whole grid, so such a stage gets the iterations that the run has needed. */
static drs_problem *reload(const drs_run *run, int64_t step, double dt)
{
    const drs_problem *problem = run->whole_problem;
    drs_problem *reloaded = drs_problem_reload(problem, dt, (drs_reload){.goes_on = true, .step = step});
    for (int s = 0; reloaded && s < problem->stage_count; s++)
        for (drs_stage *stage = reloaded->stages; stage < reloaded->stages + reloaded->stage_count; stage++)
            if (run->stage_records[s].runs > 0 && strcmp(stage->title, problem->stages[s].title) == 0)
                stage->iterations = drs_divide_up(run->stage_records[s].iterations, run->stage_records[s].runs);
    return reloaded;
}

/* With the time and the monitors of that step, and a dt that many times shorter than its own. */
static bool is_cured(const drs_run *run, const drs_symptom *symptom, drs_scene scene, int64_t step, int64_t shrink)
{
    const double dt = drs_problem_whole_dt(run->problem, step) / (double)shrink;
    drs_problem *problem = reload(run, step, dt);
    scene.time = drs_problem_time(run->problem, step);
    const bool is_gone = problem && drs_symptom_is_cured(symptom, problem, &scene, shrink);
    drs_problem_destroy(problem);
    return is_gone;
}

/* Or 0. */
static double find_curing_step(const drs_run *run, const drs_symptom *symptom, const drs_scene *scene)
{
    for (int64_t shrink = SHRINK; shrink <= MOST_SHRINK; shrink *= SHRINK) {
        if (shrink > SHRINK && (double)(symptom->steps * shrink) * scene->work > curing_work)
            break;
        if (!is_cured(run, symptom, *scene, run->step - 1, shrink))
            continue;
        /* An iteration may just have converged in all those steps. */
        drs_symptom longer = *symptom;
        longer.steps *= shrink;
        return is_cured(run, &longer, *scene, run->step - 1, 1) ? 0 : scene->dt / (double)shrink;
    }
    return 0;
}

/* Whether it comes of holding one step's values. Barzilai and Borwein's method takes long steps among short ones. */
static bool is_passing(const drs_run *run, const drs_symptom *symptom, const drs_scene *scene)
{
    for (int64_t back = 0; back <= MOST_BACK; back = drs_max(2 * back, 2))
        if (is_cured(run, symptom, *scene, drs_max(run->step - back, run->first_step), 1))
            return true;
    return false;
}

static drs_status fail(const drs_run *run, const verdict *found, const int64_t *cell, drs_error *err)
{
    const drs_symptom *symptom = &found->symptom;
    const double curing_dt = found->curing_dt;
    const drs_problem *problem = run->problem;
    drs_error how, cure;
    drs_error_set(&how,
                  isinf(symptom->growth) ? "grows without bound"
                  : symptom->growth > 0  ? "grows by a factor of %.3g in each step"
                                         : "swings back and forth in each step",
                  symptom->growth);
    drs_error_set(&cure, "With dt = %.6g in place of %.6g it does not", curing_dt,
                  drs_problem_whole_dt(problem, run->step - 1));
    return DRS_FAIL(err, DRS_NOT_FINITE,
                    "%s: the run has become unstable: at step %" PRId64 ", field %s %s near cell %s. %s\n"
                    "To accept such results, set allow_unstable = yes in [time]",
                    curing_dt > 0 ? problem->dt_place : problem->path, run->step, problem->fields[symptom->field].name,
                    how.message, drs_grid_cell_phrase(&problem->grid, cell).text,
                    curing_dt > 0 ? cure.message : "Lower dt, or whatever else sets the size of a step");
}

/* What a shorter step does not cure belongs to the equations, unless it is wild. */
static verdict judge(const drs_run *run, drs_problem *reloaded, const drs_scene *scene)
{
    const drs_symptom symptom = drs_symptom_find(reloaded, scene);
    const double curing_dt = symptom.field == DRS_NO_FIELD ? 0 : find_curing_step(run, &symptom, scene);
    return (verdict){(curing_dt > 0 || symptom.is_wild) && !is_passing(run, &symptom, scene), symptom, curing_dt};
}

/* Step by step, and then from one run of the rarest stage to the next. */
static verdict judge_strides(const drs_run *run, drs_problem *reloaded, drs_scene scene)
{
    const verdict found = judge(run, reloaded, &scene);
    for (const drs_stage *stage = reloaded->stages; stage < reloaded->stages + reloaded->stage_count; stage++)
        if (stage->way != DRS_WAY_BACK && stage->every < run->step)
            scene.stride = drs_max(scene.stride, stage->every);
    scene.work *= (double)scene.stride;
    return !found.is_spoilt && scene.stride > 1 ? judge(run, reloaded, &scene) : found;
}

/* Collective. */
static drs_status examine(drs_run *run, drs_problem *reloaded, drs_window_place place, verdict *found, drs_error *err)
{
    const drs_problem *problem = run->problem;
    drs_arena arena = {0};
    const drs_scene scene = {.box = place.box,
                             .values = drs_arena_allocate(&arena, (size_t)problem->field_count, sizeof(double *)),
                             .step = run->step,
                             .stride = 1,
                             .work = place.work,
                             .time = drs_problem_time(problem, run->step - 1),
                             .dt = drs_problem_whole_dt(problem, run->step - 1)};
    drs_status status = DRS_OK;
    for (int number = 0; number < problem->field_count && status == DRS_OK; number++) {
        const drs_field *field = &problem->fields[number];
        if ((!field->stored && !field->profile) || field->is_backward)
            continue;
        scene.values[number] = drs_arena_allocate(&arena, (size_t)drs_box_cells(&place.box), sizeof(double));
        status = drs_inspect_box(run, &run->engine, number, &place.box, scene.values[number], err);
    }
    if (status == DRS_OK && reloaded)
        *found = judge_strides(run, reloaded, scene);
    drs_arena_release(&arena);
    drs_comm_broadcast(run->comm, found, sizeof *found, 0);
    return drs_comm_agree(run->comm, status, err);
}

/* Collective. Only rank 0 has `reloaded`. The box is empty if no window can be had. */
static drs_window_place choose_window(const drs_run *run, const drs_problem *reloaded, const int64_t *middle)
{
    drs_window_place place = {0};
    if (reloaded)
        place = drs_window_choose(reloaded, (drs_window_bounds){middle, LEAST_INSIDE, WINDOW_CELLS, step_work});
    if (drs_box_cells(&place.box) > MOST_VALUES / run->problem->field_count)
        place = (drs_window_place){0};
    drs_comm_broadcast(run->comm, &place, sizeof place, 0);
    return place;
}

/* Collective. */
static drs_status check(drs_run *run, drs_problem *reloaded, int64_t steps, drs_error *err)
{
    int64_t cells[DRS_SUSPECTS][DRS_AXES] = {{0}};
    verdict found = {0};
    drs_window_place place = choose_window(run, reloaded, cells[0]);
    if (drs_box_cells(&place.box) == 0) /* a window has that size wherever it lies */
        return DRS_OK;
    if (drs_box_cells(&place.box) == drs_run_cells(run)) {
        /* The search is then needed only to name a cell. */
        drs_status status = examine(run, reloaded, place, &found, err);
        if (status == DRS_OK && found.is_spoilt)
            status = drs_suspects_find(run, steps, cells, err);
        return status == DRS_OK && found.is_spoilt ? fail(run, &found, cells[0], err) : status;
    }
    drs_status status = drs_suspects_find(run, steps, cells, err);
    drs_box seen = {0};
    for (int i = 0; i < DRS_SUSPECTS && status == DRS_OK; i++) {
        place = choose_window(run, reloaded, cells[i]);
        if (memcmp(&place.box, &seen, sizeof seen) != 0)
            status = examine(run, reloaded, place, &found, err);
        if (status == DRS_OK && found.is_spoilt)
            status = fail(run, &found, cells[i], err);
        seen = place.box;
    }
    return status;
}

drs_status drs_blow_up_check(drs_run *run, int64_t steps, drs_error *err)
{
    if (run->problem->allow_unstable || run->step < 2 || steps == 0)
        return DRS_OK;
    const int64_t step = run->step - 1;
    drs_problem *reloaded =
        drs_comm_rank(run->comm) == 0 ? reload(run, step, drs_problem_whole_dt(run->problem, step)) : NULL;
    const drs_status status = check(run, reloaded, steps, err);
    drs_problem_destroy(reloaded);
    return status;
}
