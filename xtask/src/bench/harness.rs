//! Runs and measures one side of a comparison.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wait4::Wait4;

use crate::build::{self, Backend, Tweedie};
use crate::output_of;

pub const TOLERANCE: f64 = 2e-3;
pub const SAMPLING_TIME: &str = "main_sampling_time_total";

pub struct Harness {
    pub binary: Tweedie,
    /// Holds the latest run, and the exported dataset.
    pub scratch: PathBuf,
    repeats: usize,
}

/// One finished `tweedie run`.
pub struct Measured {
    pub folder: PathBuf,
    pub metrics: Value,
    pub seconds: f64,
    pub peak_bytes: f64,
}

impl Harness {
    pub fn new(backend: Option<Backend>, repeats: usize) -> Result<Self> {
        let scratch = build::scratch("bench")?;
        std::fs::create_dir_all(&scratch)?;
        Ok(Self { binary: Tweedie::build(backend)?, scratch, repeats })
    }

    pub fn empty_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.scratch.join(name);
        if folder.exists() {
            std::fs::remove_dir_all(&folder)?;
        }
        std::fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// `tweedie <action>` on a dataset's name or path.
    pub fn tweedie(&self, action: &str, dataset: &str) -> Command {
        let key = if Path::new(dataset).exists() { "path" } else { "name" };
        let mut command = self.binary.command(action);
        // JSON is YAML, and its quotes keep any path text.
        command.arg(format!("dataset.{key}={}", Value::from(dataset)));
        command
    }

    /// Writes the dataset for the baseline to read.
    pub fn export(&self, dataset: &str) -> Result<PathBuf> {
        let path = self.scratch.join("dataset.npy");
        output_of(self.tweedie("export", dataset).arg("--output").arg(&path))?;
        Ok(path)
    }

    /// Runs a `tweedie run` command, in place of the run before.
    pub fn run(&self, command: &mut Command) -> Result<Measured> {
        let runs = self.empty_folder("runs")?;
        command.arg(format!("paths.runs={}", Value::from(runs.to_string_lossy())));
        let start = Instant::now();
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let printed = std::io::read_to_string(child.stdout.take().context("no output")?)?;
        let usage = child.wait4()?;
        let seconds = start.elapsed().as_secs_f64();
        ensure!(usage.status.success(), "tweedie failed ({})", usage.status);
        let folder = PathBuf::from(printed.lines().last().context("tweedie named no folder")?);
        let metrics = serde_json::from_slice(&std::fs::read(folder.join("metrics.json"))?)?;
        Ok(Measured { folder, metrics, seconds, peak_bytes: usage.rusage.maxrss as f64 })
    }

    pub fn medians<const N: usize>(
        &self,
        measure: impl FnMut() -> Result<[f64; N]>,
    ) -> Result<[f64; N]> {
        medians(self.repeats, measure)
    }
}

/// The median of each figure that `measure` returns.
pub fn medians<const N: usize>(
    repeats: usize,
    mut measure: impl FnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    let mut rounds = (0..repeats).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|figure| {
        rounds.sort_by(|left, right| left[figure].total_cmp(&right[figure]));
        rounds[rounds.len() / 2][figure]
    }))
}

/// The one line of JSON that a script prints.
pub fn json_of(script: &mut Command) -> Result<Value> {
    Ok(serde_json::from_str(&output_of(script)?)?)
}

pub fn figure(figures: &Value, name: &str) -> Result<f64> {
    figures[name].as_f64().with_context(|| format!("{name} was not reported"))
}

/// Starts a Markdown table.
pub fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// The last part of a dataset's path.
pub fn label(dataset: &str) -> &str {
    Path::new(dataset).file_name().and_then(|name| name.to_str()).unwrap_or(dataset)
}
