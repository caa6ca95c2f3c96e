//! Lloyd's algorithm, from a k-means++ start (Arthur and Vassilvitskii, 2007). It passes over the
//! examples that cannot have changed cluster (Hamerly, 2010).

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use tweedie_denoiser_trait::data::Progress;
use tweedie_denoiser_trait::kernels::Table;
use tweedie_denoiser_trait::{Dataset, Device, Result, table_of};

use crate::spectrum::read;

const MOST_ROUNDS: usize = 50;
/// A distance in `f32` is right to within this share.
const ROUNDING: f32 = 1e-5;

/// A cluster for each example, below `count`. Some go unused if examples repeat.
pub fn clusters(
    dataset: &Dataset,
    count: NonZeroUsize,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Vec<u32>> {
    let examples = table_of(dataset, Device::Cpu)?;
    let starts = dataset.select(&spread_out(&examples, count.get(), seed)).unwrap_or_default();
    let mut centres = Vec::from_iter(starts.rows().into_iter().map(|centre| centre.to_vec()));
    let mut sums = Sums(vec![(0.0, vec![0.0; dataset.width()]); centres.len()]);
    let mut places = vec![Place::default(); examples.rows()];
    let mut before = Vec::new();
    let task = progress.start("clustering", MOST_ROUNDS as u64);
    for _ in 0..MOST_ROUNDS {
        let doubted = places.par_iter_mut().enumerate().filter(|(_, place)| place.lead <= 0.0);
        doubted.for_each(|(row, place)| *place = Place::of(&examples, row, &centres));
        let clusters = Vec::from_iter(places.iter().map(|place| place.cluster));
        if clusters == before {
            break;
        }
        let moved = sums.update(dataset, &before, &clusters, &mut centres);
        let furthest = moved.iter().copied().fold(0.0, f32::max);
        places.iter_mut().for_each(|place| place.lead -= moved[place.cluster as usize] + furthest);
        before = clusters;
        task.advance(1);
    }
    Ok(before)
}

#[derive(Clone, Copy, Default)]
struct Place {
    cluster: u32,
    /// Every other centre is at least this much further away.
    lead: f32,
}

impl Place {
    fn of(examples: &Table, row: usize, centres: &[Vec<f32>]) -> Self {
        let (mut cluster, mut nearest, mut second) = (0, f32::INFINITY, f32::INFINITY);
        for (index, centre) in (0..).zip(centres) {
            let distance = examples.squared_distance_to(centre, row);
            second = second.min(distance.max(nearest));
            if distance < nearest {
                (cluster, nearest) = (index, distance);
            }
        }
        Self { cluster, lead: second.sqrt() * (1.0 - ROUNDING) - nearest.sqrt() }
    }
}

/// Each cluster's size, and the total of its examples.
struct Sums(Vec<(f64, Vec<f64>)>);

impl Sums {
    /// Moves the examples that changed cluster, and then the `centres`. Returns how far each went.
    fn update(
        &mut self,
        dataset: &Dataset,
        before: &[u32],
        after: &[u32],
        centres: &mut [Vec<f32>],
    ) -> Vec<f32> {
        for (example, to) in
            after.iter().enumerate().filter(|&(example, to)| before.get(example) != Some(to))
        {
            for (&cluster, sign) in
                [(to, 1.0)].into_iter().chain(before.get(example).map(|from| (from, -1.0)))
            {
                let (size, totals) = &mut self.0[cluster as usize];
                *size += sign;
                read(dataset, example, totals, |total, value| *total += sign * value);
            }
        }
        let shift = |((size, totals), centre): (&(f64, Vec<f64>), &mut Vec<f32>)| {
            let values = centre.iter_mut().zip(totals).filter(|_| *size > 0.0);
            let steps = values
                .map(|(value, total)| std::mem::replace(value, (total / size) as f32) - *value);
            steps.map(|step| step * step).sum::<f32>().sqrt()
        };
        self.0.iter().zip(centres).map(shift).collect()
    }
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

#[test]
fn no_example_is_left_in_a_cluster_whose_mean_is_not_its_nearest() -> Result<()> {
    use tweedie_denoiser_trait::data::Quiet;
    use tweedie_denoiser_trait::{Key, schedule};

    let points = schedule::initial_noise(&Key::for_samples(0, 0..300), 3);
    let dataset = Dataset::from_floats(points.flatten().to_vec(), &[3])?;
    for seed in 0..5 {
        let labels = clusters(&dataset, NonZeroUsize::MIN.saturating_add(5), seed, &Quiet)?;
        let mean =
            |rows: &Vec<_>| points.select(ndarray::Axis(0), rows).mean_axis(ndarray::Axis(0));
        let means = Vec::from_iter(members(&labels).iter().filter_map(mean));
        for (point, &label) in points.rows().into_iter().zip(&labels) {
            let distance = |mean: &ndarray::Array1<f32>| (mean - &point).pow2().sum();
            assert!(means.iter().all(|mean| distance(&means[label as usize]) <= distance(mean)));
        }
    }
    Ok(())
}
