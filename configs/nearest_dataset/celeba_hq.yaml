defaults: [/defaults.yaml]

experiment:
  run_name: nearest_dataset_celeba_hq

dataset:
  name: celeba_hq
  resolution: 64

model:
  name: nearest_dataset
