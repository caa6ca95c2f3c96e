//! Each window inside the image gets a mean of its own, and a pixel averages those that cover it.
//!
//! Keeping every window's mean would cost its area. Instead one sweep finds each window's total
//! weight, and a second spreads each row's shares back over the pixels with another window sum.

use fearless_simd::prelude::*;
use ndarray::Array2;

use super::precision::Scorer;
use super::slider::{Side, Slider};
use super::sums::{Part, Single, Sum};
use super::sweep::{Scratch, Sweep, tasks, with_precision};
use super::tally::{Pending, Tally};
use super::tile::Tile;
use super::windows::{Overlap, WindowSums, Windows, with_channels};
use super::{Job, Pack};
use crate::Error;
use crate::softmax::Formula;

pub fn patch_mean(formula: &Formula, windows: Windows) -> Result<Array2<f32>, Error> {
    windows.check(formula.table, false, true)?;
    let ([_, height, width], size) = (windows.shape, windows.size.get());
    let overlaps = [height, width].map(|len| Overlap {
        query: 0,
        image: 0,
        side: Side { len, size, padding: 0 },
    });
    let masses = Masses { shape: windows.shape, overlaps };
    Job::Patches(windows).means(
        formula,
        &windows.layout(),
        tasks(formula.table, &masses),
        |group| group.tally(&Shares { windows: &masses, masses: group.tally(&masses) }),
    )
}

/// The first sweep.
struct Masses {
    shape: [usize; 3],
    overlaps: [Overlap; 2],
}

impl Sweep for Masses {
    fn places(&self) -> (usize, usize) {
        (self.overlaps.iter().map(|overlap| overlap.side.windows()).product(), 0)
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
        let overlaps = self.overlaps;
        with_precision!(scorer, scratch, |coefficients, sums| {
            with_channels!(self.shape, shape => {
                weigh_windows(&WindowSums { tile, coefficients, shape, overlaps }, sums, &mut scratch.pending, tally);
            });
        });
    }
}

#[inline(always)]
fn weigh_windows<S: Simd, V: Sum<S>>(
    windows: &WindowSums<S, V>,
    scratch: &mut Vec<Pack<V>>,
    pending: &mut Pending<S>,
    tally: &mut Tally,
) {
    let [rows, columns] = windows.overlaps.map(|overlap| overlap.side.windows());
    let mut slider = windows.slider(scratch);
    let mut counter = tally.counter(windows.tile, columns, pending);
    for row in 0..rows {
        windows.feed(&mut slider, row);
        let mut sums = slider.sums(row);
        for column in 0..columns {
            counter.weigh(row * columns + column, sums.slide(), &[]);
        }
        counter.flush(0);
    }
}

/// The second sweep.
struct Shares<'a> {
    windows: &'a Masses,
    masses: Vec<Tally>,
}

impl Sweep for Shares<'_> {
    fn places(&self) -> (usize, usize) {
        let [channels, height, width] = self.windows.shape;
        (height * width, channels)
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
        let (overlaps, masses) = (self.windows.overlaps, &self.masses[query]);
        with_precision!(scorer, scratch, |coefficients, sums| {
            with_channels!(self.windows.shape, shape => {
                let windows = WindowSums { tile, coefficients, shape, overlaps };
                spread_shares(&windows, masses, sums, &mut scratch.floats, &mut scratch.pending, tally);
            });
        });
    }
}

#[inline(always)]
fn spread_shares<S: Simd, V: Sum<S>>(
    windows: &WindowSums<S, V>,
    masses: &Tally,
    sums: &mut Vec<Pack<V>>,
    floats: &mut Vec<Pack<Single<S>>>,
    pending: &mut Pending<S>,
    tally: &mut Tally,
) {
    let WindowSums { tile, shape: [channels, height, width], overlaps, .. } = *windows;
    // The windows that cover a pixel are themselves a window, on the grid of windows.
    let [rows, columns] = overlaps.map(|Overlap { side, .. }| Side {
        len: side.windows(),
        padding: side.size - 1,
        ..side
    });
    let (mut slider, mut counter) = (windows.slider(sums), tally.counter(tile, width, pending));
    let mut spreader = Slider::new(rows, columns, Single::zero(tile.simd), floats);
    for row in 0..height {
        while let Some(row) = spreader.wanted(row) {
            windows.feed(&mut slider, row);
            let mut sums = slider.sums(row);
            spreader.push(
                #[inline(always)]
                |column| counter.shares(masses, row * columns.len + column, sums.slide()),
            );
        }
        let mut shares = spreader.sums(row);
        for column in 0..width {
            let place = row * width + column;
            counter.add_shares(place, shares.slide(), &tile.values[place * channels..][..channels]);
        }
        counter.flush(channels);
    }
}
