//! Measures and draws samples, given as plain arrays with one flattened example to a row.
//! `docs/metrics.md` defines each figure.
//!
//! ```
//! use ndarray::array;
//! use tweedie_eval::{Agreement, Estimate};
//!
//! let (ours, theirs) = (array![[0.0, 1.0], [0.0, 3.0]], array![[0.0, 1.0], [0.0, 1.0]]);
//! let rows = Agreement::of_rows(ours.view(), theirs.view()).unwrap_or_default();
//! let mse = Estimate::of(rows.iter().map(|row| row.mse));
//! assert_eq!((mse.mean, mse.standard_error), (1.0, Some(1.0)));
//! ```

mod agreement;
mod axis;
mod chart;
mod clusters;
mod distribution;
mod estimate;
mod kd_tree;
mod listing;
mod originals;
mod picture;
mod plot;
mod report;
mod sensitivity;
mod sheet;

pub use agreement::{Agreement, mean_cosine};
pub use clusters::{Cluster, Clusters, class_means};
pub use distribution::{Cloud, Likeness};
pub use estimate::Estimate;
pub use listing::Listing;
pub use originals::{Nearest, Originals};
pub use picture::{ImageShape, Picture};
pub use plot::Panel;
pub use report::{Curve, Entry, Findings, Preview, Report, SensitivityMap};
pub use sensitivity::sensitivity;

/// A figure that cannot be measured, or a picture that cannot be made.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}
