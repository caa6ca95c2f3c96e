# The closed form closest to google/ddpm-cifar10-32. docs/best.md has its formula, and the command that refits it.
defaults: [/defaults.yaml]

experiment:
  run_name: best_cifar10

dataset:
  name: cifar10
  shuffle_seed: 0

model:
  name: blend
  params:
    terms:
      - wiener
      - { name: local_wiener, params: { patch_size: 32, rank: 96, mirror: true } }
      - { name: local_wiener, params: { patch_size: 16, rank: 64, mirror: true } }
      - { name: local_wiener, params: { patch_size: 8, rank: 48, mirror: true } }
    weights:
      - { from_sigma: 0, value: [0, 0, 0, 1] }
      - { from_sigma: 0.174, value: { terms: [0, 0, 0, 1], offsets: [0.0033, -0.002, 0.0033] } }
      - { from_sigma: 0.52, value: { terms: [-0.4031, 0.2156, 0.3508, 0.8367], offsets: [0.0059, -0.0033, 0.0029] } }
      - { from_sigma: 0.955, value: { terms: [-0.413, 0.3561, 0.5915, 0.4653], offsets: [0.0062, -0.0049, 0.002] } }
      - { from_sigma: 1.59, value: [0, 0.5384, 0.4789, 0] }
      - { from_sigma: 2.63, value: { terms: [0, 0.7436, 0.2564, 0], offsets: [-0.0006, -0.0084, -0.0078] } }
      - { from_sigma: 4.55, value: { terms: [0, 0.863, 0.137, 0], offsets: [-0.0099, -0.0172, -0.0245] } }
      - { from_sigma: 8.5, value: { terms: [0.1835, 0.5434, 0.2407, 0], offsets: [-0.0264, -0.0427, -0.0778] } }
      - { from_sigma: 17.3, value: { terms: [0, 1.1501, 0, 0], offsets: [-0.0507, -0.0846, -0.1588] } }
      - { from_sigma: 39, value: { terms: [0, 1.312, 0, 0], offsets: [-0.1024, -0.1902, -0.3984] } }
