//! Keys for finished work. Work is reused only if its program, settings, data and files are the same.

use std::path::Path;

use serde_json::{Value, json};
use tweedie_data::{AtPath, Fingerprint};
use walkdir::WalkDir;

use crate::config::Model;
use crate::setup::Setup;
use crate::{Config, Result};

impl Setup<'_> {
    /// Stands for everything in the run's folder.
    pub fn run_key(&self) -> Result<Fingerprint> {
        let Config { model, metrics, .. } = &self.config;
        let mut read = vec![self.data_key()?];
        for model in [model.clone()].into_iter().chain(metrics.baseline()) {
            read.push(self.networks_key(&model)?);
        }
        for features in metrics.distribution.iter().flat_map(|spec| &spec.features) {
            read.extend(self.features_key(features)?);
        }
        self.key(json!(self.config), Fingerprint::of("").with(&read))
    }

    /// Stands for the steps that `model` takes in this run.
    pub fn sampling_key(&self, model: &Model) -> Result<Fingerprint> {
        let Config { experiment, dataset, schedule, train, sampling, metrics, .. } = &self.config;
        let registered = self.stock.registry.get(&model.name)?;
        let mut settings = json!({
            "experiment": [experiment.seed, &experiment.device],
            "model": [&model.name, registered.resolve(&model.params)?],
            "schedule": [schedule, &self.placement],
            "sampling": [sampling, self.clips()],
        });
        let networks = self.networks_key(model)?;
        // The dataset gives a trained network only its shape.
        if self.in_context(|context| registered.inspect(&model.params, context))?.is_some() {
            return self.key(settings, networks.with(&self.dataset.shape()));
        }
        (settings["dataset"], settings["train"]) = (json!(dataset), json!(train));
        self.key(settings, networks.with(&(self.data_key()?, metrics.measured())))
    }

    /// Stands for the training examples, and for those that any model or metric may ask for besides.
    fn data_key(&self) -> Result<Fingerprint> {
        let place =
            (&self.config.dataset, self.config.paths.datasets().to_string_lossy().into_owned());
        let content = || Ok(self.holdout_files().and_then(|files| files.fingerprint().ok()));
        Ok(self.dataset.fingerprint().with(&*self.stock.files.get_or_make(&place, content)?))
    }

    /// Stands for the files of every trained network in `model`, wherever they were found.
    fn networks_key(&self, Model { name, params }: &Model) -> Result<Fingerprint> {
        let mut key = Fingerprint::of("");
        self.stock.registry.walk(name, params, &mut |model, params| {
            let network = self.in_context(|context| model.inspect(params, context))?;
            for file in network.into_iter().flat_map(|network| network.files) {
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
            for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
                let entry = entry.at(path)?;
                if entry.file_type().is_file() {
                    let name = entry.path().strip_prefix(path).at(path)?.to_string_lossy();
                    all = all.with(&(name, Fingerprint::of_file(entry.path())?));
                }
            }
            Ok(all)
        };
        let content = || path.exists().then(read).transpose();
        Ok(*self.stock.files.get_or_make(&path.to_string_lossy(), content)?)
    }

    fn key(&self, mut settings: Value, data: Fingerprint) -> Result<Fingerprint> {
        let program = self.content_of(&std::env::current_exe().at("this program")?)?;
        let key = data.with(&(program, &settings));
        // Loading has read the dataset's own files, and `data` stands for them.
        settings.pointer_mut("/dataset/path").map(Value::take);
        let mut paths = paths_in(&settings, false).into_iter();
        paths.try_fold(key, |key, path| Ok(key.with(&self.content_of(Path::new(path))?)))
    }
}

/// The text under every key that names a file.
fn paths_in(settings: &Value, is_path: bool) -> Vec<&str> {
    let names_a_file = |key: &str| key.ends_with("path") || key == "initial_noise";
    match settings {
        Value::String(text) if is_path => vec![text],
        Value::Array(items) => items.iter().flat_map(|item| paths_in(item, is_path)).collect(),
        Value::Object(entries) => {
            entries.iter().flat_map(|(key, entry)| paths_in(entry, names_a_file(key))).collect()
        }
        _ => Vec::new(),
    }
}
