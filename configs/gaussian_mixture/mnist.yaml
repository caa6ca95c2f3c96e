defaults: [/defaults.yaml]

experiment:
  run_name: gaussian_mixture_mnist

dataset:
  name: mnist

model:
  name: gaussian_mixture
  params:
    components: classes
