# The fast closed forms, from the same noise, on the 2,000 Fashion-MNIST images that are built in.
defaults: [/defaults.yaml]

experiment:
  name: quickstart
  run_name: closed_forms

sampling:
  num_samples: 16

metrics:
  baseline: optimal

variants:
  - {} # optimal, or the model that an override names
  - model: { name: scfdm, params: { num_noise: 8, smoothing_std: 1 } }
  - model: { name: wiener }
  - model: { name: gaussian_mixture }
  - model: { name: pca_locality, params: { mask_threshold: 0.005 } }
  - model: { name: ls, params: { patch_size: &sizes { 0: 3, 100: 5, 200: 7, 300: 11, 400: 15, 500: 27 } } }
  - model: { name: pspc_square, params: { patch_size: *sizes } }
