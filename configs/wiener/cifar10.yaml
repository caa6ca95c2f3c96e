defaults: [/defaults.yaml]

experiment:
  run_name: wiener_cifar10

dataset:
  name: cifar10

model:
  name: wiener
