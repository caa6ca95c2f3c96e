# Trains a small UNet on so few images that it learns them by heart. It takes some minutes.
defaults: [/defaults.yaml]

experiment:
  run_name: unet_memorise

dataset:
  name: fashion_mnist_2k
  subset_size: 24
  resolution: 16

model:
  name: unet
  params:
    widths: [16, 32, 64]
    groups: 4

train:
  steps: 4000
  batch_size: 16
  learning_rate: 3e-3

sampling:
  num_samples: 16
  sampler: ddpm
  num_inference_steps: 100
