#include "sweep/access/parts.h"

#include <stdlib.h>

static bool has_boxes(const drs_view_part *part, const drs_box *boxes, int count, bool is_confined)
{
    return part->view.stays_in_regions == is_confined && part->box_count == count &&
           memcmp(part->boxes, boxes, (size_t)count * sizeof *boxes) == 0;
}

static void add_result(drs_view_parts *parts, const drs_problem *problem, int result, drs_arena *arena)
{
    const drs_view *whole = parts->whole;
    const drs_field *field = drs_confined_field(problem, whole, result);
    const int64_t *size = whole->region.count;
    drs_box boxes[DRS_MOST_CONFINED_BOXES] = {{.high = {size[0], size[1], size[2]}}};
    const int count = field ? drs_confined_boxes(&problem->grid, field, &whole->region, boxes) : 1;
    if (count == 0)
        return;
    int number = 0;
    while (number < parts->count && !has_boxes(&parts->items[number], boxes, count, field != NULL))
        number++;
    drs_view_part *part = &parts->items[number];
    if (number == parts->count) {
        parts->count++;
        *part = (drs_view_part){*whole, NULL, drs_arena_allocate(arena, (size_t)count, sizeof *boxes), count};
        memcpy(part->boxes, boxes, (size_t)count * sizeof *boxes);
        part->view.stays_in_regions = field != NULL;
        part->view.program.results = NULL;
        part->view.program.result_count = 0;
    }
    drs_program *program = &part->view.program;
    part->results = drs_grow(part->results, (size_t)program->result_count, sizeof(int));
    program->results = drs_grow(program->results, (size_t)program->result_count, sizeof(int));
    part->results[program->result_count] = result;
    program->results[program->result_count++] = whole->program.results[result];
}

drs_view_parts drs_parts_of(drs_part_cache *cache, const drs_problem *problem, const drs_view *view)
{
    for (size_t n = 0; n < cache->count; n++)
        if (cache->known[n].whole == view)
            return cache->known[n];
    const size_t results = (size_t)view->program.result_count;
    drs_view_parts parts = {view, drs_arena_allocate(&cache->arena, results, sizeof *parts.items), 0,
                            drs_arena_allocate(&cache->arena, results, sizeof *view)};
    for (int result = 0; result < view->program.result_count; result++) {
        add_result(&parts, problem, result, &cache->arena);
        parts.singles[result] = *view;
        parts.singles[result].program.results += result;
        parts.singles[result].program.result_count = 1;
    }
    for (drs_view_part *part = parts.items; part < parts.items + parts.count; part++) {
        drs_arena_adopt(&cache->arena, part->results);
        drs_arena_adopt(&cache->arena, part->view.program.results);
    }
    cache->known = drs_grow(cache->known, cache->count, sizeof parts);
    return cache->known[cache->count++] = parts;
}

void drs_parts_release(drs_part_cache *cache)
{
    free(cache->known);
    drs_arena_release(&cache->arena);
    *cache = (drs_part_cache){0};
}
