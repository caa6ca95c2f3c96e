//! A run's folder, which is hidden until it is complete.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use tweedie_data::{AtPath, Fingerprint, Staging, staging_folder};

use super::{read_json, write, write_json};
use crate::{Config, Result};

/// The version of the layout of a run folder, and of what its config means. `config/migrate.rs` reads older ones.
pub const FORMAT_VERSION: u64 = 2;

pub struct RunFolder {
    staging: Staging,
    wanted: PathBuf,
}

impl RunFolder {
    /// A run that can be resumed is found again by its `key`.
    pub fn create(config: &Config, key: Option<Fingerprint>) -> Result<Self> {
        let experiment = &config.experiment;
        let mut name = file_name(experiment.run_name.as_deref().unwrap_or(&config.model.name));
        if experiment.append_timestamp {
            name = format!("{name}_{}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S"));
        }
        let wanted = parent_of(config).join(name);
        let folder = Self { staging: staging_folder(&config.paths.runs())?, wanted };
        describe_run(config, key, folder.path())?;
        Ok(folder)
    }

    /// Where to write for now.
    pub fn path(&self) -> &Path {
        self.staging.path()
    }

    /// Gives the folder its name, with a suffix if that is taken.
    pub fn publish(self) -> Result<PathBuf> {
        super::create_folder(self.wanted.parent().unwrap_or(&self.wanted))?;
        let mut path = self.wanted.clone();
        for copy in 2.. {
            // Renaming never replaces a folder that holds anything, so two runs cannot collide.
            match std::fs::rename(self.path(), &path) {
                Err(error) if path.exists() && error.kind() != ErrorKind::NotFound => {
                    path = format!("{}_{copy}", self.wanted.display()).into();
                }
                result => {
                    result.at(&path)?;
                    break;
                }
            }
        }
        Ok(path)
    }
}

/// The folder that groups the runs of the config's `experiment.name`.
pub fn parent_of(config: &Config) -> PathBuf {
    config.paths.runs().join(file_name(&config.experiment.name))
}

/// The key that [`describe_run`] wrote, if `folder` has one.
pub fn key_of(folder: &Path) -> Option<String> {
    let manifest: serde_json::Value = read_json(&folder.join("manifest.json")).ok()?;
    manifest["key"].as_str().map(String::from)
}

/// Writes what is needed to repeat a run.
pub fn describe_run(config: &Config, key: Option<Fingerprint>, folder: &Path) -> Result<()> {
    write_config(config, folder)?;
    let manifest = serde_json::json!({
        "format_version": FORMAT_VERSION,
        "tweedie_version": env!("CARGO_PKG_VERSION"),
        "commit": option_env!("TWEEDIE_COMMIT"),
        "started": jiff::Timestamp::now().to_string(),
        "key": key.map(|key| key.to_string()),
    });
    write_json(&folder.join("manifest.json"), &manifest)
}

pub fn write_config(config: &Config, folder: &Path) -> Result<()> {
    write(&folder.join("config.yaml"), config_text(config)?)
}

pub fn config_text(config: &Config) -> Result<String> {
    Ok(serde_saphyr::to_string(config).at("config.yaml")?)
}

/// Keeps a user's name from leaving the folder, hiding, or being refused by a file system.
pub fn file_name(name: &str) -> String {
    let allowed = |c: char| if c.is_control() || r#"/\:*?"<>|"#.contains(c) { '_' } else { c };
    let name: String = name[..name.floor_char_boundary(200)].chars().map(allowed).collect();
    if name.is_empty() || name.starts_with('.') { format!("_{name}") } else { name }
}
