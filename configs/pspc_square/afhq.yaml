defaults: [/defaults.yaml]

experiment:
  run_name: pspc_square_afhq

dataset:
  name: afhq
  resolution: 64

model:
  name: pspc_square
  params:
    patch_size: auto
