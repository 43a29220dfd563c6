#include "model/lower/frozen.h"

#include "model/loader.h"
#include "model/lower/specks.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    LATTICE_SITES = 729, /* 9 by 9 by 9 cells, or 27 by 27 */
    LINE_SITES = 2048,   /* along each axis through the middle, where they meet thin layers */
    MOMENTS = 8,
    MAX_PERIOD = 12,
    MOST_CHOSEN = 16,
    WIDE_BOX = 29, /* cells, whose ends move the limit on dt by 0.3% at most */
    MOST_BOXES = 24,
    /* These three keep the analysis to a few tenths of a second. The first two count evaluated nodes. */
    SAMPLING_WORK = 5000000,
    CHOSEN_WORK = 1000000,
    WAVE_WORK = 100000000
};

typedef struct {
    const drs_problem *problem;
    drs_file_samples files;
    int64_t steps;
    drs_weights coefficients, step;
    drs_system *systems;
    int system_count;
    int term_count, array_count; /* of all systems */
    double *fields, *uniforms;
    bool *reads_monitors; /* by uniform */
    drs_specks specks;
    int site_count;
} sampler;

static bool *find_monitor_readers(const drs_target *target)
{
    const drs_graph *graph = &target->host.graph;
    bool *reads = drs_allocate(graph->count, sizeof *reads),
         *by_uniform = drs_allocate(target->uniform_count, sizeof(bool));
    for (int n = 0; n < graph->count; n++) {
        reads[n] = (int)graph->nodes[n].op == DRS_OP_HELD;
        for (int a = 0; a < DRS_NODE_ARGUMENTS && graph->nodes[n].arguments[a] != DRS_NO_NODE; a++)
            reads[n] |= reads[graph->nodes[n].arguments[a]];
    }
    for (int slot = 0; slot < target->uniform_count; slot++)
        by_uniform[slot] = reads[target->uniforms[slot]];
    free(reads);
    return by_uniform;
}

static void sampler_init(sampler *self)
{
    const drs_problem *problem = self->problem;
    bool *is_unknown = drs_allocate(problem->field_count, sizeof *is_unknown);
    for (int field = 0; field < problem->field_count; field++)
        is_unknown[field] = problem->fields[field].updated;
    drs_weights_init(&self->coefficients, &problem->graph, &problem->initial_coefficients, NULL, NULL);
    self->reads_monitors = find_monitor_readers(&problem->host->target);
    drs_weights_init(&self->step, &problem->graph, &problem->step, is_unknown, self->reads_monitors);
    free(is_unknown);
    self->systems = drs_systems_find(&self->step, &self->system_count);
    for (int i = 0; i < self->system_count; i++) {
        self->term_count += self->systems[i].term_count;
        self->array_count += self->systems[i].array_count;
    }
    if (self->system_count > 0 && !self->step.is_constant)
        self->specks = drs_specks_find(problem);
    self->fields = drs_allocate(problem->field_count, sizeof(double));
    self->uniforms = drs_allocate(problem->uniform_count, sizeof(double));
}

static void sampler_release(sampler *self)
{
    free(self->reads_monitors);
    free(self->uniforms);
    free(self->fields);
    drs_systems_destroy(self->systems, self->system_count);
    drs_weights_release(&self->coefficients);
    drs_weights_release(&self->step);
}

static int line_sites(const drs_grid *grid, int axis)
{
    return (int)drs_min(grid->size[axis], LINE_SITES);
}

static int speck_sites(const sampler *self)
{
    return (int)drs_min(drs_specks_count(&self->specks), SAMPLING_WORK / self->problem->graph.count);
}

static int count_sites(const sampler *self)
{
    const drs_grid *grid = &self->problem->grid;
    const int all = LATTICE_SITES + line_sites(grid, 0) + line_sites(grid, 1) + line_sites(grid, 2);
    const int affordable = SAMPLING_WORK / self->problem->graph.count;
    return self->step.is_constant ? 1 : self->files.count + (int)drs_min(all, affordable) + speck_sites(self);
}

/* The lattice comes first, from its middle and in a scattered order, since a large problem may get no further. */
static void place_site(const drs_grid *grid, int number, int64_t cell[DRS_AXES])
{
    const int per_axis = grid->dimensions == 2 ? 27 : 9;
    int rest = number < LATTICE_SITES ? (LATTICE_SITES / 2 + number * 281) % LATTICE_SITES : LATTICE_SITES / 2;
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++, rest /= per_axis) {
        const int axis = drs_axis_of(grid, user_axis);
        cell[axis] = (grid->size[axis] - 1) * (rest % per_axis) / (per_axis - 1);
    }
    for (int axis = 0, along = number - LATTICE_SITES; axis < DRS_AXES; along -= line_sites(grid, axis++))
        if (along >= 0 && along < line_sites(grid, axis))
            cell[axis] = grid->size[axis] * along / line_sites(grid, axis);
}

static drs_freezing_site site_of(const sampler *self, int number)
{
    /* Steps that most periods divide, so that sites compete at the same point of theirs. */
    const int64_t moment = (self->steps - 1) * (number % MOMENTS) / (MOMENTS - 1);
    drs_freezing_site site = {.step = drs_round_down(drs_max(moment, 0), MAX_PERIOD),
                              .number = number,
                              .files = self->files.count ? &self->files.items[number % self->files.count] : NULL};
    if (number < self->files.count)
        memcpy(site.cell, self->files.items[number].cell, sizeof site.cell);
    else if (number < self->site_count - speck_sites(self) || number >= self->site_count)
        place_site(&self->problem->grid, number - self->files.count, site.cell);
    else
        drs_specks_place(&self->specks, self->site_count - 1 - number, site.cell);
    return site;
}

static void freeze(sampler *self, drs_freezing_site site, int64_t step)
{
    const drs_problem *problem = self->problem;
    drs_frozen_cell cell = {
        .lookups = &problem->host->lookups, .fields = self->fields, .uniforms = self->uniforms, .draw = site.number};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        cell.index[axis] = site.cell[axis];
        cell.position[axis] = problem->grid.origin[axis] + (double)site.cell[axis] * problem->grid.spacing[axis];
    }
    if (site.files)
        memcpy(self->fields, site.files->values, problem->field_count * sizeof(double));

    const drs_program *program = &problem->initial_coefficients;
    drs_problem_uniforms(problem, 0, self->uniforms);
    drs_weights_evaluate(&self->coefficients, &cell);
    for (int r = 0; r < program->result_count; r++)
        self->fields[program->arrays[program->results[r]].field] = self->coefficients.arrays[program->results[r]].value;
    cell.step = step;
    drs_problem_uniforms(problem, step, self->uniforms);
    drs_weights_evaluate(&self->step, &cell);
}

/* Of the weights as they are frozen now. */
static uint64_t fingerprint(const sampler *self)
{
    uint64_t hash = 0;
    for (const drs_system *system = self->systems; system < self->systems + self->system_count; system++)
        for (int t = 0; t < system->term_count; t++)
            hash = XXH3_64bits_withSeed(system->terms[t].weight, sizeof(double), hash);
    return hash;
}

typedef struct {
    int count;
    uint64_t *fingerprints;
    int chosen[MOST_CHOSEN];
    int chosen_count;
} site_list;

static void choose(site_list *sites, int number)
{
    for (int i = 0; i < sites->chosen_count; i++)
        if (sites->chosen[i] == number)
            return;
    if (sites->chosen_count < MOST_CHOSEN)
        sites->chosen[sites->chosen_count++] = number;
}

/* For each array, the site where the magnitudes of its weights add up to most. */
static site_list choose_sites(sampler *self)
{
    self->site_count = count_sites(self);
    site_list sites = {.count = self->site_count};
    sites.fingerprints = drs_allocate(sites.count, sizeof(uint64_t));
    struct {
        double sum, largest;
        int site;
    } *arrays = drs_allocate(self->array_count, sizeof *arrays);
    for (int number = 0; number < sites.count; number++) {
        const drs_freezing_site site = site_of(self, number);
        freeze(self, site, site.step);
        sites.fingerprints[number] = fingerprint(self);
        for (int i = 0, first = 0; i < self->system_count; first += self->systems[i++].array_count)
            for (int t = 0; t < self->systems[i].term_count; t++)
                arrays[first + self->systems[i].terms[t].to].sum += fabs(*self->systems[i].terms[t].weight);
        for (int i = 0; i < self->array_count; i++) {
            if (isfinite(arrays[i].sum) && arrays[i].sum > arrays[i].largest * (1 + 1e-5)) {
                arrays[i].largest = arrays[i].sum;
                arrays[i].site = number;
            }
            arrays[i].sum = 0;
        }
    }
    for (int i = 0; i < self->array_count; i++)
        if (arrays[i].largest > 0)
            choose(&sites, arrays[i].site);
    if (sites.chosen_count == 0)
        choose(&sites, 0);
    free(arrays);
    return sites;
}

/* After how many steps the weights repeat, as those of a Runge-Kutta scheme do; MAX_PERIOD if they do not. */
static int find_period(sampler *self, drs_freezing_site site, bool *is_steady)
{
    *is_steady = true;
    if (self->step.is_constant)
        return 1;
    uint64_t first[2 * MAX_PERIOD];
    for (int step = 0; step < 2 * MAX_PERIOD; step++) {
        freeze(self, site, step);
        first[step] = fingerprint(self);
    }
    int period = 1;
    while (period < MAX_PERIOD && memcmp(first, first + period, (2 * MAX_PERIOD - period) * sizeof *first) != 0)
        period++;
    *is_steady = memcmp(first, first + period, MAX_PERIOD * sizeof *first) == 0;
    for (int moment = 1; moment < MOMENTS && *is_steady; moment++) {
        const int64_t step = site_of(self, moment).step + moment;
        freeze(self, site, step);
        *is_steady = fingerprint(self) == first[step % period];
    }
    return period;
}

/* Whether the site's weights hold along the axes and the diagonal of a box around it. */
static bool fills_a_box(sampler *self, drs_freezing_site middle, uint64_t own)
{
    const int64_t *size = self->problem->grid.size;
    for (int n = 0; n < WIDE_BOX * (DRS_AXES + 1); n++) {
        const int line = n % (DRS_AXES + 1), along = n / (DRS_AXES + 1) * 14 % WIDE_BOX; /* far apart at first */
        drs_freezing_site site = middle;
        site.number = n;
        for (int axis = 0; axis < DRS_AXES; axis++) {
            const int64_t low = drs_max(drs_min(middle.cell[axis] - WIDE_BOX / 2, size[axis] - WIDE_BOX), 0);
            if (line == axis || line == DRS_AXES)
                site.cell[axis] = drs_min(low + along, size[axis] - 1);
        }
        freeze(self, site, site.step);
        if (fingerprint(self) != own)
            return false;
    }
    return true;
}

/* Only samples of the files are known, so nothing can be said of the cells around them. */
static bool is_uniform(sampler *self, const site_list *sites, drs_freezing_site worst)
{
    const uint64_t own = sites->fingerprints[worst.number];
    for (int number = 0, boxes = 0; number < sites->count && boxes < MOST_BOXES && !self->files.count; number++) {
        if (sites->fingerprints[number] != own)
            continue;
        if (fills_a_box(self, site_of(self, number), own))
            return true;
        boxes++;
    }
    return false;
}

static void measure_site(sampler *self, int number, drs_growth_request request, drs_finding *findings)
{
    const drs_freezing_site site = site_of(self, number);
    double *weights = drs_allocate(self->term_count, request.period * sizeof(double));
    for (int step = 0; step < request.period; step++) {
        freeze(self, site, site.step + step);
        double *own = weights;
        for (int i = 0; i < self->system_count; own += (size_t)self->systems[i++].term_count * request.period)
            for (int t = 0; t < self->systems[i].term_count; t++)
                own[step * self->systems[i].term_count + t] = *self->systems[i].terms[t].weight;
    }
    request.weights = weights;
    for (int i = 0; i < self->system_count; i++) {
        request.system = &self->systems[i];
        const drs_growth growth = drs_growth_measure(&request);
        drs_growth *most = &findings[i].growth;
        if (growth.any > most->any)
            findings[i].worst = site;
        *most = (drs_growth){fmax(most->any, growth.any), fmax(most->smooth, growth.smooth),
                             fmax(most->uniform, growth.uniform)};
        request.weights += (size_t)request.system->term_count * request.period;
    }
    free(weights);
}

static int compare_findings(const void *left, const void *right)
{
    const drs_finding *a = left, *b = right;
    return a->growth.any != b->growth.any ? (a->growth.any < b->growth.any ? 1 : -1) : a->fields[0] - b->fields[0];
}

static void measure_systems(sampler *self, drs_frozen *frozen)
{
    int coupling = 0;
    for (int i = 0; i < self->system_count; i++) {
        const drs_system *system = &self->systems[i];
        drs_finding *finding = &frozen->findings[i];
        finding->field_count = system->field_count;
        finding->fields = drs_allocate(system->field_count, sizeof(int));
        memcpy(finding->fields, system->fields, system->field_count * sizeof(int));
        memcpy(finding->couples, system->couples, sizeof finding->couples);
        coupling += system->couples[0] || system->couples[1] || system->couples[2];
    }
    const site_list sites = choose_sites(self);
    const int period = find_period(self, site_of(self, sites.chosen[0]), &frozen->is_steady);
    const int affordable = (int)drs_max(CHOSEN_WORK / period / self->problem->graph.count, 1);
    const int count = (int)drs_min(sites.chosen_count, affordable);
    const drs_growth_request request = {.period = period,
                                        .size = self->problem->grid.size,
                                        .periodic = self->problem->grid.periodic,
                                        .work = (double)WAVE_WORK / count / fmax(coupling, 1)};
    for (int i = 0; i < count; i++)
        measure_site(self, sites.chosen[i], request, frozen->findings);
    qsort(frozen->findings, frozen->count, sizeof(drs_finding), compare_findings);
    frozen->is_uniform = self->step.is_constant || (frozen->is_steady && frozen->findings[0].growth.any > 0 &&
                                                    is_uniform(self, &sites, frozen->findings[0].worst));
    free(sites.fingerprints);
}

drs_frozen drs_frozen_analyse(const drs_problem *problem, drs_file_samples files, int64_t steps)
{
    sampler self = {.problem = problem, .files = files, .steps = steps};
    sampler_init(&self);
    drs_frozen frozen = {.findings = drs_allocate(self.system_count, sizeof(drs_finding)), .count = self.system_count};
    if (frozen.count > 0)
        measure_systems(&self, &frozen);
    sampler_release(&self);
    return frozen;
}

void drs_frozen_release(drs_frozen *frozen)
{
    for (int i = 0; i < frozen->count; i++)
        free(frozen->findings[i].fields);
    free(frozen->findings);
}
