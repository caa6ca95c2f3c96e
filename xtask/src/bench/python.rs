//! What the Python package adds to a call, and how it fares beside PyTorch.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::harness::{Harness, TOLERANCE, figure, heading, json_of, label};
use crate::python::{Python, TORCH};
use crate::{build, output_of, package, workspace};

const NETWORK: &str = "google/ddpm-cifar10-32";
/// Each model, its number of examples, and the rows of a call.
const CALLS: [(&str, usize, usize); 4] =
    [("optimal", 16, 1), ("optimal", 2000, 1), ("optimal", 2000, 8), ("wiener", 100, 1)];

/// The package as it is in this checkout, in xtask's own environment.
pub struct Package {
    python: Python,
    folder: PathBuf,
}

impl Package {
    pub fn build(packages: &[&str]) -> Result<Self> {
        Ok(Self { python: Python::with(packages)?, folder: package::assemble(false)? })
    }

    /// The figures of one of the jobs of `from_python.py`.
    pub fn time(&self, job: &str, data: impl AsRef<OsStr>, words: &[&str]) -> Result<Value> {
        let mut script = self.python.script("from_python.py");
        script.env("PYTHONPATH", self.folder.parent().context("the package has no parent")?);
        json_of(script.arg(job).arg(data).args(words))
    }
}

pub fn run(harness: &Harness, datasets: &[String]) -> Result<()> {
    let package = Package::build(&[TORCH, "numpy", "diffusers"])?;
    heading(&["data", "model", "examples", "rows", "Rust", "added, NumPy", "added, torch"]);
    for dataset in datasets {
        let data = harness.export(dataset)?;
        for (model, examples, rows) in CALLS {
            let [rust, numpy, torch] = harness.medians(|| {
                let rust = call_from_rust(&data, model, examples, rows)?;
                let python = package.time(
                    "call",
                    &data,
                    &[model, &examples.to_string(), &rows.to_string()],
                )?;
                Ok([rust, figure(&python, "numpy")? - rust, figure(&python, "torch")? - rust]
                    .map(|time| time * 1e6))
            })?;
            let name = label(dataset);
            println!(
                "| {name} | {model} | {examples} | {rows} | {rust:.0} µs | {numpy:.0} µs | {torch:.0} µs |"
            );
        }
    }

    heading(&["work", "PyTorch", "Tweedie", "ratio", "largest error", "memory added"]);
    let row = |work: String, figures: &Value, rest: String| {
        let (theirs, ours) = (figure(figures, "pytorch")?, figure(figures, "tweedie")?);
        println!("| {work} | {theirs:.3} s | {ours:.3} s | {:.2}x | {rest} |", theirs / ours);
        anyhow::Ok(())
    };
    for dataset in datasets {
        let figures = package.time("targets", harness.export(dataset)?, &[])?;
        let (error, megabytes) = (figure(&figures, "error")?, figure(&figures, "growth")? / 1e6);
        ensure!(error < TOLERANCE, "optimal disagrees with the oracle: {figures}");
        let work = format!("optimal on {}, 256 rows at random sigmas", label(dataset));
        row(work, &figures, format!("{error:.0e} | {megabytes:.0} MB"))?;
    }
    for rows in ["1", "8"] {
        let figures = package.time("network", NETWORK, &[rows])?;
        row(format!("{NETWORK}, wrapped, {rows} sample(s)"), &figures, "|".into())?;
    }
    let seconds = figure(&package.time("imports", "tweedie_diffusion", &[])?, "seconds")?;
    println!("\nThe import takes {seconds:.3} s after NumPy's.");
    Ok(())
}

fn call_from_rust(data: &Path, model: &str, examples: usize, rows: usize) -> Result<f64> {
    let mut cargo = build::cargo();
    cargo
        .args([
            "bench",
            "--quiet",
            "--package=tweedie",
            "--no-default-features",
            "--bench=call",
            "--",
        ])
        .args([
            format!("dataset.path={}", Value::from(data.to_string_lossy())),
            format!("paths.root={}", Value::from(workspace().join("data").to_string_lossy())),
            format!("dataset.subset_size={examples}"),
            format!("model.name={model}"),
            format!("sampling.num_samples={rows}"),
        ]);
    Ok(output_of(&mut cargo)?.trim().parse()?)
}
