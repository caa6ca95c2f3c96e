defaults: [/defaults.yaml]

experiment:
  run_name: optimal_celeba_hq

dataset:
  name: celeba_hq
  resolution: 64

model:
  name: optimal
