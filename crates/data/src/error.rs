use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Data that cannot be read or stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("dataset.{key}: {cause}")]
    Setting { key: &'static str, cause: String },
    #[error("{name} is not in {}: {advice}", folder.display())]
    Missing { name: &'static str, folder: PathBuf, advice: String },
    #[error("cannot download {url}: {cause}")]
    Download { url: String, cause: String },
    #[error("cannot download {url}: the server answered with HTTP status {status}")]
    Refused { url: String, status: u16 },
    #[error("{values} values do not make one or more whole examples of shape {shape:?}")]
    Shape { values: usize, shape: Vec<usize> },
    #[error("{labels} labels do not match {examples} examples")]
    Labels { labels: usize, examples: usize },
    #[error("example {example} holds NaN or infinity")]
    NotFinite { example: usize },
}

impl Error {
    /// Something wrong with the file or folder at `path`.
    pub fn file(path: impl AsRef<Path>, cause: impl Display) -> Self {
        Self::File { path: path.as_ref().into(), cause: cause.to_string() }
    }
}

/// Names the file that an error is about.
pub trait AtPath<T> {
    /// Turns any error into [`Error::File`].
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T, E: Display> AtPath<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|cause| Error::file(path, cause))
    }
}

/// Git leaves a few lines of text in place of a large file that it has not fetched.
pub(crate) fn refuse_lfs_pointer(start: &[u8], path: &Path) -> Result<(), Error> {
    if start.starts_with(b"version https://git-lfs") {
        return Err(Error::file(path, "it is only a Git LFS pointer: run `git lfs pull`"));
    }
    Ok(())
}
