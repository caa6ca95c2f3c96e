defaults: [/defaults.yaml]

experiment:
  run_name: optimal_mnist

dataset:
  name: mnist

model:
  name: optimal
