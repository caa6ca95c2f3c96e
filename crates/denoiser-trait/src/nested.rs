use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// Builds the model. Errors name their keys under the param `param`.
    pub fn build(&self, param: &str, context: &Context) -> Result<Box<dyn Denoiser>> {
        self.with_model(param, context, |model, params| model.build(params, context))
    }

    /// The same model, with its params [settled](Model::settle).
    pub fn settle(&self, param: &str, context: &Context) -> Result<Self> {
        self.with_model(param, context, |model, params| {
            Ok(Self::Table { name: model.name.into(), params: model.settle(params, context)? })
        })
    }

    fn with_model<T>(
        &self,
        param: &str,
        context: &Context,
        work: impl FnOnce(&Model, &Value) -> Result<T>,
    ) -> Result<T> {
        let (name, params) = match self {
            Self::Name(name) => (name, &Value::Null),
            Self::Table { name, params } => (name, params),
        };
        let result = context.registry.get(name).and_then(|model| work(model, params));
        result.map_err(|error| error.under(&format!("{PARAMS_KEY}.{param}")))
    }
}
