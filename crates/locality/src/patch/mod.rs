//! What the patch methods share: a window whose size depends on the noise.

mod fit;
mod size;

use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2};
use serde::Serialize;
use tweedie_denoiser_trait::kernels::{Softmax, Table, Windows};
use tweedie_denoiser_trait::params::ByLevel;
use tweedie_denoiser_trait::{
    Context, Denoiser, Error, Key, Level, Result, check_memory, posterior,
};

use self::size::KEY;
pub use self::size::PatchParams;

/// About what a thread holds for each value of an image: a tile of 64 floats, and its tallies.
const BYTES_PER_VALUE: f64 = 512.0;

/// A formula over square windows. Its fields are part of the key of its fitted sizes.
pub trait PatchMethod: Serialize + Send + Sync {
    /// What a config calls it.
    const NAME: &str;
    /// Whether a window has a centre pixel, and so an odd size.
    const CENTRED: bool;

    /// Whether a window must fit in the image.
    fn stays_inside(&self) -> bool;

    /// About how many times as slow as `ls` it is, on images of so many `pixels`.
    fn cost_per_value(&self, pixels: usize) -> usize {
        let _ = pixels;
        1
    }

    /// Denoises each row of `x` with these `windows`, weighing the `images` by the `posterior` of its level.
    fn mean(
        &self,
        images: &Table,
        x: ArrayView2<f32>,
        posterior: Softmax,
        windows: Windows,
    ) -> Result<Array2<f32>, tweedie_denoiser_trait::kernels::Error>;
}

/// The denoiser of a [`PatchMethod`].
pub struct Patches<M> {
    method: M,
    images: Table,
    shape: [usize; 3],
    sizes: ByLevel<NonZeroUsize>,
}

impl<M: PatchMethod> Patches<M> {
    /// With any sizes. `auto` fits them, or finds that done in the cache.
    pub fn fit(method: M, params: PatchParams, context: &Context) -> Result<Self> {
        let shape = image_shape::<M>(context)?;
        let sizes = params.sizes(&method, shape, context)?;
        Ok(Self { method, images: context.table()?, shape, sizes })
    }
}

impl<M: PatchMethod> Denoiser for Patches<M> {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        let windows = Windows { shape: self.shape, size: *self.sizes.at(level) };
        Ok(self.method.mean(&self.images, x, posterior(level, 1.0), windows)?)
    }
}

/// Refuses points, and images too large to work on.
fn image_shape<M: PatchMethod>(context: &Context) -> Result<[usize; 3]> {
    let (name, width) = (M::NAME, context.dataset.width());
    let bytes = BYTES_PER_VALUE * (width * rayon::current_num_threads()) as f64;
    check_memory(bytes, &format!("{name} on images of {width} values"))?;
    context.image_shape().map_err(|_| {
        let cause = format!("{name} needs images, but this dataset holds points of {width} values");
        Error::setting("model.name", cause)
    })
}

/// Refuses a size that no image could have.
fn check_form<M: PatchMethod>(size: usize) -> Result<NonZeroUsize> {
    if M::CENTRED && size > 0 && size.is_multiple_of(2) {
        let cause = format!(
            "{} centres a window on each pixel, so its size must be odd, not {size}",
            M::NAME
        );
        return Err(Error::setting(KEY, cause));
    }
    NonZeroUsize::new(size).ok_or_else(|| Error::setting(KEY, "a window has at least one pixel"))
}

fn check_size<M: PatchMethod>(method: &M, shape: [usize; 3], size: usize) -> Result<NonZeroUsize> {
    let (name, [_, height, width]) = (M::NAME, shape);
    if method.stays_inside() && size > height.min(width) {
        let cause =
            format!("{name}'s windows must fit in the {height}x{width} image, and {size} does not");
        return Err(Error::setting(KEY, cause));
    }
    check_form::<M>(size)
}
