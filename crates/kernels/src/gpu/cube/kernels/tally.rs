//! Softmaxes over sums that lie in the GPU's main memory, and the merge of partial tallies.
//!
//! A tally is a top for each query and place, with the sum of the weights and a total for each channel.

use cubecl::prelude::*;

use super::staged::shifted;
use super::{matches, sign, value, weight};

/// How a sum is put together from `terms`, which are `[candidate][query][digit][pitch]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub digits: usize,
    /// The digits of the sums of squares, which are `[digit][candidate][pitch]`. With none, the terms are
    /// the sums already. Otherwise `factors` has each query's worth of these digits, and then of its own.
    pub square_digits: usize,
}

/// What [`tally`] is compiled for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Counting {
    pub channels: usize,
    pub bytes: bool,
    /// Whether there are shifts other than none at all.
    pub shifts: bool,
    pub wraps: bool,
    /// Whether the sums are weights already.
    pub is_final: bool,
}

#[cube]
fn sum_at<P: Numeric, S: Numeric>(
    terms: &Array<P>,
    squares: &Array<P>,
    factors: &Array<S>,
    at: (usize, usize, usize),
    queries: usize,
    pitch: usize,
    #[comptime] recipe: Recipe,
) -> S {
    let (candidate, query, place) = at;
    let digits = comptime!(recipe.digits);
    let square_digits = comptime!(recipe.square_digits);
    let first = (candidate * queries + query) * digits * pitch + place;
    if comptime!(square_digits == 0) {
        S::cast_from(terms[first])
    } else {
        let own = query * comptime!(square_digits + digits);
        let mut sum = S::from_int(0);
        #[unroll]
        for digit in 0..square_digits {
            let square = squares[squares.len() / square_digits * digit + candidate * pitch + place];
            sum += factors[own + digit] * S::cast_from(square);
        }
        #[unroll]
        for digit in 0..digits {
            sum +=
                factors[own + square_digits + digit] * S::cast_from(terms[first + digit * pitch]);
        }
        sum
    }
}

/// A tally for each part of the candidates, whose `bounds` count from candidate `first` of the `table`.
#[cube(launch)]
pub fn tally<P: Numeric, S: Numeric>(
    receipt: &mut Array<u32>,
    terms: &Array<P>,
    squares: &Array<P>,
    factors: &Array<S>,
    units: &Array<f32>,
    table: &Array<u32>,
    shifts: &Array<u32>,
    bounds: &Array<u32>,
    tops: &mut Array<S>,
    totals: &mut Array<f32>,
    pitch: usize,
    first: usize,
    row_stride: usize,
    height: usize,
    width: usize,
    radius: usize,
    #[comptime] recipe: Recipe,
    #[comptime] counting: Counting,
) {
    sign(receipt);
    if ABSOLUTE_POS >= tops.len() {
        terminate!();
    }
    let channels = comptime!(counting.channels);
    let (queries, places) = (units.len(), height * width);
    let (part, query) = (ABSOLUTE_POS / (queries * places), ABSOLUTE_POS / places % queries);
    let (place, unit) = (ABSOLUTE_POS % places, units[query]);
    let mut top = S::from_int(0);
    let mut total = emptied(channels);
    for candidate in bounds[part] as usize..bounds[part + 1] as usize {
        let sum = sum_at::<P, S>(
            terms,
            squares,
            factors,
            (candidate, query, place),
            queries,
            pitch,
            recipe,
        );
        let mut start = (first + candidate) * row_stride + place;
        let mut counts = true;
        if comptime!(counting.shifts) {
            let (own, wraps) = (first + candidate, comptime!(counting.wraps));
            let shift = shifts[own % shifts.len()] as usize;
            start = own / shifts.len() * row_stride + shifted(shifts, own, place, height, width);
            counts = matches(place / width, shift / width, radius, height, wraps)
                && matches(place % width, shift % width, radius, width, wraps);
        }
        if counts {
            let own = if comptime!(counting.is_final) {
                f32::cast_from(sum)
            } else {
                top = raised::<S>(&mut total, top, sum, unit, channels);
                weight::<S>(sum - top, unit)
            };
            total[0] += own;
            #[unroll]
            for channel in 0..channels {
                total[1 + channel] +=
                    own * value(table, start + channel * places, comptime!(counting.bytes));
            }
        }
    }
    tops[ABSOLUTE_POS] = top;
    #[unroll]
    for index in 0..comptime!(1 + channels) {
        totals[ABSOLUTE_POS * comptime!(1 + channels) + index] = total[index];
    }
}

/// Each candidate's share of the `masses`, as `[candidate][query][pitch]`. A place has none unless its
/// window, which reaches `after` it, is inside the image.
#[cube(launch)]
pub fn share<P: Numeric, S: Numeric>(
    receipt: &mut Array<u32>,
    terms: &Array<P>,
    squares: &Array<P>,
    factors: &Array<S>,
    units: &Array<f32>,
    tops: &Array<S>,
    masses: &Array<f32>,
    shares: &mut Array<f32>,
    pitch: usize,
    height: usize,
    width: usize,
    after: usize,
    #[comptime] recipe: Recipe,
) {
    sign(receipt);
    if ABSOLUTE_POS < shares.len() {
        let (queries, place) = (units.len(), ABSOLUTE_POS % pitch);
        let (candidate, query) = (ABSOLUTE_POS / pitch / queries, ABSOLUTE_POS / pitch % queries);
        let mut own = 0.0f32;
        if place / width + after < height && place % width + after < width {
            let sum = sum_at::<P, S>(
                terms,
                squares,
                factors,
                (candidate, query, place),
                queries,
                pitch,
                recipe,
            );
            let known = query * height * width + place;
            own = weight::<S>(sum - tops[known], units[query]) / masses[known];
        }
        shares[ABSOLUTE_POS] = own;
    }
}

/// Takes the parts' tallies into the running one, which is stale if `fresh`. Where a part `ends` a softmax,
/// its totals over its mass are added to `finished`, and the running tally starts again.
#[cube(launch)]
pub fn merge<S: Numeric>(
    receipt: &mut Array<u32>,
    units: &Array<f32>,
    ends: &Array<u32>,
    tops: &Array<S>,
    totals: &Array<f32>,
    running_tops: &mut Array<S>,
    running_totals: &mut Array<f32>,
    finished: &mut Array<f32>,
    fresh: usize,
    #[comptime] channels: usize,
) {
    sign(receipt);
    let (place, places) = (ABSOLUTE_POS, running_tops.len());
    if place >= places {
        terminate!();
    }
    let stride = comptime!(1 + channels);
    let unit = units[place / (places / units.len())];
    // The parts are added up apart from the running tally, which may be far larger than each.
    let mut top = S::from_int(0);
    let mut total = emptied(channels);
    let mut done = emptied(channels);
    let mut is_running = fresh == 0;
    for part in 0..ends.len() {
        let own = part * places + place;
        top = absorbed::<S>(&mut total, top, totals, own, tops[own], unit, channels);
        if is_running && (ends[part] != 0 || part + 1 == ends.len()) {
            top = absorbed::<S>(
                &mut total,
                top,
                running_totals,
                place,
                running_tops[place],
                unit,
                channels,
            );
            is_running = false;
        }
        if ends[part] != 0 {
            let mass = total[0];
            #[unroll]
            for index in 0..stride {
                done[index] += total[index] / mass;
                total[index] = 0.0;
            }
        }
    }
    running_tops[place] = top;
    #[unroll]
    for index in 0..stride {
        running_totals[place * stride + index] = total[index];
        finished[place * stride + index] =
            done[index] + select(fresh == 0, finished[place * stride + index], 0.0);
    }
}

#[cube]
fn emptied(#[comptime] channels: usize) -> Array<f32> {
    let mut total = Array::<f32>::new(comptime!(1 + channels));
    #[unroll]
    for index in 0..comptime!(1 + channels) {
        total[index] = 0.0;
    }
    total
}

/// The top once it is at least `sum`, with `total` scaled to suit. An empty tally has no top of its own.
#[cube]
fn raised<S: Numeric>(
    total: &mut Array<f32>,
    top: S,
    sum: S,
    unit: f32,
    #[comptime] channels: usize,
) -> S {
    let mut new = top;
    if total[0] == 0.0 {
        new = sum;
    } else if sum > top {
        let kept = weight::<S>(top - sum, unit);
        #[unroll]
        for index in 0..comptime!(1 + channels) {
            total[index] *= kept;
        }
        new = sum;
    }
    new
}

/// Adds tally number `other` of `totals` to `total`, and returns their top.
#[cube]
fn absorbed<S: Numeric>(
    total: &mut Array<f32>,
    top: S,
    totals: &Array<f32>,
    other: usize,
    other_top: S,
    unit: f32,
    #[comptime] channels: usize,
) -> S {
    let stride = comptime!(1 + channels);
    let mut new = top;
    if totals[other * stride] != 0.0 {
        new = raised::<S>(total, top, other_top, unit, channels);
        let taken = weight::<S>(other_top - new, unit);
        #[unroll]
        for index in 0..stride {
            total[index] += taken * totals[other * stride + index];
        }
    }
    new
}
