#!/bin/bash
# One array task for each job, counted from 0. The results of NAME.toml go to NAME.h5 beside it.
# Each task requeues itself as requeue.sbatch does, and submitting again skips the work that is done.
#
#   sbatch --array=0-4 jobs/slurm/array.sbatch closure jobs/closure/*.toml
#
#SBATCH --job-name=abic
#SBATCH --nodes=1
#SBATCH --ntasks=8
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

command=$1
jobs=("${@:2}")
if [ "${SLURM_ARRAY_TASK_MAX:-${#jobs[@]}}" -ge ${#jobs[@]} ]; then
  echo "Submit this with --array=0-$((${#jobs[@]} - 1)), one task for each job." >&2
  exit 2
fi
job=${jobs[SLURM_ARRAY_TASK_ID]}

srun --mpi=pmix "${ABIC:-abic}" "$command" "$job" --output "${job%.toml}.h5"
status=$?
if [ "$status" = 75 ]; then
  # SLURM_JOB_ID would name the whole array in one of its tasks.
  scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
