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
        self.key(json!(self.config), self.dataset.fingerprint())
    }

    /// Stands for the steps that `model` takes in this run.
    pub fn sampling_key(&self, model: &Model) -> Result<Fingerprint> {
        let Config { experiment, dataset, schedule, train, sampling, .. } = &self.config;
        let params = self.stock.registry.get(&model.name)?.resolve(&model.params)?;
        let mut settings = json!({
            "experiment": [experiment.seed, &experiment.device],
            "model": [&model.name, params],
            "schedule": schedule,
            "sampling": sampling,
        });
        if model.ignores_the_data() {
            let kind = Fingerprint::of("").with(&(self.dataset.shape(), self.dataset.is_pixels()));
            return self.key(settings, kind);
        }
        (settings["dataset"], settings["train"]) = (json!(dataset), json!(train));
        self.key(settings, self.dataset.fingerprint())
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
    let names_a_file =
        |key: &str| key.ends_with("path") || ["initial_noise", "features"].contains(&key);
    match settings {
        Value::String(text) if is_path => vec![text],
        Value::Array(items) => items.iter().flat_map(|item| paths_in(item, is_path)).collect(),
        Value::Object(entries) => {
            entries.iter().flat_map(|(key, entry)| paths_in(entry, names_a_file(key))).collect()
        }
        _ => Vec::new(),
    }
}
