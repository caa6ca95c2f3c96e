defaults: [/defaults.yaml]

experiment:
  run_name: ls_fashion_mnist

dataset:
  name: fashion_mnist

model:
  name: ls
  params:
    patch_size: auto
