#include "model/points/signals.h"

#include "model/csv/csv.h"
#include "model/read/values.h"
#include "model/sections/paths.h"

#include <math.h>
#include <xxhash.h>

/* drs_problem_check_signals looks at those that have a place. */
static int add_lookup(drs_loader *loader, drs_signal signal, const char *place)
{
    drs_host_values *host = loader->problem->host;
    const int slot = host->lookups.signal_count++;
    host->lookups.signals = drs_grow(host->lookups.signals, slot, sizeof signal);
    host->lookups.signals[slot] = signal;
    host->signal_places[slot] = place;
    return slot;
}

static void read_table(drs_loader *loader, const char *path, drs_span text, drs_source_signal *signal)
{
    static const drs_csv_layout layout = {2, {{"time", "t"}, {"amplitude", "signal", "value", "amp"}}};
    const drs_csv csv = drs_csv_read(&loader->messages, path, text, &layout);
    double *times = drs_arena_allocate(loader->arena, csv.row_count, sizeof *times);
    double *amplitudes = drs_arena_allocate(loader->arena, csv.row_count, sizeof *amplitudes);
    for (size_t i = 0; i < (size_t)csv.row_count; i++) {
        times[i] = csv.values[2 * i];
        amplitudes[i] = csv.values[2 * i + 1];
        if (i > 0 && times[i] <= times[i - 1])
            drs_mistake(&loader->messages, csv.rows[i], "the times must increase, but %.15g follows %.15g", times[i],
                        times[i - 1]);
    }
    signal->contents = csv.values;
    signal->content_bytes = 2 * sizeof(double) * csv.row_count;
    signal->slot =
        add_lookup(loader, (drs_signal){times, amplitudes, csv.row_count}, drs_place(&loader->messages, text));
}

/* 1 at each time at which some trace is not 0. */
static const double *loud_samples(drs_loader *loader, const drs_trace_file *file)
{
    double *is_loud = drs_arena_allocate(loader->arena, file->length, sizeof *is_loud);
    for (int64_t trace = 0, quiet = file->length; trace < file->count && quiet > 0; trace++)
        for (int64_t n = 0; n < file->length; n++)
            if (is_loud[n] == 0 &&
                drs_element_at(loader->problem->grid.real, file->samples, trace * file->length + n) != 0) {
                is_loud[n] = 1;
                quiet--;
            }
    return is_loud;
}

static void take_traces(drs_loader *loader, drs_span text, drs_source_signal *signal)
{
    drs_problem *problem = loader->problem;
    const drs_trace_file *file = &signal->traces;
    const int64_t real_bytes = (int64_t)drs_element_bytes(problem->grid.real);
    signal->contents = file->samples;
    signal->content_bytes = (size_t)(file->count * file->length * real_bytes);
    problem->source_trace_bytes += (int64_t)signal->content_bytes;
    if (problem->source_trace_bytes > DRS_MAX_TRACE_SAMPLES * real_bytes)
        drs_mistake(&loader->messages, text, "the sources' traces have more than the limit of %d samples in all",
                    DRS_MAX_TRACE_SAMPLES);
    double *numbers = drs_arena_allocate(loader->arena, file->length, sizeof *numbers);
    for (int64_t n = 0; n < file->length; n++)
        numbers[n] = (double)(n + 1);
    signal->slot = add_lookup(loader, (drs_signal){file->times, numbers, (int)file->length}, NULL);
    add_lookup(loader, (drs_signal){file->times, loud_samples(loader, file), (int)file->length},
               drs_place(&loader->messages, text));
}

drs_source_signal drs_read_signal(drs_loader *loader, drs_span text, int source)
{
    const char *path = drs_input_path(loader, drs_read_path(loader, text), text);
    drs_source_signal signal = {.source = source};
    drs_error cause;
    if (loader->readers && !loader->messages.failed &&
        loader->readers->traces(path, &loader->problem->grid, loader->arena, &signal.traces, &cause) != DRS_OK)
        drs_mistake(&loader->messages, text, "%s", cause.message);
    else if (signal.traces.count > 0)
        take_traces(loader, text, &signal);
    else
        read_table(loader, path, text, &signal);
    return signal;
}

uint64_t drs_signal_hash(const drs_source_signal *signal, uint64_t seed)
{
    if (signal->traces.count > 0)
        seed = XXH3_64bits_withSeed(signal->traces.times, (size_t)signal->traces.length * sizeof(double), seed);
    return XXH3_64bits_withSeed(signal->contents, signal->content_bytes, seed);
}

static int in_slot(drs_formulas *formulas, int op, int slot, int argument)
{
    drs_node node = drs_node_of((drs_op)op, argument, DRS_NO_NODE, DRS_NO_NODE);
    node.slot = slot;
    return drs_formula_add(formulas, node);
}

int drs_sample_formula(drs_formulas *formulas, const drs_source_signal *signal, int number)
{
    return in_slot(formulas, DRS_OP_TRACE, signal->source, number);
}

static int weighted_sample(drs_formulas *formulas, const drs_source_signal *signal, int weight, int number)
{
    number = drs_formula_binary(formulas, DRS_OP_MIN, number, drs_formula_whole(formulas, signal->traces.length - 1));
    number = drs_formula_binary(formulas, DRS_OP_MAX, number, drs_formula_whole(formulas, 0));
    return drs_formula_binary(formulas, DRS_OP_MULTIPLY, weight, drs_sample_formula(formulas, signal, number));
}

int drs_signal_formula(drs_formulas *formulas, const drs_source_signal *signal, int time)
{
    const int value = in_slot(formulas, DRS_OP_SIGNAL, signal->slot, time);
    if (signal->traces.count == 0)
        return value;
    /* The numbers of the two samples and their weights depend on time alone, so the host works them out. */
    const int one = drs_formula_whole(formulas, 1), later = drs_formula_unary(formulas, DRS_OP_FLOOR, value);
    const int earlier = drs_formula_binary(formulas, DRS_OP_SUBTRACT, later, one);
    const int share = drs_formula_binary(formulas, DRS_OP_SUBTRACT, value, later);
    const int is_inside = drs_formula_binary(formulas, DRS_OP_MIN, value, one);
    const int rest = drs_formula_binary(formulas, DRS_OP_SUBTRACT, is_inside, share);
    return drs_formula_binary(formulas, DRS_OP_ADD, weighted_sample(formulas, signal, rest, earlier),
                              weighted_sample(formulas, signal, share, later));
}

/* Whether a step takes some of the row's amplitude. The nearest on either side of it are the ones that could. */
static bool is_met(const drs_problem *problem, const drs_signal *signal, int row)
{
    const drs_time_base base = problem->host->lookups.time_base;
    const double time = signal->times[row], slack = 1e-14 * fabs(time);
    const double after = row > 0 ? signal->times[row - 1] : nextafter(time - slack, -INFINITY);
    const double before = row + 1 < signal->count ? signal->times[row + 1] : nextafter(time + slack, INFINITY);
    if (problem->dt_follows)
        return before > 0 && !(problem->has_end && after >= problem->end);
    if (base.step > 0 && after < base.time) /* under another dt */
        return true;
    for (int side = 0; side < 2; side++) {
        const double step = (double)base.step + fmax(floor((time - base.time) / problem->dt) + side, 0);
        const double now = drs_time_at(base, fmin(step, (double)problem->steps - 1), problem->dt);
        if (now > after && now < before)
            return true;
    }
    return false;
}

drs_status drs_problem_check_signals(const drs_problem *problem, drs_error *err)
{
    const drs_lookups *lookups = &problem->host->lookups;
    for (int slot = 0; slot < lookups->signal_count && problem->steps > 0; slot++) {
        const drs_signal *signal = &lookups->signals[slot];
        if (!problem->host->signal_places[slot])
            continue;
        int first = -1, last = -1;
        bool fires = false;
        for (int row = 0; row < signal->count && !fires; row++) {
            if (signal->amplitudes[row] == 0)
                continue;
            first = first < 0 ? row : first;
            last = row;
            fires = is_met(problem, signal, row);
        }
        /* A signal of zeros alone, such as a force's third component, is silent on purpose. */
        if (first >= 0 && !fires && problem->dt_follows)
            return DRS_FAIL(
                err, DRS_BAD_INPUT,
                "%s: this source never fires: its signal lasts from t = %g to %g, which is outside the run. "
                "Are both in the same unit?",
                problem->host->signal_places[slot], signal->times[drs_max(first - 1, 0)],
                signal->times[drs_min(last + 1, signal->count - 1)]);
        if (first >= 0 && !fires)
            return DRS_FAIL(err, DRS_BAD_INPUT,
                            "%s: this source never fires: its signal lasts from t = %g to %g, but the run goes from "
                            "t = 0 to %g in steps of %g. Are both in the same unit?",
                            problem->host->signal_places[slot], signal->times[drs_max(first - 1, 0)],
                            signal->times[drs_min(last + 1, signal->count - 1)],
                            drs_problem_time(problem, problem->steps), problem->dt);
    }
    return DRS_OK;
}
