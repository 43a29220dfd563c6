/* [backward NAME] and [backward] are loaded as the last stages. This keeps the two directions apart, so that forward
 * steps can be taken again with the same bits. */
#include "model/read/values.h"
#include "model/sections/monitors.h"
#include "model/sections/stages.h"

#include <inttypes.h>

static void claim_fields(drs_loader *loader, const drs_stage_draft *backward)
{
    for (int line = 0; line < backward->line_count; line++) {
        drs_field *field = &loader->problem->fields[backward->lines[line].field];
        field->is_backward = true;
        for (const drs_stage_draft *stage = loader->stages; !stage->is_backward; stage++)
            if (stage->field_lines[backward->lines[line].field] >= 0)
                drs_mistake(&loader->messages, backward->line_texts[line],
                            "a field has lines in one direction only, but %s' has a forward one too", field->name);
    }
}

void drs_declare_backward(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    const drs_stage_draft *backward = &loader->stages[loader->stage_count - 1];
    if (!backward->is_backward)
        return;
    problem->backward = (drs_backward_spec){.exists = true};
    problem->needs_past = loader->objective.at ? "[gradient]" : "[backward]";
    for (const drs_stage_draft *stage = backward; stage->is_backward; stage--)
        claim_fields(loader, stage);
    if (loader->stage_count == 2 && loader->stages[0].line_count == 0)
        drs_mistake(&loader->messages, backward->section->header,
                    "[backward] follows forward steps, but [equations] has no line such as u' = ...");
}

static void check_field(drs_loader *loader, int field, drs_span where, const char *reader)
{
    if (field != DRS_NO_FIELD && loader->problem->fields[field].is_backward)
        drs_mistake(&loader->messages, where, "'%s' belongs to [backward], so %s cannot read it",
                    loader->problem->fields[field].name, reader);
}

static void check_forward(drs_loader *loader, const drs_program *program, drs_span where, const char *reader)
{
    for (const drs_array *array = program->arrays; array < program->arrays + program->array_count; array++)
        check_field(loader, array->field, where, reader);
}

/* Those of a backward field are held in memory until the end. */
static void check_receivers(drs_loader *loader, const drs_receivers *receivers, drs_span where)
{
    const drs_problem *problem = loader->problem;
    if (receivers->helper)
        check_forward(loader, &receivers->helper->program, where, "receivers of a helper");
    if (receivers->observed)
        check_field(loader, receivers->field, where, "receivers with 'observed'");
    if (problem->checkpoint.file && !loader->caller.rows)
        check_field(loader, receivers->field, where, "receivers in a run with a [checkpoint]");
    if (!receivers->helper && problem->fields[receivers->field].is_backward && !loader->messages.failed)
        drs_check_room(&loader->messages, where,
                       (problem->steps / receivers->every + 1) * receivers->point_count *
                           (int64_t)drs_element_bytes(problem->grid.real),
                       "the samples of a backward field");
}

static void check_readers(drs_loader *loader, drs_span where)
{
    const drs_problem *problem = loader->problem;
    for (const drs_stage *stage = problem->stages; stage->way != DRS_WAY_BACK; stage++)
        check_forward(loader, &stage->program, where, stage->title);
    for (int number = 0; number < problem->receivers_count; number++)
        check_receivers(loader, &problem->receivers[number], where);
    check_forward(loader, &problem->monitors.view.program, where, "a monitor");
    for (const drs_output *output = problem->outputs; output < problem->outputs + problem->output_count; output++)
        if (output->every > 0)
            check_forward(loader, &output->view.program, where, "an output with 'every' or 'interval'");
}

/* What could not be repeated or resumed. */
static const char *obstacle(const drs_loader *loader)
{
    const drs_problem *problem = loader->problem;
    return problem->checkpoint.file && !loader->caller.rows && !problem->backward.exists
               ? "a [checkpoint], unless it has [cases] or backward lines"
           : drs_problem_has_conditions(problem)                     ? "a stage with 'until'"
           : problem->monitors.steer                                 ? "equations or a dt that read a monitor"
           : problem->backward.exists && problem->monitors.stop_when ? "'stop_when'"
                                                                     : NULL;
}

static void find_recalled(drs_problem *problem, const drs_program *program)
{
    for (const drs_array *array = program->arrays; array < program->arrays + program->array_count; array++)
        if (array->field != DRS_NO_FIELD) {
            drs_field *field = &problem->fields[array->field];
            field->is_recalled = drs_field_goes_forward(field);
        }
}

/* With [backward NAME] the history counts iterations. */
static int64_t most_steps(const drs_problem *problem)
{
    int64_t iterations = 0;
    for (const drs_stage *stage = problem->stages; problem->backward.has_stages && stage->way != DRS_WAY_BACK; stage++)
        iterations += stage->iterations;
    return (DRS_TURNING_STEP - 1) / drs_max(iterations, 1);
}

void drs_check_backward(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    if (problem->needs_past && obstacle(loader))
        drs_mistake(&loader->messages, (drs_span){0}, "a run with %s cannot have %s", problem->needs_past,
                    obstacle(loader));
    if (!problem->backward.exists)
        return;
    const drs_section *section = loader->stages[loader->stage_count - 1].section;
    if (problem->steps < 1 || problem->steps > most_steps(problem))
        drs_mistake(&loader->messages, (drs_span){0}, "a run with %s takes from 1 to %" PRId64 " steps",
                    problem->needs_past, most_steps(problem));
    check_readers(loader, section->header);
    const drs_span last_step = drs_section_value(section, "last_step");
    problem->backward.last_step = last_step.at ? drs_read_whole(loader, last_step, 0, 1) : 1;
    if (loader->objective.at) {
        problem->backward.objective = drs_monitor_named(loader, loader->objective);
        problem->backward.objective_value = drs_arena_allocate(loader->arena, 1, sizeof(double));
    }
    for (int s = problem->stage_count - 1; problem->stages[s].way == DRS_WAY_BACK; s--)
        find_recalled(problem, &problem->stages[s].program);
}

void drs_move_checkpoint_back(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    if (!problem->backward.exists)
        return;
    problem->backward.checkpoint = problem->checkpoint;
    problem->checkpoint = (drs_checkpoint_spec){0};
}
