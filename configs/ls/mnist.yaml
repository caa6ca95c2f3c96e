defaults: [/defaults.yaml]

experiment:
  run_name: ls_mnist

dataset:
  name: mnist

model:
  name: ls
  params:
    patch_size: auto
