//! An experiment's settings. `docs/config.md` describes the files that they come from.

mod features;
mod layers;
mod limits;
mod metrics;
mod migrate;
mod schedule;
mod sections;
mod source;
mod sweep;
mod unused;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_data::DatasetSpec;
pub use tweedie_denoiser_trait::Training;

pub(crate) use self::features::Extractor;
pub use self::features::Features;
pub use self::metrics::*;
pub use self::schedule::ScheduleSpec;
pub use self::sections::*;
pub use self::source::shipped;
pub use self::sweep::Variant;
pub(crate) use self::sweep::{Planned, in_short};
use crate::{Registry, Result, params};

/// Everything that decides a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each section's type documents it")]
pub struct Config {
    pub experiment: Experiment,
    pub paths: Paths,
    pub dataset: DatasetSpec,
    pub model: Model,
    pub schedule: ScheduleSpec,
    pub train: Option<Training>,
    pub sampling: Sampling,
    pub metrics: Metrics,
    /// Runs, each a `name` and the settings in which it differs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Variant>,
    /// Dotted keys, and the values to try for each in every combination.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub grid: BTreeMap<String, Vec<serde_json::Value>>,
    /// What the user should hear about how the files were read.
    #[serde(skip)]
    remarks: unused::Remarks,
}

impl Config {
    /// Reads the file or shipped config `name`, and applies `overrides` such as `a.b=1`.
    pub fn load(name: Option<&str>, overrides: &[impl AsRef<str>]) -> Result<Self> {
        let mut remarks = unused::Remarks::default();
        let settings = layers::merge(name.unwrap_or("defaults"), overrides, &mut remarks)?;
        Self::from_settings(settings, remarks)
    }

    fn from_settings(
        mut settings: serde_json::Value,
        mut remarks: unused::Remarks,
    ) -> Result<Self> {
        remarks.remove_unused_keys(&mut settings);
        metrics::expand_switches(&mut settings);
        schedule::fill_in_the_kind(&mut settings);
        Ok(Self { remarks, ..params::parse(&settings, "")? })
    }

    /// Checks the keys and types of every model, before any slow work, and fills in the model's defaults.
    pub(crate) fn resolve(&self, registry: &Registry) -> Result<Self> {
        let mut config = self.clone();
        let model = registry.get(&self.model.name)?;
        config.remarks.remove_unused_params(&mut config.model.params, model);
        config.model =
            Model { name: model.name.clone(), params: model.resolve(&config.model.params)? };
        config.experiment.run_name.get_or_insert_with(|| model.name.clone());
        config.metrics = self.metrics.resolve(registry)?;
        config.walk_models(registry, |_, _| Ok(()))?;
        Ok(config)
    }

    /// Refuses params that do not go together. In a sweep, that fails only the runs that have them.
    pub(crate) fn check_params(&self, registry: &Registry) -> Result<()> {
        self.walk_models(registry, |model, params| model.check(params))
    }

    /// Like [`Self::resolve`], for a config that will be sampled from.
    fn resolve_for_sampling(&self, registry: &Registry) -> Result<Self> {
        let (config, mut may_be_pretrained) = (self.resolve(registry)?, false);
        config.walk_models(registry, |model, _| {
            may_be_pretrained |= model.may_be_pretrained();
            Ok(())
        })?;
        // Otherwise the timesteps are not known until the network is found.
        if !(may_be_pretrained && self.schedule.is_open()) {
            let schedule = self.schedule.build()?;
            self.sampling.plan(&schedule)?;
            self.metrics.levels(&schedule)?;
        }
        Ok(config)
    }

    /// Checks and visits the model, the baseline, and every model inside them.
    pub(crate) fn walk_models(
        &self,
        registry: &Registry,
        mut visit: impl FnMut(&tweedie_denoiser_trait::Model, &serde_json::Value) -> Result<()>,
    ) -> Result<()> {
        registry.walk(&self.model.nested(), &mut visit)?;
        let Some(baseline) = self.metrics.baseline(registry)? else { return Ok(()) };
        registry.walk(&baseline, &mut visit).map_err(about_baseline)
    }

    /// One line for each thing in the files that had no effect.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = String> {
        self.remarks.lines()
    }
}
