# The optimal denoiser on the 2,000 Fashion-MNIST images that are built in.
defaults: [/defaults.yaml]

experiment:
  name: quickstart

sampling:
  num_samples: 16
