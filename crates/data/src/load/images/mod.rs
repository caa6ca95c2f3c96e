//! Encoded images: in a folder, in a zip, or out of Parquet.

mod decode;
pub mod parquet;
mod split;
mod tiff;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use image::ImageFormat;
use rayon::prelude::*;

use self::split::top_folder;
use super::names::has_extension;
use super::zip::Zip;
use super::{Class, DatasetSpec, Example, Labels, Reader};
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
        let mut files = Vec::new();
        for (name, number) in all {
            let file = (root.join(name), number);
            if is_image(&file, &store).at(&file.0)? {
                files.push(file);
            }
        }
        if files.is_empty() {
            let cause = "it holds no images, Parquet files, IDX files or CIFAR batches; give any other file itself";
            return Err(Error::file(root, cause));
        }
        let paths = files.iter().map(|(path, _)| path.as_path());
        let (root, is_a_split) =
            split::folder_of(root, paths, &spec.split, matches!(store, Store::Zip(_)))?;
        files.retain(|(file, _)| !is_a_split || file.starts_with(&root));
        let labels = class_folders(&root, &files);
        let chosen = spec.choose(files.len(), labels.as_ref())?;
        let files = chosen.iter().map(|&index| std::mem::take(&mut files[index])).collect();
        Ok(Self {
            files,
            store,
            labels: labels.map(|labels| labels.pick(&chosen)),
            colour: false,
            is_a_split,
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
        if spec.value_range.is_some() {
            let cause = "it applies to arrays, not to image files".into();
            return Err(Error::Setting { key: "value_range", cause });
        }
        let has_colour = |file| {
            self.store.read(file, MOST_FILE_BYTES).is_ok_and(|bytes| decode::has_colour(&bytes))
        };
        Ok(Self { colour: self.colour || self.files.par_iter().any(has_colour), ..self })
    }
}

pub fn has_magic(start: &[u8]) -> bool {
    // The two letters that start a BMP also start ordinary text, which has no zeros.
    let is_sure = |format: ImageFormat| {
        format.reading_enabled() && (format != ImageFormat::Bmp || start.contains(&0))
    };
    image::guess_format(start).is_ok_and(is_sure)
}

/// A file that is named as an image counts even if it is corrupt, so that it is reported.
fn is_image(file: &(PathBuf, usize), store: &Store) -> io::Result<bool> {
    Ok(match ImageFormat::from_path(&file.0) {
        // A folder's icon.
        Ok(ImageFormat::Ico) => false,
        Ok(_) => true,
        Err(_) => has_extension(&file.0, &OTHER_PHOTOS) || has_magic(&store.read(file, 16)?),
    })
}

/// The subfolders as classes, unless an image is in none of them.
fn class_folders(root: &Path, files: &[(PathBuf, usize)]) -> Option<Labels> {
    let mut labels = Labels::numbered(Vec::with_capacity(files.len()));
    for (file, _) in files {
        let name = top_folder(root, file)?.to_string_lossy();
        if labels.names.last().is_none_or(|last| *last != name) {
            labels.names.push(name.into());
        }
        labels.of_example.push(labels.names.len() as u32 - 1);
    }
    Some(labels)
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
        let path = self.path(index);
        let bytes = self.store.read(&self.files[index], MOST_FILE_BYTES).at(path)?;
        if bytes.len() as u64 == MOST_FILE_BYTES {
            return Err(Error::file(path, "an image file is under 1 GB"));
        }
        let image = decode::decode(&bytes).at(path)?;
        let (height, width) = (image.height() as usize, image.width() as usize);
        let (channels, bytes) = if self.colour {
            let (rgb, mut planes) = (image.into_rgb8(), Vec::with_capacity(3 * height * width));
            (0..3).for_each(|channel| {
                planes.extend(rgb.as_chunks::<3>().0.iter().map(|pixel| pixel[channel]))
            });
            (3, planes)
        } else {
            (1, image.into_luma8().into_raw())
        };
        Ok(Example { shape: vec![channels, height, width], pixels: true, bytes })
    }
}
