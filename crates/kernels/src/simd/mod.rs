//! Vector instructions, and small routines on them.

mod isa;
pub mod rounding;
mod sigmoid;
pub mod vector;

pub use isa::{Isa, vectorised};
pub use sigmoid::sigmoid;
