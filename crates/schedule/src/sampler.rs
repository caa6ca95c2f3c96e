use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView2, Zip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::noise::{Stream, add_normals};
use crate::stretch::scaled;
use crate::{Error, Key, Level, Schedule, Spacing, Stretch, TASK_VALUES};

/// How to step from one noise level to the next.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sampler {
    /// Deterministic first-order steps (Song et al., arXiv 2010.02502).
    #[default]
    Ddim,
    /// Ancestral steps, which add fresh noise (Ho et al., arXiv 2006.11239).
    Ddpm,
    /// Deterministic second-order steps, at two calls each (Karras et al., arXiv 2206.00364).
    Heun,
    /// One call, at the schedule's noisiest timestep.
    OneShot,
}

/// The variance of the noise that a step of [`Sampler::Ddpm`] adds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Variance {
    /// That of the forward process's posterior, as in diffusers.
    #[default]
    Small,
    /// Beta. Over few steps it leaves noise in the samples.
    Large,
}

impl Sampler {
    /// Chooses the timesteps to visit. `OneShot` ignores `steps` and `spacing`.
    pub fn plan(self, schedule: &Schedule, steps: usize, spacing: Spacing) -> Result<Plan, Error> {
        let levels = schedule.levels();
        let timesteps = match self {
            Self::OneShot => vec![levels.len() - 1],
            _ => spacing.pick(steps, levels.len())?,
        };
        Ok(Plan {
            sampler: self,
            variance: Variance::default(),
            stops: timesteps.into_iter().map(|t| (t, levels[t])).collect(),
            timesteps: levels.len(),
            stretch: schedule.stretch,
        })
    }
}

/// A sampler with the timesteps that it will visit.
#[derive(Debug, Clone)]
pub struct Plan {
    sampler: Sampler,
    variance: Variance,
    stops: Vec<(usize, Level)>,
    /// How many the schedule has, and what it has been through.
    timesteps: usize,
    stretch: Stretch,
}

impl Plan {
    /// Chooses the noise that ancestral steps add.
    #[must_use]
    pub fn with_variance(self, variance: Variance) -> Self {
        Self { variance, ..self }
    }

    /// The plan that its schedule would give under `stretch`.
    pub fn stretched(mut self, stretch: Stretch) -> Result<Self, Error> {
        for (t, level) in &mut self.stops {
            *level = scaled(
                *level,
                stretch.at(*t, self.timesteps) / self.stretch.at(*t, self.timesteps),
            )?;
        }
        Ok(Self { stretch, ..self })
    }

    /// The level of stop `index`, in proportion to the data that it is for.
    fn unstretched(&self, index: usize) -> Level {
        let (timestep, level) = self.stops[index];
        scaled(level, self.stretch.at(timestep, self.timesteps).recip()).unwrap_or(level)
    }

    /// Each timestep with its level, noisiest first. Never empty.
    pub fn stops(&self) -> &[(usize, Level)] {
        &self.stops
    }

    /// How many times the denoiser will be called.
    pub fn calls(&self) -> usize {
        self.stops.len() + (0..self.stops.len()).filter_map(|index| self.correction(index)).count()
    }

    /// What Heun's method adds after step `index`, per unit of change in the prediction.
    ///
    /// It extrapolates over the whole fall in sigma. From almost no signal that fall is huge, and the
    /// correction would be many times the data's size, so such a step stays first-order.
    fn correction(&self, index: usize) -> Option<f64> {
        let (level, next) = (self.stops[index].1, self.stops.get(index + 1)?.1);
        let (fall, relative) =
            ((level.sigma() / next.sigma() - 1.0) / 2.0, self.unstretched(index + 1));
        let likely_size = relative.signal() * fall * relative.sigma().min(1.0);
        (self.sampler == Sampler::Heun && likely_size <= 2.0).then_some(next.signal() * fall)
    }
}

/// What the denoiser saw and said at one timestep. The last step's `x0` is the sample.
#[derive(Debug, Clone)]
pub struct Step {
    /// The position in the schedule.
    pub timestep: usize,
    /// The noise level of `x`.
    pub level: Level,
    /// The noisy batch.
    pub x: Array2<f32>,
    /// The predicted clean batch, unclipped.
    pub x0: Array2<f32>,
}

/// A batch on its way from noise to samples.
#[derive(Debug, Clone)]
pub struct Trajectory {
    plan: Plan,
    x: Array2<f32>,
    keys: Vec<Key>,
    limit: f32,
    calls: u64,
}

impl Trajectory {
    /// Starts from standard normal `noise`, with one key for each row.
    pub fn new(plan: Plan, mut noise: Array2<f32>, keys: Vec<Key>) -> Result<Self, Error> {
        Key::check_one_per_row(&keys, noise.nrows())?;
        if plan.stretch != Stretch::NONE {
            noise *= (plan.stops[0].1.noise() / plan.unstretched(0).noise()) as f32;
        }
        Ok(Self { plan, x: noise, keys, limit: f32::INFINITY, calls: 0 })
    }

    /// Adds what the first level leaves of data whose mean is `centre`, and not zero.
    #[must_use]
    pub fn around(mut self, centre: &[f64]) -> Self {
        let signal = self.plan.stops[0].1.signal();
        for mut row in self.x.rows_mut() {
            row.iter_mut().zip(centre).for_each(|(x, centre)| *x += (signal * centre) as f32);
        }
        self
    }

    /// Whether to step towards predictions clipped to [-1, 1], which suits pixels only.
    #[must_use]
    pub fn clipped(self, clip: bool) -> Self {
        Self { limit: if clip { 1.0 } else { f32::INFINITY }, ..self }
    }

    /// Samples lazily, one step at a time, and ends after an error.
    pub fn steps<E: From<Error>>(
        mut self,
        mut denoise: impl FnMut(ArrayView2<f32>, Level, &[Key]) -> Result<Array2<f32>, E>,
    ) -> impl Iterator<Item = Result<Step, E>> {
        let mut failed = false;
        (0..self.plan.stops.len()).map_while(move |index| {
            (!failed).then(|| self.step(index, &mut denoise).inspect_err(|_| failed = true))
        })
    }

    fn step<E: From<Error>>(
        &mut self,
        index: usize,
        denoise: &mut impl FnMut(ArrayView2<f32>, Level, &[Key]) -> Result<Array2<f32>, E>,
    ) -> Result<Step, E> {
        let (timestep, level) = self.plan.stops[index];
        let x = std::mem::take(&mut self.x);
        let x0 = self.predict(&x, level, denoise)?;
        let step = Step { timestep, level, x, x0 };
        let Some(&(_, next)) = self.plan.stops.get(index + 1) else { return Ok(step) };

        self.x = match (self.plan.sampler, self.plan.correction(index)) {
            (Sampler::Ddpm, _) => self.ddpm(&step, next),
            (_, None) => self.ddim(&step, next),
            (_, Some(gain)) => {
                let mut euler = self.ddim(&step, next);
                let x0_next = self.predict(&euler, next, denoise)?;
                update(&mut euler, [&step.x0, &x0_next], |x, x0, x0_next| {
                    f64::from(x) + gain * (self.clip(x0_next) - self.clip(x0))
                });
                euler
            }
        };
        Ok(step)
    }

    fn predict<E: From<Error>>(
        &mut self,
        x: &Array2<f32>,
        level: Level,
        denoise: &mut impl FnMut(ArrayView2<f32>, Level, &[Key]) -> Result<Array2<f32>, E>,
    ) -> Result<Array2<f32>, E> {
        self.keys.iter_mut().for_each(|key| *key = key.at_call(self.calls));
        self.calls += 1;
        let x0 = denoise(x.view(), level, &self.keys)?;
        Error::check_prediction(x.view(), &x0, |_| level)?;
        Ok(x0)
    }

    /// As in diffusers, the noise estimate comes from the unclipped prediction.
    fn ddim(&self, Step { level, x, x0, .. }: &Step, next: Level) -> Array2<f32> {
        let kept_noise = next.noise() / level.noise();
        combine([x, x0], |x, x0| {
            let noise = f64::from(x) - level.signal() * f64::from(x0);
            next.signal() * self.clip(x0) + kept_noise * noise
        })
    }

    /// The mean of the forward process's posterior, plus noise.
    fn ddpm(&self, Step { level, x, x0, .. }: &Step, next: Level) -> Array2<f32> {
        let root_alpha = if level.signal() == 0.0 { 0.0 } else { level.signal() / next.signal() };
        // This is 1 - alpha, in a form that keeps its digits at the least noise.
        let kept = if level.signal() == 0.0 { 0.0 } else { next.sigma() / level.sigma() };
        let beta = level.variance() * (1.0 - kept * kept);
        let variance = match self.plan.variance {
            Variance::Small => beta * next.variance() / level.variance(),
            Variance::Large => beta,
        };
        let from_x0 = next.signal() * beta / level.variance();
        let from_x = root_alpha * next.variance() / level.variance();
        let mut mean = combine([x, x0], |x, x0| from_x0 * self.clip(x0) + from_x * f64::from(x));
        add_normals(&mut mean, variance.sqrt() as f32, &self.keys, Stream::Sampler);
        mean
    }

    fn clip(&self, value: f32) -> f64 {
        value.clamp(-self.limit, self.limit).into()
    }
}

/// Sets each value by a `formula` of itself and two others. It uses every core, to keep up with a GPU.
fn update(
    batch: &mut Array2<f32>,
    [first, second]: [&Array2<f32>; 2],
    formula: impl Fn(f32, f32, f32) -> f64 + Sync,
) {
    let values = Zip::from(batch).and(first).and(second).into_par_iter().with_min_len(TASK_VALUES);
    values.for_each(|(own, &first, &second)| *own = formula(*own, first, second) as f32);
}

fn combine(both: [&Array2<f32>; 2], formula: impl Fn(f32, f32) -> f64 + Sync) -> Array2<f32> {
    let mut batch = Array2::zeros(both[0].dim());
    update(&mut batch, both, |_, first, second| formula(first, second));
    batch
}
