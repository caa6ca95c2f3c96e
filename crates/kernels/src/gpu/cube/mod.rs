//! Every job on any GPU, through CubeCL. `docs/architecture.md` walks through the methods.

mod card;
#[cfg(feature = "cuda")]
pub mod cuda;
mod filter;
mod kernels;
mod layouts;
mod local;
mod matrix;
mod platform;
mod shelf;
mod softmax;
#[cfg(feature = "wgpu")]
pub mod wgpu;
mod work;

pub use card::shared;
pub use shelf::Uploads;
