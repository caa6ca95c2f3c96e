//! A checked config with its data loaded: what every command starts from.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, Axis};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::index;
use tweedie_data::AtPath;
use tweedie_denoiser_trait::Trained;
use tweedie_schedule::Schedule;

use crate::config::{self, Model};
use crate::stock::Stock;
use crate::{Cache, Config, Context, Dataset, Denoiser, Error, Key, Level, Result};

/// The values in one batch, unless `sampling.batch_size` says otherwise.
const BATCH_VALUES: usize = 1 << 20;

#[derive(Clone)]
pub struct Setup<'a> {
    pub config: Config,
    pub schedule: Schedule,
    pub dataset: Dataset,
    /// How long the dataset took to load.
    pub load_time: Duration,
    pub cache: Cache,
    pub stock: &'a Stock<'a>,
}

impl<'a> Setup<'a> {
    pub fn new(config: &Config, stock: &'a Stock) -> Result<Self> {
        let config = config.resolve(stock.registry)?;
        let cache = Cache::new(config.paths.cache()).with_progress(stock.narrator.clone());
        let (spec, folder) = (&config.dataset, config.paths.datasets());
        let loading = Instant::now();
        let load = || Ok(tweedie_data::load(spec, &folder, &cache)?);
        let dataset = stock.datasets.get_or_make(&(spec, folder.to_string_lossy()), load)?;
        config.remarks().for_each(|remark| cache.progress().note(&remark));
        Ok(Self {
            schedule: config.schedule.build()?,
            dataset: (*dataset).clone(),
            load_time: loading.elapsed(),
            config,
            cache,
            stock,
        })
    }

    /// Trains the config's model, if it has something to learn.
    pub fn train(&self) -> Result<Option<Trained>> {
        let Model { name, params } = &self.config.model;
        self.in_context(|context| self.stock.registry.get(name)?.train(params, context))
    }

    /// The config, with what its model's params leave to the data written out.
    pub fn settle(&self) -> Result<Config> {
        let (mut config, Model { name, params }) = (self.config.clone(), &self.config.model);
        config.model.params =
            self.in_context(|context| self.stock.registry.get(name)?.settle(params, context))?;
        Ok(config)
    }

    /// Builds a model on the config's data.
    pub fn fit(&self, Model { name, params }: &Model) -> Result<Batched> {
        let fitting = (BATCH_VALUES / self.dataset.width()).max(1);
        let rows = self.config.sampling.batch_size.map_or(fitting, usize::from);
        let denoiser =
            self.in_context(|context| self.stock.registry.get(name)?.build(params, context))?;
        Ok(Batched { denoiser, rows })
    }

    /// The model to score against, if the config has one.
    pub fn baseline(&self) -> Result<Option<Arc<Batched>>> {
        let Some(model) = self.config.metrics.baseline() else { return Ok(None) };
        let Config { dataset, schedule, train, sampling, experiment, .. } = &self.config;
        let key = (
            &model,
            dataset,
            schedule,
            train,
            sampling.batch_size,
            experiment.seed,
            &experiment.device,
        );
        let fit = || self.fit(&model).map_err(config::about_baseline);
        self.stock.baselines.get_or_make(&key, fit).map(Some)
    }

    pub fn in_context<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        let (holdout, models) = (|count| self.holdout(count), self.config.paths.models());
        let mut context =
            Context::new(&self.dataset, &self.schedule, &self.cache, self.stock.registry);
        context.device = self.config.experiment.device()?;
        context.seed = self.config.experiment.seed;
        context.training = self.config.train.as_ref();
        context.models = &models;
        context.holdout = &holdout;
        context.batch_size = self.config.dataset.batch_size;
        work(&context)
    }

    /// Up to `count` examples that are not in the dataset, if there are any.
    pub fn holdout(&self, count: NonZeroUsize) -> Result<Option<Dataset>> {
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

    /// Up to `count` training examples: all of them in order, or else a fixed random choice.
    pub fn some_examples(&self, count: usize) -> Array2<f32> {
        self.dataset.select(&self.some_indices(count)).unwrap_or_default()
    }

    pub fn some_indices(&self, count: usize) -> Vec<usize> {
        let (mut random, len) = (Xoshiro256PlusPlus::seed_from_u64(0), self.dataset.len());
        if count < len {
            index::sample(&mut random, len, count).into_vec()
        } else {
            (0..len).collect()
        }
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
            tweedie_schedule::Error::check_shape(x.dim(), batch.dim())?;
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
