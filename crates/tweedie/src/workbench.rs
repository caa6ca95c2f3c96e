use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndarray::{Array2, ArrayD};
use serde_json::{Map, Value};
use tweedie_data::{Progress, Quiet, Values};

use crate::experiment::{self, Experiment};
use crate::output::npy;
use crate::run::{Sampling, Start};
use crate::setup::Setup;
use crate::stock::Stock;
use crate::{
    Config, Dataset, Denoiser, Error, Failure, FeatureSource, Key, Placement, Program, Registry,
    Result, Run, Shard, score, training,
};

/// Does what the commands of the same names do.
pub struct Workbench<'a> {
    pub(crate) registry: &'a Registry,
    progress: Arc<dyn Progress>,
    resume: bool,
    dataset: Option<Dataset>,
    origin: Option<Config>,
    features: Option<Arc<dyn FeatureSource>>,
    pub(crate) program: Program,
}

/// A model that is built, with all that was decided on the way.
#[non_exhaustive]
pub struct Fitted {
    /// With the schedule, and the params that were left to the data, written out.
    pub config: Config,
    /// What it was fitted to.
    pub dataset: Dataset,
    /// Where that data lies, if runs move their schedule to it.
    pub placement: Option<Placement>,
    /// The model.
    pub denoiser: Box<dyn Denoiser>,
}

impl<'a> Workbench<'a> {
    /// A silent workbench that knows the models in `registry`, and starts every run afresh.
    pub fn new(registry: &'a Registry) -> Self {
        Self {
            registry,
            progress: Arc::new(Quiet),
            resume: false,
            dataset: None,
            origin: None,
            features: None,
            program: Program::default(),
        }
    }

    /// Reports slow work and remarks to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress, ..self }
    }

    /// Works on `dataset`, in place of the one that a config's `dataset.name` or `dataset.path` names.
    /// The keys that choose examples, such as `dataset.subset_size`, still apply.
    #[must_use]
    pub fn with_dataset(self, dataset: Dataset) -> Self {
        Self { dataset: Some(dataset), ..self }
    }

    /// Says that `config` [loaded](Self::load) the given dataset, so that its test split is still found.
    #[must_use]
    pub fn loaded_by(self, config: Config) -> Self {
        Self { origin: Some(config), ..self }
    }

    /// Lets `source` compute the features that a config takes from Python.
    #[must_use]
    pub fn with_features(self, source: Arc<dyn FeatureSource>) -> Self {
        Self { features: Some(source), ..self }
    }

    /// For a workbench that runs inside an interpreter.
    #[must_use]
    pub fn in_program(self, program: Program) -> Self {
        Self { program, ..self }
    }

    /// Whether [`Self::run`] keeps the work that a sweep or its shards have finished, as the command
    /// does. That suits models which depend only on the program, the config and the data.
    #[must_use]
    pub fn resuming(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    /// Samples, and writes a run folder. A sweep is an error only if all its runs fail alike:
    /// see [`Run::failures`].
    pub fn run(&self, config: &Config) -> Result<Run> {
        Experiment::plan(config, &self.stock())?.run(self.resume)
    }

    /// Does one share of the work, which a [resuming](Self::resuming) run then merges. Returns the
    /// folder that the shards have in common, and this one's failures.
    pub fn run_shard(&self, config: &Config, shard: Shard) -> Result<(PathBuf, Vec<Failure>)> {
        Experiment::plan(config, &self.stock())?.run_shard(shard)
    }

    /// Checks the config, and lists its runs or those of one `shard`. It reads no data.
    pub fn dry_run(&self, config: &Config, shard: Option<Shard>) -> Result<String> {
        let runs = config.runs(self.registry)?;
        runs.iter().try_for_each(|run| run.check_params(self.registry))?;
        Ok(experiment::plan_table(&runs, shard).to_string())
    }

    /// Loads the data and makes the folder that shards will share. Returns it, and how many runs it
    /// is for.
    pub(crate) fn prepare(&self, config: &Config) -> Result<(PathBuf, usize)> {
        let stock = self.stock();
        let experiment = Experiment::plan(config, &stock)?;
        Ok((experiment.prepare()?, experiment.runs.len()))
    }

    /// Loads the config's dataset.
    pub fn load(&self, config: &Config) -> Result<Dataset> {
        Ok(Setup::of_data(config, &self.stock())?.dataset)
    }

    /// Loads the config's dataset, and builds its model on that.
    pub fn fit(&self, config: &Config) -> Result<(Dataset, Box<dyn Denoiser>)> {
        self.fitted(config).map(|fitted| (fitted.dataset, fitted.denoiser))
    }

    /// Like [`Self::fit`], and also tells what the config came to.
    pub fn fitted(&self, config: &Config) -> Result<Fitted> {
        let stock = self.stock();
        let setup = Setup::new(config, &stock)?;
        let settled = setup.settle(&setup.config.model.nested())?;
        let denoiser = setup.fit(&settled)?.denoiser;
        let Setup { mut config, dataset, placement, .. } = setup;
        config.model.params = settled.params().clone();
        Ok(Fitted { config, dataset, placement, denoiser })
    }

    /// The samples of [`Self::run`], one to a row, with nothing measured or written. Any `noise` takes
    /// the place of `sampling.initial_noise`.
    pub fn sample(&self, config: &Config, noise: Option<ArrayD<f32>>) -> Result<Array2<f32>> {
        let stock = self.stock();
        let setup = Setup::new(config, &stock)?;
        let start = match noise {
            Some(noise) => {
                Start::from_noise(&setup, setup.flatten(noise, "noise".as_ref())?, "noise".as_ref())
            }
            None => Start::new(&setup),
        }?;
        let model = setup.fit(&setup.config.model.nested())?;
        Sampling::of_model(&setup, &start, &model, None).samples()
    }

    /// Measures the samples in the file or folder `input`, and writes a run folder. `against` holds
    /// another model's samples from the same noise.
    pub fn score(&self, config: &Config, input: &Path, against: Option<&Path>) -> Result<Run> {
        score::files(config, &self.stock(), input, against)
    }

    /// The figures of [`Self::score`] for arrays in model units, with nothing written.
    pub fn measure(
        &self,
        config: &Config,
        samples: ArrayD<f32>,
        against: Option<ArrayD<f32>>,
    ) -> Result<Map<String, Value>> {
        score::arrays(config, &self.stock(), samples, against)
    }

    /// Trains the config's model, and writes a run folder that holds its checkpoint.
    pub fn train(&self, config: &Config) -> Result<Run> {
        let mut config = config.clone();
        config.train.get_or_insert_default();
        training::run(&Setup::new(&config, &self.stock())?)
    }

    /// Denoises the batch in the `.npy` file `input` once, and writes the prediction to `output`.
    /// The `timestep` is of the schedule as it is, and not as a run adapts it to the data.
    pub fn denoise(
        &self,
        config: &Config,
        input: &Path,
        timestep: usize,
        output: &Path,
    ) -> Result<()> {
        npy::check_name(output)?;
        let (mut config, stock) = (config.clone(), self.stock());
        config.schedule.adapt = false;
        let setup = Setup::new(&config, &stock)?;
        let level =
            setup.schedule.level(timestep).map_err(|error| Error::setting("--timestep", error))?;
        let x = setup.read_batch(input)?;
        let model = setup.fit(&setup.config.model.nested())?;
        let key = |row| Key::new(config.experiment.seed, row).at_call(timestep as u64);
        let keys = Vec::from_iter((0..x.nrows()).map(key));
        let task = self.progress.start("denoising", x.nrows() as u64);
        let x0 = model.denoise(x.view(), level, &keys, |rows| task.advance(rows as u64))?;
        npy::write_batch(output, &setup.shape_of(x0.nrows()), &x0)
    }

    /// Writes the dataset as loaded to a `.npy` file: pixels as `uint8`, the rest as `float32`.
    pub fn export(&self, config: &Config, output: &Path) -> Result<()> {
        npy::check_name(output)?;
        let stock = self.stock();
        let setup = Setup::of_data(config, &stock)?;
        let shape = setup.shape_of(setup.dataset.len());
        match setup.dataset.values() {
            Values::Pixels(pixels) => npy::write(output, &shape, pixels),
            Values::Floats(floats) => npy::write(output, &shape, floats),
        }
    }

    /// A new one for each command, since files may change between them.
    fn stock(&self) -> Stock<'a> {
        Stock {
            given: self.dataset.clone(),
            origin: self.origin.clone(),
            features: self.features.clone(),
            program: self.program.clone(),
            ..Stock::new(self.registry, self.progress.clone())
        }
    }
}
