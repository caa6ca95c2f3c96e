//! A dataset that Python holds.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArrayDyn, PyReadonlyArray1, ToPyArray};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use tweedie::data::{RawArray, Values};
use tweedie::{Config, Dataset};

use crate::arrays::unflatten;
use crate::crew;
use crate::error::exception;

#[pyclass(frozen, from_py_object, module = "tweedie_diffusion._native")]
#[derive(Clone)]
pub struct Data {
    pub dataset: Dataset,
    /// What loaded it from files, if anything did.
    pub origin: Option<Arc<Config>>,
}

impl From<&Dataset> for Data {
    fn from(dataset: &Dataset) -> Self {
        Self { dataset: dataset.clone(), origin: None }
    }
}

#[pymethods]
impl Data {
    #[new]
    fn new(
        py: Python,
        name: String,
        bytes: PyReadonlyArray1<u8>,
        dtype: String,
        shape: Vec<usize>,
        labels: Option<Vec<u32>>,
        words: Vec<String>,
    ) -> PyResult<Self> {
        let array = RawArray { name, bytes: bytes.as_slice()?.to_vec(), dtype, shape };
        crew::run(py, move || {
            let dataset = array.into_dataset(labels, &Config::load(None, &words)?.dataset)?;
            Ok(Self { dataset, origin: None })
        })
    }

    /// One example of zeros.
    #[staticmethod]
    fn blank(shape: Vec<usize>, pixels: bool) -> PyResult<Self> {
        let dataset = Dataset::from_floats(vec![0.0; shape.iter().product()], &shape);
        let dataset = dataset.map_err(|error| exception(error.into()))?;
        Ok(Self {
            dataset: if pixels { dataset.with_pixel_range() } else { dataset },
            origin: None,
        })
    }

    fn __len__(&self) -> usize {
        self.dataset.len()
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.dataset.shape()
    }

    #[getter]
    fn labels(&self) -> Option<&[u32]> {
        self.dataset.labels()
    }

    #[getter]
    fn has_pixel_range(&self) -> bool {
        self.dataset.has_pixel_range()
    }

    fn fingerprint(&self, py: Python) -> String {
        py.detach(|| self.dataset.fingerprint().to_string())
    }

    fn select<'py>(
        &self,
        py: Python<'py>,
        indices: Vec<usize>,
    ) -> PyResult<Bound<'py, PyArrayDyn<f32>>> {
        let batch = self
            .dataset
            .select(&indices)
            .ok_or_else(|| PyIndexError::new_err("no such example"))?;
        Ok(unflatten(batch, self.dataset.shape()).map_err(exception)?.into_pyarray(py))
    }

    fn stored<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        match self.dataset.values() {
            Values::Pixels(pixels) => PyArray1::from_slice(py, pixels).into_any(),
            Values::Floats(floats) => floats.to_pyarray(py).into_any(),
        }
    }
}
