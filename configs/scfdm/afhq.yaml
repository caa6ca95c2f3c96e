defaults: [/defaults.yaml]

experiment:
  run_name: scfdm_afhq

dataset:
  name: afhq
  resolution: 64

model:
  name: scfdm
  params:
    temperature: 1.0
    num_neighbors: 200
    num_noise: 10
    smoothing_std: 0.1
