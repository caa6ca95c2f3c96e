# Its weights are fitted on held-out denoising error, with no network. docs/best.md has the command that refits them.
defaults: [/defaults.yaml]

experiment:
  run_name: best_fashion_mnist

dataset:
  name: fashion_mnist

model:
  name: blend
  params:
    terms:
      - wiener
      - { name: local_wiener, params: { patch_size: 28, rank: 96 } }
      - { name: local_wiener, params: { patch_size: 14, rank: 64 } }
      - { name: local_wiener, params: { patch_size: 8, rank: 48 } }
    weights:
      - { from_sigma: 0, value: [0, 0, 0, 1] }
      - { from_sigma: 0.174, value: [-0.1054, 0.1999, 0, 0.9055] }
      - { from_sigma: 0.52, value: [-0.1999, 0.4557, 0.1709, 0.5734] }
      - { from_sigma: 0.955, value: [-0.2194, 0.746, 0.222, 0.2515] }
      - { from_sigma: 1.59, value: [-0.1606, 0.9777, 0.1829, 0] }
      - { from_sigma: 2.63, value: [0, 1, 0, 0] }
      - { from_sigma: 4.55, value: [0, 0.7947, 0, 0.2053] }
      - { from_sigma: 8.5, value: [0, 1, 0, 0] }
      - { from_sigma: 17.3, value: [0, 1, 0, 0] }
      - { from_sigma: 39, value: [0, 1, 0, 0] }
