//! One closed form on one dataset, as Tweedie and as PyTorch run it.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::harness::{Harness, SAMPLING_TIME, TOLERANCE, figure, json_of};
use crate::python::Python;

pub struct Work<'a> {
    pub harness: &'a Harness,
    pub python: &'a Python,
    pub dataset: &'a str,
    /// The dataset as [`Harness::export`] wrote it.
    pub data: &'a Path,
    /// Keeps only the first so many images.
    pub images: Option<usize>,
    pub model: &'a str,
    pub params: &'a [&'a str],
    pub samples: usize,
}

impl Work<'_> {
    pub fn tweedie(&self) -> Command {
        let mut command = self.harness.tweedie("run", self.dataset);
        command.arg(format!("model.name={}", self.model));
        command.arg(format!("sampling.num_samples={}", self.samples));
        command.args(self.images.map(|images| format!("dataset.subset_size={images}")));
        command.args(self.params.iter().map(|param| format!("model.params.{param}")));
        command.arg("metrics.output.save_intermediate_images=false");
        command
    }

    pub fn pytorch(&self) -> Command {
        let mut script = self.script("reference.py", "sample".as_ref());
        script.arg(format!("--samples={}", self.samples));
        script
    }

    /// The sampling times of PyTorch and of Tweedie, with `environment` set for both.
    pub fn race(&self, environment: &[(&str, &str)]) -> Result<[f64; 2]> {
        self.harness.medians(|| {
            let ours = self.harness.run(self.tweedie().envs(environment.to_vec()))?;
            let theirs = json_of(self.pytorch().envs(environment.to_vec()))?;
            Ok([figure(&theirs, SAMPLING_TIME)?, figure(&ours.metrics, SAMPLING_TIME)?])
        })
    }

    /// What `check_run.py` says of a run, given its `options`. A large error is refused.
    pub fn check(&self, options: &[&str]) -> Result<Value> {
        let run = self.harness.run(self.tweedie().arg("metrics.output.save_trajectory=true"))?;
        let verdict = json_of(self.script("check_run.py", &run.folder).args(options))?;
        let error = figure(&verdict, "largest_error")?;
        ensure!(error < TOLERANCE, "{} disagrees with the oracle: {verdict}", self.model);
        Ok(verdict)
    }

    fn script(&self, name: &str, first: &Path) -> Command {
        let mut script = self.python.script(name);
        script.arg(first).arg(self.model).args(self.params).arg("--data").arg(self.data);
        script.args(self.images.map(|images| format!("--subset={images}")));
        script
    }
}
