//! A config's run, or its variants' runs, with the tables that sum them up.

use std::path::{Path, PathBuf};

use ndarray::Array2;
use serde_json::{Map, Value};
use tweedie_data::AtPath;
use tweedie_eval::Table;

use crate::output::{RunFolder, create_folder, describe_run, file_name, write};
use crate::run::{self, Outcome};
use crate::setup::Setup;
use crate::{Config, Result, points};

/// The files of the first run that an experiment also keeps at its top.
const SHARED_FILES: [&str; 4] = ["samples.npy", "metrics.json", "grid.png", "loss.png"];

/// A finished run. For a config with variants, the samples and metrics are the first one's.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Run {
    /// Where its files are.
    pub folder: PathBuf,
    /// One flattened sample to a row, in model units. Training has none.
    pub samples: Array2<f32>,
    /// What `metrics.json` holds.
    pub metrics: Map<String, Value>,
    /// Its figures as text, which `summary.txt` holds too.
    pub summary: String,
}

/// An outcome, and what tables call it.
pub type Named = (String, Outcome);

pub fn run<'a>(
    base: &Setup,
    variants: &[Config],
    set_up: impl Fn(&Config) -> Result<Setup<'a>>,
) -> Result<Run> {
    let folder = RunFolder::create(&base.config)?;
    let name = |config: &Config| config.experiment.run_name.clone().unwrap_or_default();
    let mut tables = Vec::from_iter(points::forward_process(base, folder.path())?);
    let mut outcomes = Vec::new();
    if variants.is_empty() {
        outcomes.push((name(&base.config), run::run(base, folder.path())?));
    }
    for variant in variants {
        let (setup, own) =
            (set_up(variant)?, folder.path().join("runs").join(file_name(&name(variant))));
        create_folder(&own)?;
        describe_run(&setup.config, &own)?;
        outcomes.push((name(variant), run::run(&setup, &own)?));
        if outcomes.len() == 1 {
            copy_shared_files(&own, folder.path())?;
        }
    }
    tables.extend(points::compare_clusters(base, &outcomes, folder.path())?);
    conclude(folder, tables, outcomes)
}

/// Adds a table of each outcome's figures, and publishes the folder. There is at least one outcome.
pub fn conclude(
    folder: RunFolder,
    mut tables: Vec<Table>,
    mut outcomes: Vec<Named>,
) -> Result<Run> {
    let mut figures = Table::new("Figures");
    figures.row("", outcomes.iter().map(|(name, _)| name.clone()));
    for (key, value) in outcomes.iter().flat_map(|(_, outcome)| &outcome.metrics) {
        if cell(value).is_some() && figures.rows.iter().all(|row| row[0] != *key) {
            let figure = |(_, outcome): &Named| outcome.metrics.get(key).and_then(cell);
            figures.row(key, outcomes.iter().map(|named| figure(named).unwrap_or("-".into())));
        }
    }
    tables.push(figures);
    let summary: String = tables.iter().map(|table| format!("{table}\n")).collect();
    write(&folder.path().join("summary.txt"), &summary)?;
    let Outcome { samples, metrics, .. } = outcomes.swap_remove(0).1;
    Ok(Run { folder: folder.publish()?, samples, metrics, summary })
}

/// A metric that is one number or word, as text.
fn cell(value: &Value) -> Option<String> {
    value.as_f64().map(|figure| format!("{figure:.4}")).or_else(|| value.as_str().map(String::from))
}

fn copy_shared_files(from: &Path, to: &Path) -> Result<()> {
    for name in SHARED_FILES.into_iter().filter(|name| from.join(name).exists()) {
        std::fs::copy(from.join(name), to.join(name)).at(to.join(name))?;
    }
    Ok(())
}
