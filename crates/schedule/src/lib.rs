//! Noise levels, seeded noise, and samplers that work with any denoising closure.
//!
//! A noisy example is `x = a·y + √v·ε`, where `y` is clean, `ε` is standard normal noise and
//! `a² + v = 1`. A batch is a matrix with one flattened example to a row.
//!
//! ```
//! use tweedie_schedule::{Key, Sampler, Schedule, Spacing, Trajectory, initial_noise};
//!
//! let keys = Key::for_samples(42, 0..4);
//! let plan = Sampler::Ddim.plan(&Schedule::default(), 10, Spacing::Leading)?;
//! // The ideal denoiser for standard normal data.
//! let steps = Trajectory::new(plan, initial_noise(&keys, 2), keys)?.steps(|x, level, _keys| {
//!     Ok::<_, tweedie_schedule::Error>(&x * level.signal() as f32)
//! });
//! for step in steps {
//!     assert_eq!(step?.x0.dim(), (4, 2));
//! }
//! # Ok::<(), tweedie_schedule::Error>(())
//! ```

mod level;
mod noise;
mod sampler;
mod schedule;
mod spacing;
mod stretch;

pub use level::Level;
use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView2, Axis};
pub use noise::{Key, add_noise, initial_noise};
pub use sampler::{Plan, Sampler, Step, Trajectory, Variance};
pub use schedule::{MAX_TIMESTEPS, Schedule, ScheduleKind};
pub use spacing::Spacing;
pub use stretch::Stretch;

/// A schedule, level or batch that cannot be sampled from.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("a noise level needs 0 <= alpha_bar < 1, not {0}")]
    AlphaBar(f64),
    #[error("a noise level needs sigma > 0, not {0}")]
    Sigma(f64),
    #[error("timesteps must be from 1 to {MAX_TIMESTEPS}, not {0}")]
    Timesteps(usize),
    #[error("{name} must be above 0 and at most 1, not {value}")]
    Beta { name: &'static str, value: f64 },
    #[error("the number of steps must be from 1 to the schedule's {timesteps}, not {steps}")]
    Steps { steps: usize, timesteps: usize },
    #[error("timestep {timestep} is past the schedule's last, {last}")]
    Timestep { timestep: usize, last: usize },
    #[error("{timestep} is outside the schedule's timesteps, 0 to {last}")]
    Between { timestep: f64, last: usize },
    #[error("a schedule's noise must not fall from one timestep to the next")]
    Unordered,
    #[error("sigma {sigma:.4} is outside the schedule from {lowest:.4} to {highest:.4}")]
    Outside { sigma: f64, lowest: f64, highest: f64 },
    #[error("{rows} rows came with {keys} random keys")]
    Keys { rows: usize, keys: usize },
    #[error("the denoiser returned shape {found:?} for a batch of shape {expected:?}")]
    Shape { expected: (usize, usize), found: (usize, usize) },
    #[error("the denoiser gave {value} at sigma {sigma:.4}, as value {column} of row {row}")]
    NotFinite { value: f32, sigma: f64, row: usize, column: usize },
}

impl Error {
    /// Refuses a prediction `x0` that lacks the shape of `x`, or holds NaN or infinity. `level_of` gives
    /// a row's level, for the message.
    pub fn check_prediction(
        x: ArrayView2<f32>,
        x0: &Array2<f32>,
        level_of: impl Fn(usize) -> Level,
    ) -> Result<(), Self> {
        if x0.dim() != x.dim() {
            return Err(Self::Shape { expected: x.dim(), found: x0.dim() });
        }
        // With no early end, the values are checked a vector at a time.
        let is_finite =
            |part: ArrayView2<f32>| part.fold(true, |all, value| all & value.is_finite());
        if x0.axis_chunks_iter(Axis(0), task_rows(x.ncols())).into_par_iter().all(is_finite) {
            return Ok(());
        }
        x0.indexed_iter().find(|(_, value)| !value.is_finite()).map_or(
            Ok(()),
            |((row, column), &value)| {
                Err(Self::NotFinite { value, sigma: level_of(row).sigma(), row, column })
            },
        )
    }
}

/// The fewest values that are worth another thread, for work that touches each once.
pub const TASK_VALUES: usize = 1 << 15;

/// As many rows of this `width`.
pub fn task_rows(width: usize) -> usize {
    TASK_VALUES.div_ceil(width.max(1))
}
