//! Takes a denoiser from noise to samples.

use ndarray::Array2;

use crate::schedule::{Plan, Step, Trajectory, initial_noise};
use crate::{Dataset, Denoiser, Key, Placement, Result};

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
