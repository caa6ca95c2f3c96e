# Scores the optimal denoiser against a trained network that starts from the same noise.
defaults: [/optimal/cifar10.yaml]

experiment:
  run_name: optimal_cifar10_vs_unet

metrics:
  baseline_path: google/ddpm-cifar10-32
