//! Each value weighs the rows by their scores through a mask of its own.

use std::num::NonZeroUsize;
use std::slice;

use fearless_simd::prelude::*;
use ndarray::Array2;

use super::Job;
use super::gather::for_each_mask;
use super::masks::{Masks, Summing};
use super::precision::Scorer;
use super::sweep::{Scratch, Sweep, TASK_CANDIDATES};
use super::tally::Tally;
use super::tile::Tile;
use crate::Error;
use crate::softmax::Formula;

pub fn masked_mean(
    formula: &Formula,
    masks: &Masks,
    block: Option<NonZeroUsize>,
) -> Result<Array2<f32>, Error> {
    let (table, block) = (formula.table, block.unwrap_or(NonZeroUsize::MAX));
    Error::check_count("masks", table.width(), masks.dim().0)?;
    let layout = masks.layout(table)?;
    // Made once, before the tasks would each make it. A GPU does without.
    if formula.gpu.is_none() {
        masks.gathering();
    }
    let tasks = table.rows().div_ceil(TASK_CANDIDATES.min(block.get()));
    Job::Masked { masks, block }.means(formula, &layout, tasks, |group| {
        group.tally_blocks(&OwnValues { summing: masks.gathering(), width: table.width() }, block)
    })
}

struct OwnValues<'a> {
    summing: &'a Summing,
    width: usize,
}

impl Sweep for OwnValues<'_> {
    fn places(&self) -> (usize, usize) {
        (self.width, 1)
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
        for_each_mask!(self.summing, scorer, tile, scratch, tally, 1, |counter, column, sums| {
            counter.weigh(column, sums, slice::from_ref(&tile.values[column]));
        });
    }
}
