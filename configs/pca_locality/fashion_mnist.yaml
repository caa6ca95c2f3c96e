defaults: [/defaults.yaml]

experiment:
  run_name: pca_locality_fashion_mnist

dataset:
  name: fashion_mnist

model:
  name: pca_locality
  params:
    mask_threshold: 0.005
