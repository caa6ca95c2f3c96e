//! The `train` command, and the record of a model's training.

use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tweedie_data::AtPath;
use tweedie_eval::{Entry, Findings, Listing, Picture};
use tweedie_kernels::device_jobs;

use crate::output::{RunFolder, npy, write_json, write_picture, write_summary};
use crate::run::timed;
use crate::setup::Setup;
use crate::{Device, Error, Result, Run};

pub fn run(setup: &Setup) -> Result<Run> {
    let (name, mut time) = (&setup.config.model.name, Duration::ZERO);
    let (device, jobs) = (setup.device()?, device_jobs());
    let trained = timed(&mut time, || setup.train())?.ok_or_else(|| {
        Error::setting(
            "model",
            format!("`{name}` has nothing to learn: choose a network, with no `path`"),
        )
    })?;
    let device = if device_jobs() > jobs { device } else { Device::Cpu };
    let folder = RunFolder::create(&setup.config, None)?;
    let copy = folder.path().join(trained.checkpoint.file_name().unwrap_or_default());
    std::fs::copy(&trained.checkpoint, &copy).at(&copy)?;
    let mut metrics = record(&trained.losses, folder.path())?;
    metrics.insert("device".into(), json!(device.to_string()));
    metrics.insert("fit_time".into(), json!(time.as_secs_f64()));
    write_json(&folder.path().join("metrics.json"), &metrics)?;
    let outcome = Ok(Findings { metrics: metrics.clone(), ..Findings::default() });
    let entry = Entry { name: name.clone(), variant: String::new(), swept: Vec::new(), outcome };
    let summary = write_summary(&[Listing::of_figures(&[entry])], folder.path())?;
    let (folder, samples) = (folder.publish()?, Default::default());
    Ok(Run { folder, samples, metrics, summary, report: None, failures: Vec::new() })
}

/// Saves and draws the losses, and returns their metrics.
pub fn record(losses: &[f32], folder: &Path) -> Result<Map<String, Value>> {
    let smoothed = trailing_means(losses, losses.len().div_ceil(40));
    npy::write(&folder.join("losses.npy"), &[losses.len()], losses)?;
    write_picture(&folder.join("loss.png"), Picture::loss_curve(losses, &smoothed))?;
    Ok(Map::from_iter([("smoothed_loss".into(), json!(smoothed.last()))]))
}

/// For each value, the mean of it and those before it, up to `window` in all.
fn trailing_means(values: &[f32], window: usize) -> Vec<f32> {
    let mut total = 0.0;
    let mean = |(index, &value): (usize, &f32)| {
        total +=
            f64::from(value) - index.checked_sub(window).map_or(0.0, |left| values[left].into());
        (total / window.min(index + 1) as f64) as f32
    };
    values.iter().enumerate().map(mean).collect()
}
