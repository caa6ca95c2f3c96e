defaults: [/defaults.yaml]

experiment:
  run_name: els_mnist

dataset:
  name: mnist
  shuffle_seed: 0
  subset_size: 8192 # each image offers every one of its patches

model:
  name: els
  params:
    patch_size: auto
    boundary: zeros
