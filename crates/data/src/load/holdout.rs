//! Finds examples that are like a dataset's, but not among them.

use std::num::NonZeroUsize;
use std::path::Path;

use super::source::Source;
use super::{DatasetSpec, load, named};
use crate::{Cache, Dataset, Error};

/// The names that a held-out split goes by, in order of preference.
const SPLITS: [&str; 2] = ["test", "val"];

/// Up to `count` examples from `spec.holdout_path`, else from the test split, if that is on disk.
///
/// They are a fixed random choice, of the same classes and resolution as the dataset's.
pub fn load_holdout(
    spec: &DatasetSpec,
    count: NonZeroUsize,
    datasets: &Path,
    cache: &Cache,
) -> Result<Option<Dataset>, Error> {
    let sample = DatasetSpec {
        shuffle_seed: Some(0),
        subset_offset: 0,
        subset_size: Some(count),
        download: false,
        ..spec.clone()
    };
    let with_split = |split: &str| DatasetSpec { split: split.into(), ..sample.clone() };
    let mut other_splits = SPLITS.into_iter().filter(|&split| split != spec.split);
    let found = match (&spec.holdout_path, &spec.path) {
        (Some(path), _) => {
            let split = SPLITS
                .into_iter()
                .find(|split| Source::has_split(path, &with_split(split)))
                .unwrap_or("train");
            let given = DatasetSpec { path: Some(path.clone()), ..with_split(split) };
            // Examples without labels are taken to be of the right classes.
            return match load(&given, datasets, cache) {
                Err(Error::Setting { key: "classes", .. }) => {
                    load(&DatasetSpec { classes: None, ..given }, datasets, cache)
                }
                loaded => loaded,
            }
            .map(Some);
        }
        (None, Some(path)) => {
            other_splits.find(|split| Source::has_split(path, &with_split(split))).map(with_split)
        }
        (None, None) => {
            let root = spec.root.as_deref().unwrap_or(datasets);
            other_splits
                .map(with_split)
                .find(|spec| named::find(spec, root, cache.progress()).is_ok())
        }
    };
    found.map(|spec| load(&spec, datasets, cache)).transpose()
}
