//! The training examples for any step, from the seed and the step's number alone.

use ndarray::{Array2, Zip};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use tweedie_data::Fingerprint;
use tweedie_denoiser_trait::Context;

/// A generator for one `purpose`, independent of all others and of sampling's.
pub fn generator(seed: u64, purpose: &str, number: usize) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(Fingerprint::of(purpose).with(&(seed, number)).to_seed())
}

pub struct Batch {
    pub noisy: Array2<f32>,
    /// What the network should predict.
    pub target: Array2<f32>,
    pub timesteps: Vec<f64>,
}

/// Goes through the dataset in a new order each epoch.
pub struct Batches<'a> {
    context: &'a Context<'a>,
    size: usize,
    epoch: Option<usize>,
    order: Vec<usize>,
}

impl<'a> Batches<'a> {
    pub fn new(context: &'a Context, size: usize) -> Self {
        Self { context, size, epoch: None, order: Vec::new() }
    }

    pub fn at(&mut self, step: usize) -> Batch {
        let positions = step * self.size..(step + 1) * self.size;
        let examples: Vec<_> = positions.map(|position| self.example_at(position)).collect();
        let mut noisy = self.context.dataset.select(&examples).unwrap_or_default();
        let (levels, mut random) =
            (self.context.schedule.levels(), generator(self.context.seed, "noise", step));
        let mut target = noisy.map(|_| random.sample::<f32, _>(StandardNormal));
        let placement = self.context.placement;
        if let Some(placement) = placement {
            noisy = placement.standardise_clean(noisy.view());
        }
        let mut timesteps = Vec::with_capacity(self.size);
        for (mut row, noise) in noisy.rows_mut().into_iter().zip(target.rows_mut()) {
            let timestep = random.random_range(0..levels.len());
            let level = levels[timestep];
            timesteps.push(timestep as f64);
            if let Some([signal, scale]) = placement.map(|placement| placement.shares(level)) {
                // An error in the noise would be magnified in the narrow values. One in the velocity is not.
                Zip::from(row).and(noise).and(&signal).and(&scale).for_each(|y, noise, a, b| {
                    (*y, *noise) = (a * *y + b * *noise, a * *noise - b * *y);
                });
            } else {
                let (signal, scale) = (level.signal() as f32, level.noise() as f32);
                row.zip_mut_with(&noise, |y, noise| *y = signal * *y + scale * noise);
            }
        }
        Batch { noisy, target, timesteps }
    }

    fn example_at(&mut self, position: usize) -> usize {
        let len = self.context.dataset.len();
        if self.epoch.replace(position / len) != Some(position / len) {
            self.order = (0..len).collect();
            self.order.shuffle(&mut generator(self.context.seed, "order", position / len));
        }
        self.order[position % len]
    }
}
