//! Converts between Tweedie's terms and a network's own: its input, its time and its output.

use ndarray::{Array2, ArrayView2, Zip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schedule::Schedule;
use crate::{Error, Level, Result};

/// What a network is given and what it returns, for a clean example `y` and standard normal noise `ε`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prediction {
    /// From `y + σ·ε` and `σ`, it returns `y`.
    Edm,
    /// From `y + σ·ε` alone, it returns `y`.
    Blind,
    /// From `a·y + √v·ε` and a timestep, it returns `ε`.
    Noise,
    /// From the same, it returns `y`.
    Sample,
    /// From the same, it returns `a·ε - √v·y` (Salimans and Ho, arXiv 2202.00512).
    Velocity,
    /// From `t·y + (1 - t)·ε` and `t`, it returns `y - ε`.
    Flow,
    /// From `(1 - t)·y + t·ε` and `t`, it returns `ε - y`.
    FlowReversed,
}

impl Prediction {
    /// Whether its time is a position in a schedule.
    pub fn takes_timesteps(self) -> bool {
        matches!(self, Self::Noise | Self::Sample | Self::Velocity)
    }
}

/// All that is needed to speak to a network. Where a method takes `levels`, there is one for each row.
#[derive(Debug, Clone)]
pub struct Parameterisation {
    /// What it is given and returns.
    pub prediction: Prediction,
    /// What its timesteps mean, if it takes any.
    pub schedule: Schedule,
}

/// At one level, the network's input is `scale·x`, and the clean example is `from_x·x + from_output·output`.
#[derive(Clone, Copy)]
struct Terms {
    scale: f64,
    from_x: f64,
    from_output: f64,
}

impl Parameterisation {
    /// The network's own name for `level`: a sigma, a timestep or a `t`.
    pub fn time(&self, level: Level) -> Result<f64> {
        let (signal, noise) = (level.signal(), level.noise());
        match self.prediction {
            Prediction::Edm | Prediction::Blind => Ok(level.sigma()),
            Prediction::Flow => Ok(signal / (signal + noise)),
            Prediction::FlowReversed => Ok(noise / (signal + noise)),
            _ => self.schedule.timestep_of(level).map_err(|error| {
                let advice = "choose a schedule within that, or set schedule.kind=auto to take a network's own";
                Error::setting("schedule", format!("{error}, which the network was trained on: {advice}"))
            }),
        }
    }

    /// The inverse of [`Self::time`].
    pub fn level(&self, time: f64) -> Result<Level> {
        Ok(match self.prediction {
            Prediction::Edm | Prediction::Blind => Level::from_sigma(time),
            Prediction::Flow => Level::from_sigma((1.0 - time) / time),
            Prediction::FlowReversed => Level::from_sigma(time / (1.0 - time)),
            _ => self.schedule.level_between(time),
        }?)
    }

    /// Refuses a level that the network has no time for, or says nothing at.
    pub fn check_level(&self, level: Level) -> Result<()> {
        self.time(level).and(self.terms(level)).map(drop)
    }

    /// What the network is given for `x`.
    pub fn input(&self, x: ArrayView2<f32>, levels: &[Level]) -> Result<Array2<f32>> {
        self.combine([x, x], levels, |terms| [terms.scale, 0.0])
    }

    /// The inverse of [`Self::input`].
    pub fn noisy(&self, input: ArrayView2<f32>, levels: &[Level]) -> Result<Array2<f32>> {
        self.combine([input, input], levels, |terms| [terms.scale.recip(), 0.0])
    }

    /// The clean batch that the network's `output` for `x` stands for.
    pub fn clean(
        &self,
        x: ArrayView2<f32>,
        output: ArrayView2<f32>,
        levels: &[Level],
    ) -> Result<Array2<f32>> {
        self.combine([x.view(), output.view()], levels, |terms| [terms.from_x, terms.from_output])
    }

    /// The inverse of [`Self::clean`].
    pub fn output(
        &self,
        x: ArrayView2<f32>,
        clean: ArrayView2<f32>,
        levels: &[Level],
    ) -> Result<Array2<f32>> {
        self.combine([x.view(), clean.view()], levels, |Terms { from_x, from_output, .. }| {
            [-from_x / from_output, from_output.recip()]
        })
    }

    fn terms(&self, level: Level) -> Result<Terms> {
        let (signal, noise) = (level.signal(), level.noise());
        let linear = (signal + noise).recip();
        let [scale, from_x, from_output] = match self.prediction {
            Prediction::Noise if signal == 0.0 => {
                return Err(Error::model(
                    "a network that predicts the noise says nothing where a = 0",
                ));
            }
            Prediction::Edm | Prediction::Blind if signal == 0.0 => {
                return Err(Error::setting(
                    "sigma",
                    "it must be finite where the input is y + sigma * noise",
                ));
            }
            Prediction::Edm | Prediction::Blind => [signal.recip(), 0.0, 1.0],
            Prediction::Noise => [1.0, signal.recip(), -level.sigma()],
            Prediction::Sample => [1.0, 0.0, 1.0],
            Prediction::Velocity => [1.0, signal, -noise],
            Prediction::Flow => [linear, linear, noise * linear],
            Prediction::FlowReversed => [linear, linear, -noise * linear],
        };
        Ok(Terms { scale, from_x, from_output })
    }

    /// A weighted sum of two batches, with each row's own `weights`.
    fn combine(
        &self,
        [first, second]: [ArrayView2<f32>; 2],
        levels: &[Level],
        weights: impl Fn(Terms) -> [f64; 2],
    ) -> Result<Array2<f32>> {
        if first.dim() != second.dim() {
            return Err(crate::schedule::Error::Shape {
                expected: first.dim(),
                found: second.dim(),
            }
            .into());
        }
        if levels.len() != first.nrows() {
            return Err(Error::Conditions { rows: first.nrows(), conditions: levels.len() });
        }
        let mut sum = Array2::zeros(first.dim());
        for (row, &level) in levels.iter().enumerate() {
            let [one, other] = weights(self.terms(level)?);
            Zip::from(first.row(row))
                .and(second.row(row))
                .map_assign_into(sum.row_mut(row), |&first, &second| {
                    (one * f64::from(first) + other * f64::from(second)) as f32
                });
        }
        Ok(sum)
    }
}

#[test]
fn each_kind_is_given_and_returns_what_its_definition_says() -> Result<()> {
    use Prediction::*;
    let (y, noise, level) = (0.7, -1.3, Schedule::default().level_between(300.5)?);
    let (a, root_v, sigma) = (level.signal(), level.noise(), level.sigma());
    let (x, t) = (a * y + root_v * noise, 1.0 / (1.0 + sigma));
    let on_line = t * y + (1.0 - t) * noise;
    for (prediction, input, time, output) in [
        (Edm, y + sigma * noise, sigma, y),
        (Blind, y + sigma * noise, sigma, y),
        (Noise, x, 300.5, noise),
        (Sample, x, 300.5, y),
        (Velocity, x, 300.5, a * noise - root_v * y),
        (Flow, on_line, t, y - noise),
        (FlowReversed, on_line, 1.0 - t, noise - y),
    ] {
        let network = Parameterisation { prediction, schedule: Schedule::default() };
        let [x, y, input, output] =
            [x, y, input, output].map(|value| ndarray::array![[value as f32]]);
        for (found, expected) in [
            (network.input(x.view(), &[level])?, &input),
            (network.noisy(input.view(), &[level])?, &x),
            (network.clean(x.view(), output.view(), &[level])?, &y),
            (network.output(x.view(), y.view(), &[level])?, &output),
        ] {
            assert!((found - expected).abs().sum() < 1e-6, "{prediction:?}");
        }
        assert!((network.time(level)? - time).abs() < 1e-9);
        assert!((network.level(time)?.sigma() - sigma).abs() < 1e-9);
    }
    Ok(())
}
