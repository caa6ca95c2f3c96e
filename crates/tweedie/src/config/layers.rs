//! Merges a config, the files under it, and the overrides above it.

use config::{Config as Layer, ConfigError, File, FileFormat, Map, ValueKind};
use serde_json::Value;
use tweedie_data::AtPath;

use super::schedule::LEVEL_KEYS;
use super::source::Source;
use super::unused::Remarks;
use super::{limits, migrate};
use crate::{Error, Result, params};

const MOST_FILES: usize = 64;

/// The settings of config `name` with `overrides`, not yet checked.
pub fn merge(name: &str, overrides: &[impl AsRef<str>], remarks: &mut Remarks) -> Result<Value> {
    let mut layers = Vec::new();
    read_with_parents(&Source::named(name)?, &mut Vec::new(), &mut layers)?;
    layers.push(of_overrides(overrides)?);
    let merged = layers
        .into_iter()
        .try_fold(Layer::default(), |below, above| overlay(below, above, remarks));
    let mut settings = to_json(merged.at(name)?.cache, "")?;
    settings.as_object_mut().map(|settings| settings.remove("defaults"));
    Ok(settings)
}

/// `above` laid over `below`, as a config is laid over its defaults.
pub fn merge_values(below: &Value, above: &Value, remarks: &mut Remarks) -> Result<Value> {
    let mut merged = || overlay(parse(&below.to_string())?, parse(&above.to_string())?, remarks);
    to_json(merged().map_err(Error::model)?.cache, "")
}

fn read_with_parents(
    source: &Source,
    open: &mut Vec<Source>,
    layers: &mut Vec<Layer>,
) -> Result<()> {
    let path = source.path();
    if open.contains(source) || open.len() + layers.len() >= MOST_FILES {
        let cause = format!("its defaults lead back to it, or to more than {MOST_FILES} files");
        return Err(cause).at(path)?;
    }
    let mut layer = parse(&source.read()?).at(path)?;
    if let Source::Disk(link) = source
        && let stored = link.canonicalize().at(path)?
        && migrate::is_due(&stored)?
    {
        layer = parse(&migrate::from_format_1(&to_json(layer.cache, "")?, &stored)?.to_string())
            .at(path)?;
    }
    drop_empty_sections(&mut layer.cache);
    let parents = match to_json(layer.cache.clone(), "")?["defaults"].take() {
        Value::Null => Vec::new(),
        Value::String(parent) => vec![parent],
        list => serde_json::from_value(list).map_err(|_| "defaults must list files").at(path)?,
    };
    open.push(source.clone());
    for parent in parents {
        read_with_parents(&source.parent(&parent)?, open, layers)?;
    }
    open.pop();
    layers.push(layer);
    Ok(())
}

/// A section whose lines are all commented out reads as null, but is meant to set nothing.
fn drop_empty_sections(settings: &mut config::Value) {
    const SECTIONS: [&str; 9] = [
        "experiment",
        "paths",
        "dataset",
        "model",
        "params",
        "schedule",
        "sampling",
        "metrics",
        "output",
    ];
    if let ValueKind::Table(entries) = &mut settings.kind {
        entries
            .retain(|key, entry| entry.kind != ValueKind::Nil || !SECTIONS.contains(&key.as_str()));
        entries.values_mut().for_each(drop_empty_sections);
    }
}

fn parse(yaml: &str) -> Result<Layer, ConfigError> {
    limits::check(yaml).map_err(ConfigError::Message)?;
    Layer::builder().add_source(File::from_str(yaml, FileFormat::Yaml)).build()
}

/// The words are one layer, so their order does not decide which params a model keeps.
fn of_overrides(overrides: &[impl AsRef<str>]) -> Result<Layer> {
    let mut layer = Layer::default();
    for word in overrides.iter().map(AsRef::as_ref) {
        let (key, text) =
            word.split_once('=').ok_or_else(|| Error::setting(word, "expected key=value"))?;
        // Hydra marks a key that the config does not have yet.
        let key = key.trim_start_matches('+');
        if key.contains('[') || key.split('.').any(is_number) {
            let cause =
                "an override replaces a whole list or table by timestep, and cannot reach into one";
            return Err(Error::setting(key, cause));
        }
        limits::check_key(key)?;
        let model = key.rsplit_once(".params").map(|(model, _)| Vec::from_iter(model.split('.')));
        model.and_then(|path| entry(&mut layer, &path)).map(spell_out);
        let set = || {
            let value = parse(&format!("value: {text}"))?.cache.into_table()?.remove("value");
            Layer::builder().add_source(layer).set_override(key, value.unwrap_or_default())?.build()
        };
        layer = set().map_err(|error| Error::setting(word, error))?;
    }
    Ok(layer)
}

/// A model that was only named keeps that name when it gets params.
fn spell_out(model: &mut config::Value) {
    if let ValueKind::String(name) = &model.kind {
        model.kind = ValueKind::Table([("name".to_owned(), name.as_str().into())].into());
    }
}

/// Tables merge key by key, except for those that [`clear_replaced`] names.
fn overlay(
    mut below: Layer,
    mut above: Layer,
    remarks: &mut Remarks,
) -> Result<Layer, ConfigError> {
    for path in [&["model"][..], &["metrics", "baseline"]] {
        if let (Some(below), Some(above)) = (entry(&mut below, path), entry(&mut above, path)) {
            clear_replaced(below, above, remarks);
        }
    }
    // Whoever asks for the network's schedule wants nothing of the one below.
    if entry(&mut above, &["schedule", "kind"])
        .is_some_and(|kind| kind.to_string().eq_ignore_ascii_case("auto"))
        && let Some(ValueKind::Table(schedule)) =
            entry(&mut below, &["schedule"]).map(|own| &mut own.kind)
    {
        schedule.retain(|key, _| !LEVEL_KEYS.contains(&key.as_str()));
    }
    if let Some(grid) = grid_of(&mut below) {
        // Whoever sets a key that is swept below wants that one value.
        grid.retain(|key, _| entry(&mut above, &Vec::from_iter(key.split('.'))).is_none());
    }
    if let Some(grid) = grid_of(&mut above) {
        *grid = dotted("", std::mem::take(grid));
    }
    let mut merged = Layer::builder().add_source(below).add_source(above).build()?;
    if let Some(grid) = grid_of(&mut merged) {
        grid.retain(|_, values| values.kind != ValueKind::Nil);
    }
    Ok(merged)
}

fn grid_of(layer: &mut Layer) -> Option<&mut Map<String, config::Value>> {
    match &mut entry(layer, &["grid"])?.kind {
        ValueKind::Table(grid) => Some(grid),
        _ => None,
    }
}

fn entry<'a>(layer: &'a mut Layer, path: &[&str]) -> Option<&'a mut config::Value> {
    path.iter().try_fold(&mut layer.cache, |value, &key| match &mut value.kind {
        ValueKind::Table(entries) => entries.get_mut(key),
        _ => None,
    })
}

/// A grid may nest its keys as a config does, and an override always does.
fn dotted(parent: &str, grid: Map<String, config::Value>) -> Map<String, config::Value> {
    let flatten = |(name, values): (String, config::Value)| match values.kind {
        ValueKind::Table(inner) => dotted(&params::join(parent, &name), inner),
        _ => [(params::join(parent, &name), values)].into(),
    };
    grid.into_iter().flat_map(flatten).collect()
}

/// One model never inherits another's params, at any depth, and a table by number is one value.
fn clear_replaced(below: &mut config::Value, above: &config::Value, remarks: &mut Remarks) {
    let ValueKind::Table(above) = &above.kind else { return };
    if above.contains_key("params") {
        spell_out(below);
    }
    let ValueKind::Table(below) = &mut below.kind else { return };
    if above.keys().any(|key| is_number(key)) {
        below.clear();
    }
    if let (Some(old), Some(new)) = (below.get("name").map(ToString::to_string), above.get("name"))
        && !old.eq_ignore_ascii_case(&new.to_string())
    {
        let params = |params: Option<config::Value>| {
            params.and_then(|params| params.into_table().ok()).unwrap_or_default()
        };
        let (inherited, own) =
            (params(below.remove("params")), params(above.get("params").cloned()));
        remarks.params_left_behind(
            &old,
            inherited.into_keys().filter(|key| !own.contains_key(key)).collect(),
        );
    }
    for (key, above) in above {
        if let Some(below) = below.get_mut(key) {
            clear_replaced(below, above, remarks);
        }
    }
}

fn is_number(key: &str) -> bool {
    key.parse::<usize>().is_ok()
}

/// Keeps each value's type, where the `config` crate's own readers would turn 2.5 into 3.
fn to_json(value: config::Value, key: &str) -> Result<Value> {
    match value.kind {
        ValueKind::Float(number) if !number.is_finite() => {
            Err(Error::setting(key, format!("expected a finite number, not {number}")))
        }
        ValueKind::String(text) if text.contains("${") => {
            Err(Error::setting(key, "there is no ${...} interpolation: write the value out"))
        }
        ValueKind::Table(table) => {
            let mut entries: Vec<_> = table.into_iter().collect();
            entries.sort_by(|left, right| left.0.cmp(&right.0));
            let convert = |(name, entry): (String, _)| {
                Ok((name.clone(), to_json(entry, &params::join(key, &name))?))
            };
            entries.into_iter().map(convert).collect()
        }
        ValueKind::Array(items) => items.into_iter().map(|item| to_json(item, key)).collect(),
        _ => value.try_deserialize().map_err(|error| Error::setting(key, error)),
    }
}
