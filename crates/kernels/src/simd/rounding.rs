//! Rounds floats to digits.

use bytemuck::Pod;

use crate::simd::vector::ROUNDER;

/// How to choose between the two nearest digits.
#[derive(Clone, Copy)]
pub enum Rounding {
    /// Leaves the least for the next digit.
    Nearest,
    /// Up or down at random, so that the errors are independent with mean zero whatever the data,
    /// and a sum of `n` of them grows only as `√n`. The draws are fixed by the seed and position.
    Random { seed: u32 },
}

/// Writes `residual / step` as digits of at most `limit`, and leaves what they miss.
#[inline(always)]
pub fn round<Digit: Pod>(
    residual: &mut [f32],
    digits: &mut [Digit],
    (step, limit): (f32, f32),
    rounding: Rounding,
    low_bits: impl Fn(u32) -> Digit,
) {
    let (spread, seed) = match rounding {
        Rounding::Nearest => (0.0, 0),
        Rounding::Random { seed } => (1.0, seed),
    };
    let per_step = step.recip();
    for (index, (value, digit)) in residual.iter_mut().zip(digits).enumerate() {
        let nudge = nudge(seed.wrapping_add(index as u32)) * spread;
        let rounded = (*value * per_step + nudge).clamp(-limit, limit) + ROUNDER;
        *digit = low_bits(rounded.to_bits());
        *value -= (rounded - ROUNDER) * step;
    }
}

/// A number from -0.5 to 0.5 that `seed` fixes.
#[inline(always)]
pub fn nudge(seed: u32) -> f32 {
    scramble(seed) as i32 as f32 / (1_u64 << 32) as f32
}

/// MurmurHash3's finaliser, which vectorises where a generator with a state would not.
#[inline(always)]
fn scramble(bits: u32) -> u32 {
    let bits = (bits ^ (bits >> 16)).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
    bits ^ (bits >> 16)
}
