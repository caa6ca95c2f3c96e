defaults: [/defaults.yaml]

experiment:
  run_name: optimal_cifar10

dataset:
  name: cifar10

model:
  name: optimal
