# At what smoothing does SCFDM stop copying? docs/studies.md has the answer.
defaults: [/defaults.yaml]

experiment:
  name: studies
  run_name: memorisation

dataset:
  name: fashion_mnist

sampling:
  num_samples: 128

metrics:
  distribution: { features: [pixels], reference: holdout }
  output: { save_intermediate_images: false }

variants:
  - model: { name: scfdm }
    grid:
      model.params.smoothing_std: [0, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3]
      model.params.num_noise: [2, 4, 16]
  - model: { name: wiener }
