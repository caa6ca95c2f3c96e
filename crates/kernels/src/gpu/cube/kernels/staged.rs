//! Window sums by way of the GPU's main memory, for what the fused kernel cannot hold.
//!
//! A candidate is one image under one of the `shifts`. Arrays are `[candidate][query][pixel]`.

use cubecl::prelude::*;

use super::{sign, value};

/// The pixel of an image that a `candidate`'s shift lays under `pixel`.
#[cube]
pub fn shifted(
    shifts: &Array<u32>,
    candidate: usize,
    pixel: usize,
    height: usize,
    width: usize,
) -> usize {
    let shift = shifts[candidate % shifts.len()] as usize;
    (pixel / width + shift / width) % height * width + (pixel % width + shift % width) % width
}

/// Each pixel's score, for the candidates from `first`. With `rounds`, it is made whole.
#[cube(launch)]
pub fn score<C: Numeric, S: Numeric>(
    receipt: &mut Array<u32>,
    table: &Array<u32>,
    coefficients: &Array<C>,
    shifts: &Array<u32>,
    scores: &mut Array<S>,
    first: usize,
    queries: usize,
    channels: usize,
    height: usize,
    width: usize,
    row_stride: usize,
    #[comptime] bytes: bool,
    #[comptime] rounds: bool,
) {
    sign(receipt);
    if ABSOLUTE_POS < scores.len() {
        let pixels = height * width;
        let (candidate, pixel) = (first + ABSOLUTE_POS / (queries * pixels), ABSOLUTE_POS % pixels);
        let own = ABSOLUTE_POS / pixels % queries * (1 + pixels * channels);
        let start = candidate / shifts.len() * row_stride
            + shifted(shifts, candidate, pixel, height, width);
        let mut score = C::from_int(0);
        for channel in 0..channels {
            let u = C::cast_from(value(table, start + channel * pixels, bytes));
            score +=
                u * (coefficients[own] * u + coefficients[own + 1 + pixel * channels + channel]);
        }
        if comptime!(rounds) {
            scores[ABSOLUTE_POS] = S::cast_from(f32::cast_from(score).round());
        } else {
            scores[ABSOLUTE_POS] = S::cast_from(score);
        }
    }
}

/// Sums `terms` times the `taper`, from `before` each place on, along lines of `len` places `gap` apart.
#[cube(launch)]
pub fn sum_lines<S: Numeric>(
    receipt: &mut Array<u32>,
    terms: &Array<S>,
    taper: &Array<S>,
    sums: &mut Array<S>,
    before: usize,
    len: usize,
    gap: usize,
    wraps: usize,
) {
    sign(receipt);
    if ABSOLUTE_POS < sums.len() {
        let at = ABSOLUTE_POS / gap % len;
        let (line, reach) = (ABSOLUTE_POS - at * gap, before + len - at);
        let from = select(wraps == 0, before - before.min(at), 0usize);
        let end = select(wraps == 0, taper.len().min(reach), taper.len());
        let mut sum = S::from_int(0);
        let mut place = (at + from + len - before) % len;
        for index in from..end {
            sum += taper[index] * terms[line + place * gap];
            place = select(place + 1 == len, 0usize, place + 1);
        }
        sums[ABSOLUTE_POS] = sum;
    }
}
