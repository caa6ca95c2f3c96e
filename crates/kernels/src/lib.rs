//! Softmax-weighted means of a large table of rows, fast and within a stated error.
//!
//! A [`Table`] holds bytes or floats. [`Table::softmax_mean`] gives each query one set of weights,
//! and [`Table::weigh`] offers more to do with those. The methods from [`Table::window_mean`] on give
//! each value weights of its own. `docs/architecture.md` walks through the methods.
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

#![cfg_attr(
    not(feature = "cubecl"),
    allow(dead_code, unused_imports, reason = "some of each module is there for the GPUs")
)]

mod cancel;
mod error;
mod gpu;
mod linalg;
mod local;
mod product;
mod simd;
mod softmax;
mod store;
mod table;

pub use cancel::Cancellation;
pub use error::{Error, MAX_MAGNITUDE};
pub use gpu::{Device, count_device_job, device_jobs};
#[cfg(feature = "cuda")]
pub use gpu::{look_for_cuda_in, ready_libtorch_for_cuda};
pub use linalg::{Filter, Products, Scaling, add_lower, decompose};
pub use local::{Mask, Masks, Shifts, Windows};
pub use simd::vector::touched_zeros;
pub use simd::{Isa, sigmoid, vectorised};
pub use softmax::{Figures, Softmax, TOLERANCE, Weights};
pub use store::Coding;
pub use table::Table;
