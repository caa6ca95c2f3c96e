//! The folder of an experiment that may take several commands, or several machines, to finish.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tweedie_data::{AtPath, Fingerprint, Staging, lock, publish_folder, staging_folder};
use walkdir::WalkDir;

use crate::output::{RunFolder, create_folder, key_of, parent_of};
use crate::run::Tapes;
use crate::{Config, Result};

/// Holds work in progress, and is deleted when every run has finished.
const UNFINISHED: &str = "unfinished";

pub struct Home {
    pub path: PathBuf,
    /// Whether this command made it.
    pub is_new: bool,
    /// Other experiments of the same name, which may have some of the same runs.
    neighbours: Vec<PathBuf>,
}

impl Home {
    /// Whether shards may have left something for the config to merge. It reads no data.
    pub fn may_be_waiting(config: &Config) -> bool {
        siblings(config).iter().any(|folder| folder.join(UNFINISHED).exists())
    }

    /// The latest folder for `key`. A single run's counts only until it is finished.
    pub fn find(config: &Config, key: Fingerprint) -> Option<Self> {
        let (key, mut neighbours) = (key.to_string(), siblings(config));
        let own = neighbours.iter().rposition(|folder| {
            key_of(folder).as_ref() == Some(&key)
                && (config.is_sweep() || folder.join(UNFINISHED).exists())
        })?;
        Some(Self { path: neighbours.remove(own), is_new: false, neighbours })
    }

    /// A new folder, unless there is one to `resume`.
    pub fn open(config: &Config, key: Fingerprint, resume: bool) -> Result<Self> {
        // Shards that start together must all come to the same folder.
        let _lock = lock(&config.paths.runs())?;
        if let Some(found) = Self::find(config, key).filter(|_| resume) {
            return Ok(found);
        }
        let neighbours = if resume { siblings(config) } else { Vec::new() };
        let folder = RunFolder::create(config, Some(key))?;
        create_folder(&folder.path().join(UNFINISHED))?;
        Ok(Self { path: folder.publish()?, is_new: true, neighbours })
    }

    /// Waits for any other command that is finishing this experiment.
    pub fn lock(&self) -> Result<Option<File>> {
        Ok(lock(&self.path)?)
    }

    pub fn tapes(&self) -> Tapes {
        Tapes(self.path.join(UNFINISHED))
    }

    pub fn staging(&self) -> Result<Staging> {
        Ok(staging_folder(&self.path.join(UNFINISHED))?)
    }

    /// Where the run called `folder` is once it has finished.
    pub fn run(&self, folder: &str) -> PathBuf {
        self.path.join("runs").join(folder)
    }

    /// Whether the run is finished, here or in the latest neighbour, from which it is now copied.
    pub fn has(&self, folder: &str, key: Fingerprint) -> Result<bool> {
        let key = Some(key.to_string());
        if self.run(folder).exists() {
            return Ok(true);
        }
        let mut others = self.neighbours.iter().rev().map(|other| other.join("runs").join(folder));
        let Some(other) = others.find(|other| key_of(other) == key) else { return Ok(false) };
        let staging = self.staging()?;
        for entry in WalkDir::new(&other).min_depth(1) {
            let entry = entry.at(&other)?;
            let copy = staging.path().join(entry.path().strip_prefix(&other).at(&other)?);
            let is_folder = entry.file_type().is_dir();
            if is_folder { fs::create_dir(&copy) } else { fs::copy(entry.path(), &copy).map(drop) }
                .at(&copy)?;
        }
        self.add_run(folder, &staging).map(|()| true)
    }

    pub fn add_run(&self, folder: &str, staging: &Staging) -> Result<()> {
        create_folder(&self.path.join("runs"))?;
        Ok(publish_folder(staging.path(), &self.run(folder))?)
    }

    /// Moves all that is in `staging` to the top of the folder, in place of earlier versions.
    pub fn add_files(&self, staging: &Path) -> Result<()> {
        move_files(staging, &self.path)
    }

    pub fn mark_finished(&self) -> Result<()> {
        let path = self.path.join(UNFINISHED);
        Ok(fs::remove_dir_all(&path).at(&path)?)
    }

    /// Removes a folder that this command made, and in which nothing has come of it.
    pub fn abandon(&self) {
        if self.is_new && !self.path.join("runs").exists() {
            let _ = fs::remove_dir_all(&self.path);
            let _ = self.path.parent().map(fs::remove_dir);
        }
    }
}

/// A folder that is there already is merged into, since the user may have put files of their own in it.
fn move_files(from: &Path, to: &Path) -> Result<()> {
    for entry in Vec::from_iter(from.read_dir().at(from)?) {
        let entry = entry.at(from)?;
        let path = to.join(entry.file_name());
        if path.is_dir() {
            move_files(&entry.path(), &path)?;
        } else {
            fs::rename(entry.path(), &path).at(&path)?;
        }
    }
    Ok(())
}

/// In order of name, and so of time.
fn siblings(config: &Config) -> Vec<PathBuf> {
    let entries = parent_of(config).read_dir().into_iter().flatten().flatten();
    let mut folders = Vec::from_iter(entries.map(|entry| entry.path()));
    folders.sort();
    folders
}
