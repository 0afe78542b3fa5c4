#!/usr/bin/env bash
# One campaign on each of eight GPUs, and then one report. Run it in a folder that the nodes share.
set -euo pipefail
mkdir -p runs

# Four workers and the reducer each hold a CUDA context.
# shellcheck disable=SC2016  # Each task expands its own number.
array=$(sbatch --parsable --array=1-8 --gpus=1 --cpus-per-task=4 --mem=24G --time=02:00:00 \
  --wrap='opdrift fuzz --time 3600 --out "runs/$SLURM_ARRAY_TASK_ID"')
# A campaign with a finding exits with 1, so "afterok" would wait for ever.
sbatch --dependency="afterany:${array%%;*}" --wrap='opdrift merge runs/* --out merged'
