#!/usr/bin/env bash
#SBATCH --job-name=bwpeak
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time=5
#
# Checks every GPU of the job's nodes, then judges them together. The job ends with that verdict.
#
#   sbatch --nodes=16 --gpus-per-node=8 acceptance.sbatch 128
#
# The first argument is how many devices must report. Any others replace `--device all` as the
# flags of `bwpeak check`. Submit it from a shared file system, with bwpeak on the PATH.
set -euo pipefail

expected="${1:?give the number of devices to expect}"
shift
(($#)) || set -- --device all
# A requeued job keeps its number, and must not count the reports of its first try.
results="bwpeak-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+-$SLURM_RESTART_COUNT}"

# A bad node must stop neither the others nor the verdict, which will name it.
srun --label --no-kill --kill-on-bad-exit=0 --wait=0 \
    bwpeak check "$@" --timeout 3m --output "$results/" >/dev/null || true

bwpeak check "$results/" --expect "$expected" --output "$results.html"
