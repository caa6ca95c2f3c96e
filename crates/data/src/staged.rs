//! Files and folders that appear whole or not at all.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use tempfile::{Builder, TempDir};

use crate::{AtPath, Error};

const PREFIX: &str = ".partial-";

/// Writes a hidden file beside `path`, and renames it to `path` once `write` has succeeded.
pub fn write_whole<T, E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, E>,
) -> Result<T, E> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).at(folder)?;
    // Unlike a temporary file's, these permissions are the ones that the user's files get.
    let staged = Builder::new().prefix(PREFIX).make_in(folder, |path| File::create_new(path));
    let mut writer = BufWriter::with_capacity(1 << 16, staged.at(path)?);
    let result = write(&mut writer)?;
    writer.into_inner().at(path)?.persist(path).at(path)?;
    Ok(result)
}

/// A hidden folder inside `parent`, which is deleted when dropped unless it has been renamed.
pub fn staging_folder(parent: &Path) -> Result<TempDir, Error> {
    fs::create_dir_all(parent).at(parent)?;
    Builder::new().prefix(PREFIX).tempdir_in(parent).at(parent)
}

/// Gives a finished folder its name, unless another program has just put the same one there.
pub fn publish_folder(staged: &Path, path: &Path) -> Result<(), Error> {
    fs::rename(staged, path)
        .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
        .at(path)
}
