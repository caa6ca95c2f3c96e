//! Covariances, their principal axes, and filters along those.

mod axes;
mod covariance;
mod eigen;
mod symmetric;

pub use axes::{Filter, LEAST_ROUGH_WIDTH, Products, Scaling, own};
pub use covariance::covariance_of_bytes;
pub use eigen::{add_lower, decompose};
