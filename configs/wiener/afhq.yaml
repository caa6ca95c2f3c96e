defaults: [/defaults.yaml]

experiment:
  run_name: wiener_afhq

dataset:
  name: afhq
  resolution: 64

model:
  name: wiener
