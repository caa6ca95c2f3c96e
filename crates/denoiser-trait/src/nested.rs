use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::params::{join, without_null};
use crate::registry::PARAMS_KEY;
use crate::{Context, Denoiser, Model, Result};

/// A param that is itself a model: its name, or a table with its `name` and `params`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[schemars(title = "model")]
#[serde(expecting = "expected a model's name, or a table with its `name` and `params`")]
pub enum Nested {
    /// A model with its default params.
    Name(String),
    /// A model with params.
    Table {
        /// Its name in the registry.
        name: String,
        /// Its own settings.
        #[serde(default)]
        params: Value,
    },
}

impl Nested {
    /// Its name in the registry.
    pub fn name(&self) -> &str {
        let (Self::Name(name) | Self::Table { name, .. }) = self;
        name
    }

    /// Its own settings, or null.
    pub fn params(&self) -> &Value {
        match self {
            Self::Name(_) => &Value::Null,
            Self::Table { params, .. } => params,
        }
    }

    /// Each that the `schema` has in `value`, with its place under the dotted `key`.
    pub(crate) fn all_in(value: &Value, schema: &Value, key: &str) -> Vec<(String, Self)> {
        let schema = without_null(schema);
        match value {
            _ if schema["title"] == "model" => {
                Vec::from_iter(Self::deserialize(value).map(|nested| (key.into(), nested)))
            }
            Value::Array(items) => (items.iter().enumerate())
                .flat_map(|(at, item)| {
                    Self::all_in(item, &schema["items"], &format!("{key}[{at}]"))
                })
                .collect(),
            Value::Object(entries) => (entries.iter())
                .flat_map(|(name, entry)| {
                    Self::all_in(entry, &schema["properties"][name], &join(key, name))
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Builds the model. Errors name their keys under the param `param`.
    pub fn build(&self, param: &str, context: &Context) -> Result<Box<dyn Denoiser>> {
        self.with_model(param, context, |model, params| model.build(params, context))
    }

    /// The same model, with its params [settled](Model::settle).
    pub fn settle(&self, param: &str, context: &Context) -> Result<Self> {
        self.with_model(param, context, |model, params| {
            Ok(Self::Table { name: model.name.clone(), params: model.settle(params, context)? })
        })
    }

    fn with_model<T>(
        &self,
        param: &str,
        context: &Context,
        work: impl FnOnce(&Model, &Value) -> Result<T>,
    ) -> Result<T> {
        let result = context.registry.get(self.name()).and_then(|model| work(model, self.params()));
        result.map_err(|error| error.under(&format!("{PARAMS_KEY}.{param}")))
    }
}
