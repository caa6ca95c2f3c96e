//! The `python` model and Python's features, which `_factories.py` loads from what a config names.

use std::sync::Arc;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tweedie::config::Features;
use tweedie::data::Fingerprint;
use tweedie::ndarray::{Array2, ArrayView2};
use tweedie::{Context, Dataset, FeatureSource, Registry, Result};

use crate::arrays::{finite_rows, unflatten};
use crate::crew::ask_python;
use crate::dataset::Data;
use crate::model::Model;

#[derive(Serialize, Deserialize, JsonSchema)]
struct PythonParams {
    /// The function that builds the model, as `file.py:name` or `module:name`.
    factory: String,
    /// What the factory is called with, after the dataset.
    #[serde(default)]
    args: Map<String, Value>,
}

/// A `_factories.Loader`.
#[derive(Clone)]
pub struct Loader(pub Arc<Py<PyAny>>);

impl Loader {
    /// Adds the `python` model.
    pub fn register(&self, registry: &mut Registry) {
        let [builder, inspector, identifier] = [(); 3].map(|()| self.clone());
        let about = "the model that a Python function builds, such as any PyTorch network";
        registry
            .add("python", about, move |params, context| {
                builder.model(&params, context)?.build(context)
            })
            .inspected_by(move |params, context| {
                inspector.model(&params, context)?.inspect(context)
            })
            .identified_by(move |params, context| {
                identifier.identify("model", &params, context.dataset)
            });
    }

    fn model(&self, params: &PythonParams, context: &Context) -> Result<Model> {
        self.ask("model", params, context.dataset, |model| Ok(model.extract()?))
    }

    fn identify(
        &self,
        role: &str,
        spec: &impl Serialize,
        dataset: &Dataset,
    ) -> Result<Option<Fingerprint>> {
        let digest: Option<String> =
            self.ask("identity", &(role, spec), dataset, |digest| digest.extract())?;
        Ok(digest.map(Fingerprint::of))
    }

    /// What `read` makes of the result of one of the loader's methods.
    fn ask<T: Send + 'static>(
        &self,
        method: &'static str,
        spec: &impl Serialize,
        dataset: &Dataset,
        read: impl FnOnce(Bound<PyAny>) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let (loader, arguments) = (self.0.clone(), (json!(spec).to_string(), Data::from(dataset)));
        ask_python(move |py| read(loader.bind(py).call_method1(method, arguments)?))
    }
}

impl FeatureSource for Loader {
    fn extract(
        &self,
        features: &Features,
        dataset: &Dataset,
        examples: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        let examples = unflatten(examples.to_owned(), dataset.shape())?;
        self.ask("features", features, dataset, |function| {
            finite_rows(
                "features",
                &function.call1((examples.into_pyarray(function.py()),))?.extract()?,
            )
        })
    }

    fn identity(&self, features: &Features, dataset: &Dataset) -> Result<Option<Fingerprint>> {
        self.identify("features", features, dataset)
    }
}
