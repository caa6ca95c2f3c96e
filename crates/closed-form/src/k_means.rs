//! Lloyd's algorithm, from a k-means++ start (Arthur and Vassilvitskii, 2007).

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use tweedie_denoiser_trait::data::Progress;
use tweedie_denoiser_trait::{Dataset, Device, Result};
use tweedie_kernels::Table;

use crate::spectrum::mean_of;
use crate::table_of;

const MOST_ROUNDS: usize = 50;

/// A cluster for each example, below `count`. Some go unused if examples repeat.
pub fn clusters(
    dataset: &Dataset,
    count: NonZeroUsize,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Vec<u32>> {
    let examples = table_of(dataset, Device::Cpu)?;
    let centre = |members: &[usize]| -> Vec<f32> {
        mean_of(dataset, members.iter().copied()).into_iter().map(|mean| mean as f32).collect()
    };
    let mut centres =
        Vec::from_iter(spread_out(&examples, count.get(), seed).chunks(1).map(centre));
    let mut clusters = Vec::new();
    let task = progress.start("clustering", MOST_ROUNDS as u64);
    for _ in 0..MOST_ROUNDS {
        let nearest = |row| {
            let distances = centres.iter().map(|centre| examples.squared_distance_to(centre, row));
            (0..)
                .zip(distances)
                .min_by(|left, right| left.1.total_cmp(&right.1))
                .map_or(0, |best| best.0)
        };
        let nearest: Vec<_> = (0..examples.rows()).into_par_iter().map(nearest).collect();
        if nearest == clusters {
            break;
        }
        clusters = nearest;
        centres = members(&clusters).par_iter().map(|members| centre(members)).collect();
        task.advance(1);
    }
    Ok(clusters)
}

/// Up to `count` rows, each drawn in proportion to its squared distance from those before it.
fn spread_out(examples: &Table, count: usize, seed: u64) -> Vec<usize> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut rows = Vec::from_iter((0..examples.rows()).map(|row| (row, 1.0)));
    let mut chosen = Vec::new();
    while chosen.len() < count
        && let Ok(&(next, _)) = rows.choose_weighted(&mut random, |&(_, distance)| distance)
    {
        rows.par_iter_mut().for_each(|(row, least)| {
            let distance = f64::from(examples.squared_distance_between(*row, next));
            *least = if chosen.is_empty() { distance } else { distance.min(*least) };
        });
        chosen.push(next);
    }
    chosen
}

/// The examples that have each label that is in use.
pub fn members(labels: &[u32]) -> Vec<Vec<usize>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    labels
        .iter()
        .enumerate()
        .for_each(|(example, &label)| members.entry(label).or_default().push(example));
    members.into_values().collect()
}
