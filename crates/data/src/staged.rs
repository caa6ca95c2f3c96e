//! Files and folders that appear whole or not at all.
//!
//! Each is locked while it is being made. So one that can be locked was left by a program that was
//! killed, and the next program to stage something beside it deletes it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::LazyLock;

use tempfile::{Builder, TempDir};

use crate::{AtPath, Error, Fingerprint};

/// It stands for this machine too, since on some cluster file systems no other sees its locks.
static PREFIX: LazyLock<String> = LazyLock::new(|| {
    let machine = Fingerprint::of(fs::read("/proc/sys/kernel/hostname").unwrap_or_default());
    format!(".partial-tweedie-{:.6}-", machine.to_string())
});

/// Writes a hidden file beside `path`, and renames it to `path` once `write` has succeeded.
pub fn write_whole<T, E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, E>,
) -> Result<T, E> {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref());
    // Unlike a temporary file's, these permissions are the ones that the user's files get.
    let make = || Builder::new().prefix(&*PREFIX).make_in(folder, |path| File::create_new(path));
    let (staged, _lock) = stage(folder, make).at(path)?;
    let mut writer = BufWriter::with_capacity(1 << 16, staged);
    let result = write(&mut writer)?;
    writer.into_inner().map_err(|error| error.into_error()).at(path)?.persist(path).at(path)?;
    Ok(result)
}

/// A hidden folder, which is deleted when dropped unless it has been renamed.
pub struct Staging {
    folder: TempDir,
    _lock: Option<File>,
}

impl Staging {
    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A [`Staging`] inside `parent`.
pub fn staging_folder(parent: &Path) -> Result<Staging, Error> {
    let (folder, _lock) =
        stage(parent, || Builder::new().prefix(&*PREFIX).tempdir_in(parent)).at(parent)?;
    Ok(Staging { folder, _lock })
}

/// Gives a finished folder its name, unless another program has just put the same one there.
pub fn publish_folder(staged: &Path, path: &Path) -> Result<(), Error> {
    fs::rename(staged, path)
        .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
        .at(path)
}

/// Where there are no locks, as for folders on Windows, nothing is locked and nothing is deleted.
fn stage<T: AsRef<Path>>(
    folder: &Path,
    make: impl Fn() -> io::Result<T>,
) -> io::Result<(T, Option<File>)> {
    fs::create_dir_all(folder)?;
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && let Some(_lock) = open(&entry.path()).filter(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
    loop {
        let staged = make()?;
        let lock = open(staged.as_ref()).filter(|file| file.lock().is_ok());
        // Another program may have taken it for a leftover before it was locked.
        if staged.as_ref().exists() {
            return Ok((staged, lock));
        }
    }
}

/// A lock on Windows would bar this program's own writes.
fn open(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|_| cfg!(unix))
}
