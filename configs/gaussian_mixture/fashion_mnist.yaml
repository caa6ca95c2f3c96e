defaults: [/defaults.yaml]

experiment:
  run_name: gaussian_mixture_fashion_mnist

dataset:
  name: fashion_mnist

model:
  name: gaussian_mixture
  params:
    components: classes
