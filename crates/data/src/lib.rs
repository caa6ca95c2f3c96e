//! Datasets, and the cache that keeps them and anything fitted to them.
//!
//! The `readers` feature adds `load`, which reads a dataset from files, and `download` lets it
//! fetch the named ones. `docs/data.md` lists the formats.
//!
//! ```
//! let dataset = tweedie_data::Dataset::from_pixels(vec![0, 255, 255, 0], &[1, 1, 2])?;
//! assert_eq!(dataset.select(&[1]), Some(ndarray::array![[1.0, -1.0]]));
//! # Ok::<(), tweedie_data::Error>(())
//! ```

mod cache;
mod content;
mod dataset;
mod error;
mod fingerprint;
#[cfg(feature = "download")]
mod http;
#[cfg(feature = "readers")]
mod load;
mod progress;
mod shared;
mod staged;

pub use cache::Cache;
pub use dataset::{DEFAULT_BATCH_SIZE, Dataset, PIXEL_SCALE, Values, from_pixel, to_pixel};
pub use error::{AtPath, Error};
pub use fingerprint::Fingerprint;
#[cfg(feature = "download")]
pub use http::download;
#[cfg(feature = "readers")]
pub use load::{
    Class, DatasetSpec, Decimal, Holdout, Layout, NAMED, Named, Order, RawArray, load, read_npy,
};
pub use progress::{Progress, Quiet, Task};
pub use shared::Shared;
pub use staged::{Staging, is_writable, lock, publish_folder, staging_folder, write_whole};
