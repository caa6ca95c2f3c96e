//! Small vector routines. Each is inlined into a caller that has chosen its instructions.

use std::ops::{AddAssign, Deref, DerefMut, Mul};

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use rayon::prelude::*;

/// The bytes of a cache line, and of the widest vector.
pub const LINE: usize = 64;

/// Floats that start on a cache line, so that no vector straddles two.
#[derive(Default)]
pub struct Aligned(Vec<Line>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LINE / 4]);

impl Aligned {
    /// At least `len` zeros: a whole number of lines.
    pub fn zeros(len: usize) -> Self {
        Self(bytemuck::zeroed_vec(len.div_ceil(LINE / 4)))
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// Zeros for totals. Fresh pages that are read before they are written fault twice, and the
/// second fault stops every core.
pub fn touched_zeros<T: Clone + Default + Send>(len: usize) -> Vec<T> {
    rayon::iter::repeat_n(T::default(), len).collect()
}

/// The largest absolute value among a whole number of vectors.
#[inline(always)]
pub fn largest<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let mut largest = S::f32s::splat(simd, 0.0);
    for chunk in values.chunks_exact(S::f32s::LEN) {
        largest = largest.max(S::f32s::from_slice(simd, chunk).abs());
    }
    largest.reduce_max()
}

/// The sum of a whole number of vectors.
#[inline(always)]
pub fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let mut sum = S::f32s::splat(simd, 0.0);
    for chunk in values.chunks_exact(S::f32s::LEN) {
        sum += S::f32s::from_slice(simd, chunk);
    }
    sum.reduce_sum()
}

/// A bit for each of 64 values, set where its absolute value is above `limit`.
#[inline(always)]
pub fn beyond<S: Simd>(simd: S, values: &[f32; 64], limit: f32) -> u64 {
    let mut bits = 0;
    for (index, chunk) in values.chunks_exact(S::f32s::LEN).enumerate() {
        let beyond = S::f32s::from_slice(simd, chunk).abs().simd_gt(limit);
        bits |= beyond.to_bitmask() << (index * S::f32s::LEN);
    }
    bits
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// `totals += weight · values`.
#[inline(always)]
pub fn add_scaled<V: Copy + Into<T>, T: Copy + AddAssign + Mul<Output = T>>(
    totals: &mut [T],
    weight: T,
    values: &[V],
) {
    for (total, &value) in totals.iter_mut().zip(values) {
        *total += weight * value.into();
    }
}

/// Adding this rounds a small float to an integer, which is left in the sum's low bits.
pub const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// `2^x` within a relative 4e-6. It stops at `2^±64`, because denormals slow a CPU tenfold.
#[inline(always)]
pub fn exp2<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    const TAYLOR: [f32; 6] =
        [1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, std::f32::consts::LN_2, 1.0];
    let x = x.max(-64.0).min(64.0);
    let whole = x + ROUNDER;
    let fraction = x - (whole - ROUNDER);
    let mut power = S::f32s::splat(simd, TAYLOR[0]);
    for &coefficient in &TAYLOR[1..] {
        power = power.mul_add(fraction, coefficient);
    }
    S::f32s::from_bits(power.to_bits() + (whole.to_bits() << 23))
}

/// `Σ term(left, right)`, in enough separate sums for the compiler to vectorise it.
#[inline(always)]
pub fn sum_pairs<L: Copy, R: Copy, T: Copy + Default + AddAssign>(
    left: &[L],
    right: &[R],
    term: impl Fn(L, R) -> T,
) -> T {
    const SUMS: usize = 32;
    const FEW: usize = 8;
    let (mut total, mut done) = (T::default(), 0);
    if left.len() >= FEW {
        let mut sums = [T::default(); SUMS];
        for (left, right) in left.as_chunks::<SUMS>().0.iter().zip(right.as_chunks::<SUMS>().0) {
            for lane in 0..SUMS {
                sums[lane] += term(left[lane], right[lane]);
            }
            done += SUMS;
        }
        let mut few = [T::default(); FEW];
        for part in sums.as_chunks::<FEW>().0 {
            for lane in 0..FEW {
                few[lane] += part[lane];
            }
        }
        let rest = left[done..].as_chunks::<FEW>().0.iter().zip(right[done..].as_chunks::<FEW>().0);
        for (left, right) in rest {
            for lane in 0..FEW {
                few[lane] += term(left[lane], right[lane]);
            }
            done += FEW;
        }
        for sum in few {
            total += sum;
        }
    }
    for (&left, &right) in left[done..].iter().zip(&right[done..]) {
        total += term(left, right);
    }
    total
}

/// Asks for the cache line at `address`, which may be any address at all.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults and changes no value, and every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
