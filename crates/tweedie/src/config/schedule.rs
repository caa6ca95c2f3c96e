//! The `schedule` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tweedie_schedule::{Schedule, ScheduleKind};

use crate::{Error, Result};

/// The keys that say which levels there are, besides `kind`.
pub(super) const LEVEL_KEYS: [&str; 4] = ["timesteps", "beta_start", "beta_end", "alpha_bars"];

/// The noise level at each timestep.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ScheduleSpec {
    /// The family. `auto` is the schedule of the run's trained network, or else `linear`.
    pub kind: ScheduleKind,
    /// How many levels there are.
    pub timesteps: usize,
    /// The first beta of a linear schedule.
    pub beta_start: f64,
    /// The last beta of a linear schedule.
    pub beta_end: f64,
    /// For `given`: the signal's share of the variance at each timestep.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alpha_bars: Vec<f64>,
    /// Whether to move the levels to suit floats that are far from the origin, or from a spread of 1.
    pub adapt: bool,
}

impl Default for ScheduleSpec {
    fn default() -> Self {
        Self {
            kind: ScheduleKind::Auto,
            timesteps: 1000,
            beta_start: 1e-4,
            beta_end: 0.02,
            alpha_bars: Vec::new(),
            adapt: true,
        }
    }
}

impl ScheduleSpec {
    /// Computes the levels, as they are before a run adapts them to its network or its data.
    pub fn build(&self) -> Result<Schedule> {
        let schedule = match self.kind {
            ScheduleKind::Auto | ScheduleKind::Linear => {
                Schedule::linear(self.timesteps, self.beta_start, self.beta_end)
            }
            ScheduleKind::ScaledLinear => {
                Schedule::scaled_linear(self.timesteps, self.beta_start, self.beta_end)
            }
            ScheduleKind::Cosine => Schedule::cosine(self.timesteps),
            ScheduleKind::Edm => Schedule::edm(self.timesteps),
            ScheduleKind::Given if self.alpha_bars.is_empty() => {
                return Err(Error::setting("schedule.alpha_bars", "`kind: given` needs them"));
            }
            ScheduleKind::Given
                if ![self.alpha_bars.len(), Self::default().timesteps]
                    .contains(&self.timesteps) =>
            {
                return Err(Error::setting(
                    "schedule.timesteps",
                    "`kind: given` has one for each of its alpha_bars",
                ));
            }
            ScheduleKind::Given => Schedule::from_alpha_bars(&self.alpha_bars),
        };
        schedule.map_err(|error| Error::setting("schedule", error))
    }

    /// Whether it leaves the levels to a network.
    pub(crate) fn is_open(&self) -> bool {
        *self == Self { adapt: self.adapt, ..Self::default() }
    }

    /// With `auto` replaced by what it comes to, in a run whose network was trained on `trained`.
    pub(crate) fn settled(&self, trained: Option<&Schedule>) -> Self {
        match (self.kind, trained.filter(|_| self.is_open())) {
            (_, Some(trained)) => Self { adapt: self.adapt, ..Self::describing(trained) },
            (ScheduleKind::Given, _) => Self { timesteps: self.alpha_bars.len(), ..self.clone() },
            (kind, _) => {
                let kind = if kind == ScheduleKind::Auto { ScheduleKind::Linear } else { kind };
                Self { kind, alpha_bars: Vec::new(), ..self.clone() }
            }
        }
    }

    /// By its family if it has one, and else by all of its levels.
    fn describing(schedule: &Schedule) -> Self {
        let alpha_bars = Vec::from_iter(schedule.levels().iter().map(|level| level.alpha_bar()));
        let plain = Self { timesteps: alpha_bars.len(), ..Self::default() };
        let beta = |t: usize| {
            let beta =
                1.0 - alpha_bars[t] / t.checked_sub(1).map_or(1.0, |before| alpha_bars[before]);
            format!("{beta:.7e}").parse().unwrap_or(beta)
        };
        let ramp =
            Self { beta_start: beta(0), beta_end: beta(plain.timesteps - 1), ..plain.clone() };
        let families = [
            Self { kind: ScheduleKind::Linear, ..ramp.clone() },
            Self { kind: ScheduleKind::ScaledLinear, ..ramp },
            Self { kind: ScheduleKind::Cosine, ..plain.clone() },
            Self { kind: ScheduleKind::Edm, ..plain.clone() },
        ];
        let is_same = |own: Schedule| {
            let mut pairs = own.levels().iter().zip(schedule.levels());
            pairs.all(|(own, wanted)| (own.sigma() / wanted.sigma() - 1.0).abs() < 1e-9)
        };
        let family = families.into_iter().find(|family| family.build().is_ok_and(is_same));
        family.unwrap_or(Self { kind: ScheduleKind::Given, alpha_bars, ..plain })
    }
}

/// A config that sets any of the levels' keys has chosen its schedule, even if it repeats a default.
pub(super) fn fill_in_the_kind(settings: &mut Value) {
    if let Some(schedule) = settings.get_mut("schedule").filter(|own| own["kind"].is_null())
        && LEVEL_KEYS.iter().any(|&key| !schedule[key].is_null())
    {
        schedule["kind"] = if schedule["alpha_bars"].is_null() { "linear" } else { "given" }.into();
    }
}
