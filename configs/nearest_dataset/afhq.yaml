defaults: [/defaults.yaml]

experiment:
  run_name: nearest_dataset_afhq

dataset:
  name: afhq
  resolution: 64

model:
  name: nearest_dataset
