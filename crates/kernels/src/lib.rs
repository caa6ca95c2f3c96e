//! Softmax-weighted means of a large table of rows, fast and within a stated error.
//!
//! A [`Table`] holds bytes or floats. [`Table::softmax_mean`] scores every row against every
//! query with cheap integer products, bounds what that cheapness cost, and spends precision only
//! where the bound asks for it. [`Table::window_mean`], [`Table::patch_mean`] and
//! [`Table::masked_mean`] give each value weights of its own. `docs/architecture.md` walks through
//! the methods.
//!
//! ```
//! use ndarray::array;
//! use tweedie_kernels::{Softmax, Table};
//!
//! let table = Table::of_floats(vec![0.0, 0.0, 4.0, 2.0], 2)?;
//! let softmax = Softmax { sharpness: 1.0, shrink: 1.0, top: None };
//! let halfway = array![[2.0, 1.0]];
//! assert_eq!(table.softmax_mean(halfway.view(), softmax)?, halfway);
//! # Ok::<(), tweedie_kernels::Error>(())
//! ```

mod arithmetic;
mod axes;
mod covariance;
mod dense;
mod eigen;
mod gpu;
mod isa;
mod local;
mod narrow;
mod neighbourhood;
mod panel;
mod peak;
mod product;
mod query;
mod rounding;
mod scores;
mod screen;
mod sigmoid;
mod softmax;
mod sparse;
mod summary;
mod symmetric;
mod table;
mod vector;

pub use axes::{Filter, Products, Scaling};
pub use eigen::{add_lower, decompose};
#[cfg(feature = "cuda")]
pub use gpu::forbid_tf32;
pub use gpu::{Device, count_device_job, device_jobs};
pub use isa::Isa;
pub use local::{Mask, Masks, Shifts, Windows};
pub use neighbourhood::Neighbourhood;
pub use sigmoid::sigmoid;
pub use softmax::{Softmax, TOLERANCE};
pub use table::{Coding, MAX_MAGNITUDE, Table};
pub use vector::touched_zeros;

/// Input that the kernels cannot work on.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{values} values do not make from 1 to 2^32 whole rows of {width}")]
    Shape { values: usize, width: usize },
    #[error("each input row must have {expected} values, not {found}")]
    Width { expected: usize, found: usize },
    #[error("{what} row {row} holds a value that is NaN, infinite or beyond {MAX_MAGNITUDE:e}")]
    Value { what: &'static str, row: usize },
    #[error("{name} cannot be {value}")]
    Parameter { name: &'static str, value: f64 },
    #[error("candidates must be some of the table's {rows} rows")]
    Candidates { rows: usize },
    #[error("{0}")]
    Device(String),
    #[error("TWEEDIE_ISA is `{asked}`, but this machine has {available}")]
    Isa { asked: String, available: String },
}
