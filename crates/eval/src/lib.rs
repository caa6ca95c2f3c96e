//! Looks at samples. Everything here works on plain arrays, with one flattened example to a row.

mod picture;

pub use picture::{ImageShape, Picture};
