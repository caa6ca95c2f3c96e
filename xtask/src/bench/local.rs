//! The tables for the local denoisers, and for fitting `wiener`.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::harness::{Harness, SAMPLING_TIME, figure, heading, json_of, label};
use super::work::Work;
use crate::python::{Python, TORCH};

const SAMPLES: usize = 8;

pub fn sampling(harness: &Harness, datasets: &[String]) -> Result<()> {
    let python = &Python::with(&[TORCH, "numpy"])?;
    heading(&["data", "images", "model", "params", "PyTorch", "Tweedie", "ratio", "largest error"]);
    for dataset in datasets {
        let data = &harness.export(dataset)?;
        let mut rows = Vec::new();
        for (model, images) in [("ls", 10_000), ("pspc_square", 10_000), ("els", 500)] {
            rows.extend(
                ["patch_size=3", "patch_size=7", "patch_size=15"]
                    .map(|size| (model, images, vec![size])),
            );
        }
        // The published threshold for such data, and then the default one.
        let (images, published) = match is_colour(data)? {
            true => (2_000, "mask_threshold=0.05"),
            false => (10_000, "mask_threshold=0.005"),
        };
        for threshold in [published, "mask_threshold=0.02"] {
            rows.push(("pca_locality", images, vec![threshold, "softmax_block=512"]));
        }
        for &(model, images, ref params) in &rows {
            let work = Work {
                harness,
                python,
                dataset,
                data,
                images: Some(images),
                model,
                params,
                samples: SAMPLES,
            };
            let error = figure(&work.check(&["--rows=1"])?, "largest_error")?;
            let [theirs, ours] = work.race(&[])?;
            let (name, param, ratio) = (label(dataset), params[0], theirs / ours);
            println!(
                "| {name} | {images} | {model} | {param} | {theirs:.1} s | {ours:.2} s | {ratio:.1}x | {error:.0e} |"
            );
        }
    }
    Ok(())
}

pub fn wiener(harness: &Harness, datasets: &[String]) -> Result<()> {
    let python = &Python::with(&[TORCH, "numpy"])?;
    heading(&["data", "PyTorch", "Tweedie", "ratio", "with the fit cached", "largest error"]);
    for dataset in datasets {
        let data = &harness.export(dataset)?;
        let work = Work {
            harness,
            python,
            dataset,
            data,
            images: None,
            model: "wiener",
            params: &[],
            samples: SAMPLES,
        };
        let error = figure(&work.check(&[])?, "largest_error")?;
        let total =
            |times: Value| anyhow::Ok(figure(&times, "fit_time")? + figure(&times, SAMPLING_TIME)?);
        let [theirs, cold, warm] = harness.medians(|| {
            let root = format!(
                "paths.root={}",
                Value::from(harness.empty_folder("root")?.to_string_lossy())
            );
            let exported = format!("dataset.path={}", Value::from(data.to_string_lossy()));
            let ours = || total(harness.run(work.tweedie().args([&root, &exported]))?.metrics);
            Ok([total(json_of(&mut work.pytorch())?)?, ours()?, ours()?])
        })?;
        let (name, ratio) = (label(dataset), theirs / cold);
        println!(
            "| {name} | {theirs:.2} s | {cold:.2} s | {ratio:.1}x | {warm:.3} s | {error:.0e} |"
        );
    }
    Ok(())
}

fn is_colour(data: &Path) -> Result<bool> {
    Ok(npyz::NpyFile::new(File::open(data)?)?.shape().get(1) == Some(&3))
}
