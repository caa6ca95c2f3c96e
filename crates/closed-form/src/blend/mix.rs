//! The weights at one level.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tweedie_denoiser_trait::{Error, Result, params};

const KEY: &str = "model.params.weights";

/// How much of each term a [`Blend`](super::Blend) takes. In a config, a bare list stands for `terms`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Mix {
    /// A weight for each term. One of zero spares that term's work.
    pub terms: Vec<f64>,
    /// What is added to each channel, or nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<f64>,
}

impl TryFrom<Value> for Mix {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        #[derive(Serialize, Deserialize, JsonSchema)]
        struct InFull {
            terms: Vec<f64>,
            #[serde(default)]
            offsets: Vec<f64>,
        }
        let table = if value.is_object() { value } else { json!({ "terms": value }) };
        params::parse(&table, "").map(|InFull { terms, offsets }| Self { terms, offsets })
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
