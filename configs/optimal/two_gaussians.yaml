defaults: [/defaults.yaml]

experiment:
  run_name: optimal_two_gaussians

dataset:
  name: two_gaussians

model:
  name: optimal

sampling:
  num_samples: 1000
