//! Loading, and how a run grows with its dataset.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::harness::{Harness, figure, heading, json_of, label};
use crate::output_of;
use crate::python::Python;

/// Ten copies of each dataset against one: whole commands for 8 samples of `optimal`.
pub fn scale(harness: &Harness, datasets: &[String]) -> Result<()> {
    let python = Python::with(&["numpy", "pillow"])?;
    heading(&[
        "data",
        "cache",
        "once",
        "ten times",
        "time ratio",
        "memory ratio",
        "ten times, in a small heap",
    ]);
    for dataset in datasets {
        let (small, large) = (harness.export(dataset)?, harness.scratch.join("tenfold.npy"));
        output_of(python.script("load_images.py").arg("tenfold").args([&small, &large]))?;
        // Seconds and peak bytes with an empty cache, and then with a warm one.
        let measure = |data: &Path, heap: Option<u64>| {
            harness.medians(|| {
                let root = empty_root(harness)?;
                let run = || {
                    let mut command = harness.tweedie("run", &data.to_string_lossy());
                    command.arg(&root);
                    harness.run(&mut heap.map(|bytes| within(bytes, &command)).unwrap_or(command))
                };
                let (cold, warm) = (run()?, run()?);
                Ok([cold.seconds, cold.peak_bytes, warm.seconds, warm.peak_bytes])
            })
        };
        let (once, tenfold) = (measure(&small, None)?, measure(&large, None)?);
        let limited = measure(&large, Some(large.metadata()?.len() / 3))?;
        for (cache, at) in [("empty", 0), ("warm", 2)] {
            let [time, memory] = [at, at + 1].map(|at| tenfold[at] / once[at]);
            let (name, [once, tenfold, limited]) =
                (label(dataset), [once, tenfold, limited].map(|figures| figures[at]));
            println!(
                "| {name} | {cache} | {once:.2} s | {tenfold:.2} s | {time:.1} | {memory:.1} | {limited:.2} s |"
            );
        }
    }
    Ok(())
}

/// A first load of each of `folders` of JPEGs, against Pillow. Ours is a whole run, of one sample in one step.
pub fn jpeg(harness: &Harness, folders: &[String]) -> Result<()> {
    let python = Python::with(&["numpy", "pillow"])?;
    heading(&["data", "images", "Pillow", "Tweedie", "ratio", "mean gap", "largest gap"]);
    for folder in folders {
        let exported = harness.export(folder)?;
        let [images, theirs, ours, mean, largest] = harness.medians(|| {
            let least = ["sampling.num_samples=1", "sampling.num_inference_steps=1"];
            let ours = harness
                .run(harness.tweedie("run", folder).arg(empty_root(harness)?).args(least))?
                .seconds;
            let pillow =
                json_of(python.script("load_images.py").args(["time", folder]).arg(&exported))?;
            let [images, theirs, mean, largest] =
                ["images", "seconds", "mean_gap", "largest_gap"].map(|name| figure(&pillow, name));
            Ok([images?, theirs?, ours, mean?, largest?])
        })?;
        println!(
            "| {} | {images} | {theirs:.2} s | {ours:.2} s | {:.1}x | {mean:.2} | {largest} |",
            label(folder),
            theirs / ours
        );
    }
    Ok(())
}

/// The override for a cache with nothing in it.
fn empty_root(harness: &Harness) -> Result<String> {
    Ok(format!("paths.root={}", Value::from(harness.empty_folder("root")?.to_string_lossy())))
}

/// `command` with a limit on its heap. Files that it maps do not count, since their pages can be dropped.
fn within(bytes: u64, command: &Command) -> Command {
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!("ulimit -d {} && exec \"$@\"", bytes / 1024), "sh"]);
    limited.arg(command.get_program()).args(command.get_args());
    limited
}
