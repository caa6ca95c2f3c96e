use std::fs::File;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::Mmap;

use crate::error::refuse_lfs_pointer;
use crate::{AtPath, Error};

/// Read-only values, in memory or mapped from a file, that are cheap to clone.
#[derive(Clone)]
pub struct Shared<T> {
    owner: Arc<dyn AsRef<[T]> + Send + Sync>,
    len: usize,
}

impl<T> Shared<T> {
    /// Shares the values that `owner` holds.
    pub fn new(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        Self { len: owner.as_ref().len(), owner: Arc::new(owner) }
    }

    pub(crate) fn truncated(self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self }
    }
}

impl Shared<u8> {
    /// Maps a whole file into memory. A Git LFS pointer is refused.
    pub fn map(path: &Path) -> Result<Self, Error> {
        let bytes = File::open(path).and_then(|file| Self::map_file(&file)).at(path)?;
        refuse_lfs_pointer(&bytes, path).map(|()| bytes)
    }

    #[allow(unsafe_code)]
    pub(crate) fn map_file(file: &File) -> std::io::Result<Self> {
        // SAFETY: the file must not change while it is mapped. A sound cache entry is never
        // written to or replaced, and a user's file is mapped only while it is being read.
        Ok(Self::new(unsafe { Mmap::map(file) }?))
    }

    /// The same bytes as values of another type, if their length and alignment allow it.
    pub fn cast<T: Pod>(self) -> Option<Shared<T>> {
        struct Cast(Shared<u8>);
        impl<T: Pod> AsRef<[T]> for Cast {
            fn as_ref(&self) -> &[T] {
                bytemuck::cast_slice(&self.0)
            }
        }
        bytemuck::try_cast_slice::<u8, T>(&self).is_ok().then(|| Shared::new(Cast(self)))
    }
}

impl<T> Deref for Shared<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &(*self.owner).as_ref()[..self.len]
    }
}

impl<T> AsRef<[T]> for Shared<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> std::fmt::Debug for Shared<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "[{}; {}]", std::any::type_name::<T>(), self.len)
    }
}
