//! Measures and draws samples, given as plain arrays with one flattened example to a row.

mod agreement;
mod clusters;
mod picture;
mod plot;
mod table;

pub use agreement::Agreement;
pub use clusters::{Cluster, Clusters, class_means};
pub use picture::{ImageShape, Picture};
pub use plot::Panel;
pub use table::Table;

/// A picture that cannot be made.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw it: {0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}
