defaults: [/defaults.yaml]

experiment:
  run_name: pspc_square_celeba_hq

dataset:
  name: celeba_hq
  resolution: 64

model:
  name: pspc_square
  params:
    patch_size: auto
