//! Encoded images: in a folder, in a zip, or out of Parquet.

mod classes;
mod decode;
pub mod parquet;
mod pixels;
mod split;
mod tiff;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageFormat};
use rayon::prelude::*;

use super::names::has_extension;
use super::range::{FEWEST_TO_TELL, nearly_black, sliver_of};
use super::zip::Zip;
use super::{Class, DatasetSpec, Example, Labels, Reader};
use crate::error::refuse_lfs_pointer;
use crate::{AtPath, Error, Fingerprint, Shared};

const MOST_FILE_BYTES: u64 = 1 << 30;
/// Photographs that cannot be decoded here, and so must be reported and not passed over.
const OTHER_PHOTOS: [&str; 9] = ["heic", "heif", "jxl", "jp2", "dng", "cr2", "cr3", "nef", "arw"];

/// The images that a spec chooses. The others are never opened.
pub struct Images {
    /// What errors call each, and its number in the store.
    files: Vec<(PathBuf, usize)>,
    store: Store,
    labels: Option<Labels>,
    /// Whether to read even grey images as three channels.
    pub colour: bool,
    /// Whether they are from a subfolder that is named for their split.
    pub is_a_split: bool,
    reading: pixels::Reading,
}

enum Store {
    Disk,
    Zip(Zip),
    Spans(Shared<u8>, Vec<Range<usize>>),
}

impl Store {
    fn read(&self, (path, number): &(PathBuf, usize), most: u64) -> io::Result<Vec<u8>> {
        match self {
            Self::Disk => {
                let mut bytes = Vec::with_capacity(most.min(1 << 16) as usize);
                File::open(path)?.take(most).read_to_end(&mut bytes).map(|_| bytes)
            }
            Self::Zip(zip) => zip.read(*number, most),
            Self::Spans(bytes, spans) => Ok(bytes[spans[*number].clone()].into()),
        }
    }
}

impl Images {
    /// `files` are relative to `folder`, and sorted.
    pub fn in_folder(
        folder: &Path,
        files: Vec<PathBuf>,
        spec: &DatasetSpec,
    ) -> Result<Self, Error> {
        Self::among(folder, files.into_iter().zip(0..).collect(), Store::Disk, spec)
    }

    pub fn in_zip(
        zip: Zip,
        files: Vec<(PathBuf, usize)>,
        spec: &DatasetSpec,
    ) -> Result<Self, Error> {
        Self::among(&zip.path.clone(), files, Store::Zip(zip), spec)
    }

    fn among(
        root: &Path,
        all: Vec<(PathBuf, usize)>,
        store: Store,
        spec: &DatasetSpec,
    ) -> Result<Self, Error> {
        let (mut files, mut lists) = (Vec::new(), Vec::new());
        for (name, number) in all {
            let file = (root.join(name), number);
            if file.0.ends_with(classes::LIST) {
                lists.push(file);
            } else if is_image(&file, &store).at(&file.0)? {
                files.push(file);
            }
        }
        if files.is_empty() {
            let cause = match store {
                Store::Zip(_) => "it holds no images: unpack any other kind of dataset first",
                _ => {
                    "it holds no images, Parquet files, IDX files or CIFAR batches of this split; give any other file itself"
                }
            };
            return Err(Error::file(root, cause));
        }
        let paths = files.iter().map(|(path, _)| path.as_path());
        let (root, is_a_split) =
            split::folder_of(root, paths, &spec.split, matches!(store, Store::Zip(_)))?;
        files.retain(|(file, _)| !is_a_split || file.starts_with(&root));
        let labels = classes::of(&root, &mut files, &lists, &store, spec.literal)?;
        let chosen = spec.choose(files.len(), labels.as_ref())?;
        let files = chosen.iter().map(|&index| std::mem::take(&mut files[index])).collect();
        Ok(Self {
            files,
            store,
            labels: labels.map(|labels| labels.pick(&chosen)),
            colour: false,
            is_a_split,
            reading: pixels::Reading::of(spec),
        })
    }

    pub fn class_name(&self, class: &Class) -> Option<String> {
        let labels = self.labels.as_ref()?;
        labels.names.get(class.label_among(labels)? as usize).cloned()
    }

    /// Stands for the images, together with the content of the files that it lists.
    pub fn identity(&self) -> (Fingerprint, Vec<&PathBuf>) {
        let kind = Fingerprint::of("images").with(&(&self.labels, self.colour));
        match &self.store {
            Store::Zip(zip) => {
                (kind.with(&Vec::from_iter(self.files.iter().map(|file| file.1))), vec![&zip.path])
            }
            _ => (kind, self.files.iter().map(|file| &file.0).collect()),
        }
    }

    /// One colour image makes the whole dataset colour.
    pub fn open(self, spec: &DatasetSpec) -> Result<Self, Error> {
        if spec.value_range.is_none() && !spec.literal {
            self.check_brightness()?;
            self.check_ink()?;
        }
        let has_colour = |file| {
            self.store.read(file, MOST_FILE_BYTES).is_ok_and(|bytes| decode::has_colour(&bytes))
        };
        Ok(Self { colour: self.colour || self.files.par_iter().any(has_colour), ..self })
    }

    /// Ordinary images pass at the first of them.
    fn check_brightness(&self) -> Result<(), Error> {
        let (mut values, mut brightest) = (0, (0, 0, 0));
        for index in 0..self.files.len() {
            let image = self.decode(index)?;
            let (own, white) = self.reading.brightest(&image);
            if own > sliver_of(white) {
                return Ok(());
            }
            values += image.width() as usize * image.height() as usize;
            brightest = brightest.max((own, white, index));
        }
        match brightest {
            (own @ 1.., white, index) if values >= FEWEST_TO_TELL => {
                let cause =
                    format!("no image is brighter than this one, and {}", nearly_black(own, white));
                Err(Error::file(self.path(index), cause))
            }
            _ => Ok(()),
        }
    }

    /// White ink on a clear ground vanishes on white.
    fn check_ink(&self) -> Result<(), Error> {
        for index in 0..self.files.len() {
            let image = self.decode(index)?;
            if !image.has_alpha()
                || self.reading.example(image, true).bytes.iter().any(|&pixel| pixel < 255)
            {
                return Ok(());
            }
        }
        let cause = "on white it is blank, and so is every other image: save them on another \
                     ground, or set dataset.literal=true to drop their alpha";
        Err(Error::file(self.path(0), cause))
    }

    fn decode(&self, index: usize) -> Result<DynamicImage, Error> {
        let path = self.path(index);
        let bytes = self.store.read(&self.files[index], MOST_FILE_BYTES).at(path)?;
        if bytes.len() as u64 == MOST_FILE_BYTES {
            return Err(Error::file(path, "an image file is under 1 GB"));
        }
        refuse_lfs_pointer(&bytes, path)?;
        decode::decode(&bytes).at(path)
    }
}

pub fn has_magic(start: &[u8]) -> bool {
    decode::kind_of(start).is_some()
}

/// A file that is named as an image counts even if it is corrupt, so that it is reported.
fn is_image(file: &(PathBuf, usize), store: &Store) -> io::Result<bool> {
    // A folder's icon is no example.
    let is_named = ImageFormat::from_path(&file.0).is_ok_and(|format| format != ImageFormat::Ico);
    Ok(is_named || has_extension(&file.0, &OTHER_PHOTOS) || has_magic(&store.read(file, 16)?))
}

impl Reader for Images {
    fn len(&self) -> usize {
        self.files.len()
    }

    fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    fn path(&self, index: usize) -> &Path {
        &self.files[index].0
    }

    fn read(&self, index: usize) -> Result<Example, Error> {
        Ok(self.reading.example(self.decode(index)?, self.colour))
    }
}
