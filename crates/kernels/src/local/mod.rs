//! Softmax-weighted means in which each value weighs the rows by only some of their values.
//!
//! Rows fill the vector lanes, so every lane does the same work whatever the neighbourhoods are.
//! A [`Sweep`](sweep::Sweep) adds up per-value scores in its own way and hands the sums to a
//! [`Tally`](tally::Tally). `docs/architecture.md` walks through the method.

mod factors;
mod gather;
mod integers;
mod job;
mod mask;
mod masked;
mod masks;
mod patches;
mod precision;
mod slider;
mod spread;
mod sums;
mod sweep;
mod tally;
mod tapered;
mod tile;
mod tree;
mod weight;
mod windows;

pub use integers::Integers;
pub use job::Job;
pub use mask::Mask;
pub use masked::masked_mean;
pub use masks::{MaskKind, Masks};
pub use patches::patch_mean;
pub use precision::Coefficients;
pub use spread::spread_mean;
pub use sweep::Group;
pub use tally::Tally;
pub use tapered::tapered_mean;
pub use windows::{Shifts, Windows, window_mean};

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
