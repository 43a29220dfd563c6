/* [equations] and the [stage] sections while they are loaded: their lines, and what time means in them. */
#ifndef DRS_MODEL_SECTIONS_STAGES_H
#define DRS_MODEL_SECTIONS_STAGES_H

#include "model/loader.h"

/* The formulas behind the names whose values depend on the iteration. */
typedef struct {
    const drs_stage_draft *stage;
    int step, time;
    int iteration; /* DRS_NO_NODE where there is none */
    /* NULL, unless a whole step is lowered as one program. Then the slots of the taps that read each field. */
    const int *old_slots, *new_slots;
} drs_instant;

struct drs_stage_draft {
    const drs_section *section;
    int number; /* 0 for [equations] */
    bool is_backward;
    const drs_stage_draft *reversed; /* of [backward NAME], [stage NAME]; else NULL */
    bool only_adds_sources;          /* after the stage with `until` whose name and number it shares */
    int64_t iterations, every;
    drs_span index; /* that `for` names, or absent */
    int64_t index_first, index_stride;
    drs_span until; /* or absent */
    int condition;  /* its formula */
    int64_t test_every;

    drs_line *lines;
    drs_span *line_texts;
    int line_count;
    int *field_lines; /* by field: its place in `lines`, or -1 */

    drs_instant in_lines, on_faces;
    drs_instant once_a_step;         /* for sources that name no stage */
    drs_addend *addends;             /* by source; the line is -1 for one that is not added here */
    int *signals;                    /* by source: the formula of `signal` in its value here, or 0 */
    int (*face_values)[DRS_AXES][2]; /* by field; NULL for [equations] */
};

/* Declares their helpers and lines. */
void drs_declare_stages(drs_loader *loader);
/* Reads their keys and lines. */
void drs_load_stages(drs_loader *loader);
/* Refuses more steps than their iterations can be counted for. */
void drs_check_stage_steps(drs_loader *loader);
/* A misspelt key would pass for a helper, so one that nothing uses is a mistake. */
void drs_check_stage_keys(drs_loader *loader);
void drs_stage_add_line(drs_stage_draft *stage, int field, drs_span text);
/* The [stage] or the [backward NAME] of that name, or NULL after a mistake. */
drs_stage_draft *drs_stage_named(drs_loader *loader, drs_span name, bool is_backward);

/* Whether the analysis of growth follows its iterations, which it does for the shortest stages without `until`. */
bool drs_stage_is_written_out(const drs_loader *loader, const drs_stage_draft *stage);
/* Whether the stage runs in the step of that formula. */
int drs_stage_is_due(drs_loader *loader, const drs_stage_draft *stage, int step);
/* The instant of one iteration, which is a formula, in the step of another. */
drs_instant drs_stage_instant(drs_loader *loader, const drs_stage_draft *stage, int step, int iteration);
int drs_time_formula(drs_loader *loader, int step);

/* As drs_lower_view, with the faces of that instant of a stage, or with the step's for NULL. */
drs_view drs_lower_view_at(drs_loader *loader, const int *formulas, int count, const drs_instant *faces,
                           drs_span where);

#endif
