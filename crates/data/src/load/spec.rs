//! Which dataset to load, and which of its examples.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Labels;
use super::names::listed;
use crate::{DEFAULT_BATCH_SIZE, Error};

pub const NO_LABELS: &str = "this dataset has no labels: its images need all to be in folders of classes, and an array or a column needs dataset.label_key";

/// The `dataset` section of a config.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DatasetSpec {
    /// One of the named datasets, which `tweedie list` shows.
    pub name: String,
    /// Your own file or folder, which wins over `name`.
    pub path: Option<PathBuf>,
    /// The folder that holds the named datasets.
    pub root: Option<PathBuf>,
    /// `train`, `test`, any subfolder of an image folder, or `all` of them as classes.
    pub split: String,
    /// Whether to fetch a named dataset that is not on disk.
    pub download: bool,
    /// A URL to fetch the files from, in place of their usual host.
    pub mirror: Option<String>,
    /// Keeps only these classes.
    pub classes: Option<Vec<Class>>,
    /// Permutes the examples before the subset is taken.
    pub shuffle_seed: Option<u64>,
    /// Skips this many examples.
    pub subset_offset: usize,
    /// Keeps at most this many examples.
    pub subset_size: Option<NonZeroUsize>,
    /// Resizes images to a square of this side.
    pub resolution: Option<NonZeroUsize>,
    /// The two values in an array that stand for -1 and 1.
    pub value_range: Option<[f64; 2]>,
    /// The array in a `.npz` file, or the column in Parquet, that holds the examples.
    pub key: Option<String>,
    /// The array or column that holds the labels.
    pub label_key: Option<String>,
    /// Where the channels are in an array of four axes, if its shape does not say.
    pub layout: Option<Layout>,
    /// The columns of a text file that are coordinates: their names, or their positions from 0.
    pub columns: Option<Vec<Class>>,
    /// Whether a text file has a header, if that cannot be told.
    pub header: Option<bool>,
    /// The decimal mark of a text file, if that cannot be told.
    pub decimal: Option<Decimal>,
    /// Examples to judge fits on, in place of the test split.
    pub holdout_path: Option<PathBuf>,
    /// The examples in a block, for models that take the dataset in blocks.
    pub batch_size: NonZeroUsize,
}

/// The order of an array's axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// `[N, C, H, W]`.
    ChannelsFirst,
    /// `[N, H, W, C]`.
    ChannelsLast,
}

/// What stands before a number's fraction. The other may then group its thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    /// `1.5`.
    Point,
    /// `1,5`.
    Comma,
}

/// A class or a column, by its name or its number.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name or a whole number")]
pub enum Class {
    /// A folder with this number as its name, else the class at this position.
    Number(u32),
    /// The class with this name.
    Name(String),
}

impl Default for DatasetSpec {
    fn default() -> Self {
        Self {
            name: "fashion_mnist_2k".into(),
            path: None,
            root: None,
            split: "train".into(),
            download: true,
            mirror: None,
            classes: None,
            shuffle_seed: None,
            subset_offset: 0,
            subset_size: None,
            resolution: None,
            value_range: None,
            key: None,
            label_key: None,
            layout: None,
            columns: None,
            header: None,
            decimal: None,
            holdout_path: None,
            batch_size: DEFAULT_BATCH_SIZE,
        }
    }
}

impl DatasetSpec {
    /// The indices of the examples to keep, in order. Never empty.
    pub(super) fn choose(&self, len: usize, labels: Option<&Labels>) -> Result<Vec<usize>, Error> {
        let mut chosen: Vec<usize> = (0..len).collect();
        if let Some(classes) = &self.classes {
            let refuse = |cause| Error::Setting { key: "classes", cause };
            let labels = labels.ok_or_else(|| refuse(NO_LABELS.into()))?;
            let wanted = classes.iter().map(|class| class.find(labels).map_err(refuse));
            let wanted = wanted.collect::<Result<BTreeSet<_>, _>>()?;
            chosen.retain(|&index| wanted.contains(&labels.of_example[index]));
            if chosen.is_empty() {
                return Err(refuse("an empty list keeps no examples".into()));
            }
        }
        if let Some(seed) = self.shuffle_seed {
            chosen.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        }
        if self.subset_offset >= chosen.len() {
            let cause = format!("{} skips all {} examples", self.subset_offset, chosen.len());
            return Err(Error::Setting { key: "subset_offset", cause });
        }
        let size = self.subset_size.map_or(usize::MAX, usize::from);
        Ok(chosen.into_iter().skip(self.subset_offset).take(size).collect())
    }

    /// Without the settings that only say where the files are, or how they are used.
    pub(super) fn what_decides_the_values(&self) -> Self {
        let Self { name, split, download, batch_size, .. } = Self::default();
        let (path, root, mirror, holdout_path) = (None, None, None, None);
        Self { name, split, download, batch_size, path, root, mirror, holdout_path, ..self.clone() }
    }
}

impl Class {
    fn find(&self, labels: &Labels) -> Result<u32, String> {
        self.label_among(labels)
            .filter(|label| labels.of_example.contains(label))
            .ok_or_else(|| self.absent_from(labels))
    }

    pub(super) fn label_among(&self, labels: &Labels) -> Option<u32> {
        let text = self.text();
        let names = || labels.names.iter();
        let by_name = (names().position(|name| *name == text))
            .or_else(|| names().position(|name| name.eq_ignore_ascii_case(&text)));
        // Among folders that are named by numbers, a position would be a trap.
        let numbered = names().any(|name| name.parse::<u32>().is_ok());
        let by_number = || text.parse().ok().filter(|_| !numbered);
        by_name.map(|index| index as u32).or_else(by_number)
    }

    fn absent_from(&self, labels: &Labels) -> String {
        let name =
            |label: &u32| labels.names.get(*label as usize).cloned().unwrap_or(label.to_string());
        let present = Vec::from_iter(BTreeSet::from_iter(&labels.of_example).into_iter().map(name));
        format!("there is no class `{}` among {}", self.text(), listed(&present))
    }

    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Name(name) => name.clone(),
        }
    }
}
