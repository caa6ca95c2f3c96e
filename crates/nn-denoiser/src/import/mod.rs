//! Tells what kind of checkpoint a path holds, and fits its tensors to an architecture.

mod diffusers;
pub mod hub;
mod scheduler;
mod studio;

use std::path::Path;

use serde::de::DeserializeOwned;
use tweedie_data::AtPath;
use tweedie_denoiser_trait::schedule::Schedule;
use tweedie_denoiser_trait::{Context, Result};

use crate::checkpoint;
use crate::denoiser::Prediction;
use crate::model::{Architecture, Model, TimeFeatures};
use crate::tensors::Tensors;

pub struct Imported {
    pub model: Model,
    /// One for each of the model's slots.
    pub values: Vec<Vec<f32>>,
    pub schedule: Schedule,
    pub prediction: Prediction,
}

pub fn open(path: &Path, context: &Context) -> Result<Imported> {
    if let Some(id) = hub::id(path) {
        return diffusers::open(
            &hub::fetch(id, "diffusers", context, diffusers::download)?,
            context,
        );
    }
    let own = path.join(checkpoint::FILE_NAME);
    if path.is_dir() && !own.exists() {
        return diffusers::open(path, context);
    }
    let tensors = Tensors::read(if path.is_dir() { &own } else { path })?;
    let Some(description) = checkpoint::describe(&tensors)? else {
        return studio::open(tensors, context);
    };
    let schedule = Schedule::from_alpha_bars(&description.alpha_bars).at(path)?;
    let intact = checkpoint::is_intact(&tensors);
    // A missing or unused tensor is the better message, so it comes first.
    let imported = assemble(
        &description.architecture,
        tensors,
        str::to_owned,
        (schedule, Prediction::Noise),
        context,
    )?;
    Ok(intact
        .then_some(imported)
        .ok_or("it is damaged: its tensors do not match its checksum")
        .at(path)?)
}

/// Every slot must get a tensor, which the file knows as `name_here(slot)`, and every tensor a slot.
fn assemble(
    architecture: &Architecture,
    mut tensors: Tensors,
    name_here: impl Fn(&str) -> String,
    (schedule, prediction): (Schedule, Prediction),
    context: &Context,
) -> Result<Imported> {
    let model = architecture.build(context.dataset.shape()).at(&tensors.path)?;
    let values = tensors.take_all(&model.slots, name_here)?;
    tensors.refuse_leftovers(|name| name.starts_with(checkpoint::TRAINING))?;
    if let Architecture::Unet(unet) = architecture
        && let TimeFeatures::Table { timesteps } = unet.time_features
        && timesteps != schedule.levels().len()
    {
        let cause = format!(
            "its table has {timesteps} timesteps, but its schedule has {}",
            schedule.levels().len()
        );
        return Err(cause).at(&tensors.path)?;
    }
    Ok(Imported { model, values, schedule, prediction })
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(serde_json::from_slice(&std::fs::read(path).at(path)?).at(path)?)
}
