defaults: [/defaults.yaml]

experiment:
  run_name: els_celeba_hq

dataset:
  name: celeba_hq
  resolution: 64
  shuffle_seed: 0
  subset_size: 256 # each image offers every one of its patches

model:
  name: els
  params:
    patch_size: auto
    boundary: zeros
