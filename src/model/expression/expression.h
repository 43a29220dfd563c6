/* Reads expressions into formulas. Helpers and functions are read where they are used, once for each scope and list of
 * arguments, so there is no syntax tree and nothing grows exponentially. After a mistake the result is formula 0. */
#ifndef DRS_MODEL_EXPRESSION_EXPRESSION_H
#define DRS_MODEL_EXPRESSION_EXPRESSION_H

#include "model/read/lexer.h"
#include "model/sections/stages.h"

/* Where an expression stands, which decides what it may read. */
typedef enum {
    DRS_SCOPE_CONSTANT,
    DRS_SCOPE_FACE,
    DRS_SCOPE_INITIAL,
    DRS_SCOPE_STEP,
    DRS_SCOPE_VIEW,
    DRS_SCOPE_MONITOR,
    DRS_SCOPE_UNUSED /* a definition that nothing uses, read only to find its mistakes */
} drs_scope_kind;

typedef struct {
    drs_scope_kind kind;
    const drs_instant *instant; /* in a step, and on its faces */
    int above;                  /* how many lines of its stage a step may read, or how many monitors a monitor */
    int *monitor_formulas;      /* of those monitors, as far as they have been needed */
    bool is_dt;                 /* a constant, but for the monitors that it may read */
    const struct drs_source_signal *signal; /* or NULL */
    bool reads_signal;
    int number; /* given on first use */
} drs_scope;

/* Whether it is that of backward lines or their sources. */
static inline bool drs_scope_goes_back(const drs_scope *scope)
{
    return scope->kind == DRS_SCOPE_STEP && scope->instant && scope->instant->stage->is_backward;
}

int drs_parse_expression(drs_loader *loader, drs_span text, drs_scope *scope);
drs_value drs_parse_constant(drs_loader *loader, drs_span text);

/* The rest is shared by expression.c, resolve.c and functions.c. */
typedef struct {
    drs_loader *loader;
    drs_scope *scope;
    drs_lexer lexer;
    const drs_name *within; /* the definition being read, or NULL */
    const int *arguments;   /* its arguments' formulas */
    int reduction_depth;
} drs_parser;

typedef struct {
    drs_span name, whole;
    int arguments[DRS_MAX_ARGUMENTS];
    drs_span texts[DRS_MAX_ARGUMENTS];
    int count;
} drs_call;

/* The body of a definition, with these arguments. */
int drs_parse_body(drs_loader *loader, drs_scope *scope, const drs_name *name, const int *arguments);
/* A formula that must be a whole constant, such as an offset. */
int drs_small_whole(drs_parser *parser, int formula, drs_span text, const char *what, int least, int most);

/* resolve.c */
int drs_resolve_name(drs_parser *parser, drs_span name, bool is_primed);
int drs_resolve_call(drs_parser *parser, const drs_call *call);
/* Whether the name is that word, and none of the file's own. */
bool drs_is_unhidden(const drs_parser *parser, drs_span name, const char *word);

/* functions.c */
int drs_call_built_in(drs_parser *parser, const drs_call *call); /* DRS_NO_NODE if there is none of that name */
bool drs_is_built_in_function(drs_span name);
bool drs_is_reserved_function(drs_span name); /* a run file's own names hide the others */
void drs_guess_function(drs_guess *guess);
bool drs_check_argument_count(drs_parser *parser, const drs_call *call, int least, int most);

#endif
