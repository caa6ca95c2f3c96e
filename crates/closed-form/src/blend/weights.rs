//! The `weights` param, in the forms that a config may give it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tweedie_denoiser_trait::params::{self, LevelTable};
use tweedie_denoiser_trait::{Error, Result};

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
    /// By the noise.
    #[serde(untagged)]
    Table(LevelTable<Mix>),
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
        let mix = |value: &Value| {
            let table = if value.is_object() { value.clone() } else { json!({ "terms": value }) };
            params::parse(&table, "").map_err(|error| error.to_string())
        };
        let is_table = value[0].is_object() || value.is_object() && value.get("terms").is_none();
        match &value {
            Value::Null => Ok(Self::Auto),
            Value::String(word) if word.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            _ if is_table => LevelTable::parse(&value, mix).map(Self::Table),
            Value::Object(_) | Value::Array(_) | Value::Number(_) => mix(&value).map(Self::Fixed),
            _ => Err(format!("expected `auto`, a list of numbers, or a table, not {value}")),
        }
    }
}

impl Weights {
    /// Every mix that it gives.
    pub(super) fn mixes(&self) -> Vec<&Mix> {
        match self {
            Self::Auto => Vec::new(),
            Self::Fixed(mix) => vec![mix],
            Self::Table(table) => table.values(),
        }
    }
}

impl Mix {
    pub(super) fn check_terms(&self, terms: usize) -> Result<()> {
        let weights = self.terms.len();
        if weights != terms {
            return Err(Error::setting(
                KEY,
                format!("{terms} terms need as many weights, not {weights}"),
            ));
        }
        Ok(())
    }

    pub(super) fn check_offsets(&self, channels: usize) -> Result<()> {
        let offsets = self.offsets.len();
        if ![0, channels].contains(&offsets) {
            let cause = format!("it has {offsets} offsets, but the data's channels are {channels}");
            return Err(Error::setting(KEY, cause));
        }
        Ok(())
    }
}
