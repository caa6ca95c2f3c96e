//! Tells copies of training examples from new ones.

use std::num::NonZeroUsize;

use ndarray::{ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tweedie_data::{Dataset, PIXEL_SCALE};
use tweedie_kernels::Table;

use crate::Error;
use crate::kd_tree::KdTree;

/// A copy is this many times nearer to one example than to any other.
const COPY_FACTOR: f64 = 3.0;
/// The most candidates that one search returns, over all of its samples.
const MOST_CANDIDATES: usize = 1 << 24;

/// A training set, ready to be searched.
pub struct Originals {
    dataset: Dataset,
    search: Search,
    /// For images, how far apart two are if every value differs by a grey level. For points, 0.
    grey_level: f64,
}

enum Search {
    Scan(Box<Table>),
    Tree(KdTree),
}

/// The training example that is nearest to a sample.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Nearest {
    /// Its position in the dataset.
    pub example: usize,
    /// The distance to it, over that to the nearest example that differs from it. Images differ by
    /// more than a grey level, and the second distance counts as at least three.
    pub ratio: f64,
}

impl Nearest {
    /// Whether the sample counts as memorised.
    pub fn is_copy(self) -> bool {
        self.ratio < COPY_FACTOR.recip()
    }
}

impl Originals {
    /// `table` holds the examples of `dataset`, in model units.
    pub fn new(dataset: &Dataset, table: Table) -> Self {
        let search = KdTree::of(dataset).map_or_else(|| Search::Scan(table.into()), Search::Tree);
        let step = match dataset.shape() {
            _ if dataset.has_pixel_range() => PIXEL_SCALE,
            [_, _, _] => {
                let [low, high] = dataset.extremes();
                f64::from(high - low) / 255.0
            }
            _ => 0.0,
        };
        // The margin keeps exactly one grey level within it, whatever the rounding.
        let grey_level = 1.001 * step * (dataset.width() as f64).sqrt();
        Self { dataset: dataset.clone(), search, grey_level }
    }

    /// The share of fresh points that would pass for copies, if that is one in a thousand or more.
    pub fn chance_level(&self) -> Option<f64> {
        Some(COPY_FACTOR.powf(-(self.dataset.width() as f64))).filter(|&share| share >= 1e-3)
    }

    /// One for each row of `samples`.
    pub fn nearest(&self, samples: ArrayView2<f32>) -> Result<Vec<Nearest>, Error> {
        if samples.ncols() != self.dataset.width() {
            return Err(Error::new("the samples are not shaped like the training examples"));
        }
        let pairs = match &self.search {
            Search::Scan(table) => self.scan(table, samples, 2)?,
            Search::Tree(tree) => (0..samples.nrows())
                .into_par_iter()
                .map(|row| tree.two_nearest(samples.row(row)))
                .collect(),
        };
        let nearest = |((example, other), sample): ((usize, Option<usize>), _)| {
            // With nothing else to measure by, a copy is a sample within a grey level.
            let alone = COPY_FACTOR * PIXEL_SCALE * (samples.ncols() as f64).sqrt();
            let further = other.map_or(alone, |other| self.distance(sample, other));
            let further = further.max(COPY_FACTOR * self.grey_level);
            Nearest { example, ratio: self.distance(sample, example) / further }
        };
        Ok(pairs.into_iter().zip(samples.rows()).map(nearest).collect())
    }

    /// Looks at the `count` nearest, and at ever more for a sample whose nearest are all duplicates.
    fn scan(
        &self,
        table: &Table,
        samples: ArrayView2<f32>,
        count: usize,
    ) -> Result<Vec<(usize, Option<usize>)>, Error> {
        let wanted = NonZeroUsize::new(count.min(table.rows())).unwrap_or(NonZeroUsize::MIN);
        let mut pairs = Vec::new();
        for samples in samples.axis_chunks_iter(Axis(0), (MOST_CANDIDATES / wanted).max(1)) {
            for rows in table.nearest(samples, 1.0, wanted).map_err(Error::new)? {
                let mut rows = rows.into_iter().map(|row| row as usize);
                let first = rows.next().unwrap_or_default();
                let original = self.dataset.select(&[first]).unwrap_or_default();
                let differs = |&row: &usize| self.distance(original.row(0), row) > self.grey_level;
                pairs.push((first, rows.find(differs)));
            }
        }
        let open = Vec::from_iter((0..pairs.len()).filter(|&row| pairs[row].1.is_none()));
        if count < table.rows() && !open.is_empty() {
            let found = self.scan(table, samples.select(Axis(0), &open).view(), 16 * count)?;
            open.into_iter().zip(found).for_each(|(row, pair)| pairs[row] = pair);
        }
        Ok(pairs)
    }

    fn distance(&self, sample: ArrayView1<f32>, example: usize) -> f64 {
        let example = self.dataset.select(&[example]).unwrap_or_default();
        let gaps = sample.iter().zip(example).map(|(&x, y)| f64::from(x) - f64::from(y));
        gaps.map(|gap| gap * gap).sum::<f64>().sqrt()
    }
}
