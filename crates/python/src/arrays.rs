//! Copies arrays out of Python, so that nothing there can change them while Rust works.

use numpy::PyReadonlyArrayDyn;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tweedie::ndarray::{Array2, ArrayD};

pub type Floats<'py> = PyReadonlyArrayDyn<'py, f32>;

/// Refuses NaN and infinity in the array that is called `name`.
pub fn finite(name: &str, array: &Floats) -> PyResult<ArrayD<f32>> {
    let copy = array.as_array().as_standard_layout().into_owned();
    // With no early end, the values are checked a vector at a time.
    if copy.fold(true, |finite, value| finite & value.is_finite()) {
        return Ok(copy);
    }
    let row = copy.outer_iter().position(|row| row.iter().any(|value| !value.is_finite()));
    Err(PyValueError::new_err(format!("{name}: row {} holds NaN or infinity", row.unwrap_or(0))))
}

/// The same, with each example flattened. The array has at least one axis.
pub fn finite_rows(name: &str, array: &Floats) -> PyResult<Array2<f32>> {
    let copy = finite(name, array)?;
    let rows = (copy.shape()[0], copy.shape()[1..].iter().product::<usize>());
    copy.into_shape_with_order(rows)
        .map_err(|error| PyValueError::new_err(format!("{name}: {error}")))
}

/// The inverse of that flattening, for examples of `shape`.
pub fn unflatten(batch: Array2<f32>, shape: &[usize]) -> tweedie::Result<ArrayD<f32>> {
    let shape = [&[batch.nrows()], shape].concat();
    batch.into_shape_clone(shape).map_err(tweedie::Error::model)
}
