//! One config, several runs.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tweedie_eval::Entry;

use super::unused::Remarks;
use super::{Config, layers};
use crate::output::file_name;
use crate::params::Params;
use crate::{Error, Registry, Result};

const MOST_RUNS: usize = 10_000;

/// A name, and settings that are laid over the config. It may have a `grid` of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Variant {
    /// Its row in tables, and its folder under `runs/`. If empty, its model's name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Sections of a config.
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

/// One of an experiment's runs.
#[derive(Clone)]
pub(crate) struct Planned {
    /// Resolved, with no sweep of its own.
    pub config: Config,
    pub name: String,
    pub variant: String,
    /// The dotted keys of its grid, and its values for them.
    pub swept: Vec<(String, Value)>,
    /// Its folder under `runs/`.
    pub folder: String,
}

impl Planned {
    /// The run of a config that is no sweep.
    pub fn alone(config: Config) -> Self {
        let name = config.experiment.run_name.clone().unwrap_or_default();
        let (variant, swept, folder) = Default::default();
        Self { config, name, variant, swept, folder }
    }

    pub fn check_params(&self, registry: &Registry) -> Result<()> {
        let checked = self.config.check_params(registry);
        checked.map_err(
            |error| if self.folder.is_empty() { error } else { in_variant(&self.name, error) },
        )
    }

    /// Names each run of a sweep, and its folder, by its variant and its swept values.
    pub fn label_all(runs: &mut [Self]) {
        let mut folders = HashSet::new();
        for run in runs {
            run.name = Entry::name_of(&run.variant, &in_short(&run.swept));
            run.config.experiment.run_name = Some(run.name.clone());
            run.folder = unused(&file_name(&run.name), &mut folders);
        }
    }
}

impl Config {
    /// Whether its runs each get a folder under `runs/`.
    pub(crate) fn is_sweep(&self) -> bool {
        !self.variants.is_empty() || !self.grid.is_empty()
    }

    /// Every variant at every point of its grid, checked. The last key changes fastest.
    pub(crate) fn runs(&self, registry: &Registry) -> Result<Vec<Planned>> {
        if !self.is_sweep() {
            return Ok(vec![Planned::alone(self.resolve_for_sampling(registry)?)]);
        }
        let mut runs = Vec::new();
        for (variant, base) in self.named_variants()? {
            for swept in base.grid_points(MOST_RUNS - runs.len())? {
                let name = Entry::name_of(&variant, &in_short(&swept));
                let config =
                    base.at(&swept).and_then(|config| config.resolve_for_sampling(registry));
                let config = config.map_err(|error| in_variant(&name, error))?;
                runs.push(Planned {
                    config,
                    name,
                    variant: variant.clone(),
                    swept,
                    folder: String::new(),
                });
            }
        }
        Planned::label_all(&mut runs);
        Ok(runs)
    }

    /// Each variant's name and config, or the config alone under no name.
    fn named_variants(&self) -> Result<Vec<(String, Self)>> {
        let mut base = Self { variants: Vec::new(), remarks: Default::default(), ..self.clone() };
        // It is about the data, so the experiment shows it once.
        base.metrics.forward_process = None;
        if self.variants.is_empty() {
            return Ok(vec![(String::new(), base)]);
        }
        let (mut names, base) = (HashSet::new(), base.to_value());
        for Variant { name, .. } in self.variants.iter().filter(|variant| !variant.name.is_empty())
        {
            if !names.insert(name.to_lowercase()) {
                return Err(in_variant(
                    name,
                    Error::setting("name", "an earlier variant has it too"),
                ));
            }
        }
        let name = |(index, Variant { name, settings }): (usize, &Variant)| {
            let known_as = if name.is_empty() { format!("#{}", index + 1) } else { name.clone() };
            let config = Self::layered(&base, [settings.clone().into()]);
            let config = config.map_err(|error| in_variant(&known_as, error))?;
            Ok((
                if name.is_empty() { unused(&config.model.name, &mut names) } else { known_as },
                config,
            ))
        };
        self.variants.iter().enumerate().map(name).collect()
    }

    fn grid_points(&self, most: usize) -> Result<Vec<Vec<(String, Value)>>> {
        let count =
            self.grid.values().fold(1_usize, |count, values| count.saturating_mul(values.len()));
        if count > most {
            return Err(Error::setting("grid", format!("a sweep has at most {MOST_RUNS} runs")));
        }
        let mut points = vec![Vec::new()];
        for (key, values) in &self.grid {
            super::limits::check_key(key)?;
            let mut seen = HashSet::new();
            if values.is_empty() || !values.iter().all(|value| seen.insert(value.to_string())) {
                let cause = "it needs one or more values, each only once";
                return Err(Error::setting(format!("grid.{key}"), cause));
            }
            let extend = |point: &Vec<_>| {
                Vec::from_iter(
                    values
                        .iter()
                        .map(|value| [&point[..], &[(key.clone(), value.clone())]].concat()),
                )
            };
            points = points.iter().flat_map(extend).collect();
        }
        Ok(points)
    }

    /// The config at one point of its grid.
    fn at(&self, swept: &[(String, Value)]) -> Result<Self> {
        let nest = |(key, value): &(String, Value)| {
            key.rsplit('.').fold(value.clone(), |inner, name| json!({ name: inner }))
        };
        let base = Self { grid: Default::default(), ..self.clone() };
        let config = Self::layered(&base.to_value(), swept.iter().map(nest))?;
        if config.is_sweep() {
            return Err(Error::setting("grid", "it cannot sweep a grid"));
        }
        Ok(config)
    }

    fn layered(base: &Value, layers: impl IntoIterator<Item = Value>) -> Result<Self> {
        let mut remarks = Remarks::default();
        let overlay = |below: Value, above| layers::merge_values(&below, &above, &mut remarks);
        let config =
            Self::from_settings(layers.into_iter().try_fold(base.clone(), overlay)?, remarks)?;
        if !config.variants.is_empty() {
            return Err(Error::setting("variants", "a variant cannot have its own"));
        }
        Ok(config)
    }
}

/// With each key cut to its last word, where that says enough.
pub(crate) fn in_short(swept: &[(String, Value)]) -> Vec<(String, Value)> {
    fn last(key: &str) -> &str {
        key.rsplit('.').next().unwrap_or(key)
    }
    let shorten = |(key, value): &(String, Value)| {
        let word = last(key);
        let vague = ["name", "kind", "path", "params"].contains(&word)
            || swept.iter().any(|(other, _)| other != key && last(other) == word);
        (if vague { key } else { word }.into(), value.clone())
    };
    swept.iter().map(shorten).collect()
}

fn in_variant(name: &str, error: Error) -> Error {
    match error {
        Error::Setting { .. } => Error::setting(format!("variant `{name}`"), error),
        other => other,
    }
}

/// `name`, with a suffix if it is among `taken` in any letter case.
fn unused(name: &str, taken: &mut HashSet<String>) -> String {
    let mut names = [name.to_owned()].into_iter().chain((2..).map(|copy| format!("{name}_{copy}")));
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}
