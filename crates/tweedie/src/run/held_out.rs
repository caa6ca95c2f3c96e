//! What a model does with noisy examples that it has never seen.

use std::num::NonZeroUsize;
use std::path::Path;

use ndarray::{Array2, ArrayView2};
use tweedie_eval::{Agreement, Estimate, Findings, SensitivityMap, sensitivity};
use tweedie_schedule::{Plan, add_noise};

use super::record_by_timestep;
use crate::batched::Batched;
use crate::config::{DenoisingSpec, SensitivitySpec};
use crate::output::npy;
use crate::setup::Setup;
use crate::{Error, HeldOut, Key, Level, Nested, Purpose, Result};

/// Refuses, before the slow work, what [`measure`] would refuse after it.
pub fn check(setup: &Setup) -> Result<()> {
    setup.config.metrics.sensitivity.iter().try_for_each(|spec| place(setup, spec).map(drop))
}

/// A second fit cannot make a saved network forget the examples that it was trained on.
pub fn check_networks(setup: &Setup, model: &Nested) -> Result<()> {
    let Some(count) = setup.config.metrics.measured().filter(|_| !setup.config.dataset.literal)
    else {
        return Ok(());
    };
    setup.stock.registry.walk(model, &mut |model, params| {
        let is_saved = setup.in_context(|context| model.inspect(params, context))?.is_some();
        if is_saved && setup.holdout(Purpose::Measuring, count)?.is_none() {
            let cause = "there is no test split, and a saved network may have been trained on any example \
                         of the dataset: name examples that it has not seen, for metrics.denoising_error";
            return Err(Error::setting("dataset.holdout_path", cause));
        }
        Ok(())
    })
}

/// `fitted` is the run's model, and the settled config that it was built from.
pub fn measure(
    setup: &Setup,
    plan: &Plan,
    fitted: (&Nested, &Batched),
    folder: &Path,
    findings: &mut Findings,
) -> Result<()> {
    let metrics = &setup.config.metrics;
    let trial = |count| {
        let (clean, refitted) = hold_out(setup, count, fitted.0)?;
        let keys = Key::for_samples(setup.config.experiment.seed, 0..clean.nrows());
        Ok::<_, Error>(Trial { setup, plan, fitted: fitted.1, refitted, clean, keys })
    };
    if let Some(spec) = &metrics.denoising_error {
        trial(spec.num_examples)?.denoising_error(spec, findings)?;
    }
    if let Some(spec) = &metrics.sensitivity {
        trial(spec.num_examples)?.sensitivity(spec, folder, findings)?;
    }
    Ok(())
}

/// Up to `count` examples. If they must come from the dataset, also the model fitted without them.
fn hold_out(
    setup: &Setup,
    count: NonZeroUsize,
    model: &Nested,
) -> Result<(Array2<f32>, Option<Batched>)> {
    let held = setup.in_context(|context| HeldOut::of(context, Purpose::Measuring, count))?;
    let held = held.ok_or_else(|| {
        Error::setting(
            "dataset.holdout_path",
            "the dataset has too few distinct examples to hold any out",
        )
    })?;
    let refit = |dataset| {
        let note = "there is no test split, so held-out figures are of a second fit, which leaves some examples out";
        setup.cache.progress().note(note);
        Setup { dataset, ..setup.clone() }.fit(model)
    };
    Ok((held.examples.to_array(), held.rest_of(&setup.dataset).map(refit).transpose()?))
}

/// The images' shape, and the output pixel.
fn place(setup: &Setup, spec: &SensitivitySpec) -> Result<([usize; 3], [usize; 2])> {
    let &[channels, height, width] = setup.dataset.shape() else {
        return Err(Error::setting("metrics.sensitivity", "it needs images, not points"));
    };
    match spec.pixel.unwrap_or([height / 2, width / 2]) {
        pixel @ [row, column] if row < height && column < width => {
            Ok(([channels, height, width], pixel))
        }
        pixel => {
            let cause = format!("{pixel:?} is outside the {height}x{width} image");
            Err(Error::setting("metrics.sensitivity.pixel", cause))
        }
    }
}

struct Trial<'a> {
    setup: &'a Setup<'a>,
    plan: &'a Plan,
    fitted: &'a Batched,
    refitted: Option<Batched>,
    clean: Array2<f32>,
    keys: Vec<Key>,
}

impl Trial<'_> {
    /// The `given` timesteps, or else at most `most` of the sampler's.
    fn levels(&self, given: &[usize], most: usize) -> Vec<(usize, Level)> {
        let (stops, levels) = (self.plan.stops(), self.setup.schedule.levels());
        match given {
            [] => stops.iter().step_by(stops.len().div_ceil(most)).copied().collect(),
            _ => given.iter().map(|&timestep| (timestep, levels[timestep])).collect(),
        }
    }

    fn model(&self) -> &Batched {
        self.refitted.as_ref().unwrap_or(self.fitted)
    }

    fn denoising_error(&self, spec: &DenoisingSpec, findings: &mut Findings) -> Result<()> {
        let (levels, clean, keys) =
            (self.levels(&spec.timesteps, 10), self.clean.view(), &self.keys);
        let rows = (levels.len() * keys.len()) as u64;
        let task = self.setup.cache.progress().start("denoising held-out examples", rows);
        let (mut by_timestep, mut by_example) = (Vec::new(), vec![0.0; keys.len()]);
        for &(timestep, level) in &levels {
            let x = add_noise(clean, level, keys)?;
            let x0 =
                self.model().denoise(x.view(), level, keys, |rows| task.advance(rows as u64))?;
            let rows = Agreement::of_rows(x0.view(), clean).unwrap_or_default();
            by_timestep.push((timestep, Estimate::of(rows.iter().map(|row| row.mse))));
            by_example
                .iter_mut()
                .zip(rows)
                .for_each(|(mean, row)| *mean += row.mse / levels.len() as f64);
        }
        record_by_timestep(
            self.setup,
            "denoising_error",
            Estimate::of(by_example),
            &by_timestep,
            findings,
        );
        Ok(())
    }

    fn sensitivity(
        &self,
        spec: &SensitivitySpec,
        folder: &Path,
        findings: &mut Findings,
    ) -> Result<()> {
        let (shape @ [_, height, width], pixel) = place(self.setup, spec)?;
        let (levels, clean, keys) =
            (self.levels(&spec.timesteps, 5), self.clean.view(), &self.keys);
        let rows = (levels.len() * keys.len() * 2 * height * width) as u64;
        let task = self.setup.cache.progress().start("mapping sensitivity", rows);
        for &(timestep, level) in &levels {
            let (mut mean, step) =
                (Array2::zeros((height, width)), spec.step.get() * level.noise());
            for (x, &key) in add_noise(clean, level, keys)?.rows().into_iter().zip(keys) {
                // With one key, a model's own randomness is the same on both sides of a difference.
                let denoise = |x: ArrayView2<f32>| {
                    self.model()
                        .denoise(x, level, &vec![key; x.nrows()], |rows| task.advance(rows as u64))
                };
                let x = x.to_shape(shape).map_err(Error::model)?;
                mean += &(sensitivity(x.view(), pixel, step as f32, denoise)? / keys.len() as f32);
            }
            findings.sensitivity.push(SensitivityMap {
                timestep,
                width,
                values: mean.into_iter().collect(),
            });
        }
        let timesteps = levels.iter().map(|&(timestep, _)| timestep);
        findings.metrics.insert("sensitivity_timesteps".into(), timesteps.collect());
        let values =
            Vec::from_iter(findings.sensitivity.iter().flat_map(|map| map.values.iter().copied()));
        npy::write(&folder.join("sensitivity.npy"), &[levels.len(), height, width], &values)
    }
}
