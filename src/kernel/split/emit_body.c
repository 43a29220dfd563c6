#include "kernel/split/emit_body.h"

#include "kernel/code/emit.h"
#include "kernel/split/emit_items.h"

#include <stdlib.h>

static void write_bits(const drs_writer *self, int item, const drs_access *access)
{
    if (access->element == DRS_FLOAT16 && drs_half_field(self, item)) {
        fprintf(self->out, "halves%d", item);
        return;
    }
    fprintf(self->out, "pack<%s>(", drs_element_type_name(access->element));
    drs_write_cells(self, item);
    fprintf(self->out, ", %a)", access->scale);
}

static void emit_write(const drs_writer *self, int item, int a)
{
    const drs_access *access = &self->station->accesses[a];
    if (access->residence == DRS_IN_REGISTERS) {
        fprintf(self->out, "    delays.value%d[%d] = ", access->start, access->planes - 1);
        write_bits(self, item, access);
        fputs(";\n", self->out);
    }
    fprintf(self->out, "    write<%s, %d>(t, ", drs_element_type_name(access->element), self->first_access + a);
    drs_write_cells(self, item);
    fputs(", ", self->out);
    write_bits(self, item, access);
    fputs(");\n", self->out);
}

static void emit_check(const drs_writer *self, int item, int a)
{
    if (!self->station->accesses[a].is_in_memory || self->station->accesses[a].field == DRS_NO_FIELD)
        return;
    fprintf(self->out, "    check(t.p, %d, checked, ", self->first_access + a);
    drs_write_cells(self, item);
    fputs(");\n", self->out);
}

static void emit_cpu_store(const drs_writer *self, int item, int a)
{
    fprintf(self->out, "    DRS_STORE(%d, item%d_0);\n", a - self->station->reads, item);
}

/* Each item that leaves the kernel, with its access. This comes after all loads, since a result may take the place of
 * an input. */
static void emit_results(const drs_writer *self, void (*emit)(const drs_writer *, int item, int a))
{
    int current = DRS_EVERYWHERE;
    for (int i = 0, a = self->station->reads; i < self->kernel->count; i++) {
        drs_access unused;
        if (!drs_body_write(self->body, i, &unused))
            continue;
        /* The zeros that registers start with are right outside a region, but a ring's old planes are not. */
        const drs_access *access = &self->station->accesses[a];
        drs_enter_region(self, &current,
                         access->residence == DRS_IN_SHARED || access->is_probed ? DRS_EVERYWHERE : self->regions[a]);
        emit(self, i, a++);
    }
    drs_enter_region(self, &current, DRS_EVERYWHERE);
}

static bool is_prefetched(const drs_writer *self, const drs_load *load)
{
    return self->station->prefetches && drs_access_of(self, load)->is_in_memory;
}

static void write_landing(const drs_writer *self, const drs_load *load)
{
    int number = 0;
    for (const drs_load *earlier = self->body->loads; earlier < load; earlier++)
        number += drs_station_lands(self->station, earlier);
    fprintf(self->out, "landing(t, %d, %d)", self->station->first_landing, number);
}

static void emit_copies(const drs_writer *self)
{
    for (const drs_load *load = self->body->loads; load < self->body->loads + self->body->load_count; load++) {
        if (!drs_station_lands(self->station, load))
            continue;
        fputs("    ", self->out);
        drs_write_load(self, load, load->dz_high);
        fputs("::copy(t, ", self->out);
        write_landing(self, load);
        fputs(", true);\n", self->out);
    }
}

static int region_of(const drs_writer *self, const drs_load *load)
{
    const bool is_own = load->dx == 0 && load->count == self->body->width && load->dy == 0 && load->dz_high == 0;
    return is_own ? self->regions[drs_station_reading(self->station, load->array)] : DRS_EVERYWHERE;
}

/* Those that are prefetched, or the others; region by region. */
static void emit_fetches(const drs_writer *self, bool prefetches)
{
    const drs_body *body = self->body;
    bool *is_due = drs_allocate((size_t)body->load_count, sizeof *is_due);
    for (int l = 0; l < body->load_count; l++) {
        const drs_access *access = drs_access_of(self, &body->loads[l]);
        is_due[l] = is_prefetched(self, &body->loads[l]) == prefetches && access->residence != DRS_IN_REGISTERS &&
                    !drs_station_lands(self->station, &body->loads[l]);
        if (is_due[l] && prefetches)
            fprintf(self->out, "    held.bits%d = {};\n", l);
        else if (is_due[l])
            fprintf(self->out, "    Bits<%zu> bits%d = {};\n",
                    body->loads[l].count * drs_element_bytes(access->element), l);
    }
    int current = DRS_EVERYWHERE;
    for (int region = DRS_EVERYWHERE; region < self->station->reads; region++)
        for (int l = 0; l < body->load_count; l++)
            if (is_due[l] && region_of(self, &body->loads[l]) == region) {
                drs_enter_region(self, &current, region);
                fprintf(self->out, "    %sbits%d = ", prefetches ? "held." : "", l);
                drs_write_load(self, &body->loads[l], body->loads[l].dz_high);
                fputs("::fetch(t);\n", self->out);
            }
    drs_enter_region(self, &current, DRS_EVERYWHERE);
    free(is_due);
}

static void emit_announcements(const drs_writer *self)
{
    const drs_body *body = self->body;
    fprintf(self->out, "    if (const int lead = %d + further_lead(t); announces_now(t) && planes_left > lead) {\n",
            self->station->lead);
    for (const drs_load *load = body->loads, *end = load + body->load_count; load < end;) {
        drs_load own = {load->array, 0, body->width, 0, load->dz_high, load->dz_high, false};
        for (; load < end && load->array == own.array; load++)
            own.dz_high = (int)drs_max(own.dz_high, load->dz_high);
        if (!drs_access_of(self, &own)->is_in_memory ||
            self->regions[drs_station_reading(self->station, own.array)] != DRS_EVERYWHERE)
            continue;
        fputs("        ", self->out);
        drs_write_load(self, &own, own.dz_high);
        fputs("::announce(t.above(lead));\n", self->out);
    }
    fputs("    }\n", self->out);
}

static void emit_held(const drs_writer *self, int number)
{
    const drs_body *body = self->body;
    fprintf(self->out, "\ntemplate <> struct Held<%d> {\n", number);
    for (int l = 0; l < body->load_count; l++) {
        const drs_load *load = &body->loads[l];
        if (load->dz_high > load->dz_low)
            fprintf(self->out, "    Reals<%d> load%d[%d];\n", load->count, l, load->dz_high + 1 - load->dz_low);
        if (is_prefetched(self, load) && !drs_station_lands(self->station, load))
            fprintf(self->out, "    Bits<%zu> bits%d;\n",
                    load->count * drs_element_bytes(drs_access_of(self, load)->element), l);
    }
    fprintf(self->out,
            "};\n\ntemplate <int INNER> DRS_INLINE void drs_prefetch(const Thread<INNER> &t, Held<%d> &held)\n{\n",
            number);
    emit_copies(self);
    emit_fetches(self, true);
    fprintf(self->out, "}\n\nDRS_INLINE void drs_begin(const Thread<0> &t, Held<%d> &held)\n{\n", number);
    for (int l = 0; l < body->load_count; l++)
        for (int dz = body->loads[l].dz_low; dz < body->loads[l].dz_high; dz++) {
            fprintf(self->out, "    held.load%d[%d] = ", l, dz + 1 - body->loads[l].dz_low);
            drs_write_load(self, &body->loads[l], dz);
            fputs("::load(t);\n", self->out);
        }
    fputs("    drs_prefetch(t, held);\n}\n\n", self->out);
}

static void emit_loads(const drs_writer *self)
{
    const drs_body *body = self->body;
    emit_fetches(self, false);
    for (int l = 0; l < body->load_count; l++) {
        const drs_load *load = &body->loads[l];
        const drs_access *access = drs_access_of(self, load);
        if (access->residence == DRS_IN_REGISTERS) {
            fprintf(self->out, "    const Reals<DRS_WIDTH> load%d[1] = {unpack_all<%s>(delays.value%d[%d], %a)};\n", l,
                    drs_element_type_name(access->element), access->start, access->planes - 1 - access->age,
                    access->scale);
            continue;
        }
        if (load->dz_high > load->dz_low)
            fprintf(self->out, "    auto &load%d = held.load%d;\n", l, l);
        else
            fprintf(self->out, "    Reals<%d> load%d[1];\n", load->count, l);
        fprintf(self->out, "    push(load%d, ", l);
        drs_write_load(self, load, load->dz_high);
        if (drs_station_lands(self->station, load)) {
            fputs("::take(t, ", self->out);
            write_landing(self, load);
        } else {
            fprintf(self->out, "::complete(t, %sbits%d", is_prefetched(self, load) ? "held." : "", l);
        }
        fputs("));\n", self->out);
    }
}

void drs_emit_gpu_body(FILE *out, const drs_station *station, int number, int first_access)
{
    const drs_writer self = drs_writer_create(out, station, first_access, false);
    emit_held(&self, number);
    fprintf(out,
            "template <int INNER>\nDRS_INLINE void drs_advance(const Thread<INNER> &t, Held<%d> &held, Delays &delays, "
            "int planes_left)\n{\n",
            number);
    fprintf(out, "    const drs_cell cell = t.cell(%d);\n", station->level);
    fputs("    DRS_MAYBE_UNUSED const bool has_deposits = drs_may_have_points(&t.p.launch.deposits, cell);\n", out);
    if (station->loads_first)
        emit_loads(&self);
    drs_emit_items(&self);
    emit_results(&self, emit_write);
    fputs("    if (t.p.launch.not_finite) {\n    DRS_MAYBE_UNUSED const unsigned checked = checked_cells(t);\n", out);
    emit_results(&self, emit_check);
    /* The compiler puts other loads off until they are used, and so waits for memory several times a plane. */
    fputs("    }\n    if (planes_left > 1)\n        drs_prefetch(t.above(1), held);\n", out);
    if (station->lead > 0)
        emit_announcements(&self);
    fputs("}\n", out);
    drs_writer_release(&self);
}

void drs_emit_cpu_body(FILE *out, const drs_station *station)
{
    const drs_writer self = drs_writer_create(out, station, 0, true);
    fputs("\nDRS_INLINE void drs_evaluate(char *const *pointers, drs_real *restrict sums, drs_cell cell, int count, "
          "bool is_regular, bool "
          "has_deposits)\n{\n",
          out);
    drs_emit_row_values(&self);
    fputs("    DRS_EACH_CELL_OF_ROW {\n    DRS_ENTER_CELL;\n", out);
    drs_emit_items(&self);
    emit_results(&self, emit_cpu_store);
    fputs("    DRS_LEAVE_CELL;\n    }\n}\n", out);
    drs_writer_release(&self);
}
