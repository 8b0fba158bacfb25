# The schedule of Llama 3 405B (section 3.4.1 of the paper). The recipe gives the budget, the mix, a sequence length of
# 8,192, and the long-context and annealing stages.
#
#   fodder train recipe.json --config examples/train-405b.yaml --dry-run --gpus 16384

model:
  size: 405b

optimizer:
  learning_rate: 8.0e-5
  warmup_steps: 8000
  decay_steps: 1200000
  final_rate_share: 0.01 # 8e-7

batch:
  ramp:
    - { until_tokens: 252M, tokens: 4194304, sequence_length: 4096 }
    - { until_tokens: 2.87T, tokens: 8388608 }
  tokens: 16777216

# The paper's table 4, for 8,192 or 16,384 GPUs. Stop before the long sequences with --stop-at, and go on with
# --set hardware.context_parallel=16.
hardware:
  tensor_parallel: 8
  pipeline_parallel: 16
