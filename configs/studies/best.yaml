# The best closed form, its parts, and the published methods, against the network. docs/best.md has the table.
defaults: [/best/cifar10.yaml]

experiment:
  name: studies
  run_name: best
  seed: 7

sampling:
  num_samples: 128

metrics:
  baseline: &network { name: unet, params: { path: google/ddpm-cifar10-32 } }
  output: { save_intermediate_images: false }

variants:
  - name: best
  - name: no_network
    model: { params: { weights: auto } }
  - model:
      name: pca_locality
      params: &tuned { mask_threshold: 0.05, softmax_block: 4096 } # by studies/tune_published
  - model: { name: gaussian_mixture, params: { components: classes } }
  - model: { name: wiener }
  - model: { name: pspc_square, params: { fit_to: *network } }
  - model: { name: ls, params: { fit_to: *network } }
  - model: { name: optimal }

  - name: no_mirror_images
    model:
      params:
        weights: auto
        fit_to: *network
        fit_examples: 32
        terms:
          - wiener
          - { name: local_wiener, params: { patch_size: 32, rank: 96 } }
          - { name: local_wiener, params: { patch_size: 16, rank: 64 } }
          - { name: local_wiener, params: { patch_size: 8, rank: 48 } }
  - name: whole_images_only
    model:
      params:
        weights: auto
        fit_to: *network
        fit_examples: 32
        terms: [wiener, { name: local_wiener, params: { patch_size: 32, rank: 96, mirror: true } }]
  - name: wiener_refitted
    model: { params: { weights: auto, fit_to: *network, fit_examples: 32, terms: [wiener] } }
  - name: pca_locality_refitted
    model: { params: { weights: auto, fit_to: *network, fit_examples: 32, terms: [wiener, { name: pca_locality, params: *tuned }] } }
  - model: { name: local_wiener }
