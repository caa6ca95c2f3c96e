# The same terms as best/cifar10, with weights that are fitted on held-out denoising error.
defaults: [/best/cifar10.yaml]

experiment:
  run_name: best_cifar10_no_network

model:
  params:
    fit_examples: 256
    weights:
      0: [0, 1, 0, 0]
      100: [0, 0, 0, 1]
      200: [0, 0, 0, 1]
      300: [-0.388, 0.1993, 0.4635, 0.7252]
      400: [-0.4734, 0.4876, 0.555, 0.4308]
      500: [-0.2969, 0.7561, 0.5408, 0]
      600: [0, 1, 0, 0]
      700: [0, 0, 1, 0]
      800: [0, 1, 0, 0]
      900: [0, 1, 0, 0]
