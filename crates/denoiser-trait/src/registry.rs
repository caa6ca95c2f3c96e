use std::collections::BTreeMap;

use serde_json::Value;

use crate::params::{self, Param, Params};
use crate::schedule::Schedule;
use crate::{Cache, Dataset, Denoiser, Error, Result};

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
    /// Where to compute.
    pub device: Device,
    /// Lets a wrapper build the model that it wraps.
    pub registry: &'a Registry,
}

impl<'a> Context<'a> {
    /// A context on the default device.
    pub fn new(
        dataset: &'a Dataset,
        schedule: &'a Schedule,
        cache: &'a Cache,
        registry: &'a Registry,
    ) -> Self {
        Self { dataset, schedule, cache, device: Device::default(), registry }
    }
}

/// The models that a config can name. Each crate of models offers one `register` function.
#[derive(Default)]
pub struct Registry {
    models: BTreeMap<&'static str, Model>,
}

type Factory = dyn Fn(&Value, &Context) -> Result<Box<dyn Denoiser>> + Send + Sync;

/// One registered model.
pub struct Model {
    /// What a config calls it.
    pub name: &'static str,
    /// What it is, in one line.
    pub about: &'static str,
    params: fn() -> Vec<Param>,
    resolve: fn(&Value) -> Result<Value>,
    factory: Box<Factory>,
}

impl Registry {
    /// Offers a model under `name`, in place of any that had the name.
    pub fn add<P: Params, D: Denoiser + 'static>(
        &mut self,
        name: &'static str,
        about: &'static str,
        factory: impl Fn(P, &Context) -> Result<D> + Send + Sync + 'static,
    ) {
        let model = Model {
            name,
            about,
            params: params::describe::<P>,
            resolve: |value| Ok(params::parse::<P>(value, PARAMS_KEY)?.to_value()),
            factory: Box::new(move |value, context| {
                Ok(Box::new(factory(params::parse(value, PARAMS_KEY)?, context)?))
            }),
        };
        self.models.insert(name, model);
    }

    /// The model called `name`, in any letter case.
    pub fn get(&self, name: &str) -> Result<&Model> {
        self.models().find(|model| model.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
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

    /// Builds the denoiser. `params` is an object, or null for all the defaults.
    pub fn build(&self, params: &Value, context: &Context) -> Result<Box<dyn Denoiser>> {
        (self.factory)(params, context)
    }
}
