defaults: [/defaults.yaml]

experiment:
  run_name: scfdm_two_gaussians

dataset:
  name: two_gaussians

model:
  name: scfdm
  params:
    temperature: 1.0
    num_noise: 10
    smoothing_std: 0.1

sampling:
  num_samples: 1000
