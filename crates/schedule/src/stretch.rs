use serde::{Deserialize, Serialize};

use crate::{Error, Level};

/// Multiplies a schedule's sigmas, which are meant for data of spread 1, to suit other data.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// The factor at the first timestep: the finest spread that sampling must resolve.
    pub finest: f64,
    /// The factor at the last: the widest spread that the noise must hide.
    pub widest: f64,
}

impl Stretch {
    /// It changes nothing.
    pub const NONE: Self = Self { finest: 1.0, widest: 1.0 };

    /// The factor at `timestep` of so many `timesteps`.
    pub(crate) fn at(self, timestep: usize, timesteps: usize) -> f64 {
        let remaining = (timesteps - 1 - timestep) as f64 / (timesteps - 1).max(1) as f64;
        self.widest * (self.finest / self.widest).powf(remaining)
    }
}

/// `level`, with `factor` times its sigma.
pub(crate) fn scaled(level: Level, factor: f64) -> Result<Level, Error> {
    if factor == 1.0 { Ok(level) } else { Level::from_sigma(level.sigma() * factor) }
}
