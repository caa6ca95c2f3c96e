defaults: [/defaults.yaml]

experiment:
  run_name: wiener_mnist

dataset:
  name: mnist

model:
  name: wiener
