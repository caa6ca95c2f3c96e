//! The tables for the closed forms.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::harness::{Harness, SAMPLING_TIME, TOLERANCE, figure, heading, json_of, label};
use crate::python::{Python, TORCH};

/// Sampling is chaotic, so now and then a rounding sends a sample to another training image.
const LEAST_SHARE_ALIKE: f64 = 0.85;
/// Holds both sides to AVX2.
const AVX2: [(&str, &str); 3] =
    [("TWEEDIE_ISA", "avx2"), ("ATEN_CPU_CAPABILITY", "avx2"), ("MKL_ENABLE_INSTRUCTIONS", "AVX2")];

struct Work {
    model: &'static str,
    params: &'static [&'static str],
    samples: usize,
}

const WORK: [Work; 3] = [
    Work { model: "optimal", params: &[], samples: 8 },
    Work { model: "optimal", params: &[], samples: 256 },
    Work {
        model: "scfdm",
        params: &["num_neighbors=200", "num_noise=10", "smoothing_std=0.1"],
        samples: 8,
    },
];

impl Work {
    fn tweedie(&self, harness: &Harness, dataset: &str) -> Command {
        let mut command = harness.tweedie("run", dataset);
        command.args([
            format!("model.name={}", self.model),
            format!("sampling.num_samples={}", self.samples),
        ]);
        command.args(self.params.iter().map(|param| format!("model.params.{param}")));
        command.arg("metrics.output.save_intermediate_images=false");
        command
    }

    /// The largest error against the oracle, and the share of samples that equal the baseline's.
    fn check(
        &self,
        harness: &Harness,
        python: &Python,
        dataset: &str,
        data: &Path,
    ) -> Result<[f64; 2]> {
        // The two sides draw different perturbations, so they can agree only without them.
        let unsmoothed = (self.model == "scfdm").then_some("smoothing_std=0");
        let mut command = self.tweedie(harness, dataset);
        command.args(unsmoothed.map(|param| format!("model.params.{param}")));
        let run = harness.run(command.arg("metrics.output.save_trajectory=true"))?;
        let mut script = python.script("check_run.py");
        let verdict = json_of(
            script.args([&run.folder, data]).arg(self.model).args(self.params).args(unsmoothed),
        )?;
        let (error, alike) = (figure(&verdict, "largest_error")?, figure(&verdict, "share_alike")?);
        ensure!(
            error < TOLERANCE && alike >= LEAST_SHARE_ALIKE,
            "{} disagrees with PyTorch: {verdict}",
            self.model
        );
        Ok([error, alike])
    }
}

pub fn sampling(harness: &Harness, datasets: &[String]) -> Result<()> {
    let python = Python::with(&[TORCH, "numpy"])?;
    heading(&[
        "data",
        "model",
        "samples",
        "PyTorch",
        "Tweedie",
        "ratio",
        "AVX2 ratio",
        "largest error",
        "same samples",
    ]);
    for dataset in datasets {
        let data = harness.export(dataset)?;
        for work in &WORK {
            let [error, alike] = work.check(harness, &python, dataset, &data)?;
            let race = |environment: &[(&str, &str)]| {
                harness.medians(|| {
                    let mut baseline = python.script("reference.py");
                    baseline
                        .args(["sample", work.model])
                        .args(work.params)
                        .arg("--data")
                        .arg(&data);
                    baseline.arg(format!("--samples={}", work.samples)).envs(environment.to_vec());
                    let ours =
                        harness.run(work.tweedie(harness, dataset).envs(environment.to_vec()))?;
                    Ok([
                        figure(&json_of(&mut baseline)?, SAMPLING_TIME)?,
                        figure(&ours.metrics, SAMPLING_TIME)?,
                    ])
                })
            };
            let [theirs, ours] = race(&[])?;
            let avx2 = if has_avx2() {
                race(&AVX2).map(|[theirs, ours]| format!("{:.1}x", theirs / ours))?
            } else {
                "-".into()
            };
            let (name, Work { model, samples, .. }, ratio) = (label(dataset), work, theirs / ours);
            println!(
                "| {name} | {model} | {samples} | {theirs:.2} s | {ours:.3} s | {ratio:.1}x | {avx2} | {error:.0e} | {:.0}% |",
                100.0 * alike
            );
        }
    }
    Ok(())
}

pub fn whole_command(harness: &Harness, datasets: &[String]) -> Result<()> {
    heading(&["data", "samples", "whole command", "peak memory", "1.5 x data + 100 MB"]);
    for dataset in datasets {
        let allowed = 1.5 * harness.export(dataset)?.metadata()?.len() as f64 / 1e6 + 100.0;
        for samples in [8, 256] {
            let [seconds, megabytes] = harness.medians(|| {
                let run = harness.run(
                    harness.tweedie("run", dataset).arg(format!("sampling.num_samples={samples}")),
                )?;
                Ok([run.seconds, run.peak_bytes / 1e6])
            })?;
            println!(
                "| {} | {samples} | {seconds:.3} s | {megabytes:.0} MB | {allowed:.0} MB |",
                label(dataset)
            );
        }
    }
    Ok(())
}

pub fn hnsw(harness: &Harness, datasets: &[String]) -> Result<()> {
    heading(&[
        "data",
        "neighbours",
        "samples",
        "scan",
        "index",
        "scan / index",
        "recall at t = 900, 500, 100",
    ]);
    let points = ("two_gaussians", Some("dataset.subset_size=300000"));
    for (dataset, size) in datasets.iter().map(|dataset| (dataset.as_str(), None)).chain([points]) {
        for (neighbours, samples) in [(200, 1), (200, 8), (200, 256), (10, 1), (10, 8), (10, 256)] {
            let run = |index: &str| {
                harness.run(harness.tweedie("run", dataset).args(size).args([
                    format!("model.params={{num_neighbors: {neighbours}, index: {index}}}"),
                    format!("sampling.num_samples={samples}"),
                    "metrics.output.save_intermediate_images=false".into(),
                ]))
            };
            let recall = run("hnsw")?.metrics["hnsw_recall_by_timestep"].take();
            let recall =
                [figure(&recall, "900")?, figure(&recall, "500")?, figure(&recall, "100")?];
            let time = |index| figure(&run(index)?.metrics, SAMPLING_TIME);
            let [scan, index] = harness.medians(|| Ok([time("exact")?, time("hnsw")?]))?;
            let (name, ratio) = (label(dataset), scan / index);
            println!(
                "| {name} | {neighbours} | {samples} | {scan:.3} s | {index:.3} s | {ratio:.1}x | {recall:.2?} |"
            );
        }
    }
    Ok(())
}

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
