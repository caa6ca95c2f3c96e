defaults: [/defaults.yaml]

experiment:
  run_name: ls_cifar10

dataset:
  name: cifar10

model:
  name: ls
  params:
    patch_size: auto
