//! Each value weighs the rows by their scores on a set of values of its own.

use std::num::NonZeroUsize;
use std::slice;
use std::sync::OnceLock;

use fearless_simd::prelude::*;
use ndarray::{Array2, ArrayView2};

use super::precision::{Coefficients, Double, Scorer, Sum, Terms};
use super::sweep::{Layout, Scratch, Sweep, task_rows, with_precision};
use super::tally::{Counter, Tally};
use super::tile::Tile;
use super::tree::{EVERYTHING, NOTHING, Tree};
use super::{Mask, Pack, VECTORS, pack};
use crate::{Error, Softmax, Table};

/// Columns that are weighed between flushes.
const COLUMNS_AT_ONCE: usize = 16;

/// For each column, the columns that score it. Their first use takes time, so keep them.
#[derive(Debug)]
pub struct Masks {
    kind: MaskKind,
    plane: usize,
    /// Made when the CPU first needs it.
    tree: OnceLock<Tree>,
}

#[derive(Debug)]
pub enum MaskKind {
    Sets(Vec<Mask>),
    Factors(Array2<f64>),
}

impl Masks {
    /// Column `m` is scored on the columns in `masks[m]`.
    ///
    /// Masks that are alike cost little. They are looked for at about the same place in each
    /// `plane` columns, such as an image's channels.
    pub fn of_sets(masks: Vec<Mask>, plane: NonZeroUsize) -> Result<Self, Error> {
        if let Some(mask) = masks.iter().find(|mask| mask.width() != masks.len()) {
            return Err(Error::Width { expected: masks.len(), found: mask.width() });
        }
        Ok(Self { kind: MaskKind::Sets(masks), plane: plane.get(), tree: OnceLock::new() })
    }

    /// Column `m` is scored on each column `n`, times `factors[[m, n]]`.
    pub fn of_factors(factors: Array2<f64>) -> Result<Self, Error> {
        if !factors.is_square() {
            return Err(Error::Width { expected: factors.nrows(), found: factors.ncols() });
        }
        if let Some(&value) = factors.iter().find(|factor| !factor.is_finite()) {
            return Err(Error::Parameter { name: "a mask's factor", value });
        }
        Ok(Self { kind: MaskKind::Factors(factors), plane: 1, tree: OnceLock::new() })
    }

    pub(crate) fn kind(&self) -> &MaskKind {
        &self.kind
    }

    fn for_cpu(&self) -> Summing<'_> {
        match self.kind() {
            MaskKind::Factors(factors) => Summing::Factors(factors),
            MaskKind::Sets(sets) => Summing::Tree(self.tree.get().unwrap_or_else(|| {
                // Made outside the lock, since making it lends this thread to other work.
                let tree = Tree::spanning(sets, self.plane);
                self.tree.get_or_init(|| tree)
            })),
        }
    }
}

impl Table {
    /// For each column, the weighted mean of the rows, each scored through that column's mask.
    /// With a `block`, that mean is taken in each run of so many rows, and the results averaged.
    /// Each value is within [`TOLERANCE`](crate::TOLERANCE).
    ///
    /// # Shapes
    /// `queries` and the result are `[queries, width]`.
    pub fn masked_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        masks: &Masks,
        block: Option<NonZeroUsize>,
    ) -> Result<Array2<f32>, Error> {
        let (width, terms) = match masks.kind() {
            MaskKind::Sets(sets) => {
                let pixels = sets.iter().map(Mask::count).fold(1, usize::max);
                (sets.len(), Some(Terms { pixels, ..Terms::default() }))
            }
            MaskKind::Factors(factors) => (factors.nrows(), None),
        };
        if width != self.width() {
            return Err(Error::Width { expected: self.width(), found: width });
        }
        let columns = Vec::from_iter(0..width);
        let layout =
            Layout { slots: columns.clone(), slope_columns: columns, terms, mixes_columns: false };
        let block = block.unwrap_or(NonZeroUsize::MAX);
        if let Some(dense) = &self.offload.dense {
            crate::count_device_job();
            return self.local_means(queries, softmax, &layout, None, |group| {
                dense.tally_masked(group, masks, block)
            });
        }
        let sweep = masks.for_cpu();
        let tasks = self.rows().div_ceil(task_rows(&sweep).min(block.get()));
        self.local_means(queries, softmax, &layout, Some(tasks), |group| {
            Ok(group.tally_blocks(&sweep, block))
        })
    }
}

enum Summing<'a> {
    Tree(&'a Tree),
    Factors(&'a Array2<f64>),
}

impl Sweep for Summing<'_> {
    fn places(&self) -> (usize, usize) {
        match self {
            Self::Tree(tree) => (tree.links.len(), 1),
            Self::Factors(factors) => (factors.nrows(), 1),
        }
    }

    #[inline(always)]
    fn visit<S: Simd>(
        &self,
        _: usize,
        scorer: &Scorer,
        tile: &Tile<S>,
        scratch: &mut Scratch<S>,
        tally: &mut Tally,
    ) {
        let pending = &mut scratch.pending;
        match (self, scorer) {
            (Self::Tree(tree), _) => with_precision!(scorer, scratch, |coefficients, scores| {
                let total = score(tile, coefficients, scores);
                follow(tree, tile, scores, total, tally.counter(tile, COLUMNS_AT_ONCE, pending));
            }),
            (Self::Factors(factors), Scorer::Double(coefficients)) => {
                score(tile, coefficients, &mut scratch.double);
                multiply(
                    factors,
                    tile,
                    &scratch.double,
                    tally.counter(tile, COLUMNS_AT_ONCE, pending),
                );
            }
            (Self::Factors(_), Scorer::Whole(_)) => unreachable!("factors ask for f64"),
        }
    }
}

/// Fills `scores` with one for each column, and returns their sum.
#[inline(always)]
fn score<S: Simd, V: Sum<S>>(
    tile: &Tile<S>,
    Coefficients { curvature, slopes, .. }: &Coefficients<V::Real>,
    scores: &mut Vec<Pack<V>>,
) -> Pack<V> {
    let mut total = [V::splat(tile.simd, 0.0); VECTORS];
    scores.resize(slopes.len(), total);
    for ((score, value), slope) in scores.iter_mut().zip(&tile.values).zip(slopes) {
        *score = V::score(tile.simd, slice::from_ref(value), *curvature, slice::from_ref(slope));
        total = pack!(v => total[v] + score[v]);
    }
    total
}

#[inline(always)]
fn follow<S: Simd, V: Sum<S>>(
    tree: &Tree,
    tile: &Tile<S>,
    scratch: &mut Vec<Pack<V>>,
    total: Pack<V>,
    mut counter: Counter<S, V>,
) {
    let width = tile.values.len();
    scratch.resize(width + tree.slots, total);
    let (scores, slots) = scratch.split_at_mut(width);
    (slots[NOTHING], slots[EVERYTHING]) = ([V::splat(tile.simd, 0.0); VECTORS], total);
    let mut changes = &tree.changes[..];
    for links in tree.links.chunks(COLUMNS_AT_ONCE) {
        for link in links {
            let mut sums = slots[link.from];
            let (own, later) = changes.split_at(link.added + link.removed);
            for &column in &own[..link.added] {
                sums = pack!(v => sums[v] + scores[column as usize][v]);
            }
            for &column in &own[link.added..] {
                sums = pack!(v => sums[v] - scores[column as usize][v]);
            }
            (changes, slots[link.to]) = (later, sums);
            let value = slice::from_ref(&tile.values[link.column]);
            counter.weigh(link.column, sums, value);
        }
        counter.flush(1);
    }
}

#[inline(always)]
fn multiply<S: Simd>(
    factors: &Array2<f64>,
    tile: &Tile<S>,
    scores: &[Pack<Double<S>>],
    mut counter: Counter<S, Double<S>>,
) {
    // Two columns at a time, since loading a score takes twice as long as using it.
    for first in (0..scores.len()).step_by(2) {
        let second = (first + 1).min(scores.len() - 1);
        let mut sums = [[Double::splat(tile.simd, 0.0); VECTORS]; 2];
        for (column, score) in scores.iter().enumerate() {
            for (sums, row) in sums.iter_mut().zip([first, second]) {
                *sums = pack!(v => score[v].mul_add(factors[[row, column]], sums[v]));
            }
        }
        for (place, sums) in (first..=second).zip(sums) {
            counter.weigh(place, sums, slice::from_ref(&tile.values[place]));
        }
        counter.flush(1);
    }
}
