defaults: [/defaults.yaml]

experiment:
  run_name: pca_locality_afhq

dataset:
  name: afhq
  resolution: 64
  shuffle_seed: 0

model:
  name: pca_locality
  params:
    mask_threshold: 0.02
