defaults: [/defaults.yaml]

experiment:
  run_name: ls_afhq

dataset:
  name: afhq
  resolution: 64

model:
  name: ls
  params:
    patch_size: auto
