//! A Python function as a denoiser.

use std::sync::Arc;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use tweedie::ndarray::{Array2, ArrayView2};
use tweedie::{Condition, Denoiser, Error, Key, Level, Parameterisation, Result};

use crate::arrays::{finite_rows, unflatten};
use crate::crew::ask_python;

#[derive(Clone)]
pub struct Wrapped {
    /// From a batch, each row's time, and each row's class or `None`, to a batch of the same shape.
    pub function: Arc<Py<PyAny>>,
    pub parameterisation: Arc<Parameterisation>,
    /// That of one example, since the function is not given flat rows. It is set for each use.
    pub shape: Vec<usize>,
}

impl Denoiser for Wrapped {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        self.denoise_rows(x, &vec![level.into(); x.nrows()], keys)
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        if x.is_empty() {
            return Ok(x.to_owned());
        }
        let (network, function, levels) =
            (&self.parameterisation, self.function.clone(), Condition::levels(conditions));
        let input = unflatten(network.input(x, &levels)?, &self.shape)?;
        let times: Vec<_> =
            levels.iter().map(|&level| network.time(level)).collect::<Result<_>>()?;
        let classes: Option<Vec<_>> =
            conditions.iter().map(|own| own.class.map(i64::from)).collect();
        if classes.is_none() && conditions.iter().any(|own| own.class.is_some()) {
            return Err(Error::setting(
                "classes",
                "a wrapped function takes one for every row, or none",
            ));
        }
        let output = ask_python(move |py| {
            let classes = classes.map(|classes| classes.into_pyarray(py));
            let output = function.bind(py).call1((
                input.into_pyarray(py),
                times.into_pyarray(py),
                classes,
            ))?;
            finite_rows("the wrapped function's result", &output.extract()?)
        })?;
        network.clean(x, output.view(), &levels)
    }

    fn check_level(&self, level: Level) -> Result<()> {
        self.parameterisation.check_level(level)
    }
}
