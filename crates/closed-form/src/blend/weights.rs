//! The `weights` param, in the forms that a config may give it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tweedie_denoiser_trait::{Error, Result, params};

pub const KEY: &str = "model.params.weights";

/// How much of each term a [`Blend`](super::Blend) takes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "Value")]
pub enum Weights {
    /// By least squares, at each of up to ten levels.
    #[default]
    Auto,
    /// The same at every level.
    #[serde(untagged)]
    Fixed(Mix),
    /// Those of the nearest timestep in the table, or of the later of two as near.
    #[serde(untagged)]
    ByTimestep(BTreeMap<usize, Mix>),
}

/// The weights at one level. In a config, a bare list stands for `terms`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mix {
    /// A weight for each term. One of zero spares that term's work.
    pub terms: Vec<f64>,
    /// What is added to each channel, or nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<f64>,
}

impl TryFrom<Value> for Weights {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let mix = |value: &Value, key: &str| {
            let table = if value.is_object() { value.clone() } else { json!({ "terms": value }) };
            params::parse(&table, key).map_err(|error| error.to_string())
        };
        let row = |(key, value): (&String, _)| match key.parse() {
            Ok(timestep) => Ok((timestep, mix(value, key)?)),
            Err(_) => Err(format!("expected a timestep, with a space after its colon, not {key}")),
        };
        match &value {
            Value::Null => Ok(Self::Auto),
            Value::String(word) if word.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            Value::Object(rows) if !rows.contains_key("terms") => {
                rows.iter().map(row).collect::<Result<_, _>>().map(Self::ByTimestep)
            }
            Value::Object(_) | Value::Array(_) | Value::Number(_) => {
                mix(&value, "").map(Self::Fixed)
            }
            _ => Err(format!("expected `auto`, a list of numbers, or a table, not {value}")),
        }
    }
}

impl Mix {
    pub(super) fn check(&self, terms: usize, channels: usize) -> Result<()> {
        let (weights, offsets) = (self.terms.len(), self.offsets.len());
        if weights != terms {
            let cause = format!("{terms} terms need as many weights, not {weights}");
            return Err(Error::setting(KEY, cause));
        }
        if ![0, channels].contains(&offsets) {
            let cause = format!("it has {offsets} offsets, but the data's channels are {channels}");
            return Err(Error::setting(KEY, cause));
        }
        Ok(())
    }
}
