defaults: [/defaults.yaml]

experiment:
  run_name: pca_locality_celeba_hq

dataset:
  name: celeba_hq
  resolution: 64

model:
  name: pca_locality
  params:
    mask_threshold: 0.02
