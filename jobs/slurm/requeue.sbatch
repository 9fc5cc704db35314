#!/bin/bash
# One run on several nodes. Shortly before its time limit it saves its work and requeues itself,
# until it is done. After a pre-emption or a node failure it goes on from its last checkpoint.
#
#   sbatch jobs/slurm/requeue.sbatch study jobs/paper.toml --samples 1e10 --output paper.h5
#
# Options before the script's name replace those below. Never pass --overwrite, which would start
# again after each requeue. ABIC names the program, if it is not on the PATH.
#
#SBATCH --job-name=abic
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# The signal goes to the ranks, and not to this script. They save, and end with status 75.
srun --mpi=pmix "${ABIC:-abic}" "$@"
status=$?
if [ "$status" = 75 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
