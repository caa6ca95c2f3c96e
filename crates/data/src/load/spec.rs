//! Which dataset to load, and which of its examples.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::listed;
use super::{Labels, mixing};
use crate::{DEFAULT_BATCH_SIZE, Dataset, Error};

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
    /// The order of the examples, unless `shuffle_seed` gives one.
    pub order: Order,
    /// Permutes the examples before the subset is taken.
    pub shuffle_seed: Option<u64>,
    /// Skips this many examples.
    pub subset_offset: usize,
    /// Keeps at most this many examples.
    pub subset_size: Option<NonZeroUsize>,
    /// Resizes images to a square of this side.
    pub resolution: Option<NonZeroUsize>,
    /// The two values in the files that stand for -1 and 1.
    pub value_range: Option<[f64; 2]>,
    /// Reads flat rows as images of `[C, H, W]` or `[H, W]`, or as points of `[D]`.
    pub shape: Option<Vec<NonZeroUsize>>,
    /// Takes the files at face value: doubts no shape, range or header, drops alpha, takes no
    /// floats for pixels, and makes every image an example, whose class is its folder.
    pub literal: bool,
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
    /// Examples to fit and measure on, in place of the test split.
    pub holdout_path: Option<PathBuf>,
    /// The examples in a block, for models that take the dataset in blocks.
    pub batch_size: NonZeroUsize,
}

/// The order of a dataset's examples.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// That of the files, unless they are sorted by class: then the classes take turns.
    #[default]
    Mixed,
    /// That of the files.
    File,
    /// That of the files, or of `shuffle_seed`, from the end.
    Reversed,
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
            order: Order::Mixed,
            shuffle_seed: None,
            subset_offset: 0,
            subset_size: None,
            resolution: None,
            value_range: None,
            shape: None,
            literal: false,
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
    /// The examples of `dataset` that it chooses. Keys that say how to read files are refused.
    pub fn choose_from(&self, dataset: &Dataset) -> Result<Dataset, Error> {
        let about_files = [
            ("split", !self.split.eq_ignore_ascii_case("train")),
            ("resolution", self.resolution.is_some()),
            ("value_range", self.value_range.is_some()),
            ("shape", self.shape.is_some()),
        ];
        if let Some((key, _)) = about_files.into_iter().find(|&(_, is_set)| is_set) {
            return Err(Error::Setting {
                key,
                cause: "it is for files, and this dataset is in memory".into(),
            });
        }
        let labels = dataset.labels().map(|labels| Labels::numbered(labels.to_vec()));
        let chosen = self.choose(dataset.len(), labels.as_ref())?;
        let is_all = chosen.iter().copied().eq(0..dataset.len());
        Ok((!is_all).then(|| dataset.subset(&chosen)).flatten().unwrap_or_else(|| dataset.clone()))
    }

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
        match (self.order, labels) {
            (Order::Reversed, _) => chosen.reverse(),
            (Order::Mixed, Some(labels)) if self.shuffle_seed.is_none() => {
                mixing::mix_if_sorted(&mut chosen, &labels.of_example, self.subset_size.is_some());
            }
            _ => {}
        }
        if self.subset_offset >= chosen.len() {
            let cause = format!("{} skips all {} examples", self.subset_offset, chosen.len());
            return Err(Error::Setting { key: "subset_offset", cause });
        }
        let size = self.subset_size.map_or(usize::MAX, usize::from);
        Ok(chosen.into_iter().skip(self.subset_offset).take(size).collect())
    }

    /// Refuses what is wrong whatever the files hold.
    pub(super) fn check(&self) -> Result<(), Error> {
        match (self.value_range, self.shape.as_deref()) {
            (Some([low, high]), _) if low >= high => Err(Error::Setting {
                key: "value_range",
                cause: format!("{low} is not below {high}"),
            }),
            (_, Some([first, _, last])) if first.get() > 4 && last.get() <= 4 => Err(Error::Setting {
                key: "shape",
                cause: "its channels come first; set dataset.layout=channels_last if they are last in the file".into(),
            }),
            (_, Some([] | [_, _, _, _, ..])) => Err(Error::Setting {
                key: "shape",
                cause: "expected [C, H, W], [H, W] or [D]".into(),
            }),
            _ => Ok(()),
        }
    }

    /// `shape`, with the one channel that it may leave out.
    pub(super) fn example_shape(&self) -> Option<Vec<usize>> {
        let sizes = self.shape.as_ref()?;
        let channel = (sizes.len() == 2).then_some(1);
        Some(channel.into_iter().chain(sizes.iter().map(|size| size.get())).collect())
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
