//! Tells what kind of dataset a path holds.

use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::array::{Array, Arrays};
use super::images::ImageFolder;
use super::{DatasetSpec, Labels, Reader, cifar, idx, npy};
use crate::{AtPath, Error, Fingerprint, Shared};

/// A dataset that has been found but not yet read.
pub enum Source {
    Npy(PathBuf),
    Idx {
        images: PathBuf,
        labels: Option<PathBuf>,
    },
    Cifar(Vec<PathBuf>),
    Images(ImageFolder),
    /// The bytes of two IDX files, images and labels, that are built into the program.
    Shipped(&'static [u8], &'static [u8]),
    Points {
        width: usize,
        values: Vec<f32>,
        labels: Vec<u32>,
    },
}

impl Source {
    /// The source at `path`, and what is left of `spec` to apply to it.
    pub fn at(path: &Path, spec: &DatasetSpec) -> Result<(Self, DatasetSpec), Error> {
        if !path.metadata().at(path)?.is_dir() {
            return Ok((Self::file(path)?, spec.clone()));
        }
        if let Some(source) = Self::archives_in(path, &spec.split)? {
            return Ok((source, spec.clone()));
        }
        let folder = match path.join(&spec.split) {
            split if split.is_dir() => split,
            _ if spec.split == "train" || path.ends_with(&spec.split) => path.into(),
            _ => return Err(Error::file(path, format!("it has no `{}` split", spec.split))),
        };
        Self::images(&folder, spec, false)
    }

    /// Only the chosen files are listed, so that the others are never opened.
    pub fn images(
        folder: &Path,
        spec: &DatasetSpec,
        colour: bool,
    ) -> Result<(Self, DatasetSpec), Error> {
        Ok((Self::Images(ImageFolder::list(folder, spec, colour)?), spec.keeping_all()))
    }

    /// The IDX files or CIFAR batches of `split`, if `folder` holds them under their usual names.
    pub fn archives_in(folder: &Path, split: &str) -> Result<Option<Self>, Error> {
        let entries = folder.read_dir().at(folder)?.map(|entry| Ok(entry.at(folder)?.path()));
        let mut files = entries.collect::<Result<Vec<_>, Error>>()?;
        files.sort();
        if let Some(images) = idx::images_among(&files, split) {
            return Ok(Some(Self::Idx { labels: idx::labels_beside(&images), images }));
        }
        Ok(cifar::batches_among(&files, split)?.map(Self::Cifar))
    }

    /// Goes by the first bytes, since names often lie.
    fn file(path: &Path) -> Result<Self, Error> {
        let mut start = Vec::new();
        std::fs::File::open(path).at(path)?.take(8).read_to_end(&mut start).at(path)?;
        if start.starts_with(npy::MAGIC) {
            Ok(Self::Npy(path.into()))
        } else if cifar::is_batch(path) {
            Ok(Self::Cifar(vec![path.into()]))
        } else if idx::may_start_with(&start) {
            Ok(Self::Idx { images: path.into(), labels: idx::labels_beside(path) })
        } else {
            Err(Error::file(path, "it is not a .npy file, an IDX file, a CIFAR batch or a folder"))
        }
    }

    /// Reads every byte, so that a file changed in place is never mistaken for its old self.
    pub fn fingerprint(&self) -> Result<Fingerprint, Error> {
        let (kind, files): (_, Vec<&PathBuf>) = match self {
            Self::Npy(path) => (Fingerprint::of("npy"), vec![path]),
            Self::Idx { images, labels } => {
                (Fingerprint::of("idx"), [images].into_iter().chain(labels).collect())
            }
            Self::Cifar(batches) => (Fingerprint::of("cifar"), batches.iter().collect()),
            Self::Images(ImageFolder { files, labels, colour }) => {
                (Fingerprint::of("images").with(&(labels, colour)), files.iter().collect())
            }
            Self::Shipped(images, labels) => (Fingerprint::of(images).with(labels), Vec::new()),
            Self::Points { values, .. } => {
                (Fingerprint::of(bytemuck::cast_slice(values)), Vec::new())
            }
        };
        let files = files.into_par_iter().map(|path| Fingerprint::of_file(path));
        Ok(kind.with(&files.collect::<Result<Vec<_>, _>>()?))
    }

    pub fn open(self, spec: &DatasetSpec) -> Result<Box<dyn Reader>, Error> {
        let open_idx = |path: &Path| idx::parse(Shared::map(path)?, path);
        let numbered = |of_example| Some(Labels { of_example, names: Vec::new() });
        let (arrays, labels) = match self {
            Self::Images(folder) => return Ok(Box::new(folder.open(spec)?)),
            Self::Npy(path) => (vec![npy::open(&path)?], None),
            Self::Idx { images, labels } => {
                let images = open_idx(&images)?;
                let labels = labels.map(|path| open_idx(&path)?.into_labels(images.len()));
                (vec![images], labels.transpose()?.and_then(numbered))
            }
            Self::Cifar(batches) => cifar::open(&batches)?,
            Self::Shipped(images, labels) => {
                let parse = |bytes| idx::parse(Shared::new(bytes), Path::new(&spec.name));
                let images = parse(images)?;
                let labels = parse(labels)?.into_labels(images.len())?;
                (vec![images], numbered(labels))
            }
            Self::Points { width, values, labels } => {
                (vec![Array::of_points(&values, width, Path::new(&spec.name))?], numbered(labels))
            }
        };
        Ok(Box::new(Arrays::new(arrays, labels, spec.value_range)?))
    }
}
