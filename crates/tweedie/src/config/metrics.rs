//! The `metrics` section. `docs/metrics.md` defines the figures.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tweedie_denoiser_trait::Nested;
use tweedie_schedule::Schedule;

use super::{Extractor, Features};
use crate::params::{Positive, count};
use crate::{Error, Level, Registry, Result};

const MOST_TIMESTEPS: usize = 1000;

/// What a run measures and saves.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Metrics {
    /// A model to sample from the same noise and score the run against.
    pub baseline: Option<Nested>,
    /// A network to use as the baseline. It wins over `baseline`.
    pub baseline_path: Option<PathBuf>,
    /// Whether the baseline also denoises the run's own inputs. If unset, only `baseline_path` does.
    pub baseline_on_same_input: Option<bool>,
    /// The error on held-out examples, by noise level.
    pub denoising_error: Option<DenoisingSpec>,
    /// Fréchet distance, KID, precision and recall.
    pub distribution: Option<DistributionSpec>,
    /// Maps of the input pixels that an output pixel depends on.
    pub sensitivity: Option<SensitivitySpec>,
    /// For labelled points: reports how samples gather around the classes' means.
    pub clusters: Option<ClusterSpec>,
    /// For labelled points: shows how noise mixes the classes.
    pub forward_process: Option<ForwardSpec>,
    /// The files to write.
    pub output: Output,
}

impl Metrics {
    pub(crate) fn baseline(&self, registry: &Registry) -> Result<Option<Nested>> {
        let network = self.baseline_path.as_ref().map(|path| registry.network_at(path));
        Ok(network.transpose().map_err(about_baseline)?.or_else(|| self.baseline.clone()))
    }

    pub(crate) fn on_same_input(&self) -> bool {
        self.baseline_on_same_input.unwrap_or(self.baseline_path.is_some())
    }

    /// Checks all that needs no data, and fills in the baseline's defaults.
    pub(super) fn resolve(&self, registry: &Registry) -> Result<Self> {
        let mut metrics = self.clone();
        if let Some(given) = self.baseline(registry)? {
            let model = registry.get(given.name()).map_err(about_baseline)?;
            let params = model.resolve(given.params()).map_err(about_baseline)?;
            if let (Some(baseline), None) = (&mut metrics.baseline, &self.baseline_path) {
                *baseline = Nested::Table { name: model.name.clone(), params };
            }
        }
        for features in self.distribution.iter().flat_map(|spec| &spec.features) {
            match features.extractor() {
                Extractor::Dinov2(_) if !cfg!(feature = "networks") => {
                    return Err(Error::NotBuiltIn { model: "DINOv2", feature: "networks" });
                }
                // A program that can run Python's models can run its features.
                Extractor::Python(_) => registry.get("python").map(drop)?,
                _ => {}
            }
        }
        Ok(metrics)
    }

    /// The levels of the timesteps that it names for measuring the model.
    pub(crate) fn levels(&self, schedule: &Schedule) -> Result<Vec<Level>> {
        let mut levels = Vec::new();
        for (section, timesteps) in [
            ("denoising_error", self.denoising_error.as_ref().map(|spec| &spec.timesteps)),
            ("sensitivity", self.sensitivity.as_ref().map(|spec| &spec.timesteps)),
        ] {
            let (key, timesteps) = (format!("metrics.{section}.timesteps"), timesteps.into_iter());
            for (index, &timestep) in timesteps.flatten().enumerate() {
                levels.push(schedule.level(timestep).map_err(|error| Error::setting(&key, error))?);
                if index == MOST_TIMESTEPS {
                    return Err(Error::setting(key, format!("it takes at most {MOST_TIMESTEPS}")));
                }
            }
        }
        Ok(levels)
    }

    /// How many held-out examples it measures the denoising error on.
    pub(crate) fn measured(&self) -> Option<NonZeroUsize> {
        self.denoising_error.as_ref().map(|spec| spec.num_examples)
    }
}

/// Moves an error about a model's keys to where the baseline has them.
pub(crate) fn about_baseline(error: Error) -> Error {
    error.under("metrics.baseline")
}

/// `true` turns a measurement on with its defaults, and `false` turns it off.
pub(super) fn expand_switches(settings: &mut Value) {
    for section in ["denoising_error", "distribution", "sensitivity"] {
        if let Some(value) = settings.pointer_mut(&format!("/metrics/{section}"))
            && let Some(on) = value.as_bool()
        {
            *value = if on { json!({}) } else { Value::Null };
        }
    }
}

/// The `metrics.denoising_error` section.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct DenoisingSpec {
    /// Where to measure. If empty, at up to ten of the sampler's timesteps.
    pub timesteps: Vec<usize>,
    /// The most held-out examples to use.
    pub num_examples: NonZeroUsize,
}

impl Default for DenoisingSpec {
    fn default() -> Self {
        Self { timesteps: Vec::new(), num_examples: count(64) }
    }
}

/// The `metrics.distribution` section.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct DistributionSpec {
    /// Each is `pixels`, the Hugging Face id or folder of a DINOv2 model, or a Python function or factory.
    pub features: Vec<Features>,
    /// What to compare the samples with.
    pub reference: Reference,
    /// The most reference examples to use.
    pub num_examples: NonZeroUsize,
    /// The k of precision and recall.
    pub num_neighbors: NonZeroUsize,
}

impl Default for DistributionSpec {
    fn default() -> Self {
        Self {
            features: vec!["pixels".into()],
            reference: Reference::Training,
            num_examples: count(2048),
            num_neighbors: count(3),
        }
    }
}

/// Examples that stand for the true distribution.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    /// The dataset.
    Training,
    /// `dataset.holdout_path`, else the test split.
    Holdout,
}

/// The `metrics.sensitivity` section.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct SensitivitySpec {
    /// Where to measure. If empty, at up to five of the sampler's timesteps.
    pub timesteps: Vec<usize>,
    /// The output pixel's row and column; the centre if unset.
    pub pixel: Option<[usize; 2]>,
    /// The most held-out images to average over.
    pub num_examples: NonZeroUsize,
    /// How far each input is moved, in standard deviations of the noise.
    pub step: Positive,
}

impl Default for SensitivitySpec {
    fn default() -> Self {
        let step = Positive::literal(0.25);
        Self { timesteps: Vec::new(), pixel: None, num_examples: count(2), step }
    }
}

/// The `metrics.clusters` section.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClusterSpec {
    /// How far from a centre a sample still counts as near it.
    pub radius: Positive,
}

/// The `metrics.forward_process` section.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ForwardSpec {
    /// The timesteps to show.
    pub timesteps: Vec<usize>,
    /// The most examples to add noise to.
    pub num_points: NonZeroUsize,
}

/// The optional files of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Output {
    /// `metrics.json`.
    pub save_metrics: bool,
    /// A PNG for each sample.
    pub save_final_images: bool,
    /// `grid.png`.
    pub save_image_grid: bool,
    /// Two PNGs for each sample at each step.
    pub save_intermediate_images: bool,
    /// `x_t.npy` and `x0_pred.npy`, with their levels.
    pub save_trajectory: bool,
    /// `report.html`, and its figures as files.
    pub save_report: bool,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            save_metrics: true,
            save_final_images: true,
            save_image_grid: true,
            save_intermediate_images: true,
            save_trajectory: false,
            save_report: true,
        }
    }
}
