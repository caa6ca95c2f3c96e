//! One run: fit a model, sample from it, and record what happened.

mod baseline;
mod distribution;
mod features;
mod gauges;
mod held_out;
mod sampling;
mod tape;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ndarray::{Array2, Axis, Slice};
use serde_json::{Map, Value, json};
use tweedie_eval::{Curve, Estimate, Findings, Preview};
use tweedie_schedule::{Plan, Step};

use self::baseline::Comparison;
pub use self::baseline::record_agreement;
pub use self::features::FeatureSource;
pub use self::gauges::{Gauges, Paired};
use self::sampling::Frame;
pub use self::sampling::{Sampling, Start};
pub use self::tape::{Piece, Tapes};
use crate::batched::Batched;
use crate::output::{Recorder, write_config, write_json};
use crate::setup::{Baseline, Setup};
use crate::{Config, Device, Key, Result, training};

/// The file that a run's report is made from.
pub const FINDINGS: &str = "findings.json";
/// How many rows a model's diagnostics look at.
const DIAGNOSED_ROWS: usize = 8;

/// What a run came to.
pub struct Finished {
    /// With all that was left to the data written out.
    pub settled: Config,
    pub samples: Array2<f32>,
    pub findings: Findings,
}

/// Writes to `folder`, which has its manifest already. Steps that are on `tapes` are not taken again.
pub fn run(setup: &Setup, folder: &Path, tapes: Option<&Tapes>) -> Result<Finished> {
    let start = Start::new(setup)?;
    held_out::check(setup)?;
    let mut preparing = Duration::ZERO;
    let gauges = timed(&mut preparing, || Gauges::new(setup, start.count))?;
    let mut findings =
        Findings { preview: Preview::new(setup.dataset.shape()), ..Findings::default() };
    let Fitted { settled, model, baseline, losses } = fit(setup, &start, &mut findings.metrics)?;
    let baseline = baseline.as_ref().map(|baseline| &baseline.model);

    let sampling = Sampling::of_model(setup, &start, &model, baseline);
    let comparison = Comparison::new(setup, &start, baseline, tapes)?;
    let mut recorder = Recorder::new(setup, folder).of_steps(&start.plan, start.count)?;
    let (samples, paired) = sample(&sampling, tapes, comparison, &mut recorder, &mut findings)?;
    let device = if model.used_a_device() { setup.device()? } else { Device::Cpu };
    findings.metrics.insert("device".into(), json!(device.to_string()));
    findings.metrics.insert("schedule".into(), json!(setup.config.schedule.kind));
    if let Some(losses) = losses {
        findings.metrics.extend(training::record(&losses, folder)?);
    }

    let measuring = Instant::now();
    held_out::measure(
        setup,
        &start.plan,
        (&settled.model.nested(), &model),
        folder,
        &mut findings,
    )?;
    // Its buffers would add to those of the search below.
    drop(model);
    gauges.measure(samples.view(), paired.as_ref(), &mut findings)?;
    for (key, time) in
        [("load_time", setup.load_time), ("metrics_time", preparing + measuring.elapsed())]
    {
        findings.metrics.insert(key.into(), json!(time.as_secs_f64()));
    }
    recorder.finish(samples.view(), paired.as_ref(), &findings.metrics)?;
    write_config(&settled, folder)?;
    write_json(&folder.join(FINDINGS), &findings)?;
    Ok(Finished { settled, samples, findings })
}

/// Takes the steps of one `piece` of the samples, and keeps them on `tapes` for [`run`].
pub fn run_piece(setup: &Setup, piece: Piece, tapes: &Tapes) -> Result<()> {
    let start = Start::new(setup)?;
    let rows = piece.of(start.count);
    if rows.is_empty() {
        return Ok(());
    }
    let Fitted { model, baseline, .. } = fit(setup, &start, &mut Map::new())?;
    let baseline = baseline.as_ref().map(|baseline| &baseline.model);
    let ours = Sampling::of_model(setup, &start, &model, baseline);
    let theirs = Sampling::of_baseline(setup, &start, baseline);
    theirs
        .into_iter()
        .chain([ours])
        .try_for_each(|sampling| tapes.record(&sampling, rows.clone()).map(drop))
}

struct Fitted {
    settled: Config,
    model: Batched,
    baseline: Option<Arc<Baseline>>,
    /// For a model that was trained.
    losses: Option<Vec<f32>>,
}

fn fit(setup: &Setup, start: &Start, metrics: &mut Map<String, Value>) -> Result<Fitted> {
    let (mut settled, baseline) = (setup.config.clone(), setup.baseline()?);
    let visited = || start.plan.stops().iter().map(|&(_, level)| level);
    if let Some(baseline) = &baseline {
        baseline.model.check_levels(visited())?;
        if settled.metrics.baseline_path.is_none() {
            settled.metrics.baseline = Some(baseline.settled.clone());
        }
    }
    let (device, fitting) = (setup.device()?, Instant::now());
    let spec = setup.settle(&settled.model.nested())?;
    settled.model.params = spec.params().clone();
    held_out::check_networks(setup, &spec)?;
    let losses = setup.train()?.map(|trained| trained.losses);
    let model = setup.fit(&spec)?;
    model.check_levels(visited().chain(settled.metrics.levels(&setup.schedule)?))?;
    if device != Device::Cpu {
        warm_up(&model, &start.plan, start.rows(0..1))?;
    }
    metrics.insert("fit_time".into(), json!(fitting.elapsed().as_secs_f64()));
    Ok(Fitted { settled, model, baseline, losses })
}

/// Uploads the data, and compiles the kernels for the most and the least noise. The first level goes
/// first, so that what a model keeps of its latest level spares the sampling no work.
fn warm_up(model: &Batched, plan: &Plan, (x, keys): (Array2<f32>, Vec<Key>)) -> Result<()> {
    let ends = [plan.stops().first(), plan.stops().last()];
    ends.into_iter()
        .flatten()
        .try_for_each(|&(_, level)| model.denoise(x.view(), level, &keys, drop).map(drop))
}

fn sample(
    sampling: &Sampling,
    tapes: Option<&Tapes>,
    mut comparison: Option<Comparison>,
    recorder: &mut Recorder,
    findings: &mut Findings,
) -> Result<(Array2<f32>, Option<Paired>)> {
    let (start, count) = (sampling.start, sampling.start.plan.stops().len());
    let (_, diagnosed_keys) = start.rows(0..start.count.min(DIAGNOSED_ROWS));
    let (mut samples, mut seconds, mut diagnostics) = (Array2::default((0, 0)), 0.0, Vec::new());
    for (index, frame) in tape::frames(sampling, tapes, false)?.enumerate() {
        let frame = frame?;
        if let Some(comparison) = &mut comparison {
            comparison.step(&frame, recorder)?;
        }
        let Frame { step, seconds: taken, .. } = frame;
        recorder.step(&step)?;
        findings.preview.step((index, count), step.timestep, step.x.view(), step.x0.view());
        diagnose(sampling.model, &step, &diagnosed_keys, &mut diagnostics)?;
        (samples, seconds) = (step.x0, seconds + taken);
    }
    findings.metrics.insert("main_sampling_time_total".into(), json!(seconds));
    findings.metrics.insert("main_sampling_time_per_step".into(), json!(seconds / count as f64));
    for (name, by_timestep) in diagnostics {
        let mean = Estimate::of(by_timestep.iter().map(|(_, figure)| figure.mean)).mean;
        record_by_timestep(sampling.setup, name, mean.into(), &by_timestep, findings);
    }
    Ok((samples, comparison.map(|comparison| comparison.finish(findings))))
}

type ByTimestep = Vec<(usize, Estimate)>;

fn diagnose(
    model: &Batched,
    step: &Step,
    keys: &[Key],
    diagnostics: &mut Vec<(&'static str, ByTimestep)>,
) -> Result<()> {
    let x = step.x.slice_axis(Axis(0), Slice::from(..keys.len()));
    for (name, figure) in model.denoiser.diagnose(x, step.level, keys)? {
        let point = (step.timestep, figure.into());
        match diagnostics.iter_mut().find(|(own, _)| *own == name) {
            Some((_, by_timestep)) => by_timestep.push(point),
            None => diagnostics.push((name, vec![point])),
        }
    }
    Ok(())
}

/// Records a figure `overall`, and at each timestep.
fn record_by_timestep(
    setup: &Setup,
    name: &str,
    overall: Estimate,
    by_timestep: &[(usize, Estimate)],
    findings: &mut Findings,
) {
    overall.record(name, &mut findings.metrics);
    for &(timestep, figure) in by_timestep {
        let mut own = Map::new();
        figure.record(name, &mut own);
        for (key, value) in own {
            findings.metrics.entry(key + "_by_timestep").or_insert(Value::Null)
                [timestep.to_string()] = value;
        }
    }
    findings.curves.push(curve(setup, name, by_timestep));
}

fn curve(setup: &Setup, name: &str, by_timestep: &[(usize, Estimate)]) -> Curve {
    let levels = setup.schedule.levels();
    Curve::new(
        name,
        by_timestep.iter().map(|&(timestep, figure)| (levels[timestep].sigma(), figure)),
    )
}

pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}
