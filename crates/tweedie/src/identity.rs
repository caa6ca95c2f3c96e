//! Keys for finished work. Work is reused only if its program, settings, data and files are the same.

use std::path::Path;

use serde_json::{Value, json};
use tweedie_data::{AtPath, Fingerprint};

use crate::program::files_at;
use crate::setup::Setup;
use crate::{Config, Nested, Result};

impl Setup<'_> {
    /// Stands for everything in the run's folder.
    pub fn run_key(&self) -> Result<Fingerprint> {
        let Config { model, metrics, .. } = &self.config;
        let mut read = vec![self.data_key()?];
        for model in [model.nested()].into_iter().chain(self.baseline_spec.clone()) {
            read.push(self.files_key(&model)?);
        }
        for features in metrics.distribution.iter().flat_map(|spec| &spec.features) {
            read.push(self.features_key(features)?.unwrap_or(self.stock.unique));
        }
        self.key(json!(self.config), Fingerprint::of("").with(&read))
    }

    /// Stands for the steps that `model` takes in this run.
    pub fn sampling_key(&self, model: &Nested) -> Result<Fingerprint> {
        let Config { experiment, dataset, schedule, train, sampling, metrics, .. } = &self.config;
        let registered = self.stock.registry.get(model.name())?;
        let mut settings = json!({
            "experiment": [experiment.seed, &experiment.device],
            "model": [model.name(), registered.resolve(model.params())?],
            "schedule": [schedule, &self.placement],
            "sampling": [sampling, self.clips()],
        });
        let files = self.files_key(model)?;
        // The dataset gives a trained network only its shape.
        if self.in_context(|context| registered.inspect(model.params(), context))?.is_some() {
            return self.key(settings, files.with(&self.dataset.shape()));
        }
        (settings["dataset"], settings["train"]) = (json!(dataset), json!(train));
        self.key(settings, files.with(&(self.data_key()?, metrics.measured())))
    }

    /// Stands for the training examples, and for those that any model or metric may ask for besides.
    fn data_key(&self) -> Result<Fingerprint> {
        let place =
            (&self.config.dataset, self.config.paths.datasets().to_string_lossy().into_owned());
        let content = || Ok(self.holdout_files().and_then(|files| files.fingerprint().ok()));
        Ok(self.dataset.fingerprint().with(&*self.stock.files.get_or_make(&place, content)?))
    }

    /// Stands for what `outer` and the models in it bring from outside: files, networks and code.
    fn files_key(&self, outer: &Nested) -> Result<Fingerprint> {
        let mut key = Fingerprint::of("");
        self.stock.registry.walk(outer, &mut |model, params| {
            let network = self.in_context(|context| model.inspect(params, context))?;
            let identity = self.in_context(|context| model.identity(params, context))?;
            key = key.with(&identity.unwrap_or(self.stock.unique));
            for file in
                network.into_iter().flat_map(|network| network.files).chain(model.files(params)?)
            {
                key = key.with(&self.content_of(&file)?);
            }
            Ok(())
        })?;
        Ok(key)
    }

    /// Stands for a file, or for the files in a folder. `None` if there is neither.
    pub fn content_of(&self, path: &Path) -> Result<Option<Fingerprint>> {
        let read = || {
            let mut all = Fingerprint::of("");
            for file in files_at(path)? {
                let name = file.strip_prefix(path).at(path)?.to_string_lossy();
                all = all.with(&(name, Fingerprint::of_file(&file)?));
            }
            Ok(all)
        };
        let content = || path.exists().then(read).transpose();
        Ok(*self.stock.files.get_or_make(&path.to_string_lossy(), content)?)
    }

    fn key(&self, settings: Value, data: Fingerprint) -> Result<Fingerprint> {
        let program = self.content_of(&self.stock.program.code()?)?;
        let noise = self.config.sampling.initial_noise.as_deref().map(|path| self.content_of(path));
        Ok(data.with(&(program, &settings, noise.transpose()?)))
    }
}
