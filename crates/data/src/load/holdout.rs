//! Finds examples that are like a dataset's, but not among them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::names::names_a_split;
use super::range::is_in_pixel_range;
use super::source::Source;
use super::spec::NO_LABELS;
use super::{Class, DatasetSpec, Order, find, load, named, points};
use crate::{Cache, Dataset, Error, Fingerprint};

/// The names that a held-out split goes by, in order of preference.
const SPLITS: [&str; 4] = ["test", "val", "validation", "valid"];
/// How many examples show how bright a dataset is.
const SURVEYED: usize = 64;

/// The files of `dataset.holdout_path`, or of a test split, with the dataset's classes and resolution.
pub struct Holdout<'a> {
    spec: DatasetSpec,
    datasets: PathBuf,
    cache: &'a Cache,
}

impl<'a> Holdout<'a> {
    /// That of the dataset of `spec`, if it has one on disk.
    pub fn find(spec: &DatasetSpec, datasets: &Path, cache: &'a Cache) -> Option<Self> {
        let of_any_split = |key: &Option<String>| key.clone().filter(|key| !names_a_split(key));
        let whole = DatasetSpec {
            order: Order::File,
            shuffle_seed: Some(0),
            subset_offset: 0,
            subset_size: None,
            download: false,
            classes: classes_by_name(spec),
            key: of_any_split(&spec.key),
            label_key: of_any_split(&spec.label_key),
            ..spec.clone()
        };
        let place = |path: &Option<PathBuf>| path.as_ref()?.canonicalize().ok();
        let is_apart =
            spec.holdout_path.is_some() && place(&spec.holdout_path) != place(&spec.path);
        let path = spec.holdout_path.clone().or(spec.path.clone());
        let with_split =
            |split: &str| DatasetSpec { split: split.into(), path: path.clone(), ..whole.clone() };
        let splits =
            SPLITS.into_iter().filter(|split| is_apart || !split.eq_ignore_ascii_case(&spec.split));
        let root = spec.root.as_deref().unwrap_or(datasets);
        let split = splits.map(with_split).find(|other| match &path {
            Some(path) => Source::has_split(path, other),
            None => named::find(other, root, cache.progress()).is_ok(),
        });
        let mut found =
            split.or_else(|| spec.holdout_path.as_ref().map(|_| with_split("train")))?;
        if is_apart && let Some(columns) = points::columns_by_name(spec, &found) {
            // It needs no labels then, unless they choose its classes.
            found.label_key = found.label_key.filter(|_| found.classes.is_some());
            found.columns = Some(columns);
        }
        // Examples without labels are taken to be of the right classes.
        let first = DatasetSpec { subset_size: Some(NonZeroUsize::MIN), ..found.clone() };
        if spec.holdout_path.is_some()
            && found.classes.is_some()
            && let Err(Error::Setting { cause, .. }) = load(&first, datasets, cache)
            && cause == NO_LABELS
        {
            found.classes = None;
        }
        Some(Self { spec: found, datasets: datasets.into(), cache })
    }

    /// Stands for the content of its files.
    pub fn fingerprint(&self) -> Result<Fingerprint, Error> {
        find(&self.spec, &self.datasets, self.cache)?.0.fingerprint()
    }

    /// Up to `count` examples that are not in `training`, in its units. They are the first in
    /// one fixed random order, or the last if `from_the_end`. `None` if `training` has them all.
    pub fn load(
        &self,
        training: &Dataset,
        count: NonZeroUsize,
        from_the_end: bool,
    ) -> Result<Option<Dataset>, Error> {
        let order = if from_the_end { Order::Reversed } else { Order::File };
        let mut size = count;
        loop {
            let spec = DatasetSpec { order, subset_size: Some(size), ..self.spec.clone() };
            let held = self.in_units_of(training, &spec)?;
            if held.shape() != training.shape() {
                let (theirs, ours) = (held.shape(), training.shape());
                return Err(self.refuse(format!(
                    "its examples are {theirs:?}, but the dataset's are {ours:?}"
                )));
            }
            let mut unseen = held.apart_from(training);
            if unseen.len() >= count.get() || held.len() < size.get() {
                unseen.truncate(count.get());
                return Ok(held.subset(&unseen));
            }
            size = size.saturating_add(3 * size.get());
        }
    }

    /// Pixels may be saved as bytes in one file and as floats in the other, while `value_range` and
    /// `shape` are about the training file.
    fn in_units_of(&self, training: &Dataset, spec: &DatasetSpec) -> Result<Dataset, Error> {
        let read = |value_range| {
            let spec = DatasetSpec { value_range, ..spec.clone() };
            load(&spec, &self.datasets, self.cache).or_else(|error| {
                let shape = training.shape().iter().map(|&size| NonZeroUsize::new(size)).collect();
                load(&DatasetSpec { shape, ..spec }, &self.datasets, self.cache).map_err(|_| error)
            })
        };
        let as_given = read(spec.value_range);
        let is_images = training.has_pixel_range()
            || training.shape().len() == 3 && is_in_pixel_range(training);
        match (spec.value_range, &as_given) {
            // Beside points, bytes are plain numbers.
            (None, Ok(held)) if held.is_pixels() && !is_images => return read(Some([-1.0, 1.0])),
            (None, Ok(_)) => return as_given,
            (None, Err(_)) if !is_images => return as_given,
            (Some(_), Ok(held)) if !is_images && is_in_pixel_range(held) => return as_given,
            _ => {}
        }
        // Of the readings that give pixels, take the given one unless another is far more like the training set.
        let usual = [[0.0, 1.0], [0.0, 255.0]].into_iter().filter(|_| is_images);
        let floats = usual.flat_map(|range| read(Some(range))).filter(|held| !held.is_pixels());
        let others =
            read(None).into_iter().filter(|held| is_images || held.is_pixels()).chain(floats);
        let readings =
            as_given.iter().map(|held| (1.0, held.clone())).chain(others.map(|held| (2.0, held)));
        let [mean, std] = moments(training);
        let unlikeness = |(handicap, held): (f32, Dataset)| {
            let [own_mean, own_std] = moments(&held);
            (handicap * ((own_mean - mean).abs() + (own_std - std).abs()), held)
        };
        let readings = readings.filter(|(_, held)| is_in_pixel_range(held)).map(unlikeness);
        match readings.min_by(|left, right| left.0.total_cmp(&right.0)) {
            Some((_, held)) => Ok(held),
            None if training.has_pixel_range() => as_given.and(Err(
                self.refuse("its values are no pixels on the scale of dataset.value_range")
            )),
            None => as_given,
        }
    }

    fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::file(self.spec.path.as_deref().unwrap_or(self.spec.name.as_ref()), cause)
    }
}

/// The mean and the standard deviation of the values of some of its examples.
fn moments(dataset: &Dataset) -> [f32; 2] {
    let indices = Vec::from_iter((0..dataset.len()).step_by(dataset.len().div_ceil(SURVEYED)));
    let values = dataset.select(&indices).unwrap_or_default();
    [values.mean().unwrap_or_default(), values.std(0.0)]
}

/// A class's position among one set of folders need not be its position among another.
fn classes_by_name(spec: &DatasetSpec) -> Option<Vec<Class>> {
    let classes = spec.classes.clone()?;
    let Some(Ok(Source::Images(images))) = spec.path.as_ref().map(|path| Source::at(path, spec))
    else {
        return Some(classes);
    };
    let name = |class: Class| images.class_name(&class).map_or(class, Class::Name);
    Some(classes.into_iter().map(name).collect())
}
