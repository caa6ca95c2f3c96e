//! Brings the `config.yaml` of an older run folder up to date, so that it repeats its run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use tweedie_data::AtPath;
use tweedie_schedule::Schedule;

use super::{ScheduleSpec, layers};
use crate::Result;
use crate::output::{FORMAT_VERSION, read_json};
use crate::params::{self, ByLevel};

/// Whether the config at `path` is that of a run folder in an older format.
pub fn is_due(path: &Path) -> Result<bool> {
    let manifest = path.with_file_name("manifest.json");
    let own = path.ends_with("config.yaml").then(|| read_json::<Value>(&manifest).ok()).flatten();
    let own = own.filter(|manifest| manifest.get("tweedie_version").is_some());
    match own.and_then(|manifest| manifest["format_version"].as_u64()) {
        Some(version) if version > FORMAT_VERSION => {
            Ok(Err(format!("its format version is {version}: it needs a newer Tweedie"))
                .at(manifest)?)
        }
        version => Ok(version.is_some_and(|version| version < FORMAT_VERSION)),
    }
}

/// The `settings` of the config at `path`, for today's format.
pub fn from_format_1(settings: &Value, path: &Path) -> Result<Value> {
    let mut settings = update(settings)?;
    // A sweep lists its runs as they were where `auto` would now fit on other examples, or where its grid
    // decides which params do nothing.
    let text = settings.to_string();
    let names = |words: &[&str]| words.iter().any(|word| text.contains(&format!("{word:?}")));
    let is_measured = text.contains(r#""denoising_error":{"#);
    if (names(&["blend", "model.params.path"])
        || is_measured && names(&["ls", "els", "pspc_square"]))
        && let Some(runs) = runs_of_sweep(path)
    {
        (settings["variants"], settings["grid"]) = (runs.into(), Value::Null);
    }
    Ok(settings)
}

/// As variants, if all of them finished.
fn runs_of_sweep(path: &Path) -> Option<Vec<Value>> {
    let variant = |row: csv::Result<BTreeMap<String, String>>| {
        let folder = row.ok()?.remove("folder").filter(|folder| folder.starts_with("runs/"))?;
        let own = path.with_file_name(folder).join("config.yaml");
        let mut run = layers::merge(own.to_str()?, &[""; 0], &mut Default::default()).ok()?;
        run["name"] = run["experiment"]["run_name"].take();
        // These say where and how it runs, which an override of the sweep's must still decide.
        run["experiment"] = json!({ "seed": run["experiment"]["seed"] });
        run.as_object_mut()?.remove("paths");
        Some(run)
    };
    let mut results = csv::Reader::from_path(path.with_file_name("results.csv")).ok()?;
    results.deserialize().map(variant).collect()
}

/// Writes out the defaults of format 1, and clears the params that did nothing in it.
fn update(settings: &Value) -> Result<Value> {
    let defaults = json!({
        "dataset": { "order": "file", "literal": true },
        "schedule": { "adapt": false },
        "sampling": { "variance": "large" },
    });
    let mut settings = layered(&defaults, settings)?;
    // Clearing a param must not take it from a variant that uses it.
    let base = json!({ "model": settings["model"] });
    if matches!(name_of(&base["model"]).as_str(), "blend" | "mlp" | "unet") {
        for variant in
            settings.get_mut("variants").and_then(Value::as_array_mut).into_iter().flatten()
        {
            *variant = layered(&base, variant)?;
        }
    }
    // A sweep's tables are as its author wrote them, for whichever schedule a run has.
    let is_sweep = ["variants", "grid"].iter().any(|&key| settings.get(key).is_some());
    let schedule = params::parse::<ScheduleSpec>(&settings["schedule"], "schedule")?.build()?;
    update_models(&mut settings, (!is_sweep).then_some(&schedule))?;
    Ok(settings)
}

fn layered(below: &Value, above: &Value) -> Result<Value> {
    layers::merge_values(below, above, &mut Default::default())
}

fn name_of(model: &Value) -> String {
    model["name"].as_str().unwrap_or_default().to_lowercase()
}

/// Every model in `value`, at any depth. Tables by timestep of `schedule` become tables by sigma.
fn update_models(value: &mut Value, schedule: Option<&Schedule>) -> Result<()> {
    let name = name_of(value);
    if let Some(params) = value.get_mut("params").and_then(Value::as_object_mut) {
        let has_path = params.get("path").is_some_and(Value::is_string);
        let has_weights =
            params.get("weights").is_some_and(|own| !own.is_string() && !own.is_null());
        for (key, param) in params {
            match (name.as_str(), key.as_str(), schedule) {
                ("mlp" | "unet", key, _) if has_path && key != "path" => *param = Value::Null,
                ("blend", "fit_examples", _) if has_weights => *param = Value::Null,
                ("blend", "weights", Some(schedule))
                | ("ls" | "els" | "pspc_square", "patch_size", Some(schedule)) => {
                    if let Ok(table) = BTreeMap::<usize, Value>::deserialize(&*param) {
                        *param = json!(ByLevel::nearest(table, schedule, key)?.into_table());
                    }
                }
                _ => {}
            }
        }
    }
    match value {
        Value::Object(entries) => {
            entries.values_mut().try_for_each(|one| update_models(one, schedule))
        }
        Value::Array(items) => items.iter_mut().try_for_each(|one| update_models(one, schedule)),
        _ => Ok(()),
    }
}
