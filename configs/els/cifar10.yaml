defaults: [/defaults.yaml]

experiment:
  run_name: els_cifar10

dataset:
  name: cifar10
  shuffle_seed: 0
  subset_size: 2048 # each image offers every one of its patches

model:
  name: els
  params:
    patch_size: auto
    boundary: zeros
