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

use crate::params::{MlpParams, NetworkParams, UnetParams};

/// Adds `mlp` and `unet`.
pub fn register(registry: &mut Registry) {
    let about = "a small dense network that predicts the noise";
    registry.add("mlp", about, build::<MlpParams>).trained_by(train::<MlpParams>);
    let about = "a DDPM UNet: trained here, from diffusers, or from the studio";
    registry.add("unet", about, build::<UnetParams>).trained_by(train::<UnetParams>);
}

fn build<P: NetworkParams>(params: P, context: &Context) -> Result<Network> {
    let path = match params.path() {
        Some(path) => path.to_owned(),
        None => train::train(&params.architecture(context.dataset.shape())?, context)?.checkpoint,
    };
    Network::open(&path, context)
}

fn train<P: NetworkParams>(params: P, context: &Context) -> Result<Option<Trained>> {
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
