//! Finds a dataset, reads the chosen examples once, and maps them from the cache ever after.

mod arrays;
#[cfg(feature = "download")]
mod download;
mod guard;
mod holdout;
mod images;
mod labels;
mod memory;
mod mixing;
mod named;
mod names;
mod points;
mod range;
mod resize;
mod source;
mod spec;
mod spill;
mod zip;

use std::io::Write;
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::arrays::npy::read_npy;
pub use self::holdout::Holdout;
use self::labels::Labels;
pub use self::memory::RawArray;
pub use self::named::{NAMED, Named};
use self::source::Source;
pub use self::spec::{Class, DatasetSpec, Decimal, Layout, Order};
use crate::{AtPath, Cache, Dataset, Error, Shared, Values};

/// Part of every cache key. Raise it when the same files would load differently.
const READERS_VERSION: u32 = 3;
const MOST_EXAMPLES: usize = 1 << 28;
/// About how many bytes are decoded in parallel before they are written.
const CHUNK_BYTES: usize = 4 << 20;

/// Loads what `spec` asks for. Named datasets are looked for under `spec.root`, else `datasets`.
pub fn load(spec: &DatasetSpec, datasets: &Path, cache: &Cache) -> Result<Dataset, Error> {
    let (source, spec) = find(spec, datasets, cache)?;
    let key = source.fingerprint()?.with(&(READERS_VERSION, spec.what_decides_the_values()));
    let (contents, bytes) = cache.get_or_build("dataset", key, |file| {
        write_examples(&*source.open(&spec, cache)?, &spec, file, cache)
    })?;
    contents.into_dataset(bytes, &spec, cache.folder())
}

/// The source that `spec` asks for, and what is left of `spec` to apply to it.
fn find(
    spec: &DatasetSpec,
    datasets: &Path,
    cache: &Cache,
) -> Result<(Source, DatasetSpec), Error> {
    spec.check()?;
    match &spec.path {
        Some(path) => Ok((Source::at(path, spec)?, spec.clone())),
        None => named::find(spec, spec.root.as_deref().unwrap_or(datasets), cache.progress()),
    }
}

fn check_count(count: usize, path: &Path) -> Result<usize, Error> {
    (count <= MOST_EXAMPLES)
        .then_some(count)
        .ok_or_else(|| Error::file(path, format!("a dataset has at most {MOST_EXAMPLES} examples")))
}

/// The examples that a spec chooses, of which there is at least one.
trait Reader: Sync {
    fn len(&self) -> usize;
    fn labels(&self) -> Option<&Labels>;
    fn read(&self, index: usize) -> Result<Example, Error>;
    /// The file that holds example `index`.
    fn path(&self, index: usize) -> &Path;
}

struct Example {
    shape: Vec<usize>,
    pixels: bool,
    /// Pixels, or `f32` in this machine's byte order.
    bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    shape: Vec<usize>,
    pixels: bool,
    labels: Option<Vec<u32>>,
}

impl Contents {
    /// `place` is where the `bytes` are.
    fn into_dataset(
        self,
        bytes: Shared<u8>,
        spec: &DatasetSpec,
        place: &Path,
    ) -> Result<Dataset, Error> {
        let values = if self.pixels {
            Values::Pixels(bytes)
        } else {
            Values::Floats(bytes.cast().ok_or("the dataset is misaligned").at(place)?)
        };
        let mut dataset = Dataset::new(values, &self.shape)?;
        if spec.value_range.is_some()
            && !spec.literal
            && self.shape.len() == 3
            && range::is_in_pixel_range(&dataset)
        {
            dataset = dataset.with_pixel_range();
        }
        match self.labels {
            Some(labels) => dataset.with_labels(labels),
            None => Ok(dataset),
        }
    }
}

fn write_examples(
    reader: &dyn Reader,
    spec: &DatasetSpec,
    file: &mut dyn Write,
    cache: &Cache,
) -> Result<Contents, Error> {
    let read = |index| match spec.resolution {
        Some(side) => resize::to_square(reader.read(index)?, side.get()),
        None => reader.read(index),
    };
    let first = read(0)?;
    if let Some(wanted) = spec.example_shape()
        && let stored = reader.read(0)?.shape
        && stored != wanted
    {
        let cause = format!("its examples are {stored:?} already, but dataset.shape is {wanted:?}");
        return Err(Error::file(reader.path(0), cause));
    }
    let task = cache.progress().start("reading the dataset", reader.len() as u64);
    let at_once =
        (CHUNK_BYTES / first.bytes.len()).clamp(2 * rayon::current_num_threads(), 1 << 16);
    let mut write = |(index, example): (usize, Result<Example, Error>)| {
        let Example { shape, bytes, .. } = example?;
        if shape != first.shape {
            let (other, expected) = (reader.path(0).display(), &first.shape);
            let cause = format!(
                "its shape is {shape:?} but that of {other} is {expected:?}: \
                 set dataset.resolution to resize images of mixed sizes"
            );
            return Err(Error::file(reader.path(index), cause));
        }
        file.write_all(&bytes).at(cache.folder())
    };
    // Each chunk is written while the next is read, so the last round only writes.
    let mut ready = Vec::new();
    for start in (0..reader.len() + at_once).step_by(at_once) {
        let (chunk, earlier) =
            (start..reader.len().min(start + at_once), std::mem::take(&mut ready));
        task.advance(earlier.len() as u64);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                ready = chunk.into_par_iter().map(|index| (index, read(index))).collect()
            });
            earlier.into_iter().try_for_each(&mut write)
        })?;
    }
    let labels = reader.labels().map(|labels| labels.of_example.clone());
    Ok(Contents { shape: first.shape, pixels: first.pixels, labels })
}
