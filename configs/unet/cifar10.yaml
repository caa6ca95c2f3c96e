# Samples from the network of the DDPM paper, which is downloaded once (143 MB).
defaults: [/defaults.yaml]

experiment:
  run_name: unet_cifar10

dataset:
  name: cifar10

model:
  name: unet
  params:
    path: google/ddpm-cifar10-32
