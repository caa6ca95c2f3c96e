//! Neural networks as denoisers, on [burn](https://burn.dev).
//!
//! A network is a description of its layers, kept apart from its weights. So one definition serves
//! random initialisation, training, and every checkpoint format. `docs/networks.md` is the manual.

mod backend;
mod checkpoint;
mod denoiser;
mod dinov2;
mod import;
mod model;
mod params;
mod tensors;
mod train;

pub use denoiser::Network;
pub use dinov2::Dinov2;
use tweedie_denoiser_trait::{Context, Registry, Result, Trained};

use crate::params::{AsUsed, MlpParams, NetworkParams, UnetParams};

/// Adds `mlp` and `unet`.
pub fn register(registry: &mut Registry) {
    let about = "a small dense network that predicts the noise";
    add::<MlpParams>(registry, "mlp", about);
    let about = "a DDPM UNet: trained here, from diffusers, or from the studio";
    add::<UnetParams>(registry, "unet", about);
    registry.load_networks_with("unet");
}

fn add<P: NetworkParams + 'static>(
    registry: &mut Registry,
    name: &'static str,
    about: &'static str,
) {
    let inspect = |AsUsed(params): AsUsed<P>, context: &Context| {
        params.path().map(|path| import::inspect(path, context)).transpose()
    };
    registry
        .add(name, about, build::<P>)
        .checked_by(|AsUsed(params)| params.check())
        .inspected_by(inspect)
        .trained_by(train::<P>);
}

fn build<P: NetworkParams>(AsUsed(params): AsUsed<P>, context: &Context) -> Result<Network> {
    let path = match params.path() {
        Some(path) => path.to_owned(),
        None => train::train(&params.architecture(context.dataset.shape())?, context)?.checkpoint,
    };
    Network::open(&path, context)
}

fn train<P: NetworkParams>(
    AsUsed(params): AsUsed<P>,
    context: &Context,
) -> Result<Option<Trained>> {
    let train = || train::train(&params.architecture(context.dataset.shape())?, context);
    params.path().is_none().then(train).transpose()
}

#[test]
fn both_networks_conform() -> Result<(), tweedie_denoiser_trait::conformance::Violation> {
    use tweedie_denoiser_trait::conformance::{Conformance, json};
    Conformance::of_model(register, "mlp", json!({"width": 8})).check(&[])?;
    Conformance::of_model(register, "unet", json!({"widths": [4], "groups": 2}))
        .on_images()
        .check(&[])
}
