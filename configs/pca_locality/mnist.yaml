defaults: [/defaults.yaml]

experiment:
  run_name: pca_locality_mnist

dataset:
  name: mnist

model:
  name: pca_locality
  params:
    mask_threshold: 0.005
