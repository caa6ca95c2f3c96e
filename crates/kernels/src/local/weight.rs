//! From a sum of scores to its weight, mostly in integer steps.

use fearless_simd::prelude::*;

use super::sums::Sum;
use super::tile::Tile;
use super::{Pack, pack};

/// Logarithms are counted in these parts of an octave, so that they line up with an `f32`'s bits.
pub const TICK: f64 = 1.0 / (1 << 23) as f64;
/// Weights stop this many octaves below 1, because denormals slow a CPU tenfold.
const LOWEST: f64 = -60.0;
/// What a lane that holds no row loses, in ticks.
pub const ABSENT: i32 = -50 << 23;

/// `2^(x - 1)` for `x` from 1 to 2, highest power first, within a relative 1.1e-4 and 1e-6. Both
/// stay strictly between 1 and 2, so that their exponent is known.
pub const ROUGH_CURVE: &[f32] = &[7.826_781e-2, -8.496_21e-3, 0.477_611_93, 0.452_617_47];
pub const FINE_CURVE: &[f32] = &[
    1.879_317_1e-3,
    -4.055_978e-4,
    3.864_785_3e-2,
    1.078_559_4e-1,
    3.537_215_6e-1,
    4.983_012_4e-1,
];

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

    /// `2^((sums - top)·unit)`, for sums not far above `top`.
    #[inline(always)]
    pub fn weights(&self, sums: Pack<V>, top: V) -> Pack<S::f32s> {
        pack!(v => {
            let ticks = (sums[v] - top).larger(self.lowest).times(self.ticks_each);
            bend::<S>((ticks + self.bias[v]).bitcast(), V::CURVE)
        })
    }
}

/// Read as a float, `bits` is the power of two already, but drawn straight between octaves.
#[inline(always)]
fn bend<S: Simd>(bits: S::u32s, curve: &[f32]) -> S::f32s {
    const MANTISSA: u32 = (1 << 23) - 1;
    let straight = S::f32s::from_bits(bits & MANTISSA | 1_f32.to_bits());
    let mut bent = straight.mul_add(curve[0], curve[1]);
    for &coefficient in &curve[2..] {
        bent = bent.mul_add(straight, coefficient);
    }
    S::f32s::from_bits(bits ^ ((bits ^ bent.to_bits()) & MANTISSA))
}
