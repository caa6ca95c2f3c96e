//! The three ways to multiply table values by numbers, behind one trait.
//!
//! Each works on 32-bit words. A word of table values meets a word of as many *digits*, and their
//! products add up in one 32-bit lane. Digits are a coarse copy of some floats; peeling more
//! digits off what is left makes the copy as fine as needed.

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;

use crate::simd::rounding::{Rounding, round};
use crate::simd::vector::largest;

pub type Raw<A> = <<A as Arithmetic>::Simd as Simd>::u8s;
pub type Words<A> = <<A as Arithmetic>::Simd as Simd>::u32s;
pub type Reals<A> = <<A as Arithmetic>::Simd as Simd>::f32s;

pub trait Arithmetic: Copy {
    type Simd: Simd;
    /// Table values to a word.
    const PER_WORD: usize;
    /// Bytes that a value takes in the table.
    const VALUE_BYTES: usize;
    /// A step must be at least a value over this, for one digit to carry it.
    const LARGEST_DIGIT: f32;
    /// Words to a vector.
    const LANES: usize = Words::<Self>::LEN;

    fn simd(self) -> Self::Simd;

    /// Words of neighbouring values, from the start of `raw`.
    fn along_row(self, raw: Raw<Self>) -> Words<Self>;

    /// Words of values from `PER_WORD` rows, one word to a column. Calls `load(row, offset)`.
    fn down_columns(self, load: impl Fn(usize, usize) -> Raw<Self>) -> [Words<Self>; 4];

    fn multiply_add(
        self,
        sum: Words<Self>,
        values: Words<Self>,
        digits: Words<Self>,
    ) -> Words<Self>;

    #[inline(always)]
    fn to_reals(self, sum: Words<Self>) -> Reals<Self> {
        sum.bitcast::<<Self::Simd as Simd>::i32s>().to_float()
    }

    /// The table value at `place` in each of `words`.
    #[inline(always)]
    fn value(self, words: Words<Self>, place: usize) -> Reals<Self> {
        let shifted = words >> (place * 32 / Self::PER_WORD) as u32;
        self.to_reals(shifted & (u32::MAX >> (32 - 8 * Self::VALUE_BYTES)))
    }

    /// Fills `words` with digits and takes them off `residual`. Returns what a digit of 1 is worth.
    fn peel(residual: &mut [f32], words: &mut [u32], step: f32, rounding: Rounding) -> f32;
}

/// Four bytes by four 8-bit digits in one VNNI instruction.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub struct Quads(pub fearless_simd::Avx512);

#[cfg(target_arch = "x86_64")]
mod vnni {
    use std::arch::x86_64::{__m512i, _mm512_dpbusd_epi32};

    use fearless_simd::Avx512;

    use super::*;

    fearless_simd::kernel!(
        #[inline(always)]
        fn dot(simd: Avx512, sum: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(sum, unsigned, signed)
        }
    );

    impl Arithmetic for Quads {
        type Simd = Avx512;
        const PER_WORD: usize = 4;
        const LARGEST_DIGIT: f32 = i8::MAX as f32;
        const VALUE_BYTES: usize = 1;

        #[inline(always)]
        fn simd(self) -> Avx512 {
            self.0
        }

        #[inline(always)]
        fn along_row(self, raw: Raw<Self>) -> Words<Self> {
            raw.bitcast()
        }

        #[inline(always)]
        fn down_columns(self, load: impl Fn(usize, usize) -> Raw<Self>) -> [Words<Self>; 4] {
            let even = load(0, 0).interleave(load(2, 0));
            let odd = load(1, 0).interleave(load(3, 0));
            let (left, right) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
            [left.0.bitcast(), left.1.bitcast(), right.0.bitcast(), right.1.bitcast()]
        }

        #[inline(always)]
        fn multiply_add(
            self,
            sum: Words<Self>,
            values: Words<Self>,
            digits: Words<Self>,
        ) -> Words<Self> {
            dot(self.0, sum.into(), values.into(), digits.into()).simd_into(self.0)
        }

        #[inline(always)]
        fn peel(residual: &mut [f32], words: &mut [u32], step: f32, rounding: Rounding) -> f32 {
            let scale = (step, Self::LARGEST_DIGIT);
            round(residual, cast_slice_mut(words), scale, rounding, |bits| bits as i8);
            step
        }
    }
}

/// Two widened bytes by two 16-bit digits, which AVX2, SSE2 and Neon can all do.
#[derive(Clone, Copy)]
pub struct Pairs<S>(pub S);

impl<S: Simd> Arithmetic for Pairs<S> {
    type Simd = S;
    const PER_WORD: usize = 2;
    const LARGEST_DIGIT: f32 = i16::MAX as f32;
    const VALUE_BYTES: usize = 1;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn along_row(self, raw: S::u8s) -> S::u32s {
        raw.widen().0.bitcast()
    }

    #[inline(always)]
    fn down_columns(self, load: impl Fn(usize, usize) -> S::u8s) -> [S::u32s; 4] {
        let (left, right) = load(0, 0).interleave(load(1, 0));
        let (left, right) = (left.widen(), right.widen());
        [left.0.bitcast(), left.1.bitcast(), right.0.bitcast(), right.1.bitcast()]
    }

    #[inline(always)]
    fn multiply_add(self, sum: S::u32s, values: S::u32s, digits: S::u32s) -> S::u32s {
        let products =
            values.bitcast::<S::i16s>().pairwise_dot_product(digits.bitcast::<S::i16s>());
        sum + products.bitcast::<S::u32s>()
    }

    #[inline(always)]
    fn peel(residual: &mut [f32], words: &mut [u32], step: f32, rounding: Rounding) -> f32 {
        let scale = (step, Self::LARGEST_DIGIT);
        round(residual, cast_slice_mut(words), scale, rounding, |bits| bits as i16);
        step
    }
}

/// One float by one float, so the first digit is the whole number.
#[derive(Clone, Copy)]
pub struct Singles<S>(pub S);

impl<S: Simd> Arithmetic for Singles<S> {
    type Simd = S;
    const PER_WORD: usize = 1;
    const LARGEST_DIGIT: f32 = f32::INFINITY;
    const VALUE_BYTES: usize = 4;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn along_row(self, raw: S::u8s) -> S::u32s {
        raw.bitcast()
    }

    #[inline(always)]
    fn down_columns(self, load: impl Fn(usize, usize) -> S::u8s) -> [S::u32s; 4] {
        let stride = S::u8s::LEN;
        [
            load(0, 0).bitcast(),
            load(0, stride).bitcast(),
            load(0, 2 * stride).bitcast(),
            load(0, 3 * stride).bitcast(),
        ]
    }

    #[inline(always)]
    fn multiply_add(self, sum: S::u32s, values: S::u32s, digits: S::u32s) -> S::u32s {
        self.to_reals(values).mul_add(self.to_reals(digits), self.to_reals(sum)).to_bits()
    }

    #[inline(always)]
    fn to_reals(self, sum: S::u32s) -> S::f32s {
        S::f32s::from_bits(sum)
    }

    #[inline(always)]
    fn peel(residual: &mut [f32], words: &mut [u32], _: f32, _: Rounding) -> f32 {
        words.copy_from_slice(bytemuck::cast_slice(residual));
        residual.fill(0.0);
        1.0
    }
}

/// The finest step at which digits reach all of `values`.
#[inline(always)]
pub fn covering_step<A: Arithmetic>(arithmetic: A, values: &[f32]) -> f32 {
    (largest(arithmetic.simd(), values) / A::LARGEST_DIGIT).max(f32::MIN_POSITIVE)
}

/// Evaluates `$body` with the arithmetic for `$table`, compiled for the table's instructions.
macro_rules! with_arithmetic {
    ($table:expr, $arithmetic:ident => $body:expr) => {{
        use fearless_simd::dispatch;
        use $crate::store::Values;
        match ($table.values(), $table.isa.level) {
            #[cfg(target_arch = "x86_64")]
            (Values::Bytes(_), fearless_simd::Level::Avx512(simd)) => {
                let $arithmetic = $crate::product::arithmetic::Quads(simd);
                fearless_simd::Simd::vectorize(
                    simd,
                    #[inline(always)]
                    || $body,
                )
            }
            (Values::Bytes(_), level) => dispatch!(level, simd => {
                let $arithmetic = $crate::product::arithmetic::Pairs(simd);
                $body
            }),
            (Values::Floats(_), level) => dispatch!(level, simd => {
                let $arithmetic = $crate::product::arithmetic::Singles(simd);
                $body
            }),
        }
    }};
}
pub(crate) use with_arithmetic;
