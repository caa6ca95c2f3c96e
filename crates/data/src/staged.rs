//! Files and folders that appear whole or not at all.
//!
//! Each is locked while it is being made. So one that can be locked was left by a program that was
//! killed, and the next program to stage something beside it deletes it.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::{AtPath, Error, Fingerprint};

/// It stands for this machine too, since on some cluster file systems no other sees its locks.
static PREFIX: LazyLock<String> = LazyLock::new(|| {
    let machine = Fingerprint::of(fs::read("/proc/sys/kernel/hostname").unwrap_or_default());
    format!(".partial-tweedie-{:.6}-", machine.to_string())
});

/// It stands for this program too, since on some file systems a lock never bars the program that holds it.
static OWN_PREFIX: LazyLock<String> =
    LazyLock::new(|| format!("{}{:06x}-", *PREFIX, RandomState::new().hash_one(()) >> 40));

/// What is locked in a hidden folder. NFS locks only what is open for writing, which no folder can be.
const LOCK: &str = "lock";

/// Writes a hidden file beside `path`, and renames it to `path` once `write` has succeeded.
pub fn write_whole<T, E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, E>,
) -> Result<T, E> {
    let (result, staged, _lock) = write_beside(path, write)?;
    staged.persist(path).at(path)?;
    Ok(result)
}

/// Like [`write_whole`], but keeps a file that another program has put there meanwhile. On NFS, replacing
/// it would kill a program on another machine that has it mapped.
pub(crate) fn write_once<E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let ((), staged, _lock) = write_beside(path, write)?;
    match staged.persist_noclobber(path) {
        // Some file systems can only rename.
        Err(refused) if !path.exists() => Ok(refused.file.persist(path).map(drop).at(path)?),
        _ => Ok(()),
    }
}

fn write_beside<T, E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, E>,
) -> Result<(T, NamedTempFile, Option<File>), E> {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref());
    // Unlike a temporary file's, these permissions are the ones that the user's files get.
    let make =
        || Builder::new().prefix(&*OWN_PREFIX).make_in(folder, |path| File::create_new(path));
    let (staged, lock) = stage(folder, make).at(path)?;
    let mut writer = BufWriter::with_capacity(1 << 16, staged);
    let result = write(&mut writer)?;
    Ok((result, writer.into_inner().map_err(|error| error.into_error()).at(path)?, lock))
}

/// A hidden folder, which is deleted when dropped unless it has been renamed.
pub struct Staging {
    path: PathBuf,
    // Dropped first, since NFS cannot delete a folder that holds an open file.
    _lock: Option<File>,
    _around: TempDir,
}

impl Staging {
    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A [`Staging`] under `parent`.
pub fn staging_folder(parent: &Path) -> Result<Staging, Error> {
    let (_around, _lock) =
        stage(parent, || Builder::new().prefix(&*OWN_PREFIX).tempdir_in(parent)).at(parent)?;
    let path = _around.path().join("content");
    fs::create_dir(&path).at(parent)?;
    Ok(Staging { path, _lock, _around })
}

/// Gives a finished folder its name, unless another program has just put the same one there.
pub fn publish_folder(staged: &Path, path: &Path) -> Result<(), Error> {
    fs::rename(staged, path)
        .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
        .at(path)
}

/// Whether files can be made in `folder`, which is created if need be.
pub fn is_writable(folder: &Path) -> bool {
    fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).is_ok()
}

/// Waits for any other program that has locked `folder`, and holds it until the result is dropped.
/// A file system without locks, such as Lustre, makes nobody wait.
pub fn lock(folder: &Path) -> Result<Option<File>, Error> {
    let path = folder.join(".lock");
    let file = fs::create_dir_all(folder).and_then(|()| File::create(&path)).at(&path)?;
    Ok(file.lock().is_ok().then_some(file))
}

/// Where there are no locks, nothing is locked and nothing is deleted.
fn stage<T: AsRef<Path>>(
    folder: &Path,
    make: impl Fn() -> io::Result<T>,
) -> io::Result<(T, Option<File>)> {
    fs::create_dir_all(folder)?;
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let starts_with =
            |prefix: &str| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes());
        if starts_with(&PREFIX)
            && !starts_with(&OWN_PREFIX)
            && let Some(_lock) = lockable(&entry.path()).filter(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
    loop {
        let staged = make()?;
        let lock = lockable(staged.as_ref()).filter(|file| file.lock().is_ok());
        // Another program may have taken it for a leftover before it was locked.
        if staged.as_ref().exists() {
            return Ok((staged, lock));
        }
    }
}

/// A lock on Windows would bar this program's own writes.
fn lockable(path: &Path) -> Option<File> {
    let open = || match path.is_dir() {
        true => File::create(path.join(LOCK)),
        false => File::options().write(true).open(path),
    };
    cfg!(unix).then(open)?.ok()
}
