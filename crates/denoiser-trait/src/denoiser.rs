use ndarray::{Array2, ArrayView2};

use crate::schedule::{Plan, Step, Trajectory, initial_noise};
use crate::{Dataset, Key, Level, Placement, Result};

/// Maps a noisy batch and its noise level to the expected clean batch.
pub trait Denoiser: Send + Sync {
    /// Estimates `E[y | x]` for each row of `x = a·y + √v·ε`.
    ///
    /// A row's result may depend on that row, the level and its key, and on nothing else.
    ///
    /// # Shapes
    /// `x` and the result are `[batch, values]`, in model units, with each example flattened.
    /// `keys` is `[batch]`.
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>>;

    /// Measures how good the model's own approximations are on `x`.
    ///
    /// The runner calls it on a few rows at each step, outside its timing.
    fn diagnose(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Vec<Diagnostic>> {
        let _ = (x, level, keys);
        Ok(Vec::new())
    }

    /// Refuses a level that the model cannot work at, such as one that a network was not trained on.
    ///
    /// The runner asks about all of its levels before it samples.
    fn check_level(&self, level: Level) -> Result<()> {
        let _ = level;
        Ok(())
    }
}

/// A figure for `metrics.json`, and its name there.
pub type Diagnostic = (&'static str, f64);

impl<D: Denoiser + ?Sized> Denoiser for Box<D> {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        (**self).denoise(x, level, keys)
    }

    fn diagnose(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Vec<Diagnostic>> {
        (**self).diagnose(x, level, keys)
    }

    fn check_level(&self, level: Level) -> Result<()> {
        (**self).check_level(level)
    }
}

/// The steps from noise to one sample for each key, taken as they are asked for. The last step's `x0`
/// is the samples. `dataset` gives their shape, says whether they are pixels, and has the
/// [`Placement`] that the plan is moved to.
pub fn sample<'a, D: Denoiser + ?Sized>(
    denoiser: &'a D,
    dataset: &Dataset,
    plan: Plan,
    keys: Vec<Key>,
) -> Result<impl Iterator<Item = Result<Step>> + use<'a, D>> {
    let noise = initial_noise(&keys, dataset.width());
    let trajectory = trajectory(plan, Placement::of(dataset).as_ref(), noise, keys)?;
    Ok(trajectory
        .clipped(dataset.has_pixel_range())
        .steps(|x, level, keys| denoiser.denoise(x, level, keys)))
}

/// Starts from standard normal `noise`, with its levels and its centre moved to any `placement`.
pub fn trajectory(
    plan: Plan,
    placement: Option<&Placement>,
    noise: Array2<f32>,
    keys: Vec<Key>,
) -> Result<Trajectory> {
    let Some(placement) = placement else { return Ok(Trajectory::new(plan, noise, keys)?) };
    Ok(Trajectory::new(plan.stretched(placement.stretch())?, noise, keys)?
        .around(&placement.centre))
}
