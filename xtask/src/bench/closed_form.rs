//! The tables for `optimal` and `scfdm`.

use anyhow::{Result, ensure};

use super::harness::{Harness, SAMPLING_TIME, figure, heading, label};
use super::python::Package;
use super::work::Work;
use crate::python::{Python, TORCH};

/// Sampling is chaotic, so now and then a rounding sends a sample to another training image.
const LEAST_SHARE_ALIKE: f64 = 0.85;
/// Holds both sides to AVX2.
const AVX2: [(&str, &str); 3] =
    [("TWEEDIE_ISA", "avx2"), ("ATEN_CPU_CAPABILITY", "avx2"), ("MKL_ENABLE_INSTRUCTIONS", "AVX2")];

const SMOOTHING: [&str; 3] = ["num_neighbors=200", "num_noise=10", "smoothing_std=0.1"];
/// Each model, its params, and the number of samples.
const ROWS: [(&str, &[&str], usize); 3] =
    [("optimal", &[], 8), ("optimal", &[], 256), ("scfdm", &SMOOTHING, 8)];

pub fn sampling(harness: &Harness, datasets: &[String]) -> Result<()> {
    let python = &Python::with(&[TORCH, "numpy"])?;
    let package = Package::build(&[])?;
    heading(&[
        "data",
        "model",
        "samples",
        "PyTorch",
        "Tweedie",
        "ratio",
        "from Python",
        "AVX2 ratio",
        "largest error",
        "same samples",
    ]);
    for dataset in datasets {
        let data = &harness.export(dataset)?;
        for (model, params, samples) in ROWS {
            let work =
                Work { harness, python, dataset, data, images: None, model, params, samples };
            // The two sides draw different perturbations, so they can agree only without them.
            let unsmoothed = Work { params: &params[..params.len().min(2)], ..work };
            let verdict = unsmoothed.check(&["--alike"])?;
            let (error, alike) =
                (figure(&verdict, "largest_error")?, figure(&verdict, "share_alike")?);
            ensure!(alike >= LEAST_SHARE_ALIKE, "{model} disagrees with PyTorch: {verdict}");
            let [theirs, ours] = work.race(&[])?;
            let count = samples.to_string();
            let words = [&[model, &count], params].concat();
            let [in_python] = harness
                .medians(|| Ok([figure(&package.time("sample", data, &words)?, "seconds")?]))?;
            let avx2 = if has_avx2() {
                work.race(&AVX2).map(|[theirs, ours]| format!("{:.1}x", theirs / ours))?
            } else {
                "-".into()
            };
            let (name, ratio) = (label(dataset), theirs / ours);
            println!(
                "| {name} | {model} | {samples} | {theirs:.2} s | {ours:.3} s | {ratio:.1}x | {:.1}x | {avx2} | {error:.0e} | {:.0}% |",
                theirs / in_python,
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
