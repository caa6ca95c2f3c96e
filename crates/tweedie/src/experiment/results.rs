//! `results.csv` and `report.html`.

use std::path::Path;

use serde_json::{Map, Value, json};
use tweedie_data::AtPath;
use tweedie_eval::{Entry, Findings, Report};

use crate::config::{Planned, in_short};
use crate::output::{config_text, create_folder, write};
use crate::{Config, Result};

impl Planned {
    pub(super) fn entry(&self, outcome: Result<Findings, String>) -> Entry {
        let variant = if self.swept.is_empty() { &self.name } else { &self.variant };
        Entry {
            name: self.name.clone(),
            variant: variant.clone(),
            swept: in_short(&self.swept),
            outcome,
        }
    }
}

/// Unless the config turns it off.
pub fn write_report(
    command: &str,
    config: &Config,
    entries: &[Entry],
    folder: &Path,
) -> Result<()> {
    if !config.metrics.output.save_report {
        return Ok(());
    }
    let experiment = &config.experiment;
    let title =
        format!("{} / {}", experiment.name, experiment.run_name.as_deref().unwrap_or_default());
    let commit = option_env!("TWEEDIE_COMMIT").map(|commit| format!(" ({commit:.10})"));
    let report = Report {
        title: &title,
        tags: &experiment.tags,
        config: &config_text(config)?,
        command,
        made_by: &format!("Tweedie {}{}", env!("CARGO_PKG_VERSION"), commit.unwrap_or_default()),
        entries,
    };
    create_folder(&folder.join("figures"))?;
    let files = report.files().at(folder.join("report.html"))?;
    files.iter().try_for_each(|(name, bytes)| write(&folder.join(name), bytes))
}

/// Some of a run's columns.
type Cells = fn(&Planned, &Entry) -> Map<String, Value>;

/// One row for each run: what it was, and each of its figures that is one number or word.
pub fn write_csv(runs: &[Planned], entries: &[Entry], folder: &Path) -> Result<()> {
    let settings = |run: &Planned, entry: &Entry| {
        let experiment = &run.config.experiment;
        let fixed = [
            ("run", json!(run.name)),
            ("status", json!(if entry.outcome.is_ok() { "finished" } else { "failed" })),
            ("model.name", json!(run.config.model.name)),
            ("experiment.seed", json!(experiment.seed)),
            ("experiment.tags", json!(experiment.tags.join(" "))),
        ];
        let fixed = fixed.map(|(key, value)| (key.to_owned(), value));
        // Null is a setting, where an empty cell is a key that the run does not sweep.
        let swept = run.swept.iter().map(|(key, value)| {
            (key.clone(), if value.is_null() { json!("null") } else { value.clone() })
        });
        Map::from_iter(fixed.into_iter().chain(swept))
    };
    let figures = |_: &Planned, entry: &Entry| {
        let metrics = entry.outcome.iter().flat_map(|findings| findings.metrics.clone());
        metrics.filter(|(_, value)| value.is_number() || value.is_string()).collect()
    };
    let ending = |run: &Planned, entry: &Entry| {
        let path = if run.folder.is_empty() { ".".into() } else { format!("runs/{}", run.folder) };
        let path = entry.outcome.is_ok().then_some(path);
        Map::from_iter([
            ("folder".into(), json!(path)),
            ("error".into(), json!(entry.outcome.as_ref().err())),
        ])
    };

    let (mut header, mut rows) = (Map::new(), vec![Map::new(); runs.len()]);
    let parts: [Cells; 3] = [settings, figures, ending];
    for part in parts {
        for ((run, entry), row) in runs.iter().zip(entries).zip(&mut rows) {
            row.extend(part(run, entry));
            header.extend(row.keys().map(|key| (key.clone(), json!(key))));
        }
    }
    let path = folder.join("results.csv");
    let mut file = csv::Writer::from_path(&path).at(&path)?;
    for row in [&header].into_iter().chain(&rows) {
        file.write_record(header.keys().map(|key| cell(row.get(key)))).at(&path)?;
    }
    Ok(file.flush().at(&path)?)
}

/// Text that a spreadsheet would take for a formula gets an apostrophe before it.
fn cell(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{text}")
        }
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}
