//! A model that Python holds, whether it was fitted or wrapped.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArrayDyn, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use serde_json::json;
use tweedie::ndarray::{Array2, ArrayView2};
use tweedie::{
    Condition, Config, Context, Denoiser, Error, Key, Level, Parameterisation, Placement,
    Prediction, Pretrained, Result, params, predict, predict_rows,
};

use crate::arrays::{Floats, finite_rows, unflatten};
use crate::crew;
use crate::error::exception;
use crate::fitted::Fitted;
use crate::wrapped::Wrapped;

/// One of the ways to call a model.
#[pyclass(frozen, module = "tweedie_diffusion._native")]
pub struct Convention(Arc<Parameterisation>);

#[pymethods]
impl Convention {
    #[new]
    fn new(kind: &str, words: Vec<String>) -> PyResult<Self> {
        let prediction = params::parse(&json!(kind), "kind").map_err(exception)?;
        let schedule = Config::load(None, &words).and_then(|config| config.schedule.build());
        Ok(Self(Parameterisation { prediction, schedule: schedule.map_err(exception)? }.into()))
    }

    #[getter]
    fn takes_timesteps(&self) -> bool {
        self.0.prediction.takes_timesteps()
    }

    #[getter]
    fn takes_levels(&self) -> bool {
        self.0.prediction != Prediction::Blind
    }

    #[getter]
    fn sigma_range(&self) -> (f64, f64) {
        let levels = self.0.schedule.levels();
        (levels[0].sigma(), levels[levels.len() - 1].sigma())
    }
}

#[pyclass(frozen, from_py_object, module = "tweedie_diffusion._native")]
#[derive(Clone)]
pub struct Model(pub Kind);

#[derive(Clone)]
pub enum Kind {
    Wrapped(Wrapped),
    Fitted(Fitted),
}

impl Model {
    /// The denoiser that a run uses.
    pub fn build(&self, context: &Context) -> Result<Box<dyn Denoiser>> {
        Ok(match &self.0 {
            Kind::Wrapped(wrapped) => {
                Box::new(Wrapped { shape: context.dataset.shape().into(), ..wrapped.clone() })
            }
            Kind::Fitted(fitted) => Box::new(fitted.for_context(context)?),
        })
    }

    /// What a run must know of it, as a model that was made elsewhere.
    pub fn inspect(&self, context: &Context) -> Result<Option<Pretrained>> {
        let network = match &self.0 {
            Kind::Wrapped(wrapped) => &wrapped.parameterisation,
            Kind::Fitted(fitted) => return fitted.as_pretrained(context),
        };
        // Without timesteps it takes any level, so the run may move its levels to the data.
        let schedule = network.prediction.takes_timesteps().then(|| network.schedule.clone());
        let placement = schedule.is_none().then(|| Placement::of(context.dataset)).flatten();
        Ok(Some(Pretrained { files: Vec::new(), schedule, placement }))
    }
}

#[pymethods]
impl Model {
    #[new]
    fn wrap(function: Py<PyAny>, convention: &Convention) -> Self {
        let (function, parameterisation) = (function.into(), convention.0.clone());
        Self(Kind::Wrapped(Wrapped { function, parameterisation, shape: Vec::new() }))
    }

    #[getter]
    fn config(&self) -> String {
        match &self.0 {
            Kind::Wrapped(_) => json!({}),
            Kind::Fitted(fitted) => json!(fitted.fit.config),
        }
        .to_string()
    }

    /// Whether it refuses the levels beyond its schedule's ends.
    #[getter]
    fn is_bound_to_its_schedule(&self) -> bool {
        let denoiser: &dyn Denoiser = match &self.0 {
            Kind::Wrapped(wrapped) => wrapped,
            Kind::Fitted(fitted) => fitted,
        };
        Level::from_sigma(1e-30).is_ok_and(|level| denoiser.check_level(level).is_err())
    }

    fn call<'py>(
        &self,
        py: Python<'py>,
        convention: &Convention,
        x: Floats,
        times: PyReadonlyArray1<f64>,
        classes: Option<Vec<u32>>,
        seed: u64,
    ) -> PyResult<Bound<'py, PyArrayDyn<f32>>> {
        let (input, shape) = (finite_rows("x", &x)?, x.shape()[1..].to_vec());
        let (model, convention, times) =
            (self.0.clone(), convention.0.clone(), times.as_array().to_vec());
        let call = move || {
            let denoiser: &dyn Denoiser = match model {
                Kind::Wrapped(wrapped) => &Wrapped { shape: shape.clone(), ..wrapped },
                Kind::Fitted(ref fitted) => fitted,
            };
            unflatten(answer(denoiser, &convention, input.view(), &times, classes, seed)?, &shape)
        };
        Ok(crew::run(py, call)?.into_pyarray(py))
    }
}

/// What `denoiser` says as a network of this `convention`. The rows take `times` and `classes` in turn.
fn answer(
    denoiser: &dyn Denoiser,
    convention: &Parameterisation,
    input: ArrayView2<f32>,
    times: &[f64],
    classes: Option<Vec<u32>>,
    seed: u64,
) -> Result<Array2<f32>> {
    let name = if convention.prediction.takes_timesteps() { "timestep" } else { "sigma" };
    let times = || times.iter().cycle().take(input.nrows());
    let levels =
        times().map(|&time| convention.level(time).map_err(|cause| Error::setting(name, cause)));
    let levels: Vec<_> = levels.collect::<Result<_>>()?;
    // A whole timestep gives the keys of `tweedie denoise`.
    let call = |time: f64| if time.fract() == 0.0 { time as u64 } else { time.to_bits() };
    let keys = Vec::from_iter(
        times().enumerate().map(|(row, &time)| Key::new(seed, row).at_call(call(time))),
    );
    levels.iter().try_for_each(|&level| {
        denoiser.check_level(level).map_err(|cause| Error::setting(name, cause))
    })?;
    let x = convention.noisy(input, &levels)?;
    let clean = match (&levels[..], classes) {
        (&[first, ..], None) if levels.iter().all(|&level| level == first) => {
            predict(denoiser, x.view(), first, &keys)?
        }
        (_, classes) => {
            let mut conditions = Vec::from_iter(levels.iter().copied().map(Condition::from));
            for (condition, &class) in conditions.iter_mut().zip(classes.iter().flatten().cycle()) {
                *condition = condition.of_class(class);
            }
            predict_rows(denoiser, x.view(), &conditions, &keys)?
        }
    };
    convention.output(x.view(), clean.view(), &levels)
}
