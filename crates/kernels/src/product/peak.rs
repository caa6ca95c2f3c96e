//! The product's arithmetic with no memory traffic, as a yardstick for benchmarks.

use std::hint::black_box;

use fearless_simd::prelude::*;

use super::arithmetic::{Arithmetic, Words, with_arithmetic};
use crate::store::Store;

/// Returns the number of multiplications.
pub fn multiply_in_registers(table: &Store, rounds: usize) -> usize {
    with_arithmetic!(table, arithmetic => multiply(arithmetic, rounds))
}

#[inline(always)]
fn multiply<A: Arithmetic>(arithmetic: A, rounds: usize) -> usize {
    // Enough chains to hide each instruction's latency, and few enough to stay in registers.
    const CHAINS: usize = 12;
    // Only scalars are hidden from the compiler, since a hidden vector would have to live in memory.
    let digits = Words::<A>::splat(arithmetic.simd(), black_box(0));
    let mut sums = [digits; CHAINS];
    for sum in &mut sums {
        *sum = Words::<A>::splat(arithmetic.simd(), black_box(0));
    }
    for _ in 0..rounds {
        for sum in &mut sums {
            *sum = arithmetic.multiply_add(*sum, *sum, digits);
        }
    }
    let mut total = digits;
    for sum in sums {
        total += sum;
    }
    black_box(total.reduce_sum());
    rounds * CHAINS * A::LANES * A::PER_WORD
}
