//! A param that is fixed, given by level, or fitted.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ByLevel, LevelTable, in_plain_words, join};
use crate::registry::PARAMS_KEY;
use crate::{Context, Result};

/// A param whose best value depends on the noise. A config gives one value, a table of them, or `auto`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    rename_all = "snake_case",
    try_from = "Value",
    bound(deserialize = "T: DeserializeOwned + Clone")
)]
pub enum Tuned<T> {
    /// The model fits it.
    #[default]
    Auto,
    /// The same at every level.
    #[serde(untagged)]
    Fixed(T),
    /// By the noise.
    #[serde(untagged)]
    Table(LevelTable<T>),
}

impl<T: Clone> Tuned<T> {
    /// Each value that the config gives.
    pub fn given(&self) -> Vec<&T> {
        match self {
            Self::Auto => Vec::new(),
            Self::Fixed(value) => vec![value],
            Self::Table(table) => table.values(),
        }
    }

    /// Its value at every level. For `auto`, `fit` gives the values at some of the schedule's timesteps.
    /// Errors name the param `param`.
    pub fn by_level(
        &self,
        param: &str,
        context: &Context,
        fit: impl FnOnce() -> Result<BTreeMap<usize, T>>,
    ) -> Result<ByLevel<T>> {
        let key = join(PARAMS_KEY, param);
        match self {
            Self::Auto => ByLevel::nearest(fit()?, context.schedule, &key),
            Self::Fixed(value) => Ok(ByLevel::always(value.clone())),
            Self::Table(table) => table.by_level(context.schedule, &key),
        }
    }

    /// What a run should record: a fixed value as it is, and anything else as a table by sigma.
    pub fn settled(
        &self,
        param: &str,
        context: &Context,
        fit: impl FnOnce() -> Result<BTreeMap<usize, T>>,
    ) -> Result<Self> {
        match self {
            Self::Fixed(_) => Ok(self.clone()),
            _ => Ok(Self::Table(self.by_level(param, context, fit)?.into_table())),
        }
    }
}

impl<T: DeserializeOwned + Clone> TryFrom<Value> for Tuned<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        const OTHERS: &str = "it may also be `auto`, or a table by timestep such as {0: …, 500: …}, with a space after each colon";
        let read = |value: &Value| T::deserialize(value).map_err(|error| in_plain_words(&error));
        let is_timestep = |key: &String| key.starts_with(|c: char| c.is_ascii_digit());
        let is_table = match &value {
            Value::Object(entries) => entries.is_empty() || entries.keys().any(is_timestep),
            other => ["from_sigma", "value"].iter().any(|key| other[0].get(key).is_some()),
        };
        match &value {
            Value::Null => Ok(Self::Auto),
            Value::String(word) if word.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            _ if is_table => LevelTable::parse(&value, read).map(Self::Table),
            _ => read(&value).map(Self::Fixed).map_err(|cause| format!("{cause}; {OTHERS}")),
        }
    }
}

impl<T> JsonSchema for Tuned<T> {
    fn schema_name() -> Cow<'static, str> {
        "Tuned".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "title": "value | table by sigma or timestep | auto" })
    }
}
