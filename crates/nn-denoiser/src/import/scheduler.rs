//! The training schedule in a diffusers scheduler config.

use serde::Deserialize;
use tweedie_denoiser_trait::schedule::{Error, Schedule};

use crate::denoiser::Prediction;

#[derive(Deserialize)]
pub struct SchedulerConfig {
    num_train_timesteps: usize,
    /// Schedulers without it, such as variance-exploding ones, scale their inputs differently.
    beta_schedule: String,
    beta_start: f64,
    beta_end: f64,
    trained_betas: Option<Vec<f64>>,
    #[serde(default)]
    rescale_betas_zero_snr: bool,
    #[serde(default)]
    prediction_type: Prediction,
}

impl SchedulerConfig {
    pub fn into_training(self) -> Result<(Schedule, Prediction), Box<dyn std::error::Error>> {
        let Self { num_train_timesteps: count, beta_start: start, beta_end: end, .. } = self;
        let logit = |t: usize| 12.0 * t as f64 / (count.max(2) - 1) as f64 - 6.0;
        let schedule = match (&self.trained_betas, self.beta_schedule.as_str()) {
            (Some(betas), _) => Schedule::from_betas(betas.len(), |t| betas[t]),
            (None, "linear") => Schedule::linear(count, start, end),
            (None, "squaredcos_cap_v2") => Schedule::cosine(count),
            (None, "scaled_linear") => Schedule::scaled_linear(count, start, end),
            (None, "sigmoid") => {
                Schedule::from_betas(count, |t| start + (end - start) / (1.0 + (-logit(t)).exp()))
            }
            (None, other) => return Err(format!("beta_schedule `{other}` is not supported").into()),
        }?;
        let schedule =
            if self.rescale_betas_zero_snr { ending_at_zero(&schedule)? } else { schedule };
        Ok((schedule, self.prediction_type))
    }
}

/// Shifts and scales `a` to keep its first value and end at 0 (Lin et al., arXiv 2305.08891).
fn ending_at_zero(schedule: &Schedule) -> Result<Schedule, Error> {
    let signals: Vec<_> = schedule.levels().iter().map(|level| level.signal()).collect();
    let (first, last) = (signals[0], signals[signals.len() - 1]);
    let alpha_bar = |signal| f64::powi((signal - last) * first / (first - last), 2);
    Schedule::from_alpha_bars(&signals.into_iter().map(alpha_bar).collect::<Vec<_>>())
}
