//! Denoisers in which each pixel weighs the training images by only a part of them. They can make
//! images that are in no training set. `docs/denoisers.md` is the manual.
//!
//! ```
//! use ndarray::array;
//! use tweedie_denoiser_trait::params::Tuned;
//! use tweedie_denoiser_trait::{Cache, Context, Dataset, Denoiser, Key, Level, Registry};
//! use tweedie_locality::{Ls, PatchParams, Patches};
//!
//! let black_and_white = Dataset::from_pixels(vec![0, 0, 255, 255], &[1, 1, 2])?;
//! let (schedule, cache, registry) = (Default::default(), Cache::new("cache"), Registry::default());
//! let context = Context::new(&black_and_white, &schedule, &cache, &registry);
//! let ls = Patches::fit(Ls, PatchParams { patch_size: Tuned::Fixed(1), fit_to: None }, &context)?;
//! let x0 = ls.denoise(array![[-0.9, 0.9]].view(), Level::from_sigma(0.1)?, &[Key::new(0, 0)])?;
//! assert_eq!(x0, array![[-1.0, 1.0]]);
//! # Ok::<(), tweedie_denoiser_trait::Error>(())
//! ```

mod els;
mod local_wiener;
mod ls;
mod patch;
mod pca;
mod pspc;

pub use els::{Boundary, Els};
pub use local_wiener::{LocalWiener, LocalWienerParams};
pub use ls::Ls;
pub use patch::{PatchMethod, PatchParams, Patches};
pub use pca::{Block, PcaLocality, PcaParams};
pub use pspc::PspcSquare;
use tweedie_denoiser_trait::params::{Both, NoParams, Params};
use tweedie_denoiser_trait::{Context, Registry};

/// Adds `pca_locality`, `ls`, `els`, `pspc_square` and `local_wiener`.
pub fn register(registry: &mut Registry) {
    let about = "each value weighs images on the values that the Wiener filter ties to it";
    registry
        .add("pca_locality", about, PcaLocality::fit)
        .checked_by(PcaParams::check)
        .settled_by(|params, context| Ok(params.settled(context)));

    let about = "each pixel weighs images on the window around it";
    add_patch_method(registry, about, |_: &NoParams| Ls);
    let about = "each pixel weighs training patches from any position";
    add_patch_method(registry, about, |els: &Els| *els);
    let about = "each window is denoised whole, and a pixel averages those over it";
    add_patch_method(registry, about, |_: &NoParams| PspcSquare);

    let about = "wiener, corrected in each window by a Gaussian of the nearest patches";
    registry.add("local_wiener", about, LocalWiener::fit);
}

fn add_patch_method<P: Params + 'static, M: PatchMethod + 'static>(
    registry: &mut Registry,
    about: &'static str,
    method: fn(&P) -> M,
) {
    let build = move |Both(params, own): Both<PatchParams, P>, context: &Context| {
        Patches::fit(method(&own), params, context)
    };
    registry
        .add(M::NAME, about, build)
        .checked_by(|Both(params, _)| params.check::<M>())
        .settled_by(move |Both(params, own), context| {
            Ok(Both(params.settled(&method(&own), context)?, own))
        });
}
