defaults: [/defaults.yaml]

experiment:
  run_name: gaussian_mixture_cifar10

dataset:
  name: cifar10

model:
  name: gaussian_mixture
  params:
    components: classes
