//! Each value weighs the rows by their scores through a mask of its own.

use std::num::NonZeroUsize;
use std::slice;

use fearless_simd::prelude::*;
use ndarray::Array2;

use super::gather::for_each_mask;
use super::masks::{Masks, Summing};
use super::precision::Scorer;
use super::sweep::{Group, Scratch, Sweep, local_means, task_rows};
use super::tally::Tally;
use super::tile::Tile;
use crate::Error;
use crate::softmax::Formula;

/// A device's own way to sum through masks.
pub trait DeviceMasks: Send + Sync {
    fn tally_masked(
        &self,
        group: &Group,
        masks: &Masks,
        block: NonZeroUsize,
    ) -> Result<Vec<Tally>, Error>;
}

pub fn masked_mean(
    formula: &Formula,
    masks: &Masks,
    block: Option<NonZeroUsize>,
    device: Option<&dyn DeviceMasks>,
) -> Result<Array2<f32>, Error> {
    let (table, block) = (formula.table, block.unwrap_or(NonZeroUsize::MAX));
    Error::check_count("masks", table.width(), masks.dim().0)?;
    let layout = masks.layout(table, device.is_some())?;
    if let Some(device) = device {
        return local_means(formula, &layout, None, |group| {
            device.tally_masked(group, masks, block)
        });
    }
    let sweep = OwnValues { summing: masks.gathering(), width: table.width() };
    let tasks = table.rows().div_ceil(task_rows(&sweep).min(block.get()));
    local_means(formula, &layout, Some(tasks), |group| Ok(group.tally_blocks(&sweep, block)))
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
