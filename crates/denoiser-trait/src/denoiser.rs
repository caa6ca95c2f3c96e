use ndarray::{Array2, ArrayView2};

use crate::schedule::{Plan, Step, Trajectory, initial_noise};
use crate::{Dataset, Key, Level, Result};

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
}

/// The steps from noise to one sample for each key, taken as they are asked for. The last step's `x0`
/// is the samples. `dataset` gives their shape, and says whether they are pixels.
pub fn sample<'a, D: Denoiser + ?Sized>(
    denoiser: &'a D,
    dataset: &Dataset,
    plan: Plan,
    keys: Vec<Key>,
) -> Result<impl Iterator<Item = Result<Step>> + use<'a, D>> {
    let trajectory = Trajectory::new(plan, initial_noise(&keys, dataset.width()), keys)?;
    Ok(trajectory
        .clipped(dataset.is_pixels())
        .steps(|x, level, keys| denoiser.denoise(x, level, keys)))
}
