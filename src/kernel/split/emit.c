#include "kernel/split/emit.h"

#include "kernel/code/emit.h"
#include "kernel/split/emit_body.h"
#include "kernel/split/inner.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    FILE *out;
    const drs_uncut *uncut;
    const drs_layout *layout;
    const drs_station *stations, *end;
    drs_inner inner;
} writer;

drs_layout drs_temporary_layout(const drs_grid *grid, const int reach[DRS_AXES], const drs_layout *layout,
                                int64_t padding[2])
{
    padding[0] = grid->periodic[0] ? 0 : drs_round_up(reach[0], DRS_ROW_ALIGNMENT);
    padding[1] = grid->periodic[1] ? 0 : reach[1];
    const int64_t pitch = layout->pitch + 2 * padding[0];
    return (drs_layout){.pitch = pitch,
                        .plane_cells = pitch * (layout->plane_cells / drs_max(layout->pitch, 1) + 2 * padding[1])};
}

int drs_segment_pitch(const drs_program *program)
{
    return DRS_SEGMENT_CELLS + (int)drs_round_up(2 * (int64_t)program->reach[0] + 1, 16);
}

static const drs_ranges *kept_of(const writer *self, const drs_access *access, int axis)
{
    static const drs_ranges all = {0};
    return access->field == DRS_NO_FIELD ? &all : &self->uncut->problem->fields[access->field].kept[axis];
}

static int zero_faces(const writer *self, const drs_access *access)
{
    const drs_problem *problem = self->uncut->problem;
    const int field = self->uncut->program->arrays[access->array].field;
    int faces = (1 << 2 * DRS_AXES) - 1;
    for (int face = 0; field != DRS_NO_FIELD && face < 2 * DRS_AXES; face++) {
        const drs_face *own = &problem->fields[field].faces[face / 2][face % 2];
        if (own->rule != DRS_RULE_NONE && !(own->rule == DRS_RULE_CONSTANT && drs_is_zero(&problem->graph, own->value)))
            faces &= ~(1 << face);
    }
    return faces;
}

static bool may_share_plane(const bool *in_step, const drs_access *access)
{
    return access->is_in_memory && !access->has_rim && access->field != DRS_NO_FIELD && in_step[access->field];
}

/* The first access whose planes lie in its ring as those of this one do, or -1. A kernel that is short of registers has
 * none to hold what they share. */
static int leader_of(const writer *self, const bool *in_step, const drs_access *access)
{
    if (self->uncut->role != DRS_ROLE_STEP || self->layout->rings_differ || !self->stations->loads_first ||
        !may_share_plane(in_step, access))
        return -1;
    int number = 0;
    for (const drs_station *station = self->stations;; station++)
        for (const drs_access *other = station->accesses; other < station->accesses + station->access_count;
             other++, number++)
            if (may_share_plane(in_step, other) && other->is_new == access->is_new &&
                other->margin[2] == access->margin[2])
                return number;
}

static void emit_access(const writer *self, const drs_station *station, const drs_access *access, int twin, int leader,
                        int *ranges)
{
    const drs_problem *problem = self->uncut->problem;
    int64_t padding[2];
    const drs_layout layout =
        access->field == DRS_NO_FIELD
            ? drs_temporary_layout(&problem->grid, self->uncut->program->reach, self->layout, padding)
            : drs_field_layout(&problem->grid, &problem->fields[access->field], self->layout);
    const drs_box cells = drs_cut_array_cells(station->body.cut, access->array);
    const int later = station->level + (self->uncut->role == DRS_ROLE_STEP && access->is_new);
    fprintf(self->out, "    {%td, %d, %d, %d, %d, %d, %d, %d, ", station - self->stations,
            access->field != DRS_NO_FIELD, access->sink != DRS_NO_SINK, later, access->has_rim,
            zero_faces(self, access), access->is_in_memory, access->is_probed);
    fprintf(self->out, "%d, %d, %d, %d, %zu, %a, {%d, %d, %d}, ", access->residence == DRS_IN_SHARED, access->planes,
            access->start, access->element, drs_element_bytes(access->element), access->scale, access->margin[0],
            access->margin[1], access->margin[2]);
    drs_emit_cells(self->out, &cells);
    fprintf(self->out, ", %" PRId64 ", %" PRId64 ", {%d", layout.pitch, layout.plane_cells, *ranges);
    for (int axis = 0; axis < DRS_AXES; axis++)
        fprintf(self->out, ", %d", *ranges += kept_of(self, access, axis)->count);
    fprintf(self->out, "}, %d, %d, %d},\n", drs_absent_axes(&self->inner, problem, access), twin, leader);
}

static void emit_kept_ranges(const writer *self, const drs_access *access)
{
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const drs_ranges *kept = kept_of(self, access, axis);
        for (const drs_range *range = kept->items; range < kept->items + kept->count; range++)
            fprintf(self->out, "{%" PRId64 ", %" PRId64 "}, ", range->low, range->high);
    }
}

static void emit_tables(const writer *self)
{
    FILE *out = self->out;
    fputs("\n#include \"split_types.h\"\n\nDRS_TABLE drs_station_info drs_stations[] = {\n", out);
    for (const drs_station *station = self->stations; station < self->end; station++) {
        const int(*margin)[2] = station->margin;
        fprintf(out, "    {%d, {{%d, %d}, {%d, %d}, {%d, %d}}, ", station->waits, margin[0][0], margin[0][1],
                margin[1][0], margin[1][1], margin[2][0], margin[2][1]);
        drs_emit_cells(out, &station->body.cut->kernels[station->body.kernel].cells);
        fputs("},\n", out);
    }
    fputs("};\nDRS_TABLE drs_access drs_accesses[] = {\n", out);
    int *fields = NULL, count = 0, ranges = 0;
    bool *in_step = drs_rings_in_step(self->uncut->problem);
    for (const drs_station *station = self->stations; station < self->end; station++)
        for (int a = 0; a < station->access_count; a++) {
            emit_access(self, station, &station->accesses[a], count - a + drs_station_twin(station, a),
                        leader_of(self, in_step, &station->accesses[a]), &ranges);
            fields = drs_grow(fields, (size_t)count, sizeof *fields);
            fields[count++] =
                a < station->reads ? self->uncut->program->arrays[station->accesses[a].array].field : DRS_NO_FIELD;
        }
    fputs("};\nDRS_TABLE int drs_kept_ranges[][2] = {", out);
    for (const drs_station *station = self->stations; station < self->end; station++)
        for (int a = 0; a < station->access_count; a++)
            emit_kept_ranges(self, &station->accesses[a]);
    fputs("{0, 0}};\n", out);
    drs_emit_faces(out, self->uncut->problem, fields, count);
    free(fields);
    free(in_step);
}

static void emit_constants(const writer *self, const drs_kernel_choice *choice, bool is_for_cpu)
{
    FILE *out = self->out;
    const drs_uncut *uncut = self->uncut;
    int64_t padding[2];
    const drs_layout widest = drs_temporary_layout(&uncut->problem->grid, uncut->program->reach, self->layout, padding);
    int accesses = 0;
    for (const drs_station *station = self->stations; station < self->end; station++)
        accesses += station->access_count;
    drs_emit_grid(out, uncut->problem, self->end[-1].level + 1, 2 * accesses);
    fprintf(out, "#define DRS_WIDTH %d\n#define DRS_WRAPS %d\n", self->stations->body.width,
            self->layout->wraps[0] + 2 * self->layout->wraps[1]);
    fprintf(out, "#define DRS_THREADS %d\n#define DRS_BLOCKS_PER_PROCESSOR %d\n", choice->threads,
            choice->blocks_per_processor);
    fprintf(out, "#define DRS_READS %d\n#define DRS_WRITES %d\n", self->stations->reads,
            self->stations->access_count - self->stations->reads);
    fprintf(out, "#define DRS_IS_VIEW %d\n#define DRS_IS_REDUCTION %d\n", uncut->role == DRS_ROLE_VIEW,
            uncut->role == DRS_ROLE_REDUCTION);
    fprintf(out, "#define DRS_IS_LIGHT %d\n", self->stations->is_light);
    fprintf(out, "#define DRS_KEEPS %d\n", choice->keeps);
    fprintf(out, "typedef %s drs_offset;\n", !is_for_cpu && widest.plane_cells < INT32_MAX / 2 ? "int" : "long long");
}

/* The values that wait in registers between two stations, and how they grow a trip older. */
static void emit_delays(const writer *self)
{
    drs_text ageing;
    FILE *ages = drs_text_open(&ageing);
    int number = 0;
    fputs("struct Delays {\n", self->out);
    for (const drs_station *station = self->stations; station < self->end; station++)
        for (int a = 0; a < station->access_count; a++, number++) {
            const drs_access *access = &station->accesses[a];
            if (a < station->reads || access->residence != DRS_IN_REGISTERS)
                continue;
            fprintf(self->out, "    Bits<%zu * DRS_WIDTH> value%d[%d];\n", drs_element_bytes(access->element),
                    access->start, access->planes);
            fprintf(ages, "    age<%d, INNER>(delays.value%d);\n", number, access->start);
        }
    char *lines = drs_text_close(&ageing);
    fprintf(self->out, "};\n\ntemplate <int INNER> DRS_INLINE void drs_age(Delays &delays)\n{\n%s}\n", lines);
    free(lines);
}

static void emit_for_gpu(const writer *self)
{
    FILE *out = self->out;
    fprintf(out, "#define DRS_INNER_AXES %d\n#define DRS_INNER_CELLS ", self->inner.axes);
    drs_emit_cells(out, &self->inner.cells);
    fputs("\n\n#include \"split_gpu.cuh\"\n\n", out);
    emit_delays(self);
    int first_access = 0;
    for (const drs_station *station = self->stations; station < self->end; station++) {
        if (!station->only_copies)
            drs_emit_gpu_body(out, station, (int)(station - self->stations), first_access);
        first_access += station->access_count;
    }
}

static void emit_for_cpu(const writer *self)
{
    const drs_body *body = &self->stations->body;
    const drs_cut_kernel *kernel = &body->cut->kernels[body->kernel];
    bool has_deposits = false;
    for (int i = 0; i < kernel->count; i++)
        has_deposits |= self->uncut->code[kernel->items[i].array].source_count > 0;
    unsigned elements[2] = {0};
    for (int a = 0; a < self->stations->access_count; a++)
        elements[a >= self->stations->reads] |= 1U << self->stations->accesses[a].element;
    fprintf(self->out, "#define DRS_READ_ELEMENTS %u\n#define DRS_WRITTEN_ELEMENTS %u\n", elements[0], elements[1]);
    fprintf(self->out, "#define DRS_HAS_DEPOSITS %d\n#define DRS_LOADS %d\n", has_deposits, body->load_count);
    fprintf(self->out, "#define DRS_SEGMENT_CELLS %d\n#define DRS_SEGMENT_PITCH %d\n#define DRS_REACH_0 %d\n",
            DRS_SEGMENT_CELLS, drs_segment_pitch(self->uncut->program), self->uncut->program->reach[0]);
    fputs("DRS_TABLE drs_row_load drs_loads[] = {", self->out);
    for (const drs_load *load = body->loads, *first = load; load < body->loads + body->load_count; load++) {
        first = first->array == load->array ? first : load;
        fprintf(self->out, "{%d, %d, %d, %d, %d, %td}, ", drs_station_reading(self->stations, load->array), load->dx,
                load->count, load->dy, load->dz_low, first - body->loads);
    }
    fputs("{0}};\n\n#include \"split_loop.h\"\n", self->out);
    drs_emit_cpu_body(self->out, self->stations);
}

void drs_emit_split(FILE *out, const drs_station *station, const drs_kernel_shape *shape,
                    const drs_kernel_choice *choice, const drs_layout *layout)
{
    const writer self = {out,         station->body.cut->uncut,
                         layout,      station,
                         station + 1, station->is_light ? drs_inner_of(station, 1) : (drs_inner){0}};
    emit_constants(&self, choice, shape->loading == DRS_LOAD_ROWS);
    fprintf(out, "#define DRS_LAYERS %d\n#define DRS_SKIPS %d\n", shape->layers, shape->skips);
    emit_tables(&self);
    if (shape->loading == DRS_LOAD_ROWS)
        emit_for_cpu(&self);
    else
        emit_for_gpu(&self);
}

void drs_emit_chain(FILE *out, const drs_chain *chain, const drs_kernel_choice *choice, const drs_layout *layout)
{
    const writer self = {out,
                         chain->stations->body.cut->uncut,
                         layout,
                         chain->stations,
                         chain->stations + chain->count,
                         drs_inner_of(chain->stations, chain->count)};
    const drs_problem *problem = self.uncut->problem;
    int warm_up = 0;
    for (const drs_station *station = self.stations; station < self.end; station++)
        warm_up = (int)drs_max(warm_up, station->margin[2][0] + station->margin[2][1]);
    emit_constants(&self, choice, false);
    fprintf(out, "#define DRS_STATIONS %d\n#define DRS_ENDS_WITH_BARRIER %d\n", chain->count, chain->ends_with_barrier);
    fprintf(out, "#define DRS_TILE_WIDTH %d\n#define DRS_TILE_CELLS %d\n#define DRS_PADDING %d\n", choice->width,
            choice->width * choice->height, drs_chain_padding(chain, choice->width));
    fprintf(out, "#define DRS_RIM_X %d\n#define DRS_RIM_Y %d\n#define DRS_WARM_UP %d\n", chain->rim[0][0],
            chain->rim[1][0], warm_up);
    fprintf(out, "#define DRS_AHEAD %d\n#define DRS_COPIES %d\n", chain->rim[2][1], chain->copies);
    fprintf(out, "#define DRS_COPIES_INPUTS %d\n", choice->copies_inputs);
    fprintf(out, "#define DRS_PROBE_EVERY %" PRId64 "LL\n", problem->probe_count > 0 ? problem->probe_every : 1);
    emit_tables(&self);
    emit_for_gpu(&self);
}
