//! Windows whose pixels count by a factor for their row times one for their column.
//!
//! Such sums cannot slide, so they are taken across and then down, at a cost of twice the window's side.

use std::num::NonZeroUsize;

use fearless_simd::prelude::*;
use ndarray::Array2;

use super::factors::check_factors;
use super::precision::{Scorer, Terms};
use super::slider::Side;
use super::sums::{Factor, Part, Sum};
use super::sweep::{Layout, Scratch, Sweep, tasks, with_parts};
use super::tally::{Pending, Tally};
use super::tile::Tile;
use super::windows::{Centres, Shifts, WindowSums, Windows, with_channels};
use super::{Job, Pack, VECTORS, pack};
use crate::Error;
use crate::softmax::Formula;

pub fn tapered_mean(
    formula: &Formula,
    shape: [usize; 3],
    taper: &[f64],
    shifts: Shifts,
) -> Result<Array2<f32>, Error> {
    check_factors(taper)?;
    let size = NonZeroUsize::new(taper.len())
        .ok_or(Error::Parameter { name: "the window's size", value: 0.0 })?;
    let windows = Windows { shape, size };
    let (centres, layout) = Centres::new(formula.table, windows, shifts)?;
    let along: f64 = taper.iter().map(|factor| factor.abs()).sum();
    let pixels = along.max(1.0).powi(2).ceil() as usize;
    let terms = Terms { pixels, channels: shape[0], products: 2 * taper.len() };
    let sweep = Tapered { centres, taper: taper.iter().map(|&factor| factor.into()).collect() };
    let (job, layout) =
        (Job::Windows { windows, shifts, taper: Some(taper) }, Layout { terms, ..layout });
    job.means(formula, &layout, tasks(formula.table, &sweep), |group| group.tally(&sweep))
}

struct Tapered {
    centres: Centres,
    taper: Vec<Factor>,
}

impl Sweep for Tapered {
    fn places(&self) -> (usize, usize) {
        self.centres.places()
    }

    fn candidates_per_row(&self) -> usize {
        self.centres.candidates_per_row()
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
        for overlaps in self.centres.overlaps() {
            with_parts!(scorer, scratch, |V, coefficients, parts| {
                with_channels!(self.centres.shape, shape => {
                    let windows = WindowSums::<S, V<S>> { tile, coefficients, shape, overlaps };
                    self.weigh(&windows, parts, &mut scratch.pending, tally);
                });
            });
        }
    }
}

impl Tapered {
    #[inline(always)]
    fn weigh<S: Simd, V: Sum<S>>(
        &self,
        windows: &WindowSums<S, V>,
        scratch: &mut Vec<Pack<V::Part>>,
        pending: &mut Pending<S>,
        tally: &mut Tally,
    ) {
        let (simd, [channels, _, width]) = (windows.tile.simd, windows.shape);
        let [rows, columns] = windows.overlaps.map(|overlap| overlap.side);
        let needed = columns.len + columns.windows() * rows.len;
        scratch.resize(needed.max(scratch.len()), [V::Part::zero(simd); VECTORS]);
        // One row's scores, and every row's sums across, kept column by column.
        let (scores, across) = scratch.split_at_mut(columns.len);
        let (mut counter, mut done) = (tally.counter(windows.tile, width, pending), 0);
        for row in 0..rows.windows() {
            while done < rows.span(row).end {
                let (values, slopes) = windows.row(done);
                let pixels = values.chunks_exact(channels).zip(slopes.chunks_exact(channels));
                for (score, (values, slopes)) in scores.iter_mut().zip(pixels) {
                    *score =
                        V::Part::of_pixel(simd, values, windows.coefficients.curvature, slopes);
                }
                for column in 0..columns.windows() {
                    across[column * rows.len + done] = self.sum(simd, columns, column, scores);
                }
                done += 1;
            }
            windows.weigh_centres(
                row,
                &mut counter,
                #[inline(always)]
                |column| {
                    let sums = self.sum(simd, rows, row, &across[column * rows.len..]);
                    pack!(v => V::of_part(sums[v]))
                },
            );
        }
    }

    /// The tapered sum over one `window` of a `line` that runs along `side`.
    #[inline(always)]
    fn sum<S: Simd, P: Part<S>>(
        &self,
        simd: S,
        side: Side,
        window: usize,
        line: &[Pack<P>],
    ) -> Pack<P> {
        let (span, mut sums) = (side.span(window), [P::zero(simd); VECTORS]);
        let taper = &self.taper[self.taper.len() / 2 + span.start - side.centre(window)..];
        for (part, &factor) in line[span].iter().zip(taper) {
            sums = pack!(v => sums[v].add_times(part[v], factor));
        }
        sums
    }
}
