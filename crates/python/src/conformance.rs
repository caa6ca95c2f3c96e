//! The conformance kit, for models that Python builds.

use std::sync::Arc;

use pyo3::prelude::*;
use serde_json::json;
use tweedie::conformance::{Conformance, Property};
use tweedie::{Config, params};

use crate::crew::{self, ask_python};
use crate::dataset::Data;
use crate::model::Model;

/// What the first property that fails comes to, in words.
#[pyfunction]
pub fn check(
    py: Python,
    build: Py<PyAny>,
    properties: Vec<String>,
    images: bool,
    shape: Option<Vec<usize>>,
    schedule: Option<Vec<String>>,
    tolerance: f32,
) -> PyResult<Option<String>> {
    let build = Arc::new(build);
    crew::run(py, move || {
        let properties: Vec<Property> = params::parse(&json!(properties), "properties")?;
        let mut kit = Conformance::of(|context| {
            let (build, data) = (build.clone(), Data::from(context.dataset));
            ask_python(move |py| Ok(build.bind(py).call1((data,))?.extract::<Model>()?))?
                .build(context)
        });
        kit = match shape {
            Some(shape) => kit.on_shape(&shape),
            None if images => kit.on_images(),
            None => kit,
        };
        if let Some(words) = schedule {
            kit = kit.on_schedule(Config::load(None, &words)?.schedule.build()?);
        }
        Ok(kit.within(tolerance).check(&properties).err().map(|violation| violation.to_string()))
    })
}
