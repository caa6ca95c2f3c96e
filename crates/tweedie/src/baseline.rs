//! Scores a model against a network that starts from the same noise.

use std::path::Path;
use std::time::Duration;

use ndarray::Array2;
use serde_json::{Map, Value, json};
use tweedie_eval::Agreement;
use tweedie_schedule::{Step, Trajectory};

use crate::output::{Recorder, npy};
use crate::run::timed;
use crate::setup::{Batched, Setup};
use crate::{Error, Key, Result};

/// Walks the baseline's trajectory beside the model's. The names of its figures are the studio's.
pub struct Comparison<'a> {
    setup: &'a Setup<'a>,
    baseline: &'a Batched,
    keys: &'a [Key],
    steps: Box<dyn Iterator<Item = Result<Step>> + 'a>,
    time: Duration,
    samples: Array2<f32>,
    details: Map<String, Value>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        setup: &'a Setup,
        baseline: &'a Batched,
        trajectory: Trajectory,
        keys: &'a [Key],
    ) -> Self {
        let steps =
            Box::new(trajectory.steps(|x, level, keys| baseline.denoise(x, level, keys, drop)));
        Self {
            setup,
            baseline,
            keys,
            steps,
            time: Duration::ZERO,
            samples: Array2::default((0, 0)),
            details: Map::new(),
        }
    }

    /// Takes the baseline through the step that the model has just made.
    pub fn step(&mut self, ours: &Step, recorder: &Recorder) -> Result<()> {
        let mismatch = || Error::model("the baseline's steps do not match the model's");
        let theirs = timed(&mut self.time, || self.steps.next()).ok_or_else(mismatch)??;
        // The baseline on the model's own input, which sets aside how far the two have drifted.
        let single = if theirs.x == ours.x {
            theirs.x0.clone()
        } else {
            self.baseline.denoise(ours.x.view(), ours.level, self.keys, drop)?
        };
        let score = |reference: &Array2<f32>| {
            Agreement::between(ours.x0.view(), reference.view()).ok_or_else(mismatch)
        };
        let (apart, alike) = (score(&theirs.x0)?, score(&single)?);
        let diffusion_step = self.setup.schedule.levels().len() - ours.timestep;
        let figures = json!({
            "diffusion_step": diffusion_step,
            "r2_score_vs_unet": apart.r2,
            "mse_score_vs_unet": apart.mse,
            "r2_score_vs_unet_single": alike.r2,
            "mse_score_vs_unet_single": alike.mse,
        });
        self.details.insert(format!("step_{diffusion_step}"), figures);
        recorder.comparison(ours.timestep, "x0", &[&ours.x0, &single, &theirs.x0])?;
        recorder.comparison(ours.timestep, "xt", &[&ours.x, &theirs.x])?;
        self.samples = theirs.x0;
        Ok(())
    }

    /// Saves the baseline's samples, and returns the metrics.
    pub fn finish(self, folder: &Path) -> Result<Map<String, Value>> {
        npy::write(
            &folder.join("baseline_samples.npy"),
            &self.setup.shape_of(self.keys.len()),
            self.samples,
        )?;
        let last = self.details.values().next_back().cloned().unwrap_or_default();
        Ok(Map::from_iter([
            ("baseline_sampling_time_total".into(), json!(self.time.as_secs_f64())),
            ("r2_score_vs_unet_final".into(), last["r2_score_vs_unet"].clone()),
            ("mse_score_vs_unet_final".into(), last["mse_score_vs_unet"].clone()),
            ("comparison_details".into(), self.details.into()),
        ]))
    }
}
