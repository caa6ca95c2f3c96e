defaults: [/defaults.yaml]

experiment:
  run_name: pca_locality_cifar10

dataset:
  name: cifar10

model:
  name: pca_locality
  params:
    mask_threshold: 0.05
