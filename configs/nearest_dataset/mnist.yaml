defaults: [/defaults.yaml]

experiment:
  run_name: nearest_dataset_mnist

dataset:
  name: mnist

model:
  name: nearest_dataset
