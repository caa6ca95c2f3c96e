//! How a network is told the timestep.

use burn::tensor::{Device, Tensor, TensorData};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeFeatures {
    /// Sines and cosines, as in [`Waves`].
    Waves { cosines_first: bool, shift: f64 },
    /// One stored row for each timestep, so there is nothing between two of them.
    Table { timesteps: usize },
}

/// Sines and cosines of `t · period^(-i / (half - shift))`, for `i` below half the width.
pub struct Waves {
    frequencies: Vec<f32>,
    cosines_first: bool,
}

impl Waves {
    pub fn new(width: usize, period: f64, shift: f64, cosines_first: bool) -> Result<Self, String> {
        if !width.is_multiple_of(2) {
            return Err(format!("the timestep needs an even number of features, not {width}"));
        }
        let frequency = |index| period.powf(-(index as f64) / ((width / 2) as f64 - shift)) as f32;
        Ok(Self { frequencies: (0..width / 2).map(frequency).collect(), cosines_first })
    }

    /// `[timesteps, width]`.
    pub fn of(&self, timesteps: &[f64], device: &Device) -> Tensor<2> {
        let half = self.frequencies.len();
        let mut features = vec![0.0; timesteps.len() * 2 * half];
        for (row, &timestep) in features.chunks_mut(2 * half).zip(timesteps) {
            for (index, frequency) in self.frequencies.iter().enumerate() {
                (row[index], row[half + index]) = (timestep as f32 * frequency).sin_cos();
            }
            row.rotate_left(if self.cosines_first { half } else { 0 });
        }
        Tensor::from_data(TensorData::new(features, [timesteps.len(), 2 * half]), device)
    }
}
