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
  - model:
      name: ls
      params:
        patch_size: &sizes
          - { from_sigma: 0, value: 3 }
          - { from_sigma: 0.174, value: 5 }
          - { from_sigma: 0.52, value: 7 }
          - { from_sigma: 0.955, value: 11 }
          - { from_sigma: 1.59, value: 15 }
          - { from_sigma: 2.63, value: 27 }
  - model: { name: pspc_square, params: { patch_size: *sizes } }
