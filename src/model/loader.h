/* The state of loading one problem, and the steps that problem.c takes in turn. Private to this folder. */
#ifndef DRS_MODEL_LOADER_H
#define DRS_MODEL_LOADER_H

#include "model/axes.h"
#include "model/problem.h"
#include "model/read/document.h"
#include "stencil/lower.h"

enum {
    DRS_MAX_ARGUMENTS = 32,
    DRS_MAX_SIZE = (1 << 30) - 1
};

static const int64_t drs_max_steps = INT64_C(1) << 53;

typedef enum {
    DRS_REDUCE_SUM,
    DRS_REDUCE_MEAN,
    DRS_REDUCE_MIN,
    DRS_REDUCE_MAX,
    DRS_REDUCE_KINDS
} drs_reduction;

typedef struct {
    drs_span name, text;
    drs_span first_read;  /* where an expression reads it from the row that is held, or absent */
    drs_span located;     /* where cell_of() names it, or absent */
    bool is_used, steers; /* its text has been read; and that for something that decides the fields' evolution */
    uint64_t meaning;
} drs_monitor_draft;

typedef struct drs_feedback drs_feedback;

struct drs_host_values {
    drs_arena arena;
    drs_target target;
    drs_lookups lookups;
    const char **signal_places; /* by slot, for messages */

    /* Also the stages' conditions. A reduction's slot is DRS_REDUCE_KINDS * (result of its view) + kind. */
    drs_builder monitor_graph;
    int *monitor_nodes; /* by the slot of DRS_OP_LAST */
    int stop_node;
    int most_reductions; /* of any view */
    drs_monitor_draft *monitors;
    int slope_count; /* of the monitors that [gradient] has added after the run's own */

    drs_feedback *feedback; /* NULL unless rows are held */
    drs_builder dt_graph;   /* if it follows the monitors */
    int dt_node;
    uint64_t dt_meaning;

    /* To load the equations again with another time step. */
    int *fed_back_fields; /* by source: its field if its value reads an updated one, else DRS_NO_FIELD */
    const char *text;
    const char **overrides;
    int override_count;
    drs_caller caller;

    struct drs_file_use *files; /* with canonical paths */
    int file_count;
};

typedef enum {
    DRS_NAME_PARAMETER, /* also nx, dx, dt and the like, whose values are written in the file too */
    DRS_NAME_TABLE,
    DRS_NAME_HELPER,
    DRS_NAME_FUNCTION,
    DRS_NAME_FIELD
} drs_name_kind;

typedef struct {
    drs_name_kind kind;
    drs_span name, body;
    const drs_span *arguments;
    int argument_count;
    int value; /* a parameter's formula or a table's slot, DRS_NO_NODE until it is needed; or the field */
    bool is_size, is_added;
    bool is_used, is_open; /* it is open while its body is being read */
} drs_name;

typedef struct {
    const drs_section *section;
    int initial;                         /* a formula, without a file */
    const char *rule_texts[DRS_AXES][2]; /* canonical, by the user's axes; NULL without a rule */
} drs_field_draft;

typedef struct drs_stage_draft drs_stage_draft;

typedef struct {
    const drs_section *section;
    const drs_section *receivers; /* whose residuals are its signal, or NULL */
    int point_count;
    int outside[DRS_AXES]; /* that key */
} drs_source_draft;

/* A file that the run reads or writes. */
typedef struct drs_file_use {
    const char *path;
    drs_span where;
    bool is_written;
    bool is_of_all_cases;
    bool is_series; /* its path may hold {step} */
    int64_t every;  /* of a series */
    int keep;       /* path.1 up to path.(keep - 1) are written too */
} drs_file_use;

typedef struct {
    drs_problem *problem;
    drs_arena *arena;
    drs_messages messages;
    drs_document document;
    bool is_stc, has_includes;
    const drs_readers *readers; /* or NULL */
    drs_caller caller;
    const drs_problem *original; /* that drs_problem_reload was given, else NULL */
    const char *lone_stage;      /* the name of the stage that it was given, or NULL */
    drs_formulas formulas;

    drs_name *names;
    int name_count;
    drs_map name_numbers;
    drs_map expansions;  /* (scope, name, arguments) to formula */
    drs_map face_values; /* (formula, axis, side) to node, since many fields share a rule */
    int scope_count, nesting;
    long operands; /* read so far, to bound the work */

    drs_field_draft *fields;
    int *initial_order;      /* the fields, each after those that its `initial` reads */
    drs_stage_draft *stages; /* [equations], then each [stage] */
    int stage_count;
    drs_source *sources;
    drs_source_draft *source_drafts;
    drs_source_traces *source_traces;
    const double *shot_position; /* of the first source's first point, in the user's axes; or NULL */
    uint64_t *source_hashes;     /* of their points and signals */

    drs_monitor_draft *monitors;
    int monitor_count;
    int *monitor_formulas;  /* DRS_NO_NODE until they are needed */
    bool monitors_are_read; /* so no more can be held */
    int *reduced;           /* the distinct arguments of the reductions, by which formulas number them */
    int reduced_count;

    drs_span objective; /* the `of` of a [gradient] that has become backward lines, or absent */

    drs_file_use *files;
    int file_count;
} drs_loader;

static inline bool drs_is_single(const drs_loader *loader)
{
    return loader->problem->grid.real == DRS_FLOAT32;
}

/* grid.c */
void drs_declare_grid(drs_loader *loader);
void drs_load_grid(drs_loader *loader); /* and dt */
void drs_load_steps(drs_loader *loader);
/* From the text, so it may be asked before the grid is loaded. */
bool drs_read_periodic(drs_loader *loader, int axis);

/* fields.c and boundaries.c */
void drs_declare_fields(drs_loader *loader);
void drs_load_fields(drs_loader *loader);
void drs_load_boundaries(drs_loader *loader);
void drs_order_initial_values(drs_loader *loader);

/* region_kept.c, once the strategy is known */
void drs_keep_regions(drs_loader *loader);

/* region_keys.c */
void drs_load_regions(drs_loader *loader);
/* Makes each computed array of a field with a region DRS_OP_SELECT(inside, its value, +0). This follows lowering, so
 * that `inside` stays comparisons of indices, by which kernels skip the value. */
void drs_confine_to_regions(drs_problem *problem, drs_program *program);

/* programs.c */
void drs_lower_step(drs_loader *loader);
void drs_lower_whole_step(drs_loader *loader); /* as drs_problem_reload describes */
void drs_lower_initial(drs_loader *loader);    /* last, when it is known which fields are stored */
/* The whole grid. Its names are left to the caller. */
drs_view drs_lower_view(drs_loader *loader, const int *formulas, int count, drs_span where);

/* unroll.c. A result is the last line of its field. */
drs_request drs_unroll_step(drs_loader *loader);

/* points.c */
void drs_load_sources(drs_loader *loader);

/* receivers.c */
void drs_load_receivers(drs_loader *loader);

/* backward.c */
void drs_declare_backward(drs_loader *loader);     /* after the stages */
void drs_check_backward(drs_loader *loader);       /* after all that reads fields */
void drs_move_checkpoint_back(drs_loader *loader); /* after [cases] has taken its own */

/* outputs.c and machine.c */
void drs_load_outputs(drs_loader *loader);
void drs_load_checkpoint(drs_loader *loader);
void drs_load_machine(drs_loader *loader);

/* reduced.c. A run needs a state, and without equations that would be every field, stored whole. So one that only
 * reduces gets a field of one row. */
void drs_add_idle_field(drs_loader *loader);
/* `sum` and `mean`, once the output has its region. */
void drs_read_reduction(drs_loader *loader, const drs_section *section, drs_output *output);

/* cases.c: the first before the text is expanded, and the second after all else */
void drs_choose_case(drs_loader *loader);
void drs_load_cases(drs_loader *loader);

/* require.c: the second once all that reads fields has been loaded */
void drs_check_requirements(drs_loader *loader);
void drs_check_added_fields(drs_loader *loader);

/* shown.c, once all else has decided which fields are stored */
void drs_load_shown(drs_loader *loader);

/* definition.c. Call it before anything that does not decide the fields' values has used a name. */
void drs_describe_problem(drs_loader *loader);
/* Without the blanks that change nothing. */
const char *drs_canonical_text(drs_arena *arena, drs_span text);

/* meaning.c: a checksum of these formulas under these names, which may be NULL. */
uint64_t drs_formulas_meaning(const drs_loader *loader, const int *formulas, const char *const *names, int count);
/* The same for what is recorded, with the monitors that it reads. `each` may be NULL, and else gets that of each
 * helper. */
uint64_t drs_shown_meanings(drs_loader *loader, const int *formulas, const char *const *names, int count,
                            uint64_t *each);
/* That of each formula. Release with free(). */
uint64_t *drs_all_meanings(const drs_loader *loader);

/* feedback.c */
void drs_feedback_create(drs_problem *problem);
void drs_feedback_continue(drs_problem *problem, const drs_saved_time *saved);
/* With the row that holds from that step on, and with the one under which it was reached. */
drs_lookups drs_lookups_at(const drs_problem *problem, int64_t step);
drs_lookups drs_lookups_before(const drs_problem *problem, int64_t step);

/* time.c: the step whose time is nearest to `end`. */
double drs_problem_end_step(const drs_problem *problem);

/* stc.c: the run file for a DRStencil stencil file, or NULL after a mistake. */
const char *drs_translate_stc(drs_messages *messages, const char *path, const char *text);

#endif
