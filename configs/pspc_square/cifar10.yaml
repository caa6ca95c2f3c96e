defaults: [/defaults.yaml]

experiment:
  run_name: pspc_square_cifar10

dataset:
  name: cifar10

model:
  name: pspc_square
  params:
    patch_size: auto
