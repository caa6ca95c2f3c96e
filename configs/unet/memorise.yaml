# Trains a small UNet on so few images that it learns them by heart.
defaults: [/defaults.yaml]

experiment:
  run_name: unet_memorise

dataset:
  name: fashion_mnist_2k
  subset_size: 24

model:
  name: unet
  params:
    widths: [16, 32, 64]

train:
  steps: 3000
  batch_size: 16
  learning_rate: 2e-3

sampling:
  num_samples: 16
  num_inference_steps: 50
