defaults: [/defaults.yaml]

experiment:
  run_name: nearest_dataset_fashion_mnist

dataset:
  name: fashion_mnist

model:
  name: nearest_dataset
