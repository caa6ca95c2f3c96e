//! The tallies of some queries, which take in the parts that each launch leaves.

use std::f64::consts::LN_2;
use std::marker::PhantomData;

use rayon::prelude::*;

use crate::gpu::cube::kernels::tally::merge;
use crate::gpu::cube::matrix::{Number, per_task};
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Buffer, Fallible, Grid, Work, launch};
use crate::local::{Coefficients, Tally};

/// The most parts that one launch leaves, and the most bytes in them.
const MOST_PARTS: usize = 4096;
const PART_BYTES: usize = 1 << 28;

/// Its sums are of type `S`.
pub struct Running<'a, P: Platform, S> {
    work: &'a Work<'a, P>,
    /// What a score of 1 is worth to each query, in nats.
    pub units: Buffer,
    pub tops: Buffer,
    pub totals: Buffer,
    /// The sum of the means of the softmaxes that have ended.
    finished: Buffer,
    channels: usize,
    is_fresh: bool,
    has_ends: bool,
    sums: PhantomData<S>,
}

/// Room for some parts' tops and totals.
pub struct Parts {
    pub tops: Buffer,
    pub totals: Buffer,
}

impl<'a, P: Platform, S: Number> Running<'a, P, S> {
    pub fn new(
        work: &'a Work<P>,
        queries: &[Coefficients<f64>],
        places: usize,
        channels: usize,
    ) -> Self {
        let all = queries.len() * places;
        let [totals, finished] = [(); 2].map(|()| work.empty::<f32>(all * (1 + channels)));
        Self {
            work,
            units: work.buffer(queries.iter().map(|own| (own.unit * LN_2) as f32)),
            tops: work.empty::<S>(all),
            totals,
            finished,
            channels,
            is_fresh: true,
            has_ends: false,
            sums: PhantomData,
        }
    }

    pub fn most_parts(&self) -> usize {
        let each = self.tops.len * size_of::<S>() + self.totals.len * size_of::<f32>();
        (self.work.largest().min(PART_BYTES) / each).clamp(1, MOST_PARTS)
    }

    pub fn parts(&self, count: usize) -> Parts {
        let tops = self.work.empty::<S>(count * self.tops.len);
        Parts { tops, totals: self.work.empty::<f32>(count * self.totals.len) }
    }

    /// `ends` says which of the `parts` end a softmax. If any does, the very last must.
    pub fn take(&mut self, parts: Parts, ends: &[bool]) -> Fallible<()> {
        let Self { work, units, tops, totals, finished, .. } = &*self;
        let flags = work.buffer(ends.iter().map(|&ends| u32::from(ends)));
        launch!(
            work,
            Grid::over(tops.len),
            merge<S>,
            [units, flags, parts.tops, parts.totals, tops, totals, finished],
            self.is_fresh.into(),
            self.channels,
        );
        (self.is_fresh, self.has_ends) = (false, self.has_ends || ends.contains(&true));
        Ok(())
    }

    pub fn read(self) -> Fallible<Vec<Tally>> {
        let (totals, channels) =
            (if self.has_ends { &self.finished } else { &self.totals }, self.channels);
        let each = totals.len / self.units.len;
        P::download(self.work, totals, |totals: &[f32]| {
            let queries = totals.par_chunks(each).with_min_len(per_task(4 * each));
            queries.map(|totals| Tally::of_totals(totals, channels)).collect()
        })
    }
}
