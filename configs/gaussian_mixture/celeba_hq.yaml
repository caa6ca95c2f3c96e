defaults: [/defaults.yaml]

experiment:
  run_name: gaussian_mixture_celeba_hq

dataset:
  name: celeba_hq
  resolution: 64

model:
  name: gaussian_mixture
  params:
    components: 10
