use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::data::Fingerprint;
use crate::params::{self, Param, Params};
use crate::{Context, Denoiser, Error, Nested, Pretrained, Result, Trained};

/// Where a model's params are in a config.
pub(crate) const PARAMS_KEY: &str = "model.params";

/// The models that a config can name. Each crate of models offers one `register` function.
#[derive(Default)]
pub struct Registry {
    models: BTreeMap<String, Model>,
    missing: Vec<(&'static str, &'static str)>,
    network_loader: Option<String>,
}

type Maker<T> = Box<dyn Fn(&Value, &Context) -> Result<T> + Send + Sync>;
type Reader<T> = Box<dyn Fn(&Value) -> Result<T> + Send + Sync>;

/// One registered model.
pub struct Model {
    /// What a config calls it.
    pub name: String,
    /// What it is, in one line.
    pub about: String,
    params: fn() -> Vec<Param>,
    schema: fn() -> Value,
    resolve: fn(&Value) -> Result<Value>,
    checker: Option<Reader<()>>,
    files: Option<Reader<Vec<PathBuf>>>,
    identifier: Option<Maker<Option<Fingerprint>>>,
    inspector: Option<Maker<Option<Pretrained>>>,
    factory: Maker<Box<dyn Denoiser>>,
    settler: Option<Maker<Value>>,
    trainer: Option<Maker<Option<Trained>>>,
}

/// A model that has just been added, whose params are `P`.
pub struct Added<'a, P>(&'a mut Model, PhantomData<P>);

impl<P: Params> Added<'_, P> {
    /// Lets `checker` refuse params that do not go together, before any data is read.
    pub fn checked_by(self, checker: impl Fn(&P) -> Result<()> + Send + Sync + 'static) -> Self {
        self.0.checker = Some(Box::new(move |value| checker(&params::parse(value, PARAMS_KEY)?)));
        self
    }

    /// Declares the files and folders that the model reads. When one changes, a sweep does the run again.
    pub fn reading(self, files: impl Fn(P) -> Vec<PathBuf> + Send + Sync + 'static) -> Self {
        self.0.files = Some(Box::new(move |value| params::parse(value, PARAMS_KEY).map(&files)));
        self
    }

    /// For a model whose code lies outside the program: `identifier` stands for that code and all that it
    /// holds. If it returns `None`, no work with the model is ever reused.
    pub fn identified_by(
        self,
        identifier: impl Fn(P, &Context) -> Result<Option<Fingerprint>> + Send + Sync + 'static,
    ) -> Self {
        self.0.identifier = Some(Box::new(move |value, context| {
            identifier(params::parse(value, PARAMS_KEY)?, context)
        }));
        self
    }

    /// Lets a run take the schedule of a trained model, and notice when its files change.
    /// `inspector` returns `None` if the params name no trained model.
    pub fn inspected_by(
        self,
        inspector: impl Fn(P, &Context) -> Result<Option<Pretrained>> + Send + Sync + 'static,
    ) -> Self {
        self.0.inspector = Some(Box::new(move |value, context| {
            inspector(params::parse(value, PARAMS_KEY)?, context)
        }));
        self
    }

    /// Lets a run record what params such as `auto` came to. `settler` writes them out in full.
    pub fn settled_by(
        self,
        settler: impl Fn(P, &Context) -> Result<P> + Send + Sync + 'static,
    ) -> Self {
        self.0.settler = Some(Box::new(move |value, context| {
            Ok(settler(params::parse(value, PARAMS_KEY)?, context)?.to_value())
        }));
        self
    }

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
        name: impl Into<String>,
        about: impl Into<String>,
        factory: impl Fn(P, &Context) -> Result<D> + Send + Sync + 'static,
    ) -> Added<'_, P> {
        let name = name.into();
        let model = Model {
            name: name.clone(),
            about: about.into(),
            params: params::describe::<P>,
            resolve: |value| Ok(params::parse::<P>(value, PARAMS_KEY)?.to_value()),
            factory: Box::new(move |value, context| {
                Ok(Box::new(factory(params::parse(value, PARAMS_KEY)?, context)?))
            }),
            schema: P::schema,
            checker: None,
            files: None,
            identifier: None,
            inspector: None,
            settler: None,
            trainer: None,
        };
        self.models.retain(|taken, _| !taken.eq_ignore_ascii_case(&name));
        Added(self.models.entry(name).or_insert(model), PhantomData)
    }

    /// Reserves `name` for a model that this build lacks, so that asking for it names the `feature`.
    pub fn add_missing(&mut self, name: &'static str, feature: &'static str) {
        self.missing.push((name, feature));
    }

    /// Makes `name` the model that a bare path to a network stands for. It must take the param `path`.
    pub fn load_networks_with(&mut self, name: impl Into<String>) {
        self.network_loader = Some(name.into());
    }

    /// The model that loads the network at `path`.
    pub fn network_at(&self, path: &Path) -> Result<Nested> {
        let missing = || Error::setting("model.name", "no registered model loads networks");
        let name = self.network_loader.clone().ok_or_else(missing)?;
        Ok(Nested::Table { name, params: serde_json::json!({ "path": path.to_string_lossy() }) })
    }

    /// The model called `name`, in any letter case.
    pub fn get(&self, name: &str) -> Result<&Model> {
        self.models().find(|model| model.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            if let Some(&(model, feature)) =
                self.missing.iter().find(|(model, _)| model.eq_ignore_ascii_case(name))
            {
                return Error::NotBuiltIn { model, feature };
            }
            let advice = params::suggest(name, self.models.keys().map(String::as_str));
            Error::setting("model.name", format!("unknown model `{name}`; {advice}"))
        })
    }

    /// Gives `visit` the `outer` model with its params, and then every model that is nested in those.
    /// Errors name their keys as they lie under `model`.
    pub fn walk(
        &self,
        outer: &Nested,
        visit: &mut dyn FnMut(&Model, &Value) -> Result<()>,
    ) -> Result<()> {
        let model = self.get(outer.name())?;
        let params = model.resolve(outer.params())?;
        visit(model, &params)?;
        for (key, nested) in Nested::all_in(&params, &(model.schema)(), PARAMS_KEY) {
            self.walk(&nested, visit).map_err(|error| error.under(&key))?;
        }
        Ok(())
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

    /// Checks the keys and types of `params`, and fills in their defaults.
    pub fn resolve(&self, params: &Value) -> Result<Value> {
        (self.resolve)(params)
    }

    /// Whether its params can name a model that was trained elsewhere.
    pub fn may_be_pretrained(&self) -> bool {
        self.inspector.is_some()
    }

    /// The trained model that `params` name, if any.
    pub fn inspect(&self, params: &Value, context: &Context) -> Result<Option<Pretrained>> {
        self.inspector.as_ref().map_or(Ok(None), |inspector| inspector(params, context))
    }

    /// The files and folders that it has declared that it reads.
    pub fn files(&self, params: &Value) -> Result<Vec<PathBuf>> {
        self.files.as_ref().map_or(Ok(Vec::new()), |files| files(params))
    }

    /// Stands for any of its code that lies outside the program. `None` if nothing can.
    pub fn identity(&self, params: &Value, context: &Context) -> Result<Option<Fingerprint>> {
        let built_in = || Ok(Some(Fingerprint::of("")));
        self.identifier.as_ref().map_or_else(built_in, |identifier| identifier(params, context))
    }

    /// Refuses `params` that are each valid, but do not go together.
    pub fn check(&self, params: &Value) -> Result<()> {
        self.checker.as_ref().map_or(Ok(()), |checker| checker(params))
    }

    /// Like [`Self::resolve`], but also replaces what depends on the data by its value.
    pub fn settle(&self, params: &Value, context: &Context) -> Result<Value> {
        self.check(params)?;
        self.settler
            .as_ref()
            .map_or_else(|| self.resolve(params), |settler| settler(params, context))
    }

    /// Trains the model as the context says, or finds that done. `None` if it has nothing to learn.
    pub fn train(&self, params: &Value, context: &Context) -> Result<Option<Trained>> {
        self.trainer.as_ref().map_or(Ok(None), |trainer| trainer(params, context))
    }

    /// Builds the denoiser. `params` is an object, or null for all the defaults.
    pub fn build(&self, params: &Value, context: &Context) -> Result<Box<dyn Denoiser>> {
        self.check(params).and_then(|()| (self.factory)(params, context))
    }
}
