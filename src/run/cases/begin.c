/* All that comes before the first case, and what is released after the last. */
#include "io/cases/waiting.h"
#include "io/checkpoint/checkpoint.h"
#include "run/cases/adding.h"
#include "run/cases/cases.h"
#include "run/cases/review.h"
#include "run/start/setup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

static drs_status check_options(const drs_options *options, bool is_plan, drs_error *err)
{
    if (options->restart)
        return DRS_FAIL(
            err, DRS_BAD_INPUT,
            "every case starts from step 0, so --restart does not go with [cases]. Without it, the run goes "
            "on from its own checkpoint");
    if (!is_plan && (options->report || options->trace))
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "--report and --trace describe a single run, so they do not go with [cases]");
    return DRS_OK;
}

/* The devices are shared out among all ranks, since a group knows nothing of the others. */
static drs_status form_groups(drs_run *run, drs_error *err)
{
    const drs_problem *problem = run->problem;
    drs_batches *batches = run->batches = drs_allocate(1, sizeof *batches);
    for (int i = 0; i < problem->warning_count; i++)
        drs_map_insert(&batches->said, problem->warnings[i], strlen(problem->warnings[i]), 0);
    const int ranks = drs_comm_size(run->comm);
    const int size = problem->cases->ranks_per_case ? problem->cases->ranks_per_case : ranks;
    if (ranks % size != 0)
        return DRS_FAIL(err, DRS_BAD_INPUT, "machine.ranks_per_case is %d, but the job has %d rank%s: start a multiple",
                        size, ranks, ranks == 1 ? "" : "s");
    batches->group_count = ranks / size;
    batches->group_number = drs_comm_rank(run->comm) / size;
    const drs_messenger *messenger = run->was_reset ? &(drs_messenger){0} : &run->messenger; /* it has been said */
    drs_status status = drs_hardware_open(run->comm, &problem->machine, messenger, &run->hardware, err);
    if (status == DRS_OK)
        status = drs_comm_split(run->comm, batches->group_number, &batches->group, err);
    status = drs_comm_agree(run->comm, status, err);
    if (status == DRS_OK)
        drs_hardware_share(run->comm, batches->group_number, &run->hardware);
    return status;
}

static drs_status claim_files(const drs_problem *problem, drs_case_progress *progress, drs_error *err)
{
    const drs_cases *cases = problem->cases;
    drs_status status = DRS_OK;
    if (cases->checkpoint.file)
        status = drs_claim_acquire(cases->checkpoint.file, &progress->claim, err);
    if (status == DRS_OK && cases->table_file)
        status = drs_case_table_create(problem, &progress->table, err);
    return status;
}

static drs_status resume(drs_run *run, drs_error *err)
{
    drs_case_progress *progress = &run->batches->progress;
    const bool is_requeued = run->options.fresh && !run->was_reset && drs_setup_is_requeued(run->comm);
    if (!run->problem->cases->checkpoint.file || (run->options.fresh && !is_requeued))
        return DRS_OK;
    drs_error warning;
    const drs_status status = drs_case_checkpoint_find(progress, &warning, err);
    if (status != DRS_OK)
        return is_requeued ? DRS_OK : status;
    drs_pass_on(&run->messenger, &warning);
    const int waiting = drs_waiting_find(progress);
    if (is_requeued && progress->finished + waiting > 0) {
        drs_say(&run->messenger, DRS_MESSAGE_NOTE,
                "The job was requeued, so it goes on from its checkpoint despite --fresh");
        run->options.fresh = false;
    }
    run->batches->saved = progress->finished;
    return DRS_OK;
}

/* Each case may have a region of its own, so a sum has none. */
static drs_field *without_regions(drs_arena *arena, const drs_problem *problem)
{
    drs_field *fields = drs_arena_allocate(arena, (size_t)problem->field_count, sizeof *fields);
    for (int f = 0; f < problem->field_count; f++) {
        fields[f] = problem->fields[f];
        memset(fields[f].region, 0, sizeof fields[f].region);
    }
    return fields;
}

static drs_status open_outputs(drs_run *run, drs_error *err)
{
    drs_batches *batches = run->batches;
    const drs_cases *cases = run->problem->cases;
    const uint64_t all_stamps = XXH3_64bits(batches->progress.stamps, (size_t)cases->rows->count * sizeof(uint64_t));
    drs_problem *problem = &batches->of_sums;
    *problem = *run->problem;
    problem->definition = drs_arena_adopt(&run->arena, drs_format("cases = checksum %016" PRIx64 "\n", all_stamps));
    problem->fields = without_regions(&run->arena, run->problem);
    problem->outputs = cases->outputs;
    problem->output_count = cases->output_count;
    problem->receivers_count = problem->monitors.count = 0;
    problem->monitors.file = NULL;
    problem->backward.objective_value = &batches->progress.objective;
    problem->steps = 0;
    const drs_results_setup setup = {
        .comm = run->comm, .problem = problem, .plan = &batches->uncut, .is_fresh = run->options.fresh};
    return drs_results_open(&setup, &batches->results, err);
}

/* On rank 0. */
static drs_status make_way(const drs_run *run, drs_error *warning, drs_error *err)
{
    const drs_cases *cases = run->problem->cases;
    drs_moves moves = {0};
    drs_status status = DRS_OK;
    if (cases->checkpoint.file)
        status = drs_checkpoint_survey(&cases->checkpoint, run->options.fresh, NULL, &moves, err);
    if (status == DRS_OK && cases->table_file)
        status = drs_moves_clear(&moves, cases->table_file, DRS_FILE_TABLE, err);
    if (status == DRS_OK)
        status = drs_moves_make(&moves, 0, warning, err);
    if (status == DRS_OK && cases->checkpoint.file)
        drs_waiting_remove(&run->batches->progress, 0, cases->rows->count);
    drs_moves_release(&moves);
    return status;
}

static drs_status prepare_files(drs_run *run, drs_error *err)
{
    const bool is_root = drs_comm_rank(run->comm) == 0;
    run->batches->progress.waits = drs_allocate((size_t)run->problem->cases->rows->count, sizeof(bool));
    drs_status status = is_root ? claim_files(run->problem, &run->batches->progress, err) : DRS_OK;
    status = drs_comm_agree(run->comm, status, err);
    if (status == DRS_OK)
        status = resume(run, err);
    if (status == DRS_OK)
        status = open_outputs(run, err);
    drs_error of_records = {""}, of_outputs = {""};
    if (status == DRS_OK)
        status = drs_comm_agree(run->comm, is_root ? make_way(run, &of_records, err) : DRS_OK, err);
    if (status == DRS_OK)
        status = drs_results_begin(run->batches->results, &of_outputs, err);
    drs_pass_on(&run->messenger, &of_records);
    drs_pass_on(&run->messenger, &of_outputs);
    return status;
}

static void describe(const drs_run *run)
{
    const drs_batches *batches = run->batches;
    const drs_cases *cases = run->problem->cases;
    const int count = cases->rows->count, finished = batches->progress.finished;
    drs_say(&run->messenger, DRS_MESSAGE_NOTE, "%s: %d case%s, %d at a time", cases->rows->path, count,
            count == 1 ? "" : "s", (int)drs_min(batches->group_count, count));
    if (finished == count)
        drs_say(&run->messenger, DRS_MESSAGE_NOTE,
                "Every case has finished, as the checkpoint shows. To run them again, add --fresh");
    else if (finished > 0)
        drs_say(&run->messenger, DRS_MESSAGE_NOTE, "Resuming after case %d", finished);
    for (int row = finished; row < count && batches->progress.waits; row++)
        if (batches->progress.waits[row])
            drs_say(&run->messenger, DRS_MESSAGE_NOTE, "Case %d has finished already", row + 1);
}

drs_status drs_cases_begin(drs_run *run, drs_error *err)
{
    drs_origin_close(&run->origin); /* each case opens its own */
    drs_status status = check_options(&run->options, false, err);
    if (status == DRS_OK)
        status = form_groups(run, err);
    if (status == DRS_OK)
        status = drs_review_cases(run, true, err);
    if (status == DRS_OK)
        status = drs_sums_create(run->comm, run->problem, drs_adding_piece_cells(run->batches->group_count),
                                 &run->batches->progress.sums, err);
    if (status == DRS_OK)
        status = prepare_files(run, err);
    if (status == DRS_OK)
        describe(run);
    return status;
}

drs_status drs_cases_plan(drs_run *run, drs_error *err)
{
    drs_status status = check_options(&run->options, true, err);
    if (status == DRS_OK)
        status = form_groups(run, err);
    if (status == DRS_OK)
        status = drs_review_cases(run, false, err);
    if (status != DRS_OK)
        return status;
    describe(run);
    drs_case first;
    status = drs_case_load(run, run->batches->group_number == 0 ? 0 : INT32_MAX, &first, err);
    first.shows_notes = true;
    if (status == DRS_OK && first.run)
        status = drs_run_plan(first.run, NULL, err);
    status = drs_comm_agree(run->comm, status, err);
    drs_case_close(&first);
    return status;
}

void drs_cases_release(drs_run *run)
{
    drs_batches *batches = run->batches;
    if (!batches)
        return;
    drs_results_close(batches->results);
    drs_case_table_destroy(batches->progress.table);
    drs_claim_release(batches->progress.claim);
    drs_sums_release(&batches->progress.sums);
    free(batches->progress.stamps);
    free(batches->progress.waits);
    free(batches->progress.definition);
    drs_map_release(&batches->said);
    drs_comm_stop(batches->group);
    free(batches);
    run->batches = NULL;
}
