//! The training schedule in a diffusers scheduler config.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tweedie_denoiser_trait::Prediction;
use tweedie_denoiser_trait::schedule::{Error, Schedule};

/// Of any scheduler. The keys that are not here are about sampling, which the run's own config decides.
#[derive(Deserialize)]
pub struct SchedulerConfig {
    num_train_timesteps: Option<usize>,
    beta_schedule: Option<String>,
    beta_start: Option<f64>,
    beta_end: Option<f64>,
    trained_betas: Option<Vec<f64>>,
    #[serde(default)]
    rescale_betas_zero_snr: bool,
    prediction_type: Option<String>,
    /// What older versions have in place of `prediction_type`.
    predict_epsilon: Option<bool>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl SchedulerConfig {
    pub fn into_training(self) -> Result<(Schedule, Prediction), Box<dyn std::error::Error>> {
        self.refuse_other_training()?;
        let count = self.num_train_timesteps.unwrap_or(1000);
        let (start, end) = (self.beta_start.unwrap_or(1e-4), self.beta_end.unwrap_or(0.02));
        let logit = |t: usize| 12.0 * t as f64 / (count.max(2) - 1) as f64 - 6.0;
        let schedule = match (
            &self.trained_betas,
            self.beta_schedule.as_deref().unwrap_or_default(),
        ) {
            (Some(betas), _) => Schedule::from_betas(betas.len(), |t| betas[t]),
            (None, "linear") => Schedule::linear(count, start, end),
            (None, "squaredcos_cap_v2") => Schedule::cosine(count),
            (None, "scaled_linear") => Schedule::scaled_linear(count, start, end),
            (None, "sigmoid") => {
                Schedule::from_betas(count, |t| start + (end - start) / (1.0 + (-logit(t)).exp()))
            }
            // Variance-exploding, EDM and flow schedulers scale their networks' inputs in other ways.
            (None, "") => {
                let class = self.rest.get("_class_name").and_then(Value::as_str).unwrap_or("it");
                return Err(format!("{class} has no betas, and only networks that were trained on betas are supported").into());
            }
            (None, other) => return Err(format!("beta_schedule `{other}` is not supported").into()),
        }?;
        let schedule =
            if self.rescale_betas_zero_snr { ending_at_zero(&schedule)? } else { schedule };
        let prediction = match (self.prediction_type.as_deref(), self.predict_epsilon) {
            (Some("sample"), _) | (_, Some(false)) => Prediction::Sample,
            (Some("epsilon") | None, _) => Prediction::Noise,
            (Some("v_prediction"), _) => Prediction::Velocity,
            (Some(other), _) => {
                return Err(format!("prediction_type `{other}` is not supported").into());
            }
        };
        Ok((schedule, prediction))
    }

    fn refuse_other_training(&self) -> Result<(), String> {
        let usual = [
            ("use_flow_sigmas", json!(false)),
            ("timestep_type", json!("discrete")),
            ("snr_shift_scale", json!(1.0)),
        ];
        for (key, usual) in usual {
            let differs =
                |own: &&Value| **own != usual && own.as_f64().is_none_or(|own| usual != own);
            if let Some(own) = self.rest.get(key).filter(differs) {
                return Err(format!("{key} {own} is not supported, only {usual}"));
            }
        }
        Ok(())
    }
}

/// Shifts and scales `a` to keep its first value and end at 0 (Lin et al., arXiv 2305.08891).
fn ending_at_zero(schedule: &Schedule) -> Result<Schedule, Error> {
    let signals: Vec<_> = schedule.levels().iter().map(|level| level.signal()).collect();
    let (first, last) = (signals[0], signals[signals.len() - 1]);
    let alpha_bar = |signal| f64::powi((signal - last) * first / (first - last), 2);
    Schedule::from_alpha_bars(&signals.into_iter().map(alpha_bar).collect::<Vec<_>>())
}
