use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::Path;

use serde_json::Value;

use crate::params::{self, Param, Params};
use crate::schedule::Schedule;
use crate::{Cache, Dataset, Denoiser, Error, Result, Trained, Training};

/// Where a model's params are in a config.
const PARAMS_KEY: &str = "model.params";

/// Where a model computes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// All of this machine's cores.
    #[default]
    Cpu,
}

/// What a model is built from, besides its params.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The training data.
    pub dataset: &'a Dataset,
    /// The run's noise schedule.
    pub schedule: &'a Schedule,
    /// Keeps what is slow to fit, and reports progress.
    pub cache: &'a Cache,
    /// The folder for trained and downloaded models.
    pub models: &'a Path,
    /// How to train a model that learns, if the config says.
    pub training: Option<&'a Training>,
    /// Decides any randomness in fitting.
    pub seed: u64,
    /// Where to compute.
    pub device: Device,
    /// Lets a wrapper build the model that it wraps.
    pub registry: &'a Registry,
}

impl<'a> Context<'a> {
    /// A context on the default device, which keeps models in the cache and trains none.
    pub fn new(
        dataset: &'a Dataset,
        schedule: &'a Schedule,
        cache: &'a Cache,
        registry: &'a Registry,
    ) -> Self {
        let (models, device) = (cache.folder(), Device::default());
        Self { dataset, schedule, cache, models, training: None, seed: 0, device, registry }
    }
}

/// The models that a config can name. Each crate of models offers one `register` function.
#[derive(Default)]
pub struct Registry {
    models: BTreeMap<&'static str, Model>,
    missing: Vec<(&'static str, &'static str)>,
}

type Maker<T> = Box<dyn Fn(&Value, &Context) -> Result<T> + Send + Sync>;

/// One registered model.
pub struct Model {
    /// What a config calls it.
    pub name: &'static str,
    /// What it is, in one line.
    pub about: &'static str,
    params: fn() -> Vec<Param>,
    resolve: fn(&Value) -> Result<Value>,
    factory: Maker<Box<dyn Denoiser>>,
    trainer: Option<Maker<Option<Trained>>>,
}

/// A model that has just been added, whose params are `P`.
pub struct Added<'a, P>(&'a mut Model, PhantomData<P>);

impl<P: Params> Added<'_, P> {
    /// Lets `tweedie train` train it. `trainer` returns `None` if the params name a trained model.
    pub fn trained_by(
        self,
        trainer: impl Fn(P, &Context) -> Result<Option<Trained>> + Send + Sync + 'static,
    ) {
        self.0.trainer = Some(Box::new(move |value, context| {
            trainer(params::parse(value, PARAMS_KEY)?, context)
        }));
    }
}

impl Registry {
    /// Offers a model under `name`, in place of any that had the name.
    pub fn add<P: Params, D: Denoiser + 'static>(
        &mut self,
        name: &'static str,
        about: &'static str,
        factory: impl Fn(P, &Context) -> Result<D> + Send + Sync + 'static,
    ) -> Added<'_, P> {
        let model = Model {
            name,
            about,
            params: params::describe::<P>,
            resolve: |value| Ok(params::parse::<P>(value, PARAMS_KEY)?.to_value()),
            factory: Box::new(move |value, context| {
                Ok(Box::new(factory(params::parse(value, PARAMS_KEY)?, context)?))
            }),
            trainer: None,
        };
        self.models.remove(name);
        Added(self.models.entry(name).or_insert(model), PhantomData)
    }

    /// Reserves `name` for a model that this build lacks, so that asking for it names the `feature`.
    pub fn add_missing(&mut self, name: &'static str, feature: &'static str) {
        self.missing.push((name, feature));
    }

    /// The model called `name`, in any letter case.
    pub fn get(&self, name: &str) -> Result<&Model> {
        self.models().find(|model| model.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            if let Some(&(model, feature)) =
                self.missing.iter().find(|(model, _)| model.eq_ignore_ascii_case(name))
            {
                return Error::NotBuiltIn { model, feature };
            }
            let advice = params::suggest(name, self.models.keys().copied());
            Error::setting("model.name", format!("unknown model `{name}`; {advice}"))
        })
    }

    /// Every model, by name.
    pub fn models(&self) -> impl Iterator<Item = &Model> {
        self.models.values()
    }
}

impl Model {
    /// The params that it takes.
    pub fn params(&self) -> Vec<Param> {
        (self.params)()
    }

    /// Checks `params` without building anything, and fills in their defaults.
    pub fn resolve(&self, params: &Value) -> Result<Value> {
        (self.resolve)(params)
    }

    /// Trains the model as the context says, or finds that done. `None` if it has nothing to learn.
    pub fn train(&self, params: &Value, context: &Context) -> Result<Option<Trained>> {
        self.trainer.as_ref().map_or(Ok(None), |trainer| trainer(params, context))
    }

    /// Builds the denoiser. `params` is an object, or null for all the defaults.
    pub fn build(&self, params: &Value, context: &Context) -> Result<Box<dyn Denoiser>> {
        (self.factory)(params, context)
    }
}
