//! A checked config with its data loaded: what every command starts from.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};
use tweedie_data::{AtPath, Progress};
use tweedie_denoiser_trait::Trained;
use tweedie_schedule::Schedule;

use crate::config::Model;
use crate::{
    Cache, Config, Context, Dataset, Denoiser, Device, Error, Key, Level, Registry, Result,
};

/// The values in one batch, unless `sampling.batch_size` says otherwise.
const BATCH_VALUES: usize = 1 << 20;

pub struct Setup<'a> {
    pub config: Config,
    pub schedule: Schedule,
    pub dataset: Dataset,
    pub cache: Cache,
    pub device: Device,
    models: PathBuf,
    registry: &'a Registry,
}

impl<'a> Setup<'a> {
    pub fn new(
        config: &Config,
        registry: &'a Registry,
        progress: Arc<dyn Progress>,
    ) -> Result<Self> {
        let config = config.resolve(registry)?;
        let schedule = config.schedule.build()?;
        let cache = Cache::new(config.paths.cache()).with_progress(progress);
        let dataset = tweedie_data::load(&config.dataset, &config.paths.datasets(), &cache)?;
        config.remarks().for_each(|remark| cache.progress().note(&remark));
        Ok(Self {
            device: config.experiment.device()?,
            models: config.paths.models(),
            config,
            schedule,
            dataset,
            cache,
            registry,
        })
    }

    /// Trains the config's model, if it has something to learn.
    pub fn train(&self) -> Result<Option<Trained>> {
        let Model { name, params } = &self.config.model;
        self.in_context(|context| self.registry.get(name)?.train(params, context))
    }

    /// The config, with what its model's params leave to the data written out.
    pub fn settle(&self) -> Result<Config> {
        let (mut config, Model { name, params }) = (self.config.clone(), &self.config.model);
        config.model.params =
            self.in_context(|context| self.registry.get(name)?.settle(params, context))?;
        Ok(config)
    }

    /// Builds a model on the config's data.
    pub fn fit(&self, Model { name, params }: &Model) -> Result<Batched> {
        let fitting = (BATCH_VALUES / self.dataset.width()).max(1);
        let rows = self.config.sampling.batch_size.map_or(fitting, usize::from);
        let denoiser =
            self.in_context(|context| self.registry.get(name)?.build(params, context))?;
        Ok(Batched { denoiser, rows })
    }

    fn in_context<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        let holdout = |count| self.holdout(count);
        let mut context = Context::new(&self.dataset, &self.schedule, &self.cache, self.registry);
        context.device = self.device;
        context.seed = self.config.experiment.seed;
        context.training = self.config.train.as_ref();
        context.models = &self.models;
        context.holdout = &holdout;
        context.batch_size = self.config.dataset.batch_size;
        work(&context)
    }

    fn holdout(&self, count: NonZeroUsize) -> Result<Option<Dataset>> {
        let (spec, datasets) = (&self.config.dataset, self.config.paths.datasets());
        let loaded = tweedie_data::load_holdout(spec, count, &datasets, &self.cache);
        let cause = match loaded {
            Ok(Some(held)) if held.shape() != self.dataset.shape() => {
                format!(
                    "its examples are {:?}, but the dataset's are {:?}",
                    held.shape(),
                    self.dataset.shape()
                )
            }
            Ok(held) => return Ok(held),
            Err(error) => error.to_string(),
        };
        if spec.holdout_path.is_some() {
            return Err(Error::setting("dataset.holdout_path", cause));
        }
        let note =
            format!("holding out training examples, since the test split will not do: {cause}");
        self.cache.progress().note(&note);
        Ok(None)
    }

    /// The shape of an array of `rows` examples.
    pub fn shape_of(&self, rows: usize) -> Vec<usize> {
        [&[rows], self.dataset.shape()].concat()
    }

    /// Reads a `.npy` file of examples shaped like the dataset's.
    pub fn read_batch(&self, path: &Path) -> Result<Array2<f32>> {
        let array = tweedie_data::read_npy(path)?;
        let rows = array.shape().first().copied().unwrap_or(0);
        if array.shape() != self.shape_of(rows) {
            let sizes: Vec<_> = self.dataset.shape().iter().map(usize::to_string).collect();
            let cause = format!(
                "its shape is {:?}, but the dataset needs [N, {}]",
                array.shape(),
                sizes.join(", ")
            );
            return Err(cause).at(path)?;
        }
        Ok(array.into_shape_with_order((rows, self.dataset.width())).at(path)?)
    }
}

/// Calls a model on a bounded number of rows at a time, and checks what it returns.
pub struct Batched {
    pub denoiser: Box<dyn Denoiser>,
    rows: usize,
}

impl Batched {
    /// Tells `done` the number of rows in each batch that it finishes.
    pub fn denoise(
        &self,
        x: ArrayView2<f32>,
        level: Level,
        keys: &[Key],
        done: impl Fn(usize),
    ) -> Result<Array2<f32>> {
        let mut x0 = Array2::zeros(x.dim());
        let batches = x.axis_chunks_iter(Axis(0), self.rows).zip(keys.chunks(self.rows));
        for ((x, keys), mut x0) in batches.zip(x0.axis_chunks_iter_mut(Axis(0), self.rows)) {
            let batch = self.denoiser.denoise(x, level, keys)?;
            if batch.dim() != x.dim() {
                return Err(tweedie_schedule::Error::Shape {
                    expected: x.dim(),
                    found: batch.dim(),
                }
                .into());
            }
            if !batch.iter().all(|value| value.is_finite()) {
                let sigma = level.sigma();
                return Err(Error::model(format!(
                    "the model gave NaN or infinity at sigma {sigma:.4}"
                )));
            }
            x0.assign(&batch);
            done(keys.len());
        }
        Ok(x0)
    }
}
