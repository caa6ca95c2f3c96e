//! One entry of `metrics.distribution.features`.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What examples are turned into before they are compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected a name, or a table with a `factory` and perhaps its `args` and a `name`"
)]
pub enum Features {
    /// `pixels`, the Hugging Face id or folder of a DINOv2 model, or a Python function as `file.py:name`.
    Name(String),
    /// The Python function that a factory returns.
    Factory {
        /// `file.py:name` or `module:name`.
        factory: String,
        /// What it is called with, after the dataset.
        #[serde(default)]
        args: Map<String, Value>,
        /// What its figures' keys end in; the factory's name if unset.
        name: Option<String>,
    },
}

impl From<&str> for Features {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

/// What computes some features.
pub(crate) enum Extractor<'a> {
    Pixels,
    Dinov2(&'a Path),
    /// With the function's own name.
    Python(&'a str),
}

impl Features {
    pub(crate) fn extractor(&self) -> Extractor<'_> {
        let (Self::Name(text) | Self::Factory { factory: text, .. }) = self;
        let function = text.rsplit_once(':').map(|(_, function)| function);
        match (self, function.filter(|function| !function.contains(['/', '\\']))) {
            (Self::Factory { .. }, _) => Extractor::Python(function.unwrap_or(text)),
            (_, Some(function)) if !Path::new(text).exists() => Extractor::Python(function),
            _ if text.eq_ignore_ascii_case("pixels") => Extractor::Pixels,
            _ => Extractor::Dinov2(text.as_ref()),
        }
    }

    /// What its figures' keys end in. It has no `_`, which parts the words of a key.
    pub(crate) fn label(&self) -> String {
        let name = match (self, self.extractor()) {
            (Self::Factory { name: Some(name), .. }, _) => name.into(),
            (_, Extractor::Pixels) => "pixels".into(),
            (_, Extractor::Dinov2(path)) => path.file_name().unwrap_or_default().to_string_lossy(),
            (_, Extractor::Python(function)) => function.into(),
        };
        name.to_lowercase().replace('_', "-")
    }
}
