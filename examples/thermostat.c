/* Steers a run from outside: a plate cools through its edges, and a heater at its centre gives a pulse whenever the
 * mean temperature is below a target. The ranks split into two teams, each with a run and a conductivity of its own.
 *
 *     mpirun -n 4 --bind-to none ./thermostat
 */
#include <drsolve/drsolve.h>
#include <mpi.h>
#include <stdio.h>

static const char plate[] = "[grid]\n"
                            "size = 64 64\n"
                            "[time]\n"
                            "steps = 4000\n"
                            "[parameters]\n"
                            "alpha = 0.1\n"
                            "[field u]\n"
                            "boundary = dirichlet 0\n"
                            "[equations]\n"
                            "u' = u + alpha * laplace(u)\n"
                            "[monitor]\n"
                            "warmth = mean(u)\n";

static const double target = 1, pulse = 10;

enum {
    HEATER_SIDE = 8,
    STEPS_BETWEEN_CHECKS = 20
};

static drs_status heat(drs_run *run, drs_error *err)
{
    int64_t size[3];
    drs_run_size(run, size);
    const int64_t low[3] = {(size[0] - HEATER_SIDE) / 2, (size[1] - HEATER_SIDE) / 2};
    const int64_t high[3] = {low[0] + HEATER_SIDE, low[1] + HEATER_SIDE};
    double cells[HEATER_SIDE * HEATER_SIDE];
    const drs_status status = drs_run_read(run, "u", low, high, cells, err);
    if (status != DRS_OK)
        return status;
    for (int i = 0; i < HEATER_SIDE * HEATER_SIDE; i++)
        cells[i] += pulse;
    return drs_run_write(run, "u", low, high, cells, err);
}

static drs_status steer(drs_run *run, const char *conductivity, drs_error *err)
{
    drs_status status = drs_run_option(run, DRS_OPTION_SET, conductivity, err);
    if (status == DRS_OK)
        status = drs_run_load(run, "plate.ini", plate, err);
    if (status == DRS_OK)
        status = drs_run_start(run, err);

    double warmth = 0;
    int pulses = 0;
    while (status == DRS_OK && !drs_run_is_over(run)) {
        if (warmth < target) {
            status = heat(run, err);
            pulses++;
        }
        if (status == DRS_OK)
            status = drs_run_advance(run, STEPS_BETWEEN_CHECKS, err);
        if (status == DRS_OK)
            status = drs_run_monitor(run, "warmth", &warmth, err);
    }
    if (status == DRS_OK && drs_run_rank(run) == 0)
        printf("%s: %d pulses, mean %.3f at t = %g\n", conductivity, pulses, warmth, drs_run_time(run));
    return status;
}

int main(void)
{
    int level = 0, rank = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm team;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &team);

    drs_run *run = NULL;
    drs_error err;
    drs_status status = drs_run_create_on(MPI_Comm_c2f(team), &run, &err);
    if (status == DRS_OK)
        status = steer(run, rank % 2 ? "parameters.alpha=0.2" : "parameters.alpha=0.1", &err);
    if (status != DRS_OK)
        fprintf(stderr, "%s\n", err.message);
    drs_run_destroy(run);
    if (status == DRS_FAILED) /* after a failure of MPI itself, other ranks may still be waiting for this one */
        MPI_Abort(MPI_COMM_WORLD, (int)status);

    MPI_Comm_free(&team);
    MPI_Finalize();
    return (int)status;
}
