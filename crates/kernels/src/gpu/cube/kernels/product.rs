//! Matrix products on any GPU, and what prepares their factors.

use cubecl::prelude::*;

use super::{byte, sign, value};

/// The side of the square of results that one cube makes.
pub const TILE: usize = 32;
/// The side of the square that one unit makes, and the units along each side of a tile.
const OWN: usize = 4;
const SIDE: usize = TILE / OWN;
pub const UNITS: usize = SIDE * SIDE;
/// The elements of each row that are in shared memory at once.
const STEP: usize = 8;
/// Floats are added in runs of this many elements, so that roundings do not pile up.
const RUN: usize = 256;

/// Adds `left·rightᵀ` to `products`, which are stale if `fresh`. With `bytes`, an element holds four signed
/// bytes, and the result is exact.
#[cube(launch)]
pub fn multiply<T: Numeric>(
    receipt: &mut Array<u32>,
    left: &Array<T>,
    right: &Array<T>,
    products: &mut Array<T>,
    left_start: usize,
    left_stride: usize,
    right_start: usize,
    right_stride: usize,
    columns: usize,
    depth: usize,
    fresh: usize,
    #[comptime] bytes: bool,
) {
    sign(receipt);
    let (top, first) = (CUBE_POS / (columns / TILE) * TILE, CUBE_POS % (columns / TILE) * TILE);
    if top * columns >= products.len() {
        terminate!();
    }
    let (down, across) = (UNIT_POS as usize / SIDE, UNIT_POS as usize % SIDE);
    let mut lefts = SharedMemory::<T>::new(TILE * STEP);
    let mut rights = SharedMemory::<T>::new(TILE * STEP);
    let mut totals = Array::<T>::new(OWN * OWN);
    let mut sums = Array::<T>::new(OWN * OWN);
    #[unroll]
    for own in 0..OWN * OWN {
        totals[own] = T::from_int(0);
    }
    for run in range_stepped(0, depth, RUN) {
        #[unroll]
        for own in 0..OWN * OWN {
            sums[own] = T::from_int(0);
        }
        for step in range_stepped(run, depth.min(run + RUN), STEP) {
            #[unroll]
            for part in 0..OWN {
                let (row, at) = (part * SIDE + down, step + across);
                lefts[across * TILE + row] = left[left_start + (top + row) * left_stride + at];
                rights[across * TILE + row] =
                    right[right_start + (first + row) * right_stride + at];
            }
            sync_cube();
            for at in 0..STEP {
                #[unroll]
                for own in 0..OWN * OWN {
                    let left = lefts[at * TILE + own / OWN * SIDE + down];
                    sums[own] +=
                        dot::<T>(left, rights[at * TILE + own % OWN * SIDE + across], bytes);
                }
            }
            sync_cube();
        }
        #[unroll]
        for own in 0..OWN * OWN {
            totals[own] += sums[own];
        }
    }
    #[unroll]
    for own in 0..OWN * OWN {
        let (row, column) = (top + own / OWN * SIDE + down, first + own % OWN * SIDE + across);
        if fresh == 0 {
            totals[own] += products[row * columns + column];
        }
        products[row * columns + column] = totals[own];
    }
}

#[cube]
fn dot<T: Numeric>(left: T, right: T, #[comptime] bytes: bool) -> T {
    if comptime!(bytes) {
        let mut sum = 0i32;
        #[unroll]
        for place in 0..4usize {
            sum += byte(u32::reinterpret(left), place) * byte(u32::reinterpret(right), place);
        }
        T::cast_from(sum)
    } else {
        left * right
    }
}

/// Repeats `values`, with each `span` of results times the next row of `factors`. With `bytes`, the
/// values are masks of whole bytes.
#[cube(launch)]
pub fn scale<T: Numeric>(
    receipt: &mut Array<u32>,
    values: &Array<T>,
    factors: &Array<T>,
    scaled: &mut Array<T>,
    span: usize,
    depth: usize,
    #[comptime] bytes: bool,
) {
    sign(receipt);
    if ABSOLUTE_POS < scaled.len() {
        let value = values[ABSOLUTE_POS % values.len()];
        let factor = factors[ABSOLUTE_POS / span * depth + ABSOLUTE_POS % depth];
        if comptime!(bytes) {
            scaled[ABSOLUTE_POS] =
                T::reinterpret(u32::reinterpret(value) & u32::reinterpret(factor));
        } else {
            scaled[ABSOLUTE_POS] = value * factor;
        }
    }
}

/// The values from `first` on, followed by their squares.
#[cube(launch)]
pub fn powers<T: Numeric>(
    receipt: &mut Array<u32>,
    table: &Array<u32>,
    powers: &mut Array<T>,
    first: usize,
    #[comptime] bytes: bool,
) {
    sign(receipt);
    let half = powers.len() / 2;
    if ABSOLUTE_POS < half {
        let own = T::cast_from(value(table, first + ABSOLUTE_POS, bytes));
        powers[ABSOLUTE_POS] = own;
        powers[half + ABSOLUTE_POS] = own * own;
    }
}

/// The squares of the bytes from word `first` on: their low digits, followed by their high ones.
#[cube(launch)]
pub fn square_digits(
    receipt: &mut Array<u32>,
    table: &Array<u32>,
    digits: &mut Array<u32>,
    first: usize,
) {
    sign(receipt);
    let half = digits.len() / 2;
    if ABSOLUTE_POS < half {
        let mut low = 0u32;
        let mut high = 0u32;
        #[unroll]
        for place in 0..4usize {
            let own = byte(table[first + ABSOLUTE_POS], place);
            let square = u32::reinterpret(own * own);
            low |= (square & 0xFF) << (8 * place as u32);
            high |= ((square + 128) >> 8) << (8 * place as u32);
        }
        digits[ABSOLUTE_POS] = low;
        digits[half + ABSOLUTE_POS] = high;
    }
}
