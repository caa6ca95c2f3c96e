use std::ops::Range;

use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView2};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, StandardNormal};

use crate::{Error, Level, task_rows};

/// Names one row's random numbers: a seed, a sample's index and the number of the call.
///
/// Equal keys give equal numbers, so nothing depends on batch size or threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    sample: u64,
    call: u64,
}

/// Keeps the uses of one key independent of each other.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Initial,
    Sampler,
    Denoiser,
    Forward,
    Child,
}

impl Key {
    /// The key of sample number `sample`, at its first call.
    pub fn new(seed: u64, sample: usize) -> Self {
        Self { sample: mix(seed, sample as u64), call: 0 }
    }

    /// One key for each of `samples`.
    pub fn for_samples(seed: u64, samples: Range<usize>) -> Vec<Self> {
        samples.map(|sample| Self::new(seed, sample)).collect()
    }

    /// The same sample's key at call number `call`.
    #[must_use]
    pub fn at_call(self, call: u64) -> Self {
        Self { call, ..self }
    }

    /// An independent key, for row number `index` of those that a wrapper makes from this row.
    #[must_use]
    pub fn child(self, index: usize) -> Self {
        Self { sample: mix(mix(self.sample, Stream::Child as u64), index as u64), ..self }
    }

    /// Endless standard normal numbers, for a denoiser's own use.
    pub fn normals(self) -> impl Iterator<Item = f32> {
        self.normals_of(Stream::Denoiser)
    }

    /// An error unless there are as many `keys` as `rows`.
    pub fn check_one_per_row(keys: &[Self], rows: usize) -> Result<(), Error> {
        if rows == keys.len() { Ok(()) } else { Err(Error::Keys { rows, keys: keys.len() }) }
    }

    pub(crate) fn normals_of(self, stream: Stream) -> impl Iterator<Item = f32> {
        let seed = mix(mix(self.sample, stream as u64), self.call);
        StandardNormal.sample_iter(Xoshiro256PlusPlus::seed_from_u64(seed))
    }
}

/// Scrambles `parent` first, so that neighbouring seeds share no samples.
fn mix(parent: u64, index: u64) -> u64 {
    let scramble = |value| Xoshiro256PlusPlus::seed_from_u64(value).next_u64();
    scramble(scramble(parent) ^ index)
}

/// The pure noise that sampling starts from: `width` values for each key.
pub fn initial_noise(keys: &[Key], width: usize) -> Array2<f32> {
    let mut noise = Array2::zeros((keys.len(), width));
    add_normals(&mut noise, 1.0, keys, Stream::Initial);
    noise
}

/// The forward process: `a·clean + √v·ε`, with one key for each row.
pub fn add_noise(clean: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>, Error> {
    Key::check_one_per_row(keys, clean.nrows())?;
    let mut noisy = &clean * level.signal() as f32;
    add_normals(&mut noisy, level.noise() as f32, keys, Stream::Forward);
    Ok(noisy)
}

pub(crate) fn add_normals(x: &mut Array2<f32>, std: f32, keys: &[Key], stream: Stream) {
    let fewest = task_rows(x.ncols());
    x.outer_iter_mut().into_par_iter().zip(keys).with_min_len(fewest).for_each(|(mut row, key)| {
        row.iter_mut().zip(key.normals_of(stream)).for_each(|(x, noise)| *x += std * noise);
    });
}
