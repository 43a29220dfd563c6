#!/usr/bin/env bash
# One rank that drives all the GPUs of a node:  sbatch one-node.slurm run.ini [drsolve's flags]
#
# With a [checkpoint] section the run stops before the time limit, with status 75. Submit it again to go on.
# Set TMPDIR, or [machine] scratch, to the node's own SSD if the fields exceed its memory.
#
#SBATCH --job-name=drsolve
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300

# The signal goes to this shell alone, so drsolve takes its place.
exec "${DRSOLVE:-drsolve}" -c "${1:?name a run file}" "${@:2}"
