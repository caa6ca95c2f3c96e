//! Tells what kind of dataset a path holds.

use std::io::Read;
use std::path::{Path, PathBuf};

use image::ImageFormat;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::arrays::{Array, Arrays, cifar, idx, npy, npz, pickle};
use super::images::{self, Images, parquet};
use super::names::{has_extension, has_word, is_litter};
use super::zip::{self, Zip};
use super::{DatasetSpec, Labels, Reader, points};
use crate::error::refuse_lfs_pointer;
use crate::{AtPath, Cache, Error, Fingerprint, Shared};

/// How the files of some other formats start, so that they are not called damaged.
const FOREIGN: [(&[u8], &str); 5] = [
    (b"\x89HDF", "an HDF5"),
    (b"MATLAB", "a MATLAB"),
    (b"ARROW1", "an Arrow"),
    (b"\xff\xff\xff\xff", "an Arrow"),
    (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "a PyTorch"),
];

/// A dataset that has been found but not yet read.
pub enum Source {
    Npy(PathBuf),
    Npz(Zip, npz::Choice),
    Idx {
        images: PathBuf,
        labels: Option<PathBuf>,
    },
    Cifar(Vec<PathBuf>),
    Images(Images),
    Parquet(Vec<PathBuf>),
    Text(PathBuf),
    /// The bytes of two IDX files, images and labels, that are built into the program.
    Shipped(&'static [u8], &'static [u8]),
    Points {
        width: usize,
        values: Vec<f32>,
        labels: Vec<u32>,
    },
}

impl Source {
    pub fn at(path: &Path, spec: &DatasetSpec) -> Result<Self, Error> {
        let metadata = path.metadata().at(path)?;
        match (metadata.is_dir(), metadata.is_file()) {
            (true, _) => Self::folder(path, spec),
            (_, true) => Self::file(path, metadata.len(), spec),
            _ => Err(Error::file(path, "it is neither a file nor a folder")),
        }
    }

    /// Whether `path` holds examples of `spec.split` apart from its training ones.
    pub fn has_split(path: &Path, spec: &DatasetSpec) -> bool {
        let training = DatasetSpec { split: "train".into(), ..spec.clone() };
        match (Self::at(path, spec), Self::at(path, &training)) {
            // A folder that is called `test` is a split only beside `train`: elsewhere it may be a class.
            (Ok(Self::Images(_)), Ok(Self::Images(training))) => training.is_a_split,
            (Ok(Self::Npz(_, own)), Ok(Self::Npz(_, training))) => own != training,
            (Ok(Self::Idx { .. } | Self::Cifar(_) | Self::Parquet(_)), _) => path.is_dir(),
            _ => false,
        }
    }

    /// The IDX files or CIFAR batches of `split`, if `folder` holds them under their usual names.
    pub fn archives_in(folder: &Path, split: &str) -> Result<Option<Self>, Error> {
        let entries = folder.read_dir().at(folder)?.map(|entry| Ok(entry.at(folder)?.path()));
        let mut files = entries.collect::<Result<Vec<_>, Error>>()?;
        files.sort();
        if let Some(images) = idx::images_among(&files, split)? {
            return Ok(Some(Self::Idx { labels: idx::labels_beside(&images), images }));
        }
        Ok(cifar::batches_among(&files, split)?.map(Self::Cifar))
    }

    fn folder(path: &Path, spec: &DatasetSpec) -> Result<Self, Error> {
        if let Some(source) = Self::archives_in(path, &spec.split)? {
            return Ok(source);
        }
        let files = files_under(path)?;
        if let Some(shards) = parquet::shards_among(path, &files, &spec.split)? {
            return Ok(Self::Parquet(shards));
        }
        // The user may have named the folder above, such as `MNIST` for `MNIST/raw`.
        let archives = files.iter().filter(|file| {
            idx::is_images(file, &spec.split) || cifar::is_named_as_a_batch(&path.join(file))
        });
        let mut homes = Vec::from_iter(archives.filter_map(|file| file.parent()));
        homes.dedup();
        if let [home] = homes[..]
            && let Some(source) = Self::archives_in(&path.join(home), &spec.split)?
        {
            return Ok(source);
        }
        // Downsampled ImageNet unpacks into a folder for each part.
        if homes.len() > 1 {
            let is_part = |file: &&PathBuf| {
                has_word(&file.to_string_lossy(), "train_data_batch")
                    || has_word(&file.to_string_lossy(), "val_data")
            };
            let parts = Vec::from_iter(files.iter().filter(is_part).map(|file| path.join(file)));
            if let Some(batches) = cifar::batches_among(&parts, &spec.split)? {
                return Ok(Self::Cifar(batches));
            }
        }
        if let [one, other, ..] = homes[..]
            && spec.split == "train"
            && !files.iter().any(|file| ImageFormat::from_path(file).is_ok())
        {
            let cause = format!(
                "{} and {} may be different datasets: give the folder of one",
                one.display(),
                other.display()
            );
            return Err(Error::file(path, cause));
        }
        Images::in_folder(path, files, spec).map(Self::Images)
    }

    /// Goes by the first bytes, since names often lie.
    fn file(path: &Path, len: u64, spec: &DatasetSpec) -> Result<Self, Error> {
        let mut start = Vec::new();
        std::fs::File::open(path).at(path)?.take(1024).read_to_end(&mut start).at(path)?;
        refuse_lfs_pointer(&start, path)?;
        let refuse = |cause: &str| Err(Error::file(path, cause));
        if start.is_empty() {
            refuse("it is empty")
        } else if let Some((_, kind)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
            refuse(&format!("it is {kind} file, which cannot be read: save its examples as .npy"))
        } else if start.starts_with(npy::MAGIC) {
            Ok(Self::Npy(path.into()))
        } else if start.starts_with(parquet::MAGIC) {
            Ok(Self::Parquet(vec![path.into()]))
        } else if zip::MAGIC.iter().any(|magic| start.starts_with(magic)) {
            Self::zip(Zip::open(path)?, spec)
        } else if cifar::is_batch(path)
            || pickle::may_start_with(&start)
            || !idx::is_whole(&start, len) && cifar::may_be_binary(&start, len)
        {
            Ok(Self::Cifar(vec![path.into()]))
        } else if idx::may_start_with(&start) {
            Ok(Self::Idx { images: path.into(), labels: idx::labels_beside(path) })
        } else if images::has_magic(&start) {
            refuse("it is a single image: give the folder that holds it")
        } else {
            Ok(Self::Text(path.into()))
        }
    }

    fn zip(zip: Zip, spec: &DatasetSpec) -> Result<Self, Error> {
        let mut files = zip.files()?;
        files.retain(|(name, _)| !name.iter().any(is_litter));
        if !files.is_empty() && files.iter().all(|(name, _)| has_extension(name, &["npy"])) {
            let choice = npz::choose(&zip, &files, spec)?;
            return Ok(Self::Npz(zip, choice));
        }
        if files.iter().any(|(name, _)| name.ends_with("data.pkl")) {
            return Err(Error::file(&zip.path, "it is a PyTorch file: save its tensor as .npy"));
        }
        Images::in_zip(zip, files, spec).map(Self::Images)
    }

    /// Reads every byte, so that a file changed in place is never mistaken for its old self.
    pub fn fingerprint(&self) -> Result<Fingerprint, Error> {
        let named = Fingerprint::of;
        let (kind, files): (_, Vec<&PathBuf>) = match self {
            Self::Npy(path) => (named("npy"), vec![path]),
            Self::Npz(zip, choice) => (named("npz").with(choice), vec![&zip.path]),
            Self::Idx { images, labels } => {
                (named("idx"), [images].into_iter().chain(labels).collect())
            }
            Self::Cifar(batches) => (named("cifar"), batches.iter().collect()),
            Self::Images(images) => images.identity(),
            Self::Parquet(shards) => (named("parquet"), shards.iter().collect()),
            Self::Text(path) => (named("text"), vec![path]),
            Self::Shipped(images, labels) => (Fingerprint::of(images).with(labels), Vec::new()),
            Self::Points { values, .. } => {
                (Fingerprint::of(bytemuck::cast_slice(values)), Vec::new())
            }
        };
        let files = files.into_par_iter().map(|path| Fingerprint::of_file(path));
        Ok(kind.with(&files.collect::<Result<Vec<_>, _>>()?))
    }

    /// The examples that `spec` chooses.
    pub fn open(self, spec: &DatasetSpec, cache: &Cache) -> Result<Box<dyn Reader>, Error> {
        let open_idx = |path: &Path| idx::parse(Shared::map(path)?, path, cache);
        let (arrays, labels) = match self {
            Self::Images(images) => return Ok(Box::new(images.open(spec)?)),
            Self::Parquet(shards) => {
                return Ok(Box::new(parquet::open(&shards, spec, cache)?.open(spec)?));
            }
            Self::Npy(path) => (vec![npy::parse(Shared::map(&path)?, &path)?], None),
            Self::Npz(zip, choice) => npz::open(&zip, &choice, cache)?,
            Self::Idx { images, labels } => {
                let images = open_idx(&images)?;
                let labels = labels.map(|path| open_idx(&path)?.into_labels(images.len()));
                (vec![images], labels.transpose()?)
            }
            Self::Cifar(batches) => cifar::open(&batches, spec, cache)?,
            Self::Text(path) => points::open(&path, spec)?,
            Self::Shipped(images, labels) => {
                let parse = |bytes| idx::parse(Shared::new(bytes), Path::new(&spec.name), cache);
                let images = parse(images)?;
                let labels = parse(labels)?.into_labels(images.len())?;
                (vec![images], Some(labels))
            }
            Self::Points { width, values, labels } => (
                vec![Array::of_points(&values, width, Path::new(&spec.name))?],
                Some(Labels::numbered(labels)),
            ),
        };
        Ok(Box::new(Arrays::new(arrays, labels, spec)?))
    }
}

/// In sorted order, without litter, and relative to `folder`.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    // Siblings differ only in their last part, and bytes compare much faster than paths.
    let by_name = |left: &walkdir::DirEntry, right: &walkdir::DirEntry| {
        left.path().as_os_str().cmp(right.path().as_os_str())
    };
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by(by_name);
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_litter(entry.file_name())) {
        let entry = entry.at(folder)?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(folder).at(folder)?.into());
        }
    }
    Ok(files)
}
