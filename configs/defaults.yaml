# What every key is unless a config or an override sets it. docs/config.md explains them.

experiment:
  name: default
  run_name: null # the model's name
  seed: 42
  tags: []
  append_timestamp: true
  device: auto

paths:
  root: data

dataset:
  name: fashion_mnist_2k
  split: train
  download: true

model:
  name: optimal

# With none of its levels' keys set, the schedule is that of the run's trained network, or else
# {kind: linear, timesteps: 1000, beta_start: 1e-4, beta_end: 0.02}.
schedule:
  adapt: true

sampling:
  num_samples: null # 8, or all the rows of initial_noise
  num_inference_steps: 10
  sampler: ddim
  spacing: leading
  variance: small
  clip: null # for pixels

metrics:
  output:
    save_metrics: true
    save_final_images: true
    save_image_grid: true
    save_intermediate_images: true
    save_trajectory: false
    save_report: true
