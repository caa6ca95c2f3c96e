//! From a sum of scores to its weight, mostly in integer steps.

use fearless_simd::prelude::*;

use super::precision::Sum;
use super::tile::Tile;
use super::{Pack, pack};

/// Logarithms are counted in these parts of an octave, so that they line up with an `f32`'s bits.
pub const TICK: f64 = 1.0 / (1 << 23) as f64;
/// Weights stop this many octaves below 1, because denormals slow a CPU tenfold.
const LOWEST: f64 = -60.0;
/// What a lane that holds no row loses, in ticks.
pub const ABSENT: i32 = -50 << 23;

/// Weighs the rows of one tile for one query.
#[derive(Clone, Copy)]
pub struct Weigher<S: Simd, V> {
    lowest: V,
    ticks_each: V,
    bias: Pack<S::i32s>,
}

impl<S: Simd, V: Sum<S>> Weigher<S, V> {
    /// A score of 1 is worth `unit` octaves.
    #[inline(always)]
    pub fn new(tile: &Tile<S>, unit: f64) -> Self {
        Self {
            lowest: V::splat(tile.simd, LOWEST / unit),
            ticks_each: V::ticks_each(tile.simd, unit),
            bias: pack!(v => tile.penalty[v] + 1_f32.to_bits() as i32),
        }
    }

    /// `2^((sums - top)·unit)` within a relative 1.1e-4, for sums not far above `top`.
    #[inline(always)]
    pub fn weights(&self, sums: Pack<V>, top: V) -> Pack<S::f32s> {
        pack!(v => {
            let ticks = (sums[v] - top).larger(self.lowest).times(self.ticks_each);
            bend::<S>((ticks + self.bias[v]).bitcast())
        })
    }
}

/// Read as a float, `bits` is the power of two already, but drawn straight between octaves.
#[inline(always)]
fn bend<S: Simd>(bits: S::u32s) -> S::f32s {
    const MANTISSA: u32 = (1 << 23) - 1;
    let straight = S::f32s::from_bits(bits & MANTISSA | 1_f32.to_bits());
    // `2^(x - 1)` for `x` from 1 to 2. It stays strictly between those, so its exponent is known.
    let bent = (straight.mul_add(7.826_781e-2, -8.496_21e-3).mul_add(straight, 0.477_611_93))
        .mul_add(straight, 0.452_617_47);
    S::f32s::from_bits(bits ^ ((bits ^ bent.to_bits()) & MANTISSA))
}
