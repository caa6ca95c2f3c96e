defaults: [/defaults.yaml]

experiment:
  run_name: pspc_square_mnist

dataset:
  name: mnist

model:
  name: pspc_square
  params:
    patch_size: auto
