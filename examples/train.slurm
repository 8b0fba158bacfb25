#!/bin/bash
# Trains an 8B model on four nodes of eight H100s, sharded within each node and replicated between them.
#
#   sbatch examples/train.slurm recipe.json /shared/runs/8b
#
# Ten minutes before the time limit, the run saves and the job queues itself again, and so resumes.
# If a rank dies or hangs, torchrun starts them all again from the last checkpoint.

#SBATCH --job-name=fodder
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=64
#SBATCH --mem=0
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@600
#SBATCH --requeue
#SBATCH --open-mode=append

set -euo pipefail
recipe=$1
output=$2
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# The signal goes to the ranks, not to torchrun, which would kill them 30 seconds later whether they have saved or not.
# It is the ranks that are waited for, too, as torchrun starts new ones.
save_and_requeue() {
    srun --overlap --ntasks-per-node=1 bash -c 'ranks=$(pgrep -P "$(cat "/tmp/fodder-$SLURM_JOB_ID.pid")")
        kill -TERM $ranks
        for rank in $ranks; do tail --pid="$rank" -f /dev/null; done' || true
    scontrol requeue "$SLURM_JOB_ID"
}
trap save_and_requeue USR1

srun bash -c 'echo $$ > "/tmp/fodder-$SLURM_JOB_ID.pid"; exec "$@"' -- \
    torchrun --nnodes "$SLURM_NNODES" --nproc-per-node 8 --max-restarts 10 \
    --rdzv-backend c10d --rdzv-endpoint "$first_node:29500" --rdzv-id "$SLURM_JOB_ID" \
    -m fodder train "$recipe" --output "$output" --model 8b \
    --set batch.tokens=4194304 --set hardware.replicas="$SLURM_NNODES" &
wait $!
