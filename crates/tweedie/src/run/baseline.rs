//! Scores a model against another that starts from the same noise.

use ndarray::{Array2, ArrayView2};
use serde_json::{Map, Value, json};
use tweedie_eval::{Agreement, Estimate, Findings};

use super::sampling::{Frame, Frames, Sampling, Start};
use super::tape::{self, Tapes};
use super::{ByTimestep, Paired, curve};
use crate::batched::Batched;
use crate::output::Recorder;
use crate::setup::Setup;
use crate::{Error, Result};

type Score = fn(&Agreement) -> f64;
/// The names with `score` are the studio's.
const SCORES: [(&str, Score); 3] =
    [("mse_score", |row| row.mse), ("r2_score", |row| row.r2), ("pearson", |row| row.pearson)];

/// Walks the baseline's trajectory beside the model's.
pub struct Comparison<'a> {
    setup: &'a Setup<'a>,
    name: String,
    frames: Frames<'a>,
    seconds: f64,
    samples: Array2<f32>,
    details: Map<String, Value>,
    scores: [ByTimestep; SCORES.len()],
}

impl<'a> Comparison<'a> {
    /// `None` if there is no baseline.
    pub fn new(
        setup: &'a Setup,
        start: &'a Start,
        baseline: Option<&'a Batched>,
        tapes: Option<&Tapes>,
    ) -> Result<Option<Self>> {
        let Some(sampling) = Sampling::of_baseline(setup, start, baseline) else { return Ok(None) };
        let (frames, name) =
            (tape::frames(&sampling, tapes, true)?, sampling.spec.name().to_owned());
        let (seconds, samples, details, scores) = Default::default();
        Ok(Some(Self { setup, name, frames, seconds, samples, details, scores }))
    }

    /// Takes the baseline through the step that the model has just made.
    pub fn step(
        &mut self,
        Frame { step: ours, shadow, .. }: &Frame,
        recorder: &Recorder,
    ) -> Result<()> {
        let Frame { step: theirs, seconds, .. } = self.frames.next().ok_or_else(mismatch)??;
        let score = |reference: &Array2<f32>| scores(ours.x0.view(), reference.view());
        // The baseline on the model's own input sets aside how far the two have drifted.
        let single = self
            .setup
            .config
            .metrics
            .on_same_input()
            .then(|| shadow.as_ref().unwrap_or(&theirs.x0));

        let diffusion_step = self.setup.schedule.levels().len() - ours.timestep;
        let mut figures = Map::from_iter([("diffusion_step".into(), json!(diffusion_step))]);
        for (index, figure) in score(&theirs.x0)?.into_iter().enumerate() {
            figure.record(&key(index, &self.name, ""), &mut figures);
            self.scores[index].push((ours.timestep, figure));
        }
        for (index, figure) in single.map(score).transpose()?.into_iter().flatten().enumerate() {
            figure.record(&key(index, &self.name, "_single"), &mut figures);
        }
        self.details.insert(format!("step_{diffusion_step}"), figures.into());
        let predictions = [Some(&ours.x0), single, Some(&theirs.x0)];
        recorder.comparison(
            ours.timestep,
            "x0",
            &Vec::from_iter(predictions.into_iter().flatten()),
        )?;
        recorder.comparison(ours.timestep, "xt", &[&ours.x, &theirs.x])?;
        (self.samples, self.seconds) = (theirs.x0, self.seconds + seconds);
        Ok(())
    }

    /// Records the scores, and hands over the baseline's samples.
    pub fn finish(self, findings: &mut Findings) -> Paired {
        findings.metrics.insert("baseline_sampling_time_total".into(), json!(self.seconds));
        for (index, by_timestep) in self.scores.iter().enumerate() {
            if let Some((_, last)) = by_timestep.last() {
                last.record(&key(index, &self.name, "_final"), &mut findings.metrics);
                findings.curves.push(curve(self.setup, &key(index, &self.name, ""), by_timestep));
            }
        }
        findings.metrics.insert("comparison_details".into(), self.details.into());
        Paired { name: self.name, samples: self.samples }
    }
}

/// The scores of finished samples, for when there are no steps to compare.
pub fn record_agreement(
    samples: ArrayView2<f32>,
    paired: &Paired,
    metrics: &mut Map<String, Value>,
) -> Result<()> {
    for (index, figure) in scores(samples, paired.samples.view())?.into_iter().enumerate() {
        figure.record(&key(index, &paired.name, "_final"), metrics);
    }
    Ok(())
}

/// In the order of `SCORES`.
fn scores(ours: ArrayView2<f32>, reference: ArrayView2<f32>) -> Result<Vec<Estimate>> {
    let rows = Agreement::of_rows(ours, reference).ok_or_else(mismatch)?;
    // One value has no variance and no correlation.
    let scores = if ours.ncols() > 1 { &SCORES[..] } else { &SCORES[..1] };
    Ok(scores.iter().map(|(_, score)| Estimate::of(rows.iter().map(score))).collect())
}

fn key(score: usize, baseline: &str, ending: &str) -> String {
    format!("{}_vs_{baseline}{ending}", SCORES[score].0)
}

fn mismatch() -> Error {
    Error::model("the baseline's steps do not match the model's")
}
