# The same terms as best/cifar10, with weights that are fitted on held-out denoising error.
defaults: [/best/cifar10.yaml]

experiment:
  run_name: best_cifar10_no_network

model:
  params:
    weights:
      - { from_sigma: 0, value: [0, 1, 0, 0] }
      - { from_sigma: 0.174, value: [0, 0, 0, 1] }
      - { from_sigma: 0.52, value: [0, 0, 0, 1] }
      - { from_sigma: 0.955, value: [-0.388, 0.1993, 0.4635, 0.7252] }
      - { from_sigma: 1.59, value: [-0.4734, 0.4876, 0.555, 0.4308] }
      - { from_sigma: 2.63, value: [-0.2969, 0.7561, 0.5408, 0] }
      - { from_sigma: 4.55, value: [0, 1, 0, 0] }
      - { from_sigma: 8.5, value: [0, 0, 1, 0] }
      - { from_sigma: 17.3, value: [0, 1, 0, 0] }
      - { from_sigma: 39, value: [0, 1, 0, 0] }
