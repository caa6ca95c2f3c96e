//! The sections of a config, and their defaults.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_data::is_writable;
use tweedie_denoiser_trait::Device;
use tweedie_schedule::{Plan, Sampler, Schedule, Spacing, Variance};

use crate::{Cache, Error, Nested, Result};

/// Names the run, and seeds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Experiment {
    /// The folder that groups related runs.
    pub name: String,
    /// The run's own folder; the model's name if unset.
    pub run_name: Option<String>,
    /// With a sample's index, decides all of its noise.
    pub seed: u64,
    /// Your own labels, which are only recorded.
    pub tags: Vec<String>,
    /// Whether the run's folder ends in the date and time.
    pub append_timestamp: bool,
    /// `auto`, `cpu`, `cuda`, `cuda:N` or `wgpu`.
    pub device: String,
}

impl Default for Experiment {
    fn default() -> Self {
        Self {
            name: "default".into(),
            run_name: None,
            seed: 42,
            tags: Vec::new(),
            append_timestamp: true,
            device: "auto".into(),
        }
    }
}

impl Experiment {
    /// Whether its device is a CUDA GPU, and it does not say which.
    pub(crate) fn takes_any_gpu(&self) -> bool {
        !self.device.contains(':') && matches!(self.device(), Ok(Device::Cuda(_)))
    }

    pub(crate) fn device(&self) -> Result<Device> {
        let refuse = |cause| Error::setting("experiment.device", cause);
        let name = self.device.to_lowercase();
        let numbered =
            name.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Device::Cuda);
        let device = match name.as_str() {
            "auto" => [Device::Cuda(0), Device::Wgpu]
                .into_iter()
                .find(|gpu| gpu.is_hardware())
                .unwrap_or_default(),
            "cpu" => Device::Cpu,
            "cuda" => Device::Cuda(0),
            "wgpu" => Device::Wgpu,
            _ => numbered.ok_or_else(|| {
                refuse(format!("`{name}` is none of auto, cpu, cuda, cuda:N and wgpu"))
            })?,
        };
        let usable = device.check();
        usable
            .map(|()| device)
            .map_err(|cause| refuse(format!("{cause}, or set experiment.device=cpu")))
    }
}

/// Where files are kept. Relative paths start at the working folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Paths {
    /// Holds the cache, and by default the other three.
    pub root: PathBuf,
    /// The named datasets.
    pub datasets: Option<PathBuf>,
    /// Trained and downloaded networks.
    pub models: Option<PathBuf>,
    /// The runs.
    pub runs: Option<PathBuf>,
}

impl Default for Paths {
    fn default() -> Self {
        Self { root: "data".into(), datasets: None, models: None, runs: None }
    }
}

impl Paths {
    pub(crate) fn datasets(&self) -> PathBuf {
        self.datasets.clone().unwrap_or_else(|| self.root.join("datasets"))
    }

    pub(crate) fn models(&self) -> PathBuf {
        self.models.clone().unwrap_or_else(|| self.root.join("models"))
    }

    pub(crate) fn runs(&self) -> PathBuf {
        self.runs.clone().unwrap_or_else(|| self.root.join("runs"))
    }

    /// A `root` that is shared and read-only still lends its entries. New ones then go with the runs.
    pub(crate) fn cache(&self) -> Cache {
        let (usual, spare) = (self.root.join("cache"), self.runs().join(".cache"));
        if !is_writable(&usual) && is_writable(&spare) {
            Cache::new(spare).also_reading(usual)
        } else {
            Cache::new(usual)
        }
    }
}

/// The denoiser.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Model {
    /// Its name in the registry.
    pub name: String,
    /// Its own settings, which `tweedie list` shows.
    #[schemars(title = "table")]
    pub params: serde_json::Value,
}

impl Model {
    /// As the runner handles every model, wherever a config has it.
    pub(crate) fn nested(&self) -> Nested {
        Nested::Table { name: self.name.clone(), params: self.params.clone() }
    }
}

impl Default for Model {
    fn default() -> Self {
        Self { name: "optimal".into(), params: serde_json::Value::Null }
    }
}

/// How samples are drawn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Sampling {
    /// How many to draw; if unset, 8, or all the rows of `initial_noise`.
    pub num_samples: Option<NonZeroUsize>,
    /// The most rows to denoise at once. It caps memory, and changes no result.
    pub batch_size: Option<NonZeroUsize>,
    /// How many timesteps to visit.
    pub num_inference_steps: usize,
    /// How to step between them.
    pub sampler: Sampler,
    /// Which timesteps they are.
    pub spacing: Spacing,
    /// The noise that `ddpm` adds: `small` is the posterior's variance, and `large` is beta.
    pub variance: Variance,
    /// Whether steps clip their prediction to [-1, 1]; if unset, they do for pixels.
    pub clip: Option<bool>,
    /// A `.npy` file whose first rows replace the seed's noise.
    pub initial_noise: Option<PathBuf>,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            num_samples: None,
            batch_size: None,
            num_inference_steps: 10,
            sampler: Sampler::Ddim,
            spacing: Spacing::Leading,
            variance: Variance::Small,
            clip: None,
            initial_noise: None,
        }
    }
}

impl Sampling {
    pub(crate) fn plan(&self, schedule: &Schedule) -> Result<Plan> {
        (self.sampler.plan(schedule, self.num_inference_steps, self.spacing))
            .map(|plan| plan.with_variance(self.variance))
            .map_err(|error| Error::setting("sampling.num_inference_steps", error))
    }
}
