#!/usr/bin/env bash
# A rank for each GPU of several nodes:  sbatch many-nodes.slurm run.ini [drsolve's flags]
#
# With a [checkpoint] section the run stops before the time limit, with status 75. Submit it again to go on, on any
# number of nodes. Checkpoints and outputs must lie on a file system that all nodes share, and scratch should not.
#
#SBATCH --job-name=drsolve
#SBATCH --nodes=8
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300

# Without B: the signal would go to job steps, and miss mpirun and the ranks on its node. With it, it goes to this shell
# alone, so mpirun takes the shell's place. Each rank binds itself to the cores near its GPU.
exec mpirun --bind-to none "${DRSOLVE:-drsolve}" -c "${1:?name a run file}" "${@:2}"
