use std::f64::consts::FRAC_PI_2;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stretch::scaled;
use crate::{Error, Level, Stretch};

/// The most timesteps that a schedule may have.
pub const MAX_TIMESTEPS: usize = 1_000_000;

/// The families of schedules.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScheduleKind {
    /// That of the run's trained network, or else `Linear`.
    #[default]
    Auto,
    /// See [`Schedule::linear`].
    Linear,
    /// See [`Schedule::scaled_linear`].
    ScaledLinear,
    /// See [`Schedule::cosine`].
    Cosine,
    /// See [`Schedule::edm`].
    Edm,
    /// See [`Schedule::from_alpha_bars`].
    Given,
}

/// A noise level for each timestep, from the cleanest at 0 to the noisiest.
#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {
    levels: Vec<Level>,
    /// What the levels have been through.
    pub(crate) stretch: Stretch,
}

impl Schedule {
    /// Evenly spaced betas (Ho et al., arXiv 2006.11239).
    pub fn linear(timesteps: usize, beta_start: f64, beta_end: f64) -> Result<Self, Error> {
        check_betas(beta_start, beta_end)?;
        Self::from_betas(timesteps, |t| ramp(beta_start, beta_end, t, timesteps))
    }

    /// Betas whose square roots are evenly spaced, as latent diffusion models have.
    pub fn scaled_linear(timesteps: usize, beta_start: f64, beta_end: f64) -> Result<Self, Error> {
        check_betas(beta_start, beta_end)?;
        Self::from_betas(timesteps, |t| {
            ramp(beta_start.sqrt(), beta_end.sqrt(), t, timesteps).powi(2)
        })
    }

    /// The squared cosine (Nichol and Dhariwal, arXiv 2102.09672), with betas capped at 0.999.
    pub fn cosine(timesteps: usize) -> Result<Self, Error> {
        let curve =
            |t: usize| ((t as f64 / timesteps as f64 + 0.008) / 1.008 * FRAC_PI_2).cos().powi(2);
        Self::from_betas(timesteps, |t| (1.0 - curve(t + 1) / curve(t)).min(0.999))
    }

    /// Sigmas from 0.002 to 80, evenly spaced in their seventh root
    /// (Karras et al., arXiv 2206.00364).
    pub fn edm(timesteps: usize) -> Result<Self, Error> {
        let [cleanest, noisiest] = [0.002_f64, 80.0].map(|sigma| sigma.powf(1.0 / 7.0));
        Self::tabulate(timesteps, |t| {
            Level::from_sigma(ramp(noisiest, cleanest, timesteps - 1 - t, timesteps).powi(7))
        })
    }

    /// The same schedule under `stretch`, in place of any that it had.
    pub fn stretched(&self, stretch: Stretch) -> Result<Self, Error> {
        let count = self.levels.len();
        let level = |t| scaled(self.levels[t], stretch.at(t, count) / self.stretch.at(t, count));
        Ok(Self { stretch, ..Self::tabulate(count, level)? })
    }

    /// Every level, indexed by timestep. Never empty.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The level at `timestep`.
    pub fn level(&self, timestep: usize) -> Result<Level, Error> {
        let last = self.levels.len() - 1;
        self.levels.get(timestep).copied().ok_or(Error::Timestep { timestep, last })
    }

    /// The level at a `timestep` that may lie between two, interpolated in log sigma.
    pub fn level_between(&self, timestep: f64) -> Result<Level, Error> {
        let last = self.levels.len() - 1;
        if !(0.0..=last as f64).contains(&timestep) {
            return Err(Error::Between { timestep, last });
        }
        let [low, high] = [timestep.floor(), timestep.ceil()].map(|at| self.levels[at as usize]);
        scaled(
            low,
            if low == high { 1.0 } else { (high.sigma() / low.sigma()).powf(timestep.fract()) },
        )
    }

    /// The timestep at which this schedule has `level`, interpolated in log sigma.
    pub fn timestep_of(&self, level: Level) -> Result<f64, Error> {
        /// Schedules that were computed in `f32` elsewhere differ by about this in log sigma.
        const SLACK: f64 = 1e-3;
        let log_sigma = |timestep: usize| self.levels[timestep].sigma().ln();
        let (wanted, last) = (level.sigma().ln(), self.levels.len() - 1);
        if wanted < log_sigma(0) - SLACK || wanted > log_sigma(last) + SLACK {
            let [lowest, highest] = [0, last].map(|timestep| self.levels[timestep].sigma());
            return Err(Error::Outside { sigma: level.sigma(), lowest, highest });
        }
        let above = self.levels.partition_point(|other| other.sigma() < level.sigma());
        if above == 0 || above > last || log_sigma(above) == wanted {
            return Ok(above.min(last) as f64);
        }
        let (low, high) = (log_sigma(above - 1), log_sigma(above));
        Ok((above - 1) as f64 + (wanted - low) / (high - low))
    }

    /// From `a²` at each timestep, which must not rise.
    pub fn from_alpha_bars(alpha_bars: &[f64]) -> Result<Self, Error> {
        Self::tabulate(alpha_bars.len(), |t| Level::from_alpha_bar(alpha_bars[t]))
    }

    /// From the share of the signal's variance that each timestep replaces by noise.
    pub fn from_betas(timesteps: usize, beta: impl Fn(usize) -> f64) -> Result<Self, Error> {
        let mut alpha_bar = 1.0;
        Self::tabulate(timesteps, |t| {
            alpha_bar *= 1.0 - beta(t);
            Level::from_alpha_bar(alpha_bar)
        })
    }

    fn tabulate(
        timesteps: usize,
        level: impl FnMut(usize) -> Result<Level, Error>,
    ) -> Result<Self, Error> {
        if !(1..=MAX_TIMESTEPS).contains(&timesteps) {
            return Err(Error::Timesteps(timesteps));
        }
        let levels: Vec<_> = (0..timesteps).map(level).collect::<Result<_, _>>()?;
        if levels.is_sorted_by_key(|level| level.sigma()) {
            Ok(Self { levels, stretch: Stretch::NONE })
        } else {
            Err(Error::Unordered)
        }
    }
}

/// 1,000 linear betas from 1e-4 to 0.02.
impl Default for Schedule {
    fn default() -> Self {
        Self::linear(1000, 1e-4, 0.02).expect("these constants are valid")
    }
}

fn check_betas(start: f64, end: f64) -> Result<(), Error> {
    for (name, value) in [("beta_start", start), ("beta_end", end)] {
        if !(value > 0.0 && value <= 1.0) {
            return Err(Error::Beta { name, value });
        }
    }
    Ok(())
}

/// Point `index` of `count` from `first` to `last`, rounded as NumPy's `linspace` rounds it.
pub(crate) fn ramp(first: f64, last: f64, index: usize, count: usize) -> f64 {
    match index {
        0 => first,
        _ if index == count - 1 => last,
        _ => first + index as f64 * ((last - first) / (count - 1) as f64),
    }
}
