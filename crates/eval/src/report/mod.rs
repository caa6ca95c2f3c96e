//! One page that shows a run or an experiment, and needs no other file and no network.

mod curves;
mod findings;
mod images;
mod points;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::findings::{Curve, Findings, Preview, SensitivityMap};
use crate::{Error, Estimate, Listing};

/// Times that would crowd a table. They stay in `metrics.json`.
const MINOR: [&str; 4] =
    ["main_sampling_time_per_step", "baseline_sampling_time_total", "load_time", "metrics_time"];

/// One run.
#[derive(Debug, Clone)]
pub struct Entry {
    /// Its row in tables.
    pub name: String,
    /// The name of the variant that it belongs to, or empty.
    pub variant: String,
    /// Each key of its grid, and its value there. Runs that differ only in `seed` are pooled.
    pub swept: Vec<(String, Value)>,
    /// What it measured, or why it failed.
    pub outcome: Result<Findings, String>,
}

impl Entry {
    /// What a variant and some swept values are called together.
    pub fn name_of<'a>(
        variant: &str,
        swept: impl IntoIterator<Item = &'a (String, Value)>,
    ) -> String {
        let settings = swept.into_iter().map(|(key, value)| format!("{key}={}", plain(value)));
        let variant = (!variant.is_empty()).then(|| variant.to_owned());
        Vec::from_iter(variant.into_iter().chain(settings)).join(",")
    }

    fn figure(&self, key: &str) -> Option<Estimate> {
        Estimate::recorded(key, &self.outcome.as_ref().ok()?.metrics)
    }

    fn preview(&self) -> Option<&Preview> {
        Some(&self.outcome.as_ref().ok()?.preview).filter(|preview| !preview.steps.is_empty())
    }
}

/// Runs, and how to repeat them.
#[derive(Debug, Clone, Copy)]
pub struct Report<'a> {
    /// The page's heading.
    pub title: &'a str,
    /// The user's own labels.
    pub tags: &'a [String],
    /// The config, as YAML.
    pub config: &'a str,
    /// The command that runs it, from a file called `config.yaml`.
    pub command: &'a str,
    /// The program and its version.
    pub made_by: &'a str,
    /// The runs.
    pub entries: &'a [Entry],
}

/// A picture that is also a file.
struct Figure {
    /// With its extension.
    file: String,
    bytes: Vec<u8>,
}

impl Figure {
    fn new(name: &str, extension: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let safe = name.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        Self { file: format!("{}.{extension}", String::from_iter(safe)), bytes: bytes.into() }
    }

    fn embedded(&self) -> impl Serialize {
        let kind = if self.file.ends_with("svg") { "image/svg+xml" } else { "image/png" };
        json!({ "file": self.file, "url": data_url(kind, &self.bytes) })
    }
}

impl Report<'_> {
    /// The most runs whose samples a page shows. Later ones need no [`Preview`].
    pub const MOST_SHOWN: usize = 256;

    /// The path and content of `report.html`, and of each file in `figures`.
    pub fn files(&self) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let shown = &self.entries[..self.entries.len().min(Self::MOST_SHOWN)];
        let (by_level, by_run) = (curves::by_level(self.entries)?, curves::by_run(self.entries)?);
        let (strips, sensitivity) = (images::strips(shown)?, images::sensitivity(shown)?);
        let scatters = points::scatters(shown);
        let keys = figure_keys(self.entries);
        let row = |entry: &Entry| {
            let cell = |key: &&str| {
                let figure = entry.figure(key)?;
                let text = figure.to_string();
                Some(json!({ "value": figure.mean, "parts": Vec::from_iter(text.split(" +- ")) }))
            };
            let cells = Vec::from_iter(keys.iter().map(cell));
            json!({ "name": entry.name, "cells": cells, "error": entry.outcome.as_ref().err() })
        };
        let embed =
            |figures: &[Figure]| json!(Vec::from_iter(figures.iter().map(Figure::embedded)));
        let runs_shown = strips.iter().filter(|strip| strip.is_run).count() + scatters.len();
        let page = json!({
            "title": self.title,
            "tags": self.tags,
            "config": self.config,
            "config_url": data_url("text/yaml", self.config.as_bytes()),
            "command": self.command,
            "made_by": self.made_by,
            "headings": Vec::from_iter(keys.iter().map(|key| label(key))),
            "rows": Vec::from_iter(self.entries.iter().map(row)),
            "strips": strips,
            "scatters": scatters,
            "not_shown": self.entries.iter().filter(|entry| entry.outcome.is_ok()).count() - runs_shown,
            "by_level": embed(&by_level),
            "by_run": embed(&by_run),
            "sensitivity": embed(sensitivity.as_slice()),
            "style": include_str!("page.css"),
            "script": include_str!("page.js"),
        });
        // The template's extension turns escaping on.
        let page = minijinja::Environment::new()
            .render_named_str("page.html", include_str!("page.html"), Serde(page))
            .map_err(Error::new)?;

        let pictures = [sensitivity, images::samples(shown)?, points::samples(shown)?];
        let figures = by_level.into_iter().chain(by_run).chain(pictures.into_iter().flatten());
        let figures = figures.map(|figure| (format!("figures/{}", figure.file), figure.bytes));
        Ok(figures.chain([("report.html".into(), page.into())]).collect())
    }
}

impl Listing {
    /// The main figures of each run. A single run's go down the page.
    pub fn of_figures(entries: &[Entry]) -> Self {
        let keys = [figure_keys(entries), vec!["device"]].concat();
        let cell = |entry: &Entry, key: &str| match (entry.figure(key), &entry.outcome) {
            (Some(figure), _) => figure.to_string(),
            (None, Ok(findings)) => findings.metrics.get(key).map_or("-".into(), plain),
            (None, Err(_)) => "failed".into(),
        };
        let mut table = Self::new("Figures");
        if let [entry] = entries {
            table.row("", [entry.name.clone()]);
            keys.iter().for_each(|key| table.row(&label(key), [cell(entry, key)]));
        } else {
            table.row("", keys.iter().map(|key| label(key)));
            for entry in entries {
                table.row(&entry.name, keys.iter().map(|key| cell(entry, key)));
            }
        }
        table
    }
}

/// The keys of the main figures that any run has, with the times last.
fn figure_keys(entries: &[Entry]) -> Vec<&str> {
    let all = entries.iter().flat_map(|entry| &entry.outcome).flat_map(|found| &found.metrics);
    let numbers = all.filter(|(_, value)| value.is_number()).map(|(key, _)| key.as_str());
    let mut keys = distinct(numbers);
    keys.retain(|key| !key.ends_with(Estimate::ERROR_SUFFIX) && !MINOR.contains(key));
    keys.sort_by_key(|key| is_time(key));
    keys
}

fn is_time(key: &str) -> bool {
    key.split('_').any(|word| word == "time")
}

/// A figure's key as a heading.
fn label(key: &str) -> String {
    let words = key.split('_').filter(|word| !["main", "score", "final", "total"].contains(word));
    Vec::from_iter(words.chain(is_time(key).then_some("(s)"))).join(" ")
}

/// A setting as a user would type it.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string().replace('"', ""), String::from)
}

/// In the order in which they first come.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn data_url(kind: &str, bytes: &[u8]) -> String {
    format!("data:{kind};base64,{}", BASE64_STANDARD.encode(bytes))
}
