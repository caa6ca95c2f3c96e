//! Softmax-weighted means in which each value weighs the rows by only some of their values.
//!
//! Rows fill the vector lanes, so every lane does the same work whatever the neighbourhoods are.
//! A [`Sweep`](sweep::Sweep) adds up per-value scores in its own way and hands the sums to a
//! [`Tally`](tally::Tally). `docs/architecture.md` walks through the method.

#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod integers;
mod mask;
mod masked;
mod patches;
mod precision;
mod slider;
mod sweep;
mod tally;
mod tile;
mod tree;
mod weight;
mod windows;

pub use mask::Mask;
pub use masked::Masks;
pub use windows::{Shifts, Windows};

#[cfg(any(feature = "cuda", feature = "wgpu"))]
pub(crate) use self::integers::Integers;
#[cfg(feature = "cuda")]
pub(crate) use self::masked::MaskKind;
pub(crate) use self::sweep::Group;
pub(crate) use self::tally::Tally;
pub(crate) use self::windows::Job;

/// Vectors that are worked on together, to share their loads, tests and horizontal sums.
const VECTORS: usize = 4;

/// One number for each row of a tile.
type Pack<V> = [V; VECTORS];

/// A [`Pack`] of `$value`. Unlike a closure, it is sure to get its caller's instructions.
macro_rules! pack {
    ($index:ident => $value:expr) => {
        $crate::local::pack!($index => $value; 0 1 2 3)
    };
    ($index:ident => $value:expr; $($each:literal)*) => {
        [$({ let $index: usize = $each; $value }),*]
    };
}
use pack;
