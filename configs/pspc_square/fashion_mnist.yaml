defaults: [/defaults.yaml]

experiment:
  run_name: pspc_square_fashion_mnist

dataset:
  name: fashion_mnist

model:
  name: pspc_square
  params:
    patch_size: auto
