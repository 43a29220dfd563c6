#include "model/points/observed.h"

#include "base/low_pass.h"
#include "model/points/residuals.h"
#include "model/sections/paths.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

/* A file's times may miss those of the steps by this share of dt. */
static const double time_slack = 1e-6;

struct drs_observed {
    drs_trace_file file;
    void *residuals; /* a trace of steps + 1 reals for each point */
    double *misfits; /* by step */

    /* With an interval. */
    drs_low_pass filter;
    void *unfiltered;  /* laid out as the residuals */
    int64_t *complete; /* by step: how many filtered samples read no later one */
};

const drs_section *drs_receivers_section(const drs_document *document, drs_span name)
{
    for (const drs_section *section = document->sections; section < document->sections + document->section_count;
         section++)
        if (section->kind == DRS_SECTION_RECEIVERS && drs_span_equals(drs_section_title(section), name))
            return section;
    return NULL;
}

drs_trace_file drs_read_observed(drs_loader *loader, const drs_section *section)
{
    const drs_span text = drs_section_value(section, "observed");
    drs_trace_file file = {0};
    if (!text.at)
        return file;
    const char *path = drs_input_path(loader, drs_read_path(loader, text), text);
    drs_error cause;
    if (loader->readers && !loader->messages.failed &&
        loader->readers->traces(path, &loader->problem->grid, loader->arena, &file, &cause) != DRS_OK)
        drs_mistake(&loader->messages, text, "%s", cause.message);
    else if (file.count == 0)
        drs_mistake(&loader->messages, text, "%s is no file of traces in HDF5 or SEG-Y", path);
    return file;
}

static void check_times(drs_loader *loader, const drs_section *section, const drs_receivers *receivers,
                        const drs_trace_file *traces)
{
    const drs_problem *problem = loader->problem;
    const drs_span text = drs_section_value(section, "observed");
    const double last = receivers->interval > 0
                            ? drs_last_resampled(problem, receivers->interval) * receivers->interval
                            : (double)(problem->steps - problem->steps % receivers->every) * problem->dt;
    const double slack = time_slack * problem->dt;
    if (problem->dt_follows)
        drs_mistake(&loader->messages, text, "a run with 'observed' cannot have a dt that follows the monitors");
    else if (traces->times[0] > slack || traces->times[traces->length - 1] < last - slack)
        drs_mistake(&loader->messages, text,
                    "these traces last from t = %g to %g, but the samples go from 0 to %g. Are both in the same unit?",
                    traces->times[0], traces->times[traces->length - 1], last);
    else if (problem->steps >= DRS_MAX_TRACE_LENGTH ||
             receivers->point_count * (problem->steps + 1) > DRS_MAX_TRACE_SAMPLES)
        drs_mistake(&loader->messages, text, "the residuals may have up to %d samples in a trace, and %d in all",
                    DRS_MAX_TRACE_LENGTH, DRS_MAX_TRACE_SAMPLES);
}

static void prepare_filter(drs_loader *loader, const drs_receivers *receivers, drs_observed *observed)
{
    const drs_problem *problem = loader->problem;
    const int64_t length = problem->steps + 1, last = (int64_t)drs_last_resampled(problem, receivers->interval);
    double *times = drs_arena_allocate(loader->arena, length, sizeof *times);
    for (int64_t step = 0; step < length; step++)
        times[step] = (double)step * problem->dt;
    observed->filter = (drs_low_pass){times, length, receivers->interval};
    observed->unfiltered =
        drs_arena_allocate(loader->arena, receivers->point_count * length, drs_element_bytes(problem->grid.real));
    observed->complete = drs_arena_allocate(loader->arena, length, sizeof *observed->complete);
    for (int64_t step = 0, n = 0; step < length; observed->complete[step++] = n)
        while (n <= last && drs_low_pass_reach(&observed->filter, (double)n * receivers->interval).high <= step + 1)
            n++;
}

const drs_observed *drs_observed_create(drs_loader *loader, const drs_section *section, const drs_receivers *receivers,
                                        const drs_trace_file *traces)
{
    drs_problem *problem = loader->problem;
    check_times(loader, section, receivers, traces);
    const int64_t length = problem->steps + 1, real_bytes = (int64_t)drs_element_bytes(problem->grid.real);
    const int64_t step_bytes =
        (receivers->interval > 0 ? 2 : 1) * (receivers->point_count * real_bytes + (int64_t)sizeof(double));
    if (loader->messages.failed ||
        !drs_check_room(&loader->messages, section->header, length * step_bytes, "the residuals"))
        return NULL;
    drs_observed *observed = drs_arena_allocate(loader->arena, 1, sizeof *observed);
    *observed =
        (drs_observed){.file = *traces,
                       .residuals = drs_arena_allocate(loader->arena, receivers->point_count * length, real_bytes),
                       .misfits = drs_arena_allocate(loader->arena, length, sizeof(double))};
    if (receivers->interval > 0)
        prepare_filter(loader, receivers, observed);
    problem->host->lookups.misfits[problem->receivers_count] = observed->misfits;
    problem->needs_past = problem->needs_past ? problem->needs_past : "'observed'";
    return observed;
}

static int receivers_named(const drs_problem *problem, drs_span name)
{
    for (int number = 0; number < problem->receivers_count; number++)
        if (drs_span_is(name, problem->receivers[number].name))
            return number;
    return -1;
}

void drs_link_residuals(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    const int64_t length = problem->steps + 1, real_bytes = (int64_t)drs_element_bytes(problem->grid.real);
    for (int source = 0; source < problem->source_count; source++) {
        const drs_source_draft *draft = &loader->source_drafts[source];
        if (!draft->receivers)
            continue;
        const drs_receivers *receivers =
            &problem->receivers[receivers_named(problem, drs_section_title(draft->receivers))];
        loader->source_traces[source] = (drs_source_traces){receivers->observed->residuals, length};
        problem->source_trace_bytes += receivers->point_count * length * real_bytes;
        if (problem->source_trace_bytes > DRS_MAX_TRACE_SAMPLES * real_bytes)
            drs_mistake(&loader->messages, draft->section->header,
                        "the sources' traces have more than the limit of %d samples in all", DRS_MAX_TRACE_SAMPLES);
    }
}

int drs_misfit_formula(drs_loader *loader, const drs_scope *scope, drs_span call, drs_span name)
{
    drs_formulas *formulas = &loader->formulas;
    const int number = receivers_named(loader->problem, name);
    if (scope->kind == DRS_SCOPE_UNUSED)
        return drs_formula_whole(formulas, 1);
    if (scope->kind != DRS_SCOPE_MONITOR || !loader->problem->receivers)
        drs_mistake(&loader->messages, call, "misfit() has a value only in a monitor that no equation reads");
    else if (number < 0 || !loader->problem->receivers[number].observed)
        drs_mistake(&loader->messages, name, "misfit() takes the name of [receivers] that have 'observed'");
    if (loader->messages.failed)
        return 0;
    const int step = drs_formula_add(formulas, drs_node_leaf(DRS_OP_STEP, 0));
    drs_node node = drs_node_of((drs_op)DRS_OP_MISFIT, step, DRS_NO_NODE, DRS_NO_NODE);
    node.slot = number;
    return drs_formula_add(formulas, node);
}

/* A time between two samples of a file. */
typedef struct {
    int64_t before, after;
    double share;
} moment;

static moment moment_of(const drs_trace_file *file, double time)
{
    const int64_t before = drs_low_pass_row_before(&(drs_low_pass){file->times, file->length, 0}, time);
    if (before == file->length - 1)
        return (moment){before, before, 0};
    const double share = (time - file->times[before]) / (file->times[before + 1] - file->times[before]);
    return (moment){before, before + 1, fmax(share, 0)};
}

static double observed_at(drs_element real, const drs_trace_file *file, int64_t point, moment at)
{
    return (1 - at.share) * drs_element_at(real, file->samples, point * file->length + at.before) +
           at.share * drs_element_at(real, file->samples, point * file->length + at.after);
}

/* These three return the sum of the squares of the residuals. */
static double compare_step(const drs_problem *problem, const drs_receivers *receivers, int64_t step,
                           const void *samples)
{
    const drs_observed *observed = receivers->observed;
    const drs_element real = problem->grid.real;
    const moment at = moment_of(&observed->file, drs_problem_time(problem, step));
    double squares = 0;
    for (int64_t point = 0; point < receivers->point_count; point++) {
        const double residual = drs_element_at(real, samples, point) - observed_at(real, &observed->file, point, at);
        drs_real_set(real, observed->residuals, point * (problem->steps + 1) + step, residual);
        squares += residual * residual;
    }
    return squares;
}

/* Each residual goes back to the steps that its sample has read, with the same weights. */
static double compare_filtered(const drs_problem *problem, const drs_receivers *receivers, double time)
{
    const drs_observed *observed = receivers->observed;
    const drs_element real = problem->grid.real;
    const moment at = moment_of(&observed->file, time);
    const drs_row_span steps = drs_low_pass_reach(&observed->filter, time);
    const int64_t count = steps.high - steps.low;
    double *weights = drs_allocate((size_t)count, sizeof *weights), squares = 0;
    drs_low_pass_weigh(&observed->filter, time, steps, weights);
    for (int64_t point = 0; point < receivers->point_count; point++) {
        const int64_t first = point * (problem->steps + 1) + steps.low;
        double sample = 0;
        for (int64_t n = 0; n < count; n++)
            sample += weights[n] * drs_element_at(real, observed->unfiltered, first + n);
        sample = real == DRS_FLOAT32 ? (float)sample : sample; /* as its file has it */
        const double residual = sample - observed_at(real, &observed->file, point, at);
        for (int64_t n = 0; n < count; n++)
            drs_real_set(real, observed->residuals, first + n,
                         drs_element_at(real, observed->residuals, first + n) + weights[n] * residual);
        squares += residual * residual;
    }
    free(weights);
    return squares;
}

static double compare_intervals(const drs_problem *problem, const drs_receivers *receivers, int64_t step,
                                const void *samples)
{
    const drs_observed *observed = receivers->observed;
    const drs_element real = problem->grid.real;
    for (int64_t point = 0; point < receivers->point_count; point++) {
        const int64_t place = point * (problem->steps + 1) + step;
        drs_real_set(real, observed->unfiltered, place, drs_element_at(real, samples, point));
        drs_real_set(real, observed->residuals, place, 0);
    }
    double squares = 0;
    for (int64_t n = step > 0 ? observed->complete[step - 1] : 0; n < observed->complete[step]; n++)
        squares += compare_filtered(problem, receivers, (double)n * receivers->interval);
    return squares;
}

void drs_observed_compare(const drs_problem *problem, const drs_receivers *receivers, int64_t step, const void *samples)
{
    const drs_observed *observed = receivers->observed;
    const double squares =
        (receivers->interval > 0 ? compare_intervals : compare_step)(problem, receivers, step, samples);
    const double misfit = (step > 0 ? observed->misfits[step - 1] : 0) + squares / 2;
    for (int64_t later = step; later <= problem->steps && later - step < receivers->every; later++)
        observed->misfits[later] = misfit;
}

void drs_observed_forget(const drs_problem *problem)
{
    for (int number = 0; number < problem->receivers_count; number++)
        if (problem->receivers[number].observed)
            problem->receivers[number].observed->misfits[0] = 0;
}

uint64_t drs_observed_checksum(const drs_problem *problem)
{
    uint64_t hash = 0;
    for (int number = 0; number < problem->receivers_count; number++) {
        if (!problem->receivers[number].observed)
            continue;
        const drs_trace_file *file = &problem->receivers[number].observed->file;
        const size_t bytes = (size_t)(file->count * file->length) * drs_element_bytes(problem->grid.real);
        hash = XXH3_64bits_withSeed(file->times, (size_t)file->length * sizeof *file->times, hash);
        hash = XXH3_64bits_withSeed(file->samples, bytes, hash + (uint64_t)problem->receivers[number].every);
    }
    return hash;
}
