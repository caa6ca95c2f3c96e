//! Finds a dataset, reads the chosen examples once, and maps them from the cache ever after.

mod array;
mod cifar;
#[cfg(feature = "download")]
mod download;
mod holdout;
mod idx;
mod images;
mod named;
mod npy;
mod resize;
mod source;
mod spec;

use std::io::Write;
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::holdout::load_holdout;
pub use self::named::{NAMED, Named};
pub use self::npy::read_npy;
use self::source::Source;
pub use self::spec::{Class, DatasetSpec};
use crate::{AtPath, Cache, Dataset, Error, Values};

/// Part of every cache key. Raise it when the same files would load differently.
const READERS_VERSION: u32 = 1;
/// About how many bytes are decoded in parallel before they are written.
const CHUNK_BYTES: usize = 4 << 20;

/// Loads what `spec` asks for. Named datasets are looked for under `spec.root`, else `datasets`.
pub fn load(spec: &DatasetSpec, datasets: &Path, cache: &Cache) -> Result<Dataset, Error> {
    let (source, spec) = match &spec.path {
        Some(path) => Source::at(path, spec)?,
        None => named::find(spec, spec.root.as_deref().unwrap_or(datasets), cache.progress())?,
    };
    let key = source.fingerprint()?.with(&(READERS_VERSION, spec.what_decides_the_values()));
    let (contents, bytes) = cache.get_or_build("dataset", key, |file| {
        write_examples(&*source.open(&spec)?, &spec, file, cache)
    })?;
    let values = if contents.pixels {
        Values::Pixels(bytes)
    } else {
        Values::Floats(bytes.cast().ok_or("a cached dataset is misaligned").at(cache.folder())?)
    };
    let dataset = Dataset::new(values, &contents.shape)?;
    match contents.labels {
        Some(labels) => dataset.with_labels(labels),
        None => Ok(dataset),
    }
}

/// Examples that can be read in any order.
trait Reader: Sync {
    fn len(&self) -> usize;
    fn labels(&self) -> Option<&Labels>;
    fn read(&self, index: usize) -> Result<Example, Error>;
    /// The file that holds example `index`.
    fn path(&self, index: usize) -> &Path;
}

#[derive(Clone, Serialize)]
struct Labels {
    of_example: Vec<u32>,
    /// Empty where classes are only numbers.
    names: Vec<String>,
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

fn write_examples(
    reader: &dyn Reader,
    spec: &DatasetSpec,
    file: &mut dyn Write,
    cache: &Cache,
) -> Result<Contents, Error> {
    let chosen = spec.choose(reader.len(), reader.labels())?;
    let read = |index| match spec.resolution {
        Some(side) => resize::to_square(reader.read(index)?, side.get()),
        None => reader.read(index),
    };
    let first = read(chosen[0])?;
    let task = cache.progress().start("reading the dataset", chosen.len() as u64);
    for chunk in chosen.chunks((CHUNK_BYTES / first.bytes.len()).clamp(64, 8192)) {
        let examples: Vec<_> = chunk.par_iter().map(|&index| read(index)).collect();
        for (example, &index) in examples.into_iter().zip(chunk) {
            let Example { shape, bytes, .. } = example?;
            if shape != first.shape {
                let (other, expected) = (reader.path(chosen[0]).display(), &first.shape);
                let cause = format!(
                    "its shape is {shape:?} but that of {other} is {expected:?}: \
                     set dataset.resolution to resize images of mixed sizes"
                );
                return Err(Error::file(reader.path(index), cause));
            }
            file.write_all(&bytes).at(cache.folder())?;
        }
        task.advance(chunk.len() as u64);
    }
    let labels = reader.labels().map(|labels| labels.pick(&chosen).of_example);
    Ok(Contents { shape: first.shape, pixels: first.pixels, labels })
}

impl Labels {
    fn pick(&self, indices: &[usize]) -> Self {
        let of_example = indices.iter().map(|&index| self.of_example[index]).collect();
        Self { of_example, names: self.names.clone() }
    }
}
