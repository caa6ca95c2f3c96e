//! Tells what kind of checkpoint a path holds, and fits its tensors to an architecture.

mod diffusers;
pub mod hub;
mod pipeline;
mod scheduler;
mod studio;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use tweedie_data::{AtPath, Shared};
use tweedie_denoiser_trait::schedule::{Schedule, Stretch};
use tweedie_denoiser_trait::{Context, Placement, Prediction, Pretrained, Result};

use self::pipeline::Pipeline;
use crate::checkpoint::{self, Description};
use crate::model::{Architecture, Model, TimeFeatures};
use crate::tensors::Tensors;

pub struct Imported {
    pub model: Model,
    /// One for each of the model's slots.
    pub values: Vec<Vec<f32>>,
    pub schedule: Schedule,
    pub prediction: Prediction,
    pub placement: Option<Placement>,
}

enum Saved {
    Own(PathBuf, Box<Description>),
    Diffusers(Pipeline),
    Studio(PathBuf),
}

impl Saved {
    /// It reads no weights, but downloads a model that is not yet on disk.
    fn at(path: &Path, context: &Context) -> Result<Self> {
        if let Some(id) = hub::id(path) {
            return Pipeline::in_folder(&hub::fetch(id, context, pipeline::download)?)
                .map(Self::Diffusers);
        }
        if path.ends_with("config.json") || path.ends_with("model_index.json") {
            return Pipeline::in_folder(&path.with_file_name(".")).map(Self::Diffusers);
        }
        let file = if path.is_dir() { path.join(checkpoint::FILE_NAME) } else { path.into() };
        if (file.exists() || !path.is_dir())
            && let Some(description) = checkpoint::describe(&file)?
        {
            return Ok(Self::Own(file, description.into()));
        }
        if path.is_dir() && (!file.exists() || Pipeline::has_config_beside(&file)) {
            Pipeline::in_folder(path).map(Self::Diffusers)
        } else if Pipeline::has_config_beside(&file) {
            Pipeline::of_weights(&file).map(Self::Diffusers)
        } else {
            Ok(Self::Studio(file))
        }
    }
}

pub fn inspect(path: &Path, context: &Context) -> Result<Pretrained> {
    let (files, schedule, placement) = match Saved::at(path, context)? {
        Saved::Own(file, description) => {
            let schedule = Schedule::from_alpha_bars(&description.alpha_bars).at(&file)?;
            (vec![file], Some(schedule), description.placement)
        }
        Saved::Diffusers(pipeline) => {
            (pipeline.files(), pipeline.training()?.map(|(schedule, _)| schedule), None)
        }
        Saved::Studio(file) => (vec![file], Some(Schedule::default()), None),
    };
    Ok(Pretrained { files, schedule, placement })
}

pub fn open(path: &Path, context: &Context) -> Result<Imported> {
    match Saved::at(path, context)? {
        Saved::Own(file, description) => open_own(&file, *description, context),
        Saved::Diffusers(pipeline) => diffusers::open(&pipeline, context),
        Saved::Studio(file) => studio::open(Tensors::read(&file)?, context),
    }
}

fn open_own(path: &Path, description: Description, context: &Context) -> Result<Imported> {
    let Description { architecture, alpha_bars, placement, .. } = description;
    let stretch = placement.as_ref().map_or(Stretch::NONE, Placement::stretch);
    let schedule = Schedule::from_alpha_bars(&alpha_bars).and_then(|own| own.stretched(stretch));
    let prediction = if placement.is_some() { Prediction::Velocity } else { Prediction::Noise };
    let (training, tensors) = ((schedule.at(path)?, prediction), Tensors::read(path)?);
    let intact = checkpoint::is_intact(&tensors);
    // A missing or unused tensor is the better message, so it comes first.
    let imported = assemble(&architecture, tensors, str::to_owned, training, context)?;
    Ok((intact && placement.as_ref().is_none_or(|own| own.is_for(context.dataset.width())))
        .then_some(Imported { placement, ..imported })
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
    Ok(Imported { model, values, schedule, prediction, placement: None })
}

/// Python writes `-Infinity` and `NaN`, which JSON lacks and JSON5 has.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let value: serde_json::Value =
        json5::from_str(str::from_utf8(&Shared::map(path)?).at(path)?).at(path)?;
    Ok(serde_json::from_value(value).at(path)?)
}
