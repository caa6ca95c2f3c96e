# Which closed form is closest to the network of the DDPM paper? docs/studies.md has the answer.
defaults: [/defaults.yaml]

experiment:
  name: studies
  run_name: closed_forms_vs_unet

dataset:
  name: cifar10
  shuffle_seed: 0

sampling:
  num_samples: 32

metrics:
  baseline: &network { name: unet, params: { path: google/ddpm-cifar10-32 } }
  denoising_error: { num_examples: 8 }
  output: { save_intermediate_images: false }

variants:
  - model: { name: optimal }
  - model: { name: scfdm, params: { num_noise: 10, smoothing_std: 1 } }
  - model: { name: nearest_dataset }
  - model: { name: wiener }
  - model: { name: gaussian_mixture, params: { components: classes } }
  - model: { name: pca_locality, params: { mask_threshold: 0.05 } }
  - model: { name: ls }
  - model: { name: pspc_square }
  - model: { name: els }
    dataset: { subset_size: 1024 } # each image offers every one of its patches
  - model: *network
