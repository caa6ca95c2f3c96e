defaults: [/defaults.yaml]

experiment:
  run_name: gaussian_mixture_afhq

dataset:
  name: afhq
  resolution: 64

model:
  name: gaussian_mixture
  params:
    components: classes
