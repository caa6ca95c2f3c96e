//! Finds examples that are like a dataset's, but not among them.

use std::num::NonZeroUsize;
use std::path::Path;

use super::names::names_a_split;
use super::source::Source;
use super::spec::NO_LABELS;
use super::{Class, DatasetSpec, load, named};
use crate::{Cache, Dataset, Error};

/// The names that a held-out split goes by, in order of preference.
const SPLITS: [&str; 4] = ["test", "val", "validation", "valid"];

/// Up to `count` examples from `spec.holdout_path`, else from the test split, if that is on disk.
///
/// They are a fixed random choice, of the same classes and resolution as the dataset's.
pub fn load_holdout(
    spec: &DatasetSpec,
    count: NonZeroUsize,
    datasets: &Path,
    cache: &Cache,
) -> Result<Option<Dataset>, Error> {
    let of_any_split = |key: &Option<String>| key.clone().filter(|key| !names_a_split(key));
    let sample = DatasetSpec {
        shuffle_seed: Some(0),
        subset_offset: 0,
        subset_size: Some(count),
        download: false,
        classes: classes_by_name(spec),
        key: of_any_split(&spec.key),
        label_key: of_any_split(&spec.label_key),
        ..spec.clone()
    };
    let with_split = |split: &str| DatasetSpec { split: split.into(), ..sample.clone() };
    let mut others =
        SPLITS.into_iter().filter(|split| !split.eq_ignore_ascii_case(&spec.split)).map(with_split);
    let place =
        |path: &Option<std::path::PathBuf>| path.as_ref().and_then(|path| path.canonicalize().ok());
    let found = match (&spec.holdout_path, &spec.path) {
        (Some(path), _)
            if place(&spec.path).is_some_and(|own| Some(own) == place(&spec.holdout_path)) =>
        {
            let found = others.find(|other| Source::has_split(path, other));
            Some(found.ok_or_else(|| {
                Error::file(path, "it is the dataset itself, and has no other split")
            })?)
        }
        (Some(path), _) => {
            let split =
                SPLITS.into_iter().find(|split| Source::has_split(path, &with_split(split)));
            let given =
                DatasetSpec { path: Some(path.clone()), ..with_split(split.unwrap_or("train")) };
            // Examples without labels are taken to be of the right classes.
            return match load(&given, datasets, cache) {
                Err(Error::Setting { cause, .. }) if cause == NO_LABELS => {
                    load(&DatasetSpec { classes: None, ..given }, datasets, cache)
                }
                loaded => loaded,
            }
            .map(Some);
        }
        (None, Some(path)) => others.find(|other| Source::has_split(path, other)),
        (None, None) => {
            let root = spec.root.as_deref().unwrap_or(datasets);
            others.find(|other| named::find(other, root, cache.progress()).is_ok())
        }
    };
    found.map(|spec| load(&spec, datasets, cache)).transpose()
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
