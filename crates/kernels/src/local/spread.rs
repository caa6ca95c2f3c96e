//! Each mask gets a mean of its own, and a column averages those that cover it.
//!
//! As for square patches, one sweep finds each mask's total weight, and a second spreads each row's
//! shares back over the columns, through the transposed masks.

use std::slice;

use fearless_simd::prelude::*;
use ndarray::Array2;

use super::gather::for_each_mask;
use super::masks::{Masks, Summing};
use super::precision::Scorer;
use super::sums::{Double, Part, Single};
use super::sweep::{Scratch, Sweep, tasks};
use super::tally::Tally;
use super::tile::Tile;
use super::{Job, Pack, VECTORS, pack};
use crate::Error;
use crate::softmax::Formula;

pub fn spread_mean(formula: &Formula, masks: &Masks) -> Result<Array2<f32>, Error> {
    let (layout, (count, width)) = (masks.layout(formula.table)?, masks.dim());
    let (spreading, first) = (masks.spreading()?, Masses { gathering: masks.gathering(), count });
    Job::Spread(masks).means(formula, &layout, tasks(formula.table, &first), |group| {
        group.tally(&Shares { first: &first, masses: group.tally(&first), spreading, width })
    })
}

struct Masses<'a> {
    gathering: &'a Summing,
    count: usize,
}

impl Sweep for Masses<'_> {
    fn places(&self) -> (usize, usize) {
        (self.count, 0)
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
        for_each_mask!(self.gathering, scorer, tile, scratch, tally, 0, |counter, mask, sums| {
            counter.weigh(mask, sums, &[]);
        });
    }
}

struct Shares<'a> {
    first: &'a Masses<'a>,
    masses: Vec<Tally>,
    spreading: &'a Summing,
    width: usize,
}

impl Sweep for Shares<'_> {
    fn places(&self) -> (usize, usize) {
        (self.width, 1)
    }

    #[inline(always)]
    fn visit<S: Simd>(
        &self,
        query: usize,
        scorer: &Scorer,
        tile: &Tile<S>,
        scratch: &mut Scratch<S>,
        tally: &mut Tally,
    ) {
        let (shares, mut total) = (&mut scratch.shares, [Single::zero(tile.simd); VECTORS]);
        shares.resize(self.first.count, total);
        for_each_mask!(
            self.first.gathering,
            scorer,
            tile,
            scratch,
            tally,
            1,
            |counter, mask, sums| {
                shares[mask] = counter.shares(&self.masses[query], mask, sums);
                total = pack!(v => total[v] + shares[mask][v]);
            }
        );

        // Shares are final, so the counter's precision plays no part.
        let mut batch = tally.batch::<S, Double<S>, 1>(tile, &mut scratch.pending);
        self.spreading.spread(
            tile.simd,
            shares,
            total,
            #[inline(always)]
            |column, shares| {
                batch.next_place().add_shares(column, shares, slice::from_ref(&tile.values[column]))
            },
        );
        batch.finish();
    }
}

impl Summing {
    #[inline(always)]
    fn spread<S: Simd>(
        &self,
        simd: S,
        shares: &mut Vec<Pack<Single<S>>>,
        total: Pack<Single<S>>,
        visit: impl FnMut(usize, Pack<Single<S>>),
    ) {
        match self {
            Self::Tree(tree) => tree.follow(shares, Single::zero(simd), total, visit),
            Self::Factors(factors) => factors.multiply(simd, shares, visit),
        }
    }
}
