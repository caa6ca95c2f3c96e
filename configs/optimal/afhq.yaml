defaults: [/defaults.yaml]

experiment:
  run_name: optimal_afhq

dataset:
  name: afhq
  resolution: 64

model:
  name: optimal
