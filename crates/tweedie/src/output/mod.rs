//! The files that the commands write.

mod folder;
pub mod npy;
mod recorder;

use std::path::Path;

use tweedie_data::AtPath;
use tweedie_eval::{Listing, Picture};

pub use self::folder::{
    FORMAT_VERSION, RunFolder, config_text, describe_run, file_name, key_of, parent_of,
    write_config,
};
pub use self::recorder::Recorder;
use crate::Result;

/// Writes a file inside a folder that is not yet published, so it need not appear at once.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    Ok(std::fs::write(path, bytes).at(path)?)
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value).at(path)? + "\n")
}

pub fn create_folder(path: &Path) -> Result<()> {
    Ok(std::fs::create_dir_all(path).at(path)?)
}

pub fn write_picture(path: &Path, picture: Result<Picture, tweedie_eval::Error>) -> Result<()> {
    write(path, picture.and_then(|picture| picture.to_png()).at(path)?)
}

/// Writes `summary.txt`, and returns its text.
pub fn write_summary(tables: &[Listing], folder: &Path) -> Result<String> {
    let summary: String = tables.iter().map(|table| format!("{table}\n")).collect();
    write(&folder.join("summary.txt"), &summary).map(|()| summary)
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(serde_json::from_slice(&std::fs::read(path).at(path)?).at(path)?)
}
