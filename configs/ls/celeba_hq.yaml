defaults: [/defaults.yaml]

experiment:
  run_name: ls_celeba_hq

dataset:
  name: celeba_hq
  resolution: 64

model:
  name: ls
  params:
    patch_size: auto
