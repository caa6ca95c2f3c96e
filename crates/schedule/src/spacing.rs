use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::schedule::ramp;

/// Which of a schedule's timesteps a sampler visits, named as in diffusers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Spacing {
    /// Whole strides up from 0: 900, 800, ..., 0.
    #[default]
    Leading,
    /// Down from the noisiest: 999, 899, ..., 99.
    Trailing,
    /// Both ends: 999, 888, ..., 0.
    Linspace,
}

impl Spacing {
    /// Picks `steps` distinct timesteps below `timesteps`, noisiest first.
    pub fn pick(self, steps: usize, timesteps: usize) -> Result<Vec<usize>, Error> {
        if !(1..=timesteps).contains(&steps) {
            return Err(Error::Steps { steps, timesteps });
        }
        let end = timesteps as f64;
        // NumPy's `arange` takes its stride from its first two values, which decides ties.
        let stride = (end - end / steps as f64) - end;
        let timestep = |i: usize| match self {
            Self::Leading => (steps - 1 - i) * (timesteps / steps),
            Self::Trailing => (end + i as f64 * stride).round_ties_even() as usize - 1,
            Self::Linspace => ramp(0.0, end - 1.0, steps - 1 - i, steps).round_ties_even() as usize,
        };
        Ok((0..steps).map(timestep).collect())
    }
}
