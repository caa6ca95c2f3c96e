//! One run: fit a model, sample from it, and record what happened.

use std::path::Path;
use std::time::{Duration, Instant};

use ndarray::{Array2, Axis, Slice};
use serde_json::{Map, Value, json};
use tweedie_data::AtPath;
use tweedie_eval::Clusters;
use tweedie_schedule::{Plan, Step, Trajectory, initial_noise};

use crate::baseline::Comparison;
use crate::output::{Recorder, write_config};
use crate::setup::{Batched, Setup};
use crate::{Device, Error, Key, Result, points, training};

const DEFAULT_SAMPLES: usize = 8;
/// The most values in all of a run's samples: 4 GB of them.
const MOST_VALUES: usize = 1 << 30;
/// How many rows a model's diagnostics look at.
const DIAGNOSED_ROWS: usize = 8;

/// What one model's sampling gave.
#[derive(Default)]
pub struct Outcome {
    pub samples: Array2<f32>,
    pub metrics: Map<String, Value>,
    pub clusters: Option<Clusters>,
}

/// Writes to `folder`, which has its manifest already.
pub fn run(setup: &Setup, folder: &Path) -> Result<Outcome> {
    let Setup { config, dataset, .. } = setup;
    let plan = config.sampling.plan(&setup.schedule)?;
    let (noise, keys) = start(setup)?;
    let centres = points::Centres::of(setup)?;
    let baseline = config.metrics.baseline().map(|baseline| setup.fit(&baseline)).transpose()?;
    let mut fit_time = Duration::ZERO;
    let settled = timed(&mut fit_time, || setup.settle())?;
    let trained = timed(&mut fit_time, || setup.train())?;
    let model = timed(&mut fit_time, || setup.fit(&settled.model))?;
    if setup.device != Device::Cpu {
        timed(&mut fit_time, || warm_up(&model, &plan, &noise, &keys))?;
    }

    let mut recorder = Recorder::new(setup, folder, &plan, keys.len())?;
    let step_count = plan.stops().len();
    let task = setup.cache.progress().start("sampling", (plan.calls() * keys.len()) as u64);
    let trajectory = Trajectory::new(plan, noise, keys.clone())?.clipped(dataset.is_pixels());
    let mut comparison = baseline
        .as_ref()
        .map(|baseline| Comparison::new(setup, baseline, trajectory.clone(), &keys));
    let mut steps = trajectory
        .steps(|x, level, keys| model.denoise(x, level, keys, |rows| task.advance(rows as u64)));

    let (mut samples, mut sampling_time) = (Array2::default((0, 0)), Duration::ZERO);
    let mut diagnostics = Map::new();
    while let Some(step) = timed(&mut sampling_time, || steps.next()).transpose()? {
        recorder.step(&step)?;
        diagnose(&model, &step, &keys, &mut diagnostics)?;
        if let Some(comparison) = &mut comparison {
            comparison.step(&step, &recorder)?;
        }
        samples = step.x0;
    }

    let mut metrics = Map::from_iter([
        ("device".into(), json!(setup.device.to_string())),
        ("fit_time".into(), json!(fit_time.as_secs_f64())),
        ("main_sampling_time_total".into(), json!(sampling_time.as_secs_f64())),
        (
            "main_sampling_time_per_step".into(),
            json!(sampling_time.as_secs_f64() / step_count as f64),
        ),
    ]);
    for (name, by_timestep) in diagnostics {
        let figures: Vec<_> = by_timestep
            .as_object()
            .into_iter()
            .flat_map(Map::values)
            .filter_map(Value::as_f64)
            .collect();
        metrics.insert(name.clone(), json!(figures.iter().sum::<f64>() / figures.len() as f64));
        metrics.insert(format!("{name}_by_timestep"), by_timestep);
    }
    if let Some(trained) = trained {
        metrics.extend(training::record(&trained.losses, folder)?);
    }
    if let Some(comparison) = comparison {
        metrics.extend(comparison.finish(folder)?);
    }
    let clusters = centres.map(|centres| centres.gather(samples.view()));
    if let Value::Object(figures) = json!(clusters) {
        metrics.extend(figures);
    }
    recorder.finish(samples.view(), &metrics)?;
    write_config(&settled, folder)?;
    Ok(Outcome { samples, metrics, clusters })
}

/// The noise to start from, and a key for each of its rows.
pub fn start(setup: &Setup) -> Result<(Array2<f32>, Vec<Key>)> {
    let (sampling, width) = (&setup.config.sampling, setup.dataset.width());
    let keys = |count| Key::for_samples(setup.config.experiment.seed, 0..count);
    let Some(path) = &sampling.initial_noise else {
        let count = sampling.num_samples.map_or(DEFAULT_SAMPLES, usize::from);
        // A key takes the room of four values.
        let most = MOST_VALUES / (width + 4);
        if count > most {
            return Err(Error::setting(
                "sampling.num_samples",
                format!("one run holds at most {most}"),
            ));
        }
        let keys = keys(count);
        return Ok((initial_noise(&keys, width), keys));
    };
    let mut noise = setup.read_batch(path)?;
    let count = sampling.num_samples.map_or(noise.nrows().max(1), usize::from);
    if count > noise.nrows() {
        let cause = format!("it has {} rows, but sampling.num_samples is {count}", noise.nrows());
        return Err(cause).at(path)?;
    }
    noise.slice_axis_inplace(Axis(0), Slice::from(..count));
    Ok((noise, keys(count)))
}

/// Uploads the data, and compiles the kernels for the most and the least noise. The first level goes
/// first, so that what a model keeps of its latest level spares the sampling no work.
fn warm_up(model: &Batched, plan: &Plan, noise: &Array2<f32>, keys: &[Key]) -> Result<()> {
    let x = noise.slice_axis(Axis(0), Slice::from(..1));
    let ends = [plan.stops().first(), plan.stops().last()];
    ends.into_iter()
        .flatten()
        .try_for_each(|&(_, level)| model.denoise(x, level, &keys[..1], drop).map(drop))
}

fn diagnose(
    model: &Batched,
    step: &Step,
    keys: &[Key],
    diagnostics: &mut Map<String, Value>,
) -> Result<()> {
    let rows = keys.len().min(DIAGNOSED_ROWS);
    let x = step.x.slice_axis(Axis(0), Slice::from(..rows));
    for (name, figure) in model.denoiser.diagnose(x, step.level, &keys[..rows])? {
        diagnostics.entry(name).or_insert(Value::Null)[step.timestep.to_string()] = figure.into();
    }
    Ok(())
}

pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}
