//! Everything that a user waits for, through the library, the command and xtask.

mod rows;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use self::rows::{Job, Row};
use super::harness::{Harness, SAMPLING_TIME, figure, heading, json_of};
use crate::build::{self, Backend};
use crate::output_of;
use crate::python::{Python, TORCH};

const PACKAGES: [&str; 9] = [
    TORCH,
    "numpy",
    "pillow",
    "pandas",
    "pyarrow",
    "faiss-cpu",
    "diffusers",
    "transformers",
    "matplotlib",
];

/// The rows whose names contain `only`, on inputs that are made from the last of `datasets`.
pub fn run(datasets: &[String], only: &str, repeats: usize) -> Result<()> {
    let (python, mut harness) = (Python::with(&PACKAGES)?, Harness::new(None, repeats)?);
    let (source, inputs) = (datasets.last().context("no dataset")?, harness.empty_folder("wide")?);
    output_of(python.script("wide_data.py").arg(harness.export(source)?).arg(&inputs))?;

    heading(&["work", "peer", "library", "ratio", "peer's script", "command", "xtask"]);
    for row in rows::all().iter().filter(|row| row.name().contains(only)) {
        if row.has_network() {
            harness = Harness::new(Some(Backend::Cpu), repeats)?;
        }
        let data = inputs.join(row.file);
        let [peer, script, library, command, xtask] = harness.medians(|| {
            let start = Instant::now();
            let peer = json_of(
                python.script("wide_peers.py").arg(row.job.name()).arg(&data).args(row.for_peer()),
            )?;
            let script = start.elapsed().as_secs_f64();
            let (library, command) = time(&harness, harness.binary.command("run"), row, &data)?;
            let mut xtask = build::cargo();
            xtask.args(["xtask", "experiment"]).env("CARGO_TERM_QUIET", "true");
            Ok([
                figure(&peer, "seconds")?,
                script,
                library,
                command,
                time(&harness, xtask, row, &data)?.1,
            ])
        })?;
        let (name, ratio) = (row.name(), peer / library);
        let ratio = if ratio < 2.0 { format!("**{ratio:.2}x**") } else { format!("{ratio:.1}x") };
        println!(
            "| {name} | {peer:.3} | {library:.3} | {ratio} | {script:.1} | {command:.2} | {xtask:.2} |"
        );
    }
    Ok(())
}

/// The seconds of the row's job within the library, and of the whole `command`. Nothing is cached.
fn time(harness: &Harness, mut command: Command, row: &Row, data: &Path) -> Result<(f64, f64)> {
    let root = harness.empty_folder("root")?;
    let models = harness.scratch.join("downloads");
    let kept = (row.job == Job::Measure).then_some(("paths.models", &*models));
    for (key, path) in [("dataset.path", data), ("paths.root", &root)].into_iter().chain(kept) {
        command.arg(format!("{key}={}", Value::from(path.to_string_lossy())));
    }
    let run = harness.run(command.args(row.for_tweedie()))?;
    let parts = ["load_time", "fit_time", SAMPLING_TIME, "metrics_time"];
    let [load, fit, sampling, metrics] = parts.map(|name| figure(&run.metrics, name));
    let library = match row.job {
        Job::Load => load?,
        Job::Fit | Job::Train => fit?,
        Job::Sample => sampling?,
        Job::Measure => metrics?,
        Job::Draw => run.seconds - load? - fit? - sampling? - metrics?,
    };
    Ok((library, run.seconds))
}
