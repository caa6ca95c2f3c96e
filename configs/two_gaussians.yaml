# The first lesson: why sampling takes many steps. docs/tutorial.md walks through it.
defaults: [/defaults.yaml]

experiment:
  name: lesson
  run_name: two_gaussians

dataset:
  name: two_gaussians
  subset_size: 1024000 # 4,000 steps of 256, so that training never sees a point twice

schedule:
  timesteps: 200
  beta_start: 1e-4
  beta_end: 0.06

model:
  name: mlp

train:
  steps: 4000
  batch_size: 256
  learning_rate: 2e-3
  checkpoint_every: 1000

sampling:
  num_samples: 4000
  sampler: ddpm
  variance: large
  num_inference_steps: 200

metrics:
  forward_process:
    timesteps: [0, 49, 99, 149, 199]
    num_points: 4096
  clusters:
    radius: 1.0

variants:
  - name: ancestral
  - name: one_shot
    sampling: { sampler: one_shot }
  - name: ideal
    dataset: { subset_size: 4096 }
    model:
      name: gaussian_mixture
      params:
        components:
          - { mean: [-2, -1], covariance: 0.1225 } # 0.35 squared
          - { mean: [2, 1], covariance: 0.1225 }
  - name: optimal
    dataset: { subset_size: 4096 }
    model: { name: optimal }
    sampling: { num_inference_steps: 50 }
  - name: scfdm
    dataset: { subset_size: 4096 }
    model: { name: scfdm, params: { num_noise: 4, smoothing_std: 0.1 } }
    sampling: { num_inference_steps: 50 }
