//! The tables for the networks.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::harness::{Harness, SAMPLING_TIME, TOLERANCE, figure, heading, json_of};
use crate::build::Backend;
use crate::python::{Python, TORCH};

const UNET: &str = "google/ddpm-cifar10-32";

/// Whole commands, from start-up to the last picture, with nothing cached.
pub fn lesson(repeats: usize) -> Result<()> {
    let python = Python::with(&[TORCH, "numpy", "matplotlib"])?;
    let harness = Harness::new(Some(Backend::Cpu), repeats)?;
    heading(&["lesson", "PyTorch", "Tweedie", "ratio", "near a centre: PyTorch", "Tweedie"]);
    let only_networks =
        "variants=[{name: ancestral}, {name: one_shot, sampling: {sampler: one_shot}}]";
    for (name, ours, theirs) in [
        ("whole", None, None),
        ("without the closed forms", Some(only_networks), Some("--only-network")),
    ] {
        let [their_time, our_time, their_share, our_share] = harness.medians(|| {
            let root = harness.empty_folder("lesson")?;
            let run = harness.run(
                harness.binary.command("run").current_dir(&root).arg("two_gaussians").args(ours),
            )?;
            let start = Instant::now();
            let figures = json_of(python.script("lesson.py").arg(&root).args(theirs))?;
            let shares =
                (figure(&figures, "ancestral")?, figure(&run.metrics, "share_near_centre")?);
            Ok([start.elapsed().as_secs_f64(), run.seconds, 100.0 * shares.0, 100.0 * shares.1])
        })?;
        let ratio = their_time / our_time;
        println!(
            "| {name} | {their_time:.1} s | {our_time:.1} s | {ratio:.1}x | {their_share:.1}% | {our_share:.1}% |"
        );
    }
    Ok(())
}

/// Ten DDIM steps of eight samples. The network needs a dataset only for its shape.
pub fn unet(repeats: usize) -> Result<()> {
    let python = Python::with(&[TORCH, "numpy", "diffusers"])?;
    heading(&["back end", "PyTorch", "Tweedie", "Tweedie / PyTorch", "largest error in the noise"]);
    for backend in [Backend::Cpu, Backend::Ndarray, Backend::Tch] {
        let harness = Harness::new(Some(backend), repeats)?;
        let blank = harness.scratch.join("blank.npy");
        crate::output_of(python.script("unet.py").arg("blank").arg(&blank))?;
        let [theirs, ours, error] = harness.medians(|| {
            let mut command = harness.tweedie("run", &blank.to_string_lossy());
            command.args([
                "model.name=unet",
                &format!("model.params.path={UNET}"),
                "metrics.output.save_trajectory=true",
            ]);
            let run = harness.run(&mut command)?;
            let baseline = json_of(python.script("unet.py").arg(UNET).arg(&run.folder))?;
            let error = figure(&baseline, "largest_error")?;
            ensure!(error < TOLERANCE, "{} disagrees with PyTorch by {error}", backend.name());
            Ok([figure(&baseline, SAMPLING_TIME)?, figure(&run.metrics, SAMPLING_TIME)?, error])
        })?;
        println!(
            "| {} | {theirs:.1} s | {ours:.1} s | {:.2} | {error:.0e} |",
            backend.name(),
            ours / theirs
        );
    }
    Ok(())
}
