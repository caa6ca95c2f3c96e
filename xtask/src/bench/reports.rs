//! What metrics and reports cost.

use anyhow::Result;

use super::harness::{Harness, Measured, SAMPLING_TIME, figure, heading, label};

pub fn run(harness: &Harness, datasets: &[String]) -> Result<()> {
    heading(&[
        "data",
        "256 samples",
        "of which metrics",
        "and the report",
        "they add",
        "200 runs",
        "their report",
    ]);
    for dataset in datasets {
        let [whole, metrics, report] = harness.medians(|| {
            let run = |report: bool| {
                let report = format!("metrics.output.save_report={report}");
                harness.run(
                    harness.tweedie("run", dataset).args(["sampling.num_samples=256", &report]),
                )
            };
            // The run times its own slow parts, which vary by more than a report takes.
            let rest = |run: &Measured| {
                let parts = ["fit_time", SAMPLING_TIME, "metrics_time"];
                parts.iter().try_fold(run.seconds, |rest, part| {
                    anyhow::Ok(rest - figure(&run.metrics, part)?)
                })
            };
            let (with, without) = (run(true)?, run(false)?);
            Ok([
                with.seconds,
                figure(&with.metrics, "metrics_time")?,
                (rest(&with)? - rest(&without)?).max(0.0),
            ])
        })?;
        let sweep = harness.run(harness.tweedie("run", dataset).args([
            format!("grid.model.params.temperature={:?}", Vec::from_iter(1..=20)),
            format!("grid.experiment.seed={:?}", Vec::from_iter(1..=10)),
            "metrics.baseline=wiener".into(),
        ]))?;
        println!(
            "| {} | {whole:.2} s | {metrics:.3} s | {report:.3} s | {:.0}% | {:.0} s | {:.1} MB |",
            label(dataset),
            100.0 * (metrics + report) / (whole - metrics - report),
            sweep.seconds,
            sweep.folder.join("report.html").metadata()?.len() as f64 / 1e6,
        );
    }
    Ok(())
}
