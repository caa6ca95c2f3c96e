defaults: [/defaults.yaml]

experiment:
  run_name: optimal_fashion_mnist

dataset:
  name: fashion_mnist

model:
  name: optimal
