#include "stencil/evaluate.h"

#include "base/memory.h"

#include <assert.h>
#include <math.h>

drs_value drs_value_whole(int64_t whole)
{
    return (drs_value){(double)whole, whole};
}

static double table_entry(const drs_table *table, double argument)
{
    const double nearest = floor(argument + 0.5);
    return table->entries[nearest > 0 ? (int)fmin(nearest, table->count - 1) : 0];
}

static double interpolate(const drs_signal *signal, double time)
{
    int low = 0;
    int high = signal->count - 1;
    /* A step's time may miss the first or the last time by a rounding error. */
    const double slack = 1e-14 * fmax(fabs(signal->times[low]), fabs(signal->times[high]));
    if (!(time >= signal->times[low] - slack && time <= signal->times[high] + slack))
        return 0;
    if (time <= signal->times[low] || time >= signal->times[high])
        return signal->amplitudes[time <= signal->times[low] ? low : high];
    while (high - low > 1) {
        const int middle = low + (high - low) / 2;
        *(signal->times[middle] <= time ? &low : &high) = middle;
    }
    const double share = (time - signal->times[low]) / (signal->times[high] - signal->times[low]);
    return signal->amplitudes[low] + share * (signal->amplitudes[high] - signal->amplitudes[low]);
}

static double real_result(drs_op op, double a, double b, double c)
{
    static double (*const functions[DRS_OP_COUNT])(double) = {
        [DRS_OP_ABS] = fabs,  [DRS_OP_SQRT] = sqrt,  [DRS_OP_FLOOR] = floor, [DRS_OP_EXP] = exp,   [DRS_OP_LOG] = log,
        [DRS_OP_SIN] = sin,   [DRS_OP_COS] = cos,    [DRS_OP_TAN] = tan,     [DRS_OP_ATAN] = atan, [DRS_OP_TANH] = tanh,
        [DRS_OP_ERF] = erf,   [DRS_OP_ROUND] = rint, [DRS_OP_SINH] = sinh,   [DRS_OP_COSH] = cosh, [DRS_OP_ASIN] = asin,
        [DRS_OP_ACOS] = acos, [DRS_OP_ERFC] = erfc,  [DRS_OP_LOG10] = log10};
    switch (op) {
    case DRS_OP_TO_REAL:
    case DRS_OP_NARROW:
        return a;
    case DRS_OP_NEGATE:
        return -a;
    case DRS_OP_ADD:
        return a + b;
    case DRS_OP_SUBTRACT:
        return a - b;
    case DRS_OP_MULTIPLY:
        return a * b;
    case DRS_OP_DIVIDE:
        return a / b;
    case DRS_OP_FMA:
        return fma(a, b, c);
    case DRS_OP_MODULO:
        return drs_real_modulo(a, b);
    case DRS_OP_MIN:
        return a < b || isnan(a) ? a : b;
    case DRS_OP_MAX:
        return a > b || isnan(a) ? a : b;
    case DRS_OP_ATAN2:
        return atan2(a, b);
    case DRS_OP_POW:
        return pow(a, b);
    default:
        assert(functions[op]);
        return functions[op](a);
    }
}

static int64_t whole_result_of_reals(drs_op op, double a, double b)
{
    switch (op) {
    case DRS_OP_LESS:
        return a < b;
    case DRS_OP_LESS_EQUAL:
        return a <= b;
    case DRS_OP_EQUAL:
        return a == b;
    case DRS_OP_NOT_EQUAL:
        return a != b;
    default:
        assert(op == DRS_OP_TO_WHOLE);
        return fabs(a) < 0x1p62 ? (int64_t)floor(a) : 0;
    }
}

/* Of whole arguments. Unsigned arithmetic wraps. */
static int64_t whole_result(drs_op op, int64_t a, int64_t b)
{
    switch (op) {
    case DRS_OP_NEGATE:
        return (int64_t)(0 - (uint64_t)a);
    case DRS_OP_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case DRS_OP_SUBTRACT:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case DRS_OP_MULTIPLY:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case DRS_OP_MODULO:
        return drs_whole_modulo(a, b);
    case DRS_OP_ABS:
        return a < 0 ? (int64_t)(0 - (uint64_t)a) : a;
    case DRS_OP_MIN:
        return drs_min(a, b);
    case DRS_OP_MAX:
        return drs_max(a, b);
    case DRS_OP_AND:
        return a && b;
    case DRS_OP_OR:
        return a || b;
    default: /* a comparison */
        return whole_result_of_reals(op, a > b, a < b);
    }
}

double drs_whole_bound(const drs_node *node, const double in[DRS_NODE_ARGUMENTS])
{
    switch ((int)node->op) {
    case DRS_OP_CONSTANT:
        return fabs((double)node->whole);
    case DRS_OP_TO_WHOLE:
        return 0x1p62;
    case DRS_OP_ADD:
    case DRS_OP_SUBTRACT:
        return in[0] + in[1];
    case DRS_OP_MULTIPLY:
        return in[0] * in[1];
    case DRS_OP_MODULO:
        return fmin(in[1], 0x1p62);
    case DRS_OP_SELECT:
        return fmax(in[1], in[2]);
    case DRS_OP_NEGATE:
    case DRS_OP_ABS:
    case DRS_OP_MIN:
    case DRS_OP_MAX:
    case DRS_OP_SHIFT:
        return fmax(in[0], in[1]);
    default:
        assert(node->op >= DRS_OP_LESS && node->op <= DRS_OP_OR);
        return 1;
    }
}

drs_value drs_evaluate_node(const drs_graph *graph, const drs_node *node, const drs_value *values,
                            const drs_lookups *lookups)
{
    drs_value in[DRS_NODE_ARGUMENTS] = {0};
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++) {
        const drs_node *argument = &graph->nodes[node->arguments[a]];
        in[a] = values ? values[node->arguments[a]] : drs_evaluate_node(graph, argument, NULL, lookups);
    }
    switch ((int)node->op) {
    case DRS_OP_CONSTANT:
        return node->is_whole ? drs_value_whole(node->whole) : (drs_value){.real = node->real};
    case DRS_OP_SELECT:
        return in[0].whole ? in[1] : in[2];
    case DRS_OP_TABLE:
        return (drs_value){.real = table_entry(&lookups->tables[node->slot], in[0].real)};
    case DRS_OP_TIME:
        return (drs_value){.real = lookups->stepping ? drs_stepping_time(lookups->stepping, in[0].real)
                                                     : drs_time_at(lookups->time_base, in[0].real, in[1].real)};
    case DRS_OP_DT:
        return (drs_value){.real = drs_stepping_dt(lookups->stepping, in[0].real)};
    case DRS_OP_HELD:
        return (drs_value){.real = lookups->held ? lookups->held[node->slot] : 0};
    case DRS_OP_PREVIOUS:
        return (drs_value){.real = lookups->held && !lookups->held_is_guess ? lookups->held[node->slot] : NAN};
    case DRS_OP_LAST:
        return (drs_value){.real = lookups->last_row[node->slot]};
    case DRS_OP_MISFIT:
        return (drs_value){.real = lookups->misfits[node->slot][(int64_t)in[0].real]};
    case DRS_OP_SIGNAL:
        return (drs_value){.real = interpolate(&lookups->signals[node->slot], in[0].real)};
    default:
        if (!node->is_whole)
            return (drs_value){.real = real_result(node->op, in[0].real, in[1].real, in[2].real)};
        if (graph->nodes[node->arguments[0]].is_whole)
            return drs_value_whole(whole_result(node->op, in[0].whole, in[1].whole));
        return drs_value_whole(whole_result_of_reals(node->op, in[0].real, in[1].real));
    }
}

drs_value *drs_evaluate_graph(const drs_graph *graph, const drs_lookups *lookups, int64_t step,
                              const double *reductions)
{
    drs_value *values = drs_allocate(graph->count, sizeof *values);
    for (int n = 0; n < graph->count; n++) {
        const drs_node *node = &graph->nodes[n];
        if (node->op == DRS_OP_STEP)
            values[n] = drs_value_whole(step);
        else if ((int)node->op == DRS_OP_REDUCTION)
            values[n].real = reductions[node->slot];
        else
            values[n] = drs_evaluate_node(graph, node, values, lookups);
    }
    return values;
}
