//! Everything that training carries from one step to the next.

use std::path::Path;

use burn::optim::{Adam, AdamConfig, AdamState, AdaptiveMomentumState, Optimizer};
use burn::tensor::{Device, Tensor};
use rand::RngExt;
use tweedie_data::Progress;
use tweedie_denoiser_trait::{Result, Training};

use super::batches::generator;
use crate::checkpoint::{self, Entry};
use crate::denoiser::download;
use crate::model::{Model, Slot, Weights};
use crate::tensors::Tensors;

const LOSSES: &str = "training.losses";
/// Prefixes of the three tensors that each weight has besides its average.
const LATEST: &str = "training.latest.";
const MOMENTS: [&str; 2] = ["training.first_moment.", "training.second_moment."];

pub struct State {
    pub weights: Weights,
    /// One for each step so far.
    pub losses: Vec<f32>,
    /// The moving average of the weights, which is what sampling uses.
    average: Weights,
    adam: Adam,
    moments: Vec<Option<AdamState<1>>>,
}

impl State {
    pub fn new(model: &Model, seed: u64, device: &Device) -> Self {
        // Not burn's generator, which is shared by the whole process and differs by back end.
        let mut random = generator(seed, "weights", 0);
        let mut draw = |(low, high): (f32, f32)| low + (high - low) * random.random::<f32>();
        let values =
            model.slots.iter().map(|slot| (0..slot.len()).map(|_| draw(slot.initial)).collect());
        let weights = Weights::new(values.collect(), device);
        let moments = vec![None; model.slots.len()];
        Self { average: weights.clone(), weights, losses: Vec::new(), adam: adam(), moments }
    }

    pub fn resume(tensors: &mut Tensors, model: &Model, device: &Device) -> Result<Self> {
        let losses = losses(tensors)?;
        let mut take = |prefix: &str| {
            tensors
                .take_all(&model.slots, |name| format!("{prefix}{name}"))
                .map(|values| Weights::new(values, device))
        };
        let moments = take(MOMENTS[0])?.0.into_iter().zip(take(MOMENTS[1])?.0);
        let state = |(first, second)| {
            Some(AdamState::new(AdaptiveMomentumState::new(losses.len(), first, second)))
        };
        let moments = moments.map(state).collect();
        Ok(Self { weights: take(LATEST)?, average: take("")?, adam: adam(), moments, losses })
    }

    pub fn update(&mut self, loss: f32, gradients: Vec<Tensor<1>>, settings: &Training) {
        // Early on the average is short, so that it forgets the random start.
        let step = self.losses.len() as f64;
        let decay = settings.ema_decay.get().min((1.0 + step) / (10.0 + step));
        let tensors = self.weights.0.iter_mut().zip(&mut self.average.0).zip(&mut self.moments);
        for (((weight, average), moments), gradient) in tensors.zip(gradients) {
            (*weight, *moments) = self.adam.step(
                settings.learning_rate.get(),
                weight.clone(),
                gradient,
                moments.take(),
            );
            average.inplace(|average| average * decay + weight.clone() * (1.0 - decay));
        }
        self.losses.push(loss);
    }

    /// The averaged weights and the losses.
    pub fn entries(&self, model: &Model) -> Result<Vec<Entry>> {
        let mut entries = named(model, "", self.average.0.iter())?;
        entries.push(Entry {
            name: LOSSES.into(),
            shape: vec![self.losses.len()],
            values: self.losses.clone(),
        });
        Ok(entries)
    }

    pub fn entries_to_resume(&self, model: &Model) -> Result<Vec<Entry>> {
        let moments = || self.moments.iter().flatten().map(|state| &state.momentum);
        let mut entries = self.entries(model)?;
        entries.extend(named(model, LATEST, self.weights.0.iter())?);
        entries.extend(named(model, MOMENTS[0], moments().map(|moments| &moments.moment_1))?);
        entries.extend(named(model, MOMENTS[1], moments().map(|moments| &moments.moment_2))?);
        Ok(entries)
    }
}

/// With PyTorch's defaults.
fn adam() -> Adam {
    AdamConfig::new().with_epsilon(1e-8).build()
}

fn named<'a>(
    model: &Model,
    prefix: &str,
    tensors: impl Iterator<Item = &'a Tensor<1>>,
) -> Result<Vec<Entry>> {
    let entry = |(slot, tensor): (&Slot, &Tensor<1>)| {
        Ok(Entry {
            name: format!("{prefix}{}", slot.name),
            shape: slot.shape.clone(),
            values: download(tensor.clone())?,
        })
    };
    model.slots.iter().zip(tensors).map(entry).collect()
}

pub fn losses(tensors: &mut Tensors) -> Result<Vec<f32>> {
    let shape = tensors.shape(LOSSES).unwrap_or_default().to_vec();
    Ok(tensors.take(LOSSES, &shape)?)
}

/// Reads the checkpoint at `path`, unless it is absent or damaged: then its work is done again.
pub fn read_if_sound<T>(
    path: &Path,
    progress: &dyn Progress,
    read: impl FnOnce(&mut Tensors) -> Result<T>,
) -> Result<Option<T>> {
    let sound = Tensors::read(path).ok().filter(checkpoint::is_intact);
    if sound.is_none() && path.exists() {
        progress.note(&format!("{} is damaged: training it again", path.display()));
    }
    sound.map(|mut tensors| read(&mut tensors)).transpose()
}
