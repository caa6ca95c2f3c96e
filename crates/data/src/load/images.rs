//! Folders of image files.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::{DatasetSpec, Example, Labels, Reader};
use crate::{AtPath, Error};

pub struct ImageFolder {
    pub files: Vec<PathBuf>,
    pub labels: Option<Labels>,
    /// Whether to read even grey images as three channels.
    pub colour: bool,
}

impl ImageFolder {
    /// The images that `spec` chooses from all those under `folder`, in sorted order.
    pub fn list(folder: &Path, spec: &DatasetSpec, colour: bool) -> Result<Self, Error> {
        let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
        let is_litter = |name: &[u8]| name.starts_with(b".") || name == b"__MACOSX";
        let mut files = Vec::new();
        for entry in
            walk.into_iter().filter_entry(|entry| !is_litter(entry.file_name().as_encoded_bytes()))
        {
            let entry = entry.at(folder)?;
            if entry.file_type().is_file() && is_image(entry.path())? {
                files.push(entry.into_path());
            }
        }
        if files.is_empty() {
            return Err(Error::file(folder, "it holds no images, IDX files or CIFAR batches"));
        }
        let labels = class_folders(folder, &files);
        let chosen = spec.choose(files.len(), labels.as_ref())?;
        let files = chosen.iter().map(|&index| std::mem::take(&mut files[index])).collect();
        Ok(Self { files, labels: labels.map(|labels| labels.pick(&chosen)), colour })
    }

    /// One colour image makes the whole dataset colour.
    pub fn open(self, spec: &DatasetSpec) -> Result<Self, Error> {
        if spec.value_range.is_some() {
            let cause = "it applies to arrays, not to image files".into();
            return Err(Error::Setting { key: "value_range", cause });
        }
        let has_colour =
            |path: &PathBuf| decoder(path).is_ok_and(|decoder| decoder.color_type().has_color());
        Ok(Self { colour: self.colour || self.files.par_iter().any(has_colour), ..self })
    }
}

/// A file that is named as an image counts even if it is corrupt, so that it is reported.
fn is_image(path: &Path) -> Result<bool, Error> {
    if ImageFormat::from_path(path).is_ok() {
        return Ok(true);
    }
    let mut start = Vec::new();
    File::open(path).at(path)?.take(16).read_to_end(&mut start).at(path)?;
    // The two letters that start a BMP also start ordinary text.
    Ok(image::guess_format(&start)
        .is_ok_and(|format| format.reading_enabled() && format != ImageFormat::Bmp))
}

/// Labels by first subfolder, if every one of the sorted `files` is in one.
fn class_folders(folder: &Path, files: &[PathBuf]) -> Option<Labels> {
    let mut labels = Labels { of_example: Vec::with_capacity(files.len()), names: Vec::new() };
    for file in files {
        let name = file.parent()?.strip_prefix(folder).ok()?.iter().next()?.to_string_lossy();
        if labels.names.last().is_none_or(|last| *last != name) {
            labels.names.push(name.into());
        }
        labels.of_example.push(labels.names.len() as u32 - 1);
    }
    Some(labels)
}

/// Goes by the content, since a PNG is often named `.jpg`.
fn decoder(path: &Path) -> ImageResult<impl ImageDecoder> {
    ImageReader::new(Cursor::new(std::fs::read(path)?)).with_guessed_format()?.into_decoder()
}

fn decode(path: &Path) -> ImageResult<DynamicImage> {
    let mut decoder = decoder(path)?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

impl Reader for ImageFolder {
    fn len(&self) -> usize {
        self.files.len()
    }

    fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    fn path(&self, index: usize) -> &Path {
        &self.files[index]
    }

    fn read(&self, index: usize) -> Result<Example, Error> {
        let image = decode(self.path(index)).at(self.path(index))?;
        let (height, width) = (image.height() as usize, image.width() as usize);
        let (channels, bytes) = if self.colour {
            let rgb = image.into_rgb8();
            let plane =
                |channel: usize| rgb.as_chunks::<3>().0.iter().map(move |pixel| pixel[channel]);
            (3, plane(0).chain(plane(1)).chain(plane(2)).collect())
        } else {
            (1, image.into_luma8().into_raw())
        };
        Ok(Example { shape: vec![channels, height, width], pixels: true, bytes })
    }
}
