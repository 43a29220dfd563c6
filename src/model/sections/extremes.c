#include "model/sections/extremes.h"

#include "model/sections/monitors.h"

#include <float.h>

static int digit_bits(const drs_grid *grid)
{
    return grid->real == DRS_FLOAT32 ? FLT_MANT_DIG : DBL_MANT_DIG;
}

static int last_value(drs_loader *loader, int monitor, int digit)
{
    const int slot = (1 + digit) * loader->monitor_count + monitor;
    return drs_formula_add(&loader->formulas, drs_node_leaf((drs_op)DRS_OP_LAST, slot));
}

int drs_cell_of_formula(drs_loader *loader, const drs_scope *scope, drs_span call, drs_span name)
{
    drs_problem *problem = loader->problem;
    const int monitor = drs_monitor_named(loader, name);
    if (scope->kind == DRS_SCOPE_UNUSED)
        return drs_formula_whole(&loader->formulas, 1);
    if (!drs_scope_goes_back(scope))
        drs_mistake(&loader->messages, call, "cell_of() has a value only in backward lines");
    else if (monitor < 0)
        drs_mistake(&loader->messages, name, "cell_of() takes the name of a monitor, and '%.*s' is none",
                    DRS_SPAN(name));
    if (loader->messages.failed)
        return 0;
    loader->monitors[monitor].located = name;
    problem->backward.reads_monitors = true;
    int number = last_value(loader, monitor, 0), digits = 1;
    for (int64_t rest = drs_grid_cells(&problem->grid) - 1; (rest >>= digit_bits(&problem->grid)) > 0;)
        number = drs_formula_binary(&loader->formulas, DRS_OP_ADD, number, last_value(loader, monitor, digits++));
    problem->backward.cell_digits = digits;
    return number;
}

/* That digit of the cell's number, with the zeros that follow it. */
static int own_digit(drs_loader *loader, int digit)
{
    drs_formulas *formulas = &loader->formulas;
    const drs_grid *grid = &loader->problem->grid;
    int number = 0;
    for (int user_axis = grid->dimensions - 1; user_axis >= 0; user_axis--) {
        const int axis = drs_axis_of(grid, user_axis);
        number = drs_formula_binary(formulas, DRS_OP_MULTIPLY, number, drs_formula_whole(formulas, grid->size[axis]));
        number = drs_formula_binary(formulas, DRS_OP_ADD, number,
                                    drs_formula_add(formulas, drs_node_leaf(DRS_OP_INDEX, axis)));
    }
    const int bits = digit_bits(grid), lower = loader->problem->backward.cell_digits - 1 - digit;
    const int64_t unit = INT64_C(1) << (bits * lower), end = digit == 0 ? drs_grid_cells(grid) : unit << bits;
    const int rest = drs_formula_binary(formulas, DRS_OP_MODULO, number, drs_formula_whole(formulas, end));
    const int below = drs_formula_binary(formulas, DRS_OP_MODULO, number, drs_formula_whole(formulas, unit));
    return drs_formula_binary(formulas, DRS_OP_SUBTRACT, rest, below);
}

int drs_cell_digit_formula(drs_loader *loader, int monitor, int digit)
{
    drs_formulas *formulas = &loader->formulas;
    const drs_span where = loader->monitors[monitor].located;
    const drs_node extreme = *drs_formula_node(formulas, loader->monitor_formulas[monitor]);
    const drs_reduction kind = extreme.slot % DRS_REDUCE_KINDS;
    const bool is_extreme = (int)extreme.op == DRS_OP_REDUCTION && (kind == DRS_REDUCE_MIN || kind == DRS_REDUCE_MAX);
    const int argument = is_extreme ? loader->reduced[extreme.slot / DRS_REDUCE_KINDS] : 0;
    if (!(formulas->facts[argument].reads & DRS_READS_FIELD)) {
        drs_mistake(&loader->messages, where, "cell_of() takes a monitor that is one min() or max() of fields");
        return 0;
    }
    int matches = drs_formula_binary(formulas, DRS_OP_EQUAL, argument, last_value(loader, monitor, -1));
    for (int higher = 0; higher < digit; higher++) {
        const int own = own_digit(loader, higher);
        const int is_same = drs_formula_binary(formulas, DRS_OP_EQUAL, own, last_value(loader, monitor, higher));
        matches = drs_formula_binary(formulas, DRS_OP_AND, matches, is_same);
    }
    const int own = own_digit(loader, digit);
    const int beyond = drs_formula_whole(formulas, 2 * drs_grid_cells(&loader->problem->grid));
    const int candidate = drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, matches, own, beyond));
    return drs_reduction_formula(loader, candidate, DRS_REDUCE_MIN, where);
}
