defaults: [/defaults.yaml]

experiment:
  run_name: wiener_celeba_hq

dataset:
  name: celeba_hq
  resolution: 64

model:
  name: wiener
