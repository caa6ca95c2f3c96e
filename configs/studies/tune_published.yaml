# Tunes pca_locality, the best published method, on the noise that best/cifar10 is fitted on.
defaults: [/defaults.yaml]

experiment:
  name: studies
  run_name: tune_published
  seed: 2718

dataset:
  name: cifar10
  shuffle_seed: 0

model:
  name: pca_locality

sampling:
  num_samples: 32

metrics:
  baseline: { name: unet, params: { path: google/ddpm-cifar10-32 } }
  output: { save_intermediate_images: false }

variants:
  - model: { params: { mask_threshold: 0.05 } }
  - model: { params: { mask_threshold: 0.02 } }
  - model: { params: { mask_threshold: 0.1 } }
  - model: { params: { mask_threshold: 0.05, temperature: 2 } }
  - model: { params: { mask_threshold: 0.05, softmax_block: 4096 } }
  - model: { params: { mask_threshold: 0.05, softmax_block: null } }
  - model: { params: { mask_threshold: 0.07, softmax_block: 4096 } }
  - model: { params: { mask_threshold: 0.05, softmax_block: null, temperature: 2 } }
