use std::num::NonZeroUsize;

use ndarray::Array2;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use tweedie_denoiser_trait::{Context, Result};

/// Examples to test a denoiser on, and the examples that it may then use.
pub struct HeldOut {
    /// A row for each.
    pub clean: Array2<f32>,
    /// Indices into the dataset, shuffled.
    pub training: Vec<usize>,
}

impl HeldOut {
    /// Up to `most` of the context's held-out examples, or else of the dataset's own, of which it
    /// takes a fifth at most. `None` if there is just one example in all.
    pub fn of(context: &Context, most: NonZeroUsize, seed: u64) -> Result<Option<Self>> {
        let (dataset, count) = (context.dataset, most.get());
        let mut training = Vec::from_iter(0..dataset.len());
        training.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let clean = match (context.holdout)(most)? {
            Some(held) => held.select(&Vec::from_iter(0..held.len().min(count))),
            None if dataset.len() == 1 => None,
            None => {
                let held = count.min(dataset.len().div_ceil(5));
                dataset.select(&training.split_off(dataset.len() - held))
            }
        };
        Ok(clean.map(|clean| Self { clean, training }))
    }
}
