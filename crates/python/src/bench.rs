//! A workbench with one config, and with what Python has handed it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{PathBuf, absolute};
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use serde_json::json;
use tweedie::params::NoParams;
use tweedie::{Config, Dataset, Program, Registry, Result, Workbench};

use crate::arrays::{Floats, finite};
use crate::crew;
use crate::dataset::Data;
use crate::error::exception;
use crate::factories::Loader;
use crate::fitted::Fitted;
use crate::model::{Kind, Model};
use crate::progress::ToCaller;

#[pyclass(frozen, module = "tweedie_diffusion._native")]
#[derive(Clone)]
pub struct Bench {
    pub config: Arc<Config>,
    data: Option<Data>,
    models: Arc<BTreeMap<String, Model>>,
    loader: Loader,
    program: Program,
}

impl Bench {
    /// The built-in models, `python`, and each of Python's own models by its name.
    pub fn registry(&self) -> Registry {
        let mut registry = tweedie::registry();
        self.loader.register(&mut registry);
        for (name, model) in self.models.iter() {
            let (built, inspected) = (model.clone(), model.clone());
            registry
                .add(name, "a model from Python", move |_: NoParams, context| built.build(context))
                .inspected_by(move |_, context| inspected.inspect(context))
                // Nothing tells what a running interpreter's functions will do.
                .identified_by(|_, _| Ok(None));
        }
        registry
    }

    pub fn workbench<'a>(&self, registry: &'a Registry) -> Workbench<'a> {
        let workbench = Workbench::new(registry)
            .with_progress(Arc::new(ToCaller))
            .with_features(Arc::new(self.loader.clone()))
            .in_program(self.program.clone());
        match self.data.clone() {
            Some(Data { dataset, origin: Some(origin) }) => {
                workbench.with_dataset(dataset).loaded_by(Config::clone(&origin))
            }
            Some(Data { dataset, origin: None }) => workbench.with_dataset(dataset),
            None => workbench,
        }
    }

    /// The same, for another `dataset` and `config`.
    pub fn on(&self, dataset: &Dataset, config: Config) -> Self {
        Self { config: config.into(), data: Some(dataset.into()), ..self.clone() }
    }

    fn work<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(Workbench, &Config) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let bench = self.clone();
        crew::run(py, move || job(bench.workbench(&bench.registry()), &bench.config))
    }
}

#[pymethods]
impl Bench {
    #[new]
    fn new(
        config: Option<&str>,
        words: Vec<String>,
        data: Option<Data>,
        models: BTreeMap<String, Model>,
        loader: Py<PyAny>,
        program: (PathBuf, PathBuf),
    ) -> PyResult<Self> {
        let config = Config::load(config, &words).map_err(exception)?.into();
        let program = Program::hosted(program.0, program.1);
        Ok(Self { config, data, models: models.into(), loader: Loader(loader.into()), program })
    }

    fn load(&self, py: Python) -> PyResult<Data> {
        let dataset = self.work(py, |workbench, config| workbench.load(config))?;
        // Its test split is looked for later, perhaps from another working folder.
        let mut origin = Config::clone(&self.config);
        let (spec, paths) = (&mut origin.dataset, &mut origin.paths);
        let optional =
            [&mut spec.path, &mut spec.root, &mut spec.holdout_path, &mut paths.datasets];
        for path in optional.into_iter().flatten().chain([&mut paths.root]) {
            *path = absolute(&path)?;
        }
        Ok(Data { dataset, origin: Some(origin.into()) })
    }

    fn fit(&self, py: Python) -> PyResult<Model> {
        let bench = self.clone();
        Ok(Model(Kind::Fitted(crew::run(py, || Fitted::new(bench))?)))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        noise: Option<Floats>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let noise = noise.map(|noise| finite("noise", &noise)).transpose()?;
        Ok(self.work(py, |workbench, config| workbench.sample(config, noise))?.into_pyarray(py))
    }

    fn measure(&self, py: Python, samples: Floats, against: Option<Floats>) -> PyResult<String> {
        let samples = finite("samples", &samples)?;
        let against = against.map(|against| finite("against", &against)).transpose()?;
        self.work(py, |workbench, config| {
            Ok(json!(workbench.measure(config, samples, against)?).to_string())
        })
    }

    fn run(&self, py: Python, resume: bool) -> PyResult<(PathBuf, String)> {
        let run = self.work(py, move |workbench, config| workbench.resuming(resume).run(config))?;
        let failures =
            BTreeMap::from_iter(run.failures.into_iter().map(|one| (one.name, one.cause)));
        let details =
            json!({ "metrics": run.metrics, "summary": run.summary, "failures": failures });
        Ok((absolute(run.folder)?, details.to_string()))
    }

    fn command(&self, py: Python, arguments: Vec<OsString>) -> PyResult<u8> {
        self.work(py, |workbench, _| Ok(tweedie::main_with(workbench, arguments)))
    }
}
