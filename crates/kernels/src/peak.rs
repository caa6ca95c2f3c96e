//! The product's arithmetic with no memory traffic, as a yardstick for benchmarks.

use std::hint::black_box;

use fearless_simd::prelude::*;

use crate::Table;
use crate::arithmetic::{Arithmetic, Words, with_arithmetic};

impl Table {
    /// Does `rounds` of the fastest arithmetic that this table's products use, on one thread, and
    /// returns the number of multiplications.
    #[doc(hidden)]
    pub fn multiply_in_registers(&self, rounds: usize) -> usize {
        with_arithmetic!(self, arithmetic => multiply(arithmetic, rounds))
    }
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
