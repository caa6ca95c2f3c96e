//! Measures samples that were made elsewhere.

use std::path::Path;

use ndarray::{Array2, ArrayD};
use serde_json::{Map, Value};
use tweedie_data::{AtPath, DatasetSpec, Order, Progress};
use tweedie_eval::{Findings, Preview};

use crate::config::{Model, Planned};
use crate::output::{Recorder, RunFolder, write_json};
use crate::run::{FINDINGS, Gauges, Paired, Sampling, Start, record_agreement};
use crate::setup::Setup;
use crate::stock::Stock;
use crate::{Config, Result, Run, experiment};

/// What keys call the samples that are given to compare with.
const AGAINST: &str = "baseline";
/// Fewer values may all be positive by chance.
const FEWEST_TO_TELL: usize = 256;

pub fn arrays(
    config: &Config,
    stock: &Stock,
    samples: ArrayD<f32>,
    against: Option<ArrayD<f32>>,
) -> Result<Map<String, Value>> {
    let setup = without_a_model(config, stock, against.is_some())?;
    let samples = checked(&setup, samples, "samples".as_ref(), None)?;
    let against =
        against.map(|array| checked(&setup, array, "against".as_ref(), Some(samples.nrows())));
    Ok(measure(&setup, &samples, against.transpose()?)?.0.metrics)
}

pub fn files(config: &Config, stock: &Stock, input: &Path, against: Option<&Path>) -> Result<Run> {
    let mut setup = without_a_model(config, stock, against.is_some())?;
    let read = |path, rows| checked(&setup, read(&setup, path)?, path, rows);
    let samples = read(input, None)?;
    let other = against.map(|path| read(path, Some(samples.nrows()))).transpose()?;
    let (findings, paired) = measure(&setup, &samples, other)?;

    let name = input.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    setup.config.model = Model { name: "unknown".into(), params: Value::Null };
    setup.config.experiment.run_name = Some(name.clone());
    let folder = RunFolder::create(&setup.config, None)?;
    Recorder::new(&setup, folder.path()).finish(
        samples.view(),
        paired.as_ref(),
        &findings.metrics,
    )?;
    write_json(&folder.path().join(FINDINGS), &findings)?;
    let against = against.map_or("", |_| " --against baseline_samples.npy");
    let command = format!("score config.yaml --input samples.npy{against}");
    let run = Planned::alone(setup.config);
    experiment::conclude_alone(stock, &command, run, samples, findings, folder)
}

/// Leaves out all that is about making samples, or needs the model that made them.
fn without_a_model<'a>(config: &Config, stock: &'a Stock, has_pairs: bool) -> Result<Setup<'a>> {
    let mut config = config.clone();
    (config.model, config.train, config.variants, config.grid) = Default::default();
    let metrics = &mut config.metrics;
    if metrics.denoising_error.take().is_some() | metrics.sensitivity.take().is_some() {
        stock.narrator.note(
            "metrics.denoising_error and metrics.sensitivity need a model, so they are left out",
        );
    }
    let drops_baseline = has_pairs || config.sampling.initial_noise.is_none();
    let had_baseline = drops_baseline
        && metrics.baseline.take().is_some() | metrics.baseline_path.take().is_some();
    if had_baseline && !has_pairs {
        stock.narrator.note(
            "the baseline is left out: give it the samples' own noise, as sampling.initial_noise",
        );
    }
    Setup::new(&config, stock)
}

/// Floats in a `.npy` file are in model units. Anything else is read as a dataset is.
fn read(setup: &Setup, path: &Path) -> Result<ArrayD<f32>> {
    tweedie_data::read_npy(path).or_else(|_| {
        let spec =
            DatasetSpec { path: Some(path.into()), order: Order::File, ..DatasetSpec::default() };
        let found = tweedie_data::load(&spec, &setup.config.paths.datasets(), &setup.cache)?;
        Ok(found
            .to_array()
            .into_shape_with_order([&[found.len()], found.shape()].concat())
            .at(path)?)
    })
}

/// `rows` is how many there must be, to pair with the samples.
fn checked(
    setup: &Setup,
    array: ArrayD<f32>,
    name: &Path,
    rows: Option<usize>,
) -> Result<Array2<f32>> {
    let (batch, dataset) = (setup.flatten(array, name)?, &setup.dataset);
    let is_on_another_scale = || {
        batch.len() >= FEWEST_TO_TELL
            && batch.iter().all(|&value| value >= 0.0)
            && dataset.has_pixel_range()
            && setup
                .some_examples(FEWEST_TO_TELL)
                .rows()
                .into_iter()
                .all(|row| row.iter().any(|&value| value < 0.0))
    };
    let cause = match rows {
        _ if batch.is_empty() => "it holds no samples".into(),
        Some(rows) if rows != batch.nrows() => format!("it has {} rows, to pair with {rows} samples", batch.nrows()),
        _ if !setup.config.dataset.literal && is_on_another_scale() => {
            "it has no value below 0, but model units run from -1 to 1: rescale it, or set dataset.literal=true".into()
        }
        _ => return Ok(batch),
    };
    Err(cause).at(name)?
}

fn measure(
    setup: &Setup,
    samples: &Array2<f32>,
    against: Option<Array2<f32>>,
) -> Result<(Findings, Option<Paired>)> {
    let gauges = Gauges::new(setup, samples.nrows())?;
    let paired = match against {
        Some(samples) => Some(Paired { name: AGAINST.into(), samples }),
        None => baseline_samples(setup, samples.nrows())?,
    };
    let mut findings =
        Findings { preview: Preview::new(setup.dataset.shape()), ..Findings::default() };
    findings.preview.step((0, 1), 0, samples.view(), samples.view());
    if let Some(paired) = &paired {
        record_agreement(samples.view(), paired, &mut findings.metrics)?;
    }
    gauges.measure(samples.view(), paired.as_ref(), &mut findings)?;
    Ok((findings, paired))
}

fn baseline_samples(setup: &Setup, count: usize) -> Result<Option<Paired>> {
    let mut setup = setup.clone();
    setup.config.sampling.num_samples = std::num::NonZeroUsize::new(count);
    let Some(baseline) = setup.baseline()? else { return Ok(None) };
    let start = Start::new(&setup)?;
    let samples = Sampling::of_model(&setup, &start, &baseline.model, None).samples()?;
    Ok(Some(Paired { name: baseline.settled.name().into(), samples }))
}
