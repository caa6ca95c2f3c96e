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
      0: [0, 0, 0, 1]
      100: [-0.1054, 0.1999, 0, 0.9055]
      200: [-0.1999, 0.4557, 0.1709, 0.5734]
      300: [-0.2194, 0.746, 0.222, 0.2515]
      400: [-0.1606, 0.9777, 0.1829, 0]
      500: [0, 1, 0, 0]
      600: [0, 0.7947, 0, 0.2053]
      700: [0, 1, 0, 0]
      800: [0, 1, 0, 0]
      900: [0, 1, 0, 0]
