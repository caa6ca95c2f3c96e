defaults: [/defaults.yaml]

experiment:
  run_name: nearest_dataset_cifar10

dataset:
  name: cifar10

model:
  name: nearest_dataset
