//! One model's steps from a run's noise, for any range of its samples.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use ndarray::{Array2, s};
use tweedie_data::{AtPath, Fingerprint};
use tweedie_denoiser_trait::trajectory;
use tweedie_schedule::{Plan, Step, initial_noise};

use super::timed;
use crate::batched::Batched;
use crate::setup::Setup;
use crate::{Error, Key, Nested, Result};

const DEFAULT_SAMPLES: usize = 8;
/// The most values in all of a run's samples: 4 GB of them.
const MOST_VALUES: usize = 1 << 30;

/// Where a run's samples start, and the timesteps that they will visit.
pub struct Start {
    pub count: usize,
    pub plan: Plan,
    seed: u64,
    width: usize,
    /// The user's own noise.
    given: Option<Array2<f32>>,
}

impl Start {
    pub fn new(setup: &Setup) -> Result<Self> {
        match &setup.config.sampling.initial_noise {
            Some(path) => Self::from_noise(setup, setup.read_batch(path)?, path),
            None => Self::of(setup, DEFAULT_SAMPLES, None),
        }
    }

    /// An error calls the `noise` by `name`.
    pub fn from_noise(setup: &Setup, noise: Array2<f32>, name: &Path) -> Result<Self> {
        let rows = noise.nrows();
        let count = setup.config.sampling.num_samples.map_or(1, usize::from);
        if rows < count {
            return Err(format!("it has {rows} rows, but sampling.num_samples is {count}"))
                .at(name)?;
        }
        Self::of(setup, rows, Some(noise))
    }

    /// With `count` samples, unless the config says how many.
    fn of(setup: &Setup, count: usize, given: Option<Array2<f32>>) -> Result<Self> {
        let (sampling, width) = (&setup.config.sampling, setup.dataset.width());
        let count = sampling.num_samples.map_or(count, usize::from);
        // A key takes the room of four values.
        let most = MOST_VALUES / (width + 4);
        if count > most {
            return Err(Error::setting(
                "sampling.num_samples",
                format!("one run holds at most {most}"),
            ));
        }
        let plan = sampling.plan(&setup.schedule)?;
        Ok(Self { count, plan, seed: setup.config.experiment.seed, width, given })
    }

    /// The noise of some samples, and a key for each.
    pub fn rows(&self, rows: Range<usize>) -> (Array2<f32>, Vec<Key>) {
        let keys = Key::for_samples(self.seed, rows.clone());
        let given = self.given.as_ref().map(|noise| noise.slice(s![rows, ..]).to_owned());
        (given.unwrap_or_else(|| initial_noise(&keys, self.width)), keys)
    }
}

pub struct Frame {
    pub step: Step,
    /// What the baseline makes of the step's input. The first step has none, since there the baseline's
    /// own trajectory has the same input.
    pub shadow: Option<Array2<f32>>,
    /// What the step took, without its shadow.
    pub seconds: f64,
}

pub type Frames<'a> = Box<dyn Iterator<Item = Result<Frame>> + 'a>;

pub struct Sampling<'a> {
    pub setup: &'a Setup<'a>,
    pub start: &'a Start,
    pub model: &'a Batched,
    /// What the config calls the model.
    pub spec: Nested,
    shadow: Option<&'a Batched>,
    /// `None` for work that goes on beside other work, which has the progress bar.
    pub label: Option<&'static str>,
}

impl<'a> Sampling<'a> {
    pub fn of_model(
        setup: &'a Setup,
        start: &'a Start,
        model: &'a Batched,
        baseline: Option<&'a Batched>,
    ) -> Self {
        let shadow = baseline.filter(|_| setup.config.metrics.on_same_input());
        Self {
            setup,
            start,
            model,
            spec: setup.config.model.nested(),
            shadow,
            label: Some("sampling"),
        }
    }

    pub fn of_baseline(
        setup: &'a Setup,
        start: &'a Start,
        baseline: Option<&'a Batched>,
    ) -> Option<Self> {
        let spec = setup.baseline_spec.clone()?;
        Some(Self { setup, start, model: baseline?, spec, shadow: None, label: None })
    }

    pub fn key(&self) -> Result<Fingerprint> {
        let baseline = self.shadow.and(self.setup.baseline_spec.as_ref());
        let shadow = baseline.map(|baseline| self.setup.sampling_key(baseline)).transpose()?;
        Ok(self.setup.sampling_key(&self.spec)?.with(&shadow))
    }

    /// Where all of its steps end.
    pub fn samples(&self) -> Result<Array2<f32>> {
        self.model.check_levels(self.start.plan.stops().iter().map(|&(_, level)| level))?;
        let mut frames = self.frames(0..self.start.count, self.label)?;
        frames.try_fold(Array2::default((0, 0)), |_, frame| Ok(frame?.step.x0))
    }

    pub fn frames(&self, rows: Range<usize>, label: Option<&str>) -> Result<Frames<'a>> {
        let Self { setup, start, model, shadow, .. } = *self;
        let ((noise, keys), plan) = (start.rows(rows), start.plan.clone());
        let calls = (plan.calls() * keys.len()) as u64;
        let task = label.map(|label| setup.cache.progress().start(label, calls));
        let advance = move |rows: usize| task.iter().for_each(|task| task.advance(rows as u64));
        let mut steps = trajectory(plan, setup.placement.as_ref(), noise, keys.clone())?
            .clipped(setup.clips())
            .steps(move |x, level, keys| model.denoise(x, level, keys, &advance));
        Ok(Box::new((0..start.plan.stops().len()).map_while(move |index| {
            let mut time = Duration::ZERO;
            let frame = timed(&mut time, || steps.next())?.and_then(|step| {
                let keys = Vec::from_iter(keys.iter().map(|key| key.at_call(index as u64)));
                let predict =
                    |baseline: &Batched| baseline.denoise(step.x.view(), step.level, &keys, drop);
                let shadow = shadow.filter(|_| index > 0).map(predict).transpose()?;
                Ok(Frame { step, shadow, seconds: time.as_secs_f64() })
            });
            Some(frame)
        })))
    }
}
