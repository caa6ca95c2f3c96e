//! The code that runs on a GPU. Every kernel starts by signing a receipt, since CubeCL does not report
//! all the launches that it drops.

#![allow(clippy::too_many_arguments, reason = "a kernel's buffers are its arguments")]

pub mod fused;
pub mod listed;
pub mod product;
pub mod softmax;
pub mod staged;
pub mod tally;

use cubecl::prelude::*;

/// The text of all the kernels, which tells their compiled forms apart.
#[cfg(feature = "cuda")]
pub const SOURCES: [&str; 7] = [
    include_str!("mod.rs"),
    include_str!("fused.rs"),
    include_str!("listed.rs"),
    include_str!("product.rs"),
    include_str!("softmax.rs"),
    include_str!("staged.rs"),
    include_str!("tally.rs"),
];

#[cube]
fn sign(receipt: &mut Array<u32>) {
    if ABSOLUTE_POS == 0 {
        receipt[0] += 1;
    }
}

/// The signed byte at `place` in a word.
#[cube]
fn byte(word: u32, place: usize) -> i32 {
    i32::reinterpret(word << (24 - 8 * place as u32)) >> 24
}

/// Value number `index` of signed bytes, or of floats.
#[cube]
fn value(words: &Array<u32>, index: usize, #[comptime] bytes: bool) -> f32 {
    if comptime!(bytes) {
        f32::cast_from(byte(words[index / 4], index % 4))
    } else {
        f32::reinterpret(words[index])
    }
}

/// `exp(gap·unit)`, kept far from overflow and from denormals.
#[cube(fast_math = FastMath::all())]
fn weight<S: Numeric>(gap: S, unit: f32) -> f32 {
    (f32::cast_from(gap) * unit).max(-44.0).exp()
}

/// Whether, along one side, the query's window at `at` may meet the image's at `at + shift`.
#[cube]
fn matches(at: usize, shift: usize, radius: usize, len: usize, wraps: bool) -> bool {
    let other = (at + shift) % len;
    let other_inside = other >= radius && other + radius < len;
    let own_inside = at >= radius && at + radius < len;
    (other_inside && (wraps || own_inside)) || (!wraps && shift == 0)
}
