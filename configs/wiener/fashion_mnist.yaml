defaults: [/defaults.yaml]

experiment:
  run_name: wiener_fashion_mnist

dataset:
  name: fashion_mnist

model:
  name: wiener
