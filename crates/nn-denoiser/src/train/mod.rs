//! Trains a network. The same inputs always give the same weights.

mod batches;
mod gradient;
mod state;

use tweedie_data::AtPath;
use tweedie_denoiser_trait::schedule::Stretch;
use tweedie_denoiser_trait::{Context, Error, Result, Trained, Training, check_memory_for};

use self::batches::Batches;
use self::state::State;
use crate::backend;
use crate::checkpoint::{self, Description};
use crate::model::{Architecture, Model, Slot};

/// Part of a trained network's key. Raise it when the same inputs would train differently.
const TRAINER_VERSION: u32 = 1;
/// The most values in one batch: 1 GB of them.
const MOST_VALUES: usize = 1 << 28;

/// Trains, or carries on from the last checkpoint, or finds the work already done.
pub fn train(architecture: &Architecture, context: &Context) -> Result<Trained> {
    let settings = context.training.ok_or_else(|| {
        Error::setting(
            "model.params.path",
            "name a checkpoint, or add a `train` section to train one",
        )
    })?;
    if settings.batch_size.get().saturating_mul(context.dataset.width()) > MOST_VALUES {
        return Err(Error::setting("train.batch_size", "one batch would pass 1 GB"));
    }
    let model = architecture
        .build(context.dataset.shape())
        .map_err(|cause| Error::setting("model.params", cause))?;
    let schedule = context.schedule.stretched(Stretch::NONE)?;
    let alpha_bars = schedule.levels().iter().map(|level| level.alpha_bar()).collect();
    let steps = settings.steps.get();
    let description = Description {
        architecture: architecture.clone(),
        alpha_bars,
        placement: context.placement.cloned(),
        steps,
    };
    let Training { batch_size, learning_rate, ema_decay, .. } = settings;
    let inputs =
        (TRAINER_VERSION, &description, batch_size, learning_rate, ema_decay, context.seed);
    let folder = context.model_folder(&format!(
        "{}-{}",
        architecture.kind(),
        context.dataset.fingerprint().with(&inputs)
    ));
    let (finished, unfinished) =
        (folder.join(checkpoint::FILE_NAME), folder.join("unfinished.safetensors"));
    let progress = context.cache.progress();
    if let Some(losses) = state::read_if_sound(&finished, progress, state::losses)? {
        return Ok(Trained { checkpoint: finished, losses });
    }

    let device = backend::choose(context.device)?;
    check_memory(
        &model,
        batch_size.get(),
        gradient::shares(&model, batch_size.get(), &device),
        context,
    )?;
    let resumed = state::read_if_sound(&unfinished, progress, |tensors| {
        State::resume(tensors, &model, &device)
    })?;
    let mut state = resumed.unwrap_or_else(|| State::new(&model, context.seed, &device));
    let start = state.losses.len();
    if start > 0 {
        progress.note(&format!("resuming from step {start} of {steps}"));
    }
    let mut batches = Batches::new(context, batch_size.get());
    let task = progress.start("training", steps.saturating_sub(start) as u64);
    for step in start..steps {
        let (loss, gradients) = backend::within_memory("train.batch_size", || {
            gradient::of_batch(&model, &state.weights, &batches.at(step), &device)
        })?;
        if !loss.is_finite() {
            return Err(Error::setting(
                "train.learning_rate",
                format!("the loss became {loss} at step {step}: lower it"),
            ));
        }
        if backend::is_gpu(context.device) {
            tweedie_kernels::count_device_job();
        }
        state.update(loss, gradients, settings);
        task.advance(1);
        if step + 1 < steps && (step + 1).is_multiple_of(settings.checkpoint_every.get()) {
            let description = Description { steps: step + 1, ..description.clone() };
            checkpoint::write(&unfinished, description, state.entries_to_resume(&model)?)?;
        }
    }
    checkpoint::write(&finished, description, state.entries(&model)?)?;
    if unfinished.exists() {
        std::fs::remove_file(&unfinished).at(&unfinished)?;
    }
    Ok(Trained { checkpoint: finished, losses: state.losses })
}

/// A GPU holds the passes, and reports for itself when it is full.
fn check_memory(model: &Model, rows: usize, shares: usize, context: &Context) -> Result<()> {
    // The weights, their average and two moments, each as much again to save them, and the gradients.
    let copies = 12 + 2 * shares;
    let weights = 4.0 * copies as f64 * model.slots.iter().map(Slot::len).sum::<usize>() as f64;
    let on_gpu = backend::is_gpu(context.device);
    let row = if on_gpu { 0.0 } else { 4.0 * model.values_kept_for_gradient() };
    let advice = "lower the network's widths, or dataset.resolution";
    check_memory_for("model.params", weights + row, "training this network", advice)?;
    let what = format!("training on {rows} examples at once");
    check_memory_for("train.batch_size", weights + rows as f64 * row, &what, "lower it")
}
