//! Covariances, their principal axes, and filters along those.

mod axes;
mod covariance;
mod eigen;
mod symmetric;

pub use axes::{Filter, Products, Scaling};
pub use covariance::covariance_of_bytes;
pub use eigen::{add_lower, decompose};
