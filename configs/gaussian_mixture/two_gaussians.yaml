defaults: [/defaults.yaml]

experiment:
  run_name: gaussian_mixture_two_gaussians

dataset:
  name: two_gaussians

model:
  name: gaussian_mixture
  params:
    components:
      - { mean: [-2, -1], covariance: 0.1225 } # 0.35 squared
      - { mean: [2, 1], covariance: 0.1225 }

sampling:
  num_samples: 1000
