//! One config, several runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Config, layers};
use crate::output::file_name;
use crate::params::Params;
use crate::{Error, Result};

/// One of an experiment's runs: a name, and the settings in which it differs from the config.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Variant {
    /// Its row in tables, and its folder under `runs/`.
    pub name: String,
    /// Sections of a config.
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

impl Config {
    /// A whole config for each variant, with the variant's name as its `run_name`.
    pub(crate) fn expand_variants(&self, check: impl Fn(&Self) -> Result<()>) -> Result<Vec<Self>> {
        let mut base = Self { variants: Vec::new(), ..self.clone() };
        // It is about the data, so the experiment shows it once.
        base.metrics.forward_process = None;
        let base = base.to_value();
        let folder = |variant: &Variant| file_name(&variant.name).to_lowercase();
        let expand = |(index, variant): (usize, &Variant)| {
            if self.variants[..index].iter().any(|earlier| folder(earlier) == folder(variant)) {
                return Err(Error::setting("name", "an earlier variant has it too"));
            }
            let settings = layers::merge_values(&base, &variant.settings.clone().into())?;
            let mut config = Self::from_settings(settings, Default::default())?;
            if !config.variants.is_empty() {
                return Err(Error::setting("variants", "a variant cannot have its own"));
            }
            config.experiment.run_name = Some(variant.name.clone());
            check(&config).map(|()| config)
        };
        let name_the_variant = |(index, variant): (usize, &Variant)| {
            expand((index, variant)).map_err(|error| match error {
                Error::Setting { .. } => {
                    Error::setting(format!("variant `{}`", variant.name), error)
                }
                other => other,
            })
        };
        self.variants.iter().enumerate().map(name_the_variant).collect()
    }
}
