//! A checked config with its data loaded: what every command starts from.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayD};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::index;
use tweedie_data::{AtPath, DatasetSpec, Holdout};
use tweedie_denoiser_trait::{Nested, Placement, Pretrained, Purpose, Trained};
use tweedie_schedule::Schedule;

use crate::batched::Batched;
use crate::config::{self, Model};
use crate::stock::Stock;
use crate::{Cache, Config, Context, Dataset, Device, Error, Result};

/// The values in one batch, unless `sampling.batch_size` says otherwise.
const BATCH_VALUES: usize = 1 << 20;

#[derive(Clone)]
pub struct Setup<'a> {
    pub config: Config,
    /// The model to score against, by whichever key the config names it.
    pub baseline_spec: Option<Nested>,
    /// Stretched to the placement.
    pub schedule: Schedule,
    pub placement: Option<Placement>,
    pub dataset: Dataset,
    /// How long the dataset took to load.
    pub load_time: Duration,
    pub cache: Cache,
    pub stock: &'a Stock<'a>,
}

/// A baseline, and the config that it was built from.
pub struct Baseline {
    pub model: Batched,
    pub settled: Nested,
}

impl<'a> Setup<'a> {
    /// With the schedule that suits the config's networks and its data.
    pub fn new(config: &Config, stock: &'a Stock) -> Result<Self> {
        let mut setup = Self::of_data(config, stock)?;
        let mut networks = Vec::new();
        setup.config.walk_models(stock.registry, |model, params| {
            if model.may_be_pretrained() {
                networks.extend(setup.in_context(|context| model.inspect(params, context))?);
            }
            Ok(())
        })?;
        let trained =
            Vec::from_iter(networks.iter().filter_map(|network| network.schedule.as_ref()));
        let covers = |wide: &Schedule, narrow: &Schedule| {
            let ends = [narrow.levels().first(), narrow.levels().last()];
            ends.into_iter().flatten().all(|&level| wide.timestep_of(level).is_ok())
        };
        // Of several networks' schedules, the first that all of them can work on.
        let shared = trained.iter().find(|own| trained.iter().all(|other| covers(other, own)));
        let trained = shared.or(trained.first()).copied();
        setup.config.schedule = setup.config.schedule.settled(trained);
        setup.schedule = setup.config.schedule.build()?;
        setup.config.metrics.levels(&setup.schedule)?;
        // A network knows only the levels that it was trained on, whatever suits the data.
        let placement = || match networks.first() {
            Some(Pretrained { placement, .. }) => placement.clone(),
            None => Placement::of(&setup.dataset),
        };
        setup.placement = setup.config.schedule.adapt.then(placement).flatten();
        if let Some(placement) = &setup.placement {
            setup.schedule = setup.schedule.stretched(placement.stretch())?;
        }
        Ok(setup)
    }

    /// For work that needs no model, and so looks for no network.
    pub fn of_data(config: &Config, stock: &'a Stock) -> Result<Self> {
        let mut config = config.resolve(stock.registry)?;
        config.check_params(stock.registry)?;
        stock.name_dataset(&mut config);
        let cache = config.paths.cache().with_progress(stock.narrator.clone());
        let (spec, folder) = (&config.dataset, config.paths.datasets());
        let load = || {
            let loading = Instant::now();
            let dataset = match &stock.given {
                Some(given) => spec.choose_from(given)?,
                None => tweedie_data::load(spec, &folder, &cache)?,
            };
            Ok((dataset, loading.elapsed()))
        };
        let loaded = stock.datasets.get_or_make(&(spec, folder.to_string_lossy()), load)?;
        let (dataset, load_time) = (*loaded).clone();
        config.dataset.subset_size =
            config.dataset.subset_size.and(NonZeroUsize::new(dataset.len()));
        config.remarks().for_each(|remark| cache.progress().note(&remark));
        let schedule = config.schedule.build()?;
        let baseline_spec = config.metrics.baseline(stock.registry)?;
        Ok(Self {
            config,
            baseline_spec,
            schedule,
            placement: None,
            dataset,
            load_time,
            cache,
            stock,
        })
    }

    pub fn device(&self) -> Result<Device> {
        let experiment = &self.config.experiment;
        self.stock
            .gpu
            .filter(|_| experiment.takes_any_gpu())
            .map_or_else(|| experiment.device(), Ok)
    }

    /// Whether steps clip their prediction.
    pub fn clips(&self) -> bool {
        self.config.sampling.clip.unwrap_or(self.dataset.has_pixel_range())
    }

    /// Trains the config's model, if it has something to learn.
    pub fn train(&self) -> Result<Option<Trained>> {
        let Model { name, params } = &self.config.model;
        self.in_context(|context| self.stock.registry.get(name)?.train(params, context))
    }

    /// The model, with what its params leave to the data written out.
    pub fn settle(&self, model: &Nested) -> Result<Nested> {
        let registered = self.stock.registry.get(model.name())?;
        let params = self.in_context(|context| registered.settle(model.params(), context))?;
        Ok(Nested::Table { name: registered.name.clone(), params })
    }

    /// Builds a model on the config's data.
    pub fn fit(&self, model: &Nested) -> Result<Batched> {
        let fitting = (BATCH_VALUES / self.dataset.width()).max(1);
        let rows = self.config.sampling.batch_size.map_or(fitting, usize::from);
        let denoiser = self.in_context(|context| {
            self.stock.registry.get(model.name())?.build(model.params(), context)
        })?;
        Ok(Batched::new(denoiser, rows))
    }

    /// The model to score against, if the config has one.
    pub fn baseline(&self) -> Result<Option<Arc<Baseline>>> {
        let Some(model) = &self.baseline_spec else { return Ok(None) };
        let Config { dataset, schedule, train, sampling, experiment, .. } = &self.config;
        let key = (
            model,
            dataset,
            (schedule, &self.placement),
            self.config.metrics.measured(),
            train,
            sampling.batch_size,
            experiment.seed,
            &experiment.device,
        );
        let fit = || {
            let settled = self.settle(model)?;
            Ok(Baseline { model: self.fit(&settled)?, settled })
        };
        self.stock.baselines.get_or_make(&key, fit).map(Some).map_err(config::about_baseline)
    }

    pub fn in_context<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        let (holdout, models) =
            (|purpose, count| self.holdout(purpose, count), self.config.paths.models());
        let mut context =
            Context::new(&self.dataset, &self.schedule, &self.cache, self.stock.registry);
        context.device = self.device()?;
        context.seed = self.config.experiment.seed;
        context.training = self.config.train.as_ref();
        context.models = &models;
        context.holdout = &holdout;
        context.measured = self.config.metrics.measured();
        context.placement = self.placement.as_ref();
        context.batch_size = self.config.dataset.batch_size;
        work(&context)
    }

    /// Up to `count` examples that are not in the dataset, if there are any.
    pub fn holdout(&self, purpose: Purpose, count: NonZeroUsize) -> Result<Option<Dataset>> {
        let Some(files) = self.holdout_files() else { return Ok(None) };
        let cause = match files.load(&self.dataset, count, purpose == Purpose::Measuring) {
            Ok(Some(held)) => return Ok(Some(held)),
            Ok(None) => "all of its examples are in the training set".into(),
            Err(cause) if self.config.dataset.holdout_path.is_some() => {
                return Err(Error::setting("dataset.holdout_path", cause));
            }
            Err(cause) => cause.to_string(),
        };
        let note = format!("holding out training examples, since the holdout will not do: {cause}");
        self.cache.progress().note(&note);
        Ok(None)
    }

    pub fn holdout_files(&self) -> Option<Holdout<'_>> {
        let own = &self.config.dataset;
        let Some(Config { dataset, paths, .. }) = &self.stock.origin else {
            return Holdout::find(own, &self.config.paths.datasets(), &self.cache);
        };
        let classes = own.classes.clone().or(dataset.classes.clone());
        let holdout_path = own.holdout_path.clone().or(dataset.holdout_path.clone());
        let spec = DatasetSpec { classes, holdout_path, ..dataset.clone() };
        Holdout::find(&spec, &paths.datasets(), &self.cache)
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
        self.flatten(tweedie_data::read_npy(path)?, path)
    }

    /// One example to a row, if `array` has the dataset's shape. An error calls it `name`.
    pub fn flatten(&self, array: ArrayD<f32>, name: &Path) -> Result<Array2<f32>> {
        let rows = array.shape().first().copied().unwrap_or(0);
        if array.shape() != self.shape_of(rows) {
            let sizes: Vec<_> = self.dataset.shape().iter().map(usize::to_string).collect();
            let cause = format!(
                "its shape is {:?}, but the dataset needs [N, {}]",
                array.shape(),
                sizes.join(", ")
            );
            return Err(cause).at(name)?;
        }
        Ok(array.into_shape_with_order((rows, self.dataset.width())).at(name)?)
    }
}
