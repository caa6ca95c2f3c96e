//! The report's charts: figures by noise level, by swept value and by run.

use std::collections::HashMap;

use serde_json::Value;

use super::findings::spread;
use super::{Curve, Entry, Figure, distinct, figure_keys, label};
use crate::axis::{Axis, short};
use crate::chart::{self, Series};
use crate::{Error, Estimate};

const SEED: &str = "seed";
const MOST_SERIES: usize = 256;
const MOST_LEVELS: usize = 60;
const MOST_DOTS: usize = 64;

/// A chart for each figure that depends on the noise level.
pub fn by_level(entries: &[Entry]) -> Result<Vec<Figure>, Error> {
    fn curves(entry: &Entry) -> impl Iterator<Item = &Curve> {
        entry.outcome.iter().flat_map(|findings| &findings.curves)
    }
    let groups = pooling_seeds(entries);
    let chart = |key: &String| {
        let series = |(name, runs): &Group| {
            let own = runs.iter().flat_map(|run| curves(run)).filter(|curve| curve.key == *key);
            let points = pooled_by_value(key, own.flat_map(|curve| curve.points.iter().copied()));
            let points = spread(points.len(), MOST_LEVELS).map(|index| points[index]).collect();
            Series { name: name.clone(), points, flat: false }
        };
        let series = groups.iter().map(series).filter(|series| !series.points.is_empty());
        let series = Vec::from_iter(series.take(MOST_SERIES));
        let sigmas = series.iter().flat_map(|series| &series.points).map(|point| point.0);
        let svg = chart::lines(Axis::fitting("noise level (sigma)", sigmas), &label(key), &series)?;
        Ok(Figure::new(&format!("{key}_by_level"), "svg", svg))
    };
    distinct(entries.iter().flat_map(curves).map(|curve| &curve.key))
        .into_iter()
        .map(chart)
        .collect()
}

/// Each figure against each swept number, or else against the runs' names.
pub fn by_run(entries: &[Entry]) -> Result<Vec<Figure>, Error> {
    let swept = entries.iter().flat_map(|entry| &entry.swept);
    let numbers = swept.filter(|(key, value)| key != SEED && value.is_number());
    let (axes, groups) = (distinct(numbers.map(|(key, _)| key.as_str())), pooling_seeds(entries));
    let (mut figures, mut keys) = (Vec::new(), figure_keys(entries));
    // How long a fit takes depends on which run found it cached.
    keys.retain(|&key| key != "fit_time");
    for axis in &axes {
        for key in &keys {
            figures.push(Figure::new(
                &format!("{key}_by_{axis}"),
                "svg",
                against(axis, key, entries)?,
            ));
        }
    }
    for key in keys.into_iter().filter(|_| axes.is_empty() && groups.len() > 1) {
        let dot = |(name, runs): &Group| {
            let own = Vec::from_iter(runs.iter().filter_map(|run| run.figure(key)));
            (!own.is_empty()).then(|| (name.clone(), pooled(key, &own)))
        };
        let dots = Vec::from_iter(groups.iter().filter_map(dot).take(MOST_DOTS));
        figures.push(Figure::new(
            &format!("{key}_by_run"),
            "svg",
            chart::dots(&label(key), &dots)?,
        ));
    }
    Ok(figures)
}

/// The figure `key` against the swept key `axis`. A run that does not sweep it is a flat line.
fn against(axis: &str, key: &str, entries: &[Entry]) -> Result<String, Error> {
    fn setting<'a>(run: &'a Entry, axis: &str) -> Option<&'a Value> {
        run.swept.iter().find(|(name, _)| name == axis).map(|(_, value)| value)
    }
    let number = |run: &Entry| setting(run, axis)?.as_f64();
    let mut values = Vec::from_iter(entries.iter().filter_map(number));
    values.sort_by(f64::total_cmp);
    values.dedup();
    let listed = Axis::needs_listing(&values);
    let place =
        |value| if listed { values.partition_point(|&other| other < value) as f64 } else { value };

    // A value such as null has no place on the axis, so it stays in the name of a line of its own.
    let groups = grouped(entries, |name, value| name == SEED || name == axis && value.is_number());
    let series = groups.into_iter().take(MOST_SERIES).map(|(name, runs)| {
        let point = |run: &&Entry| Some((number(run).map_or(0.0, place), run.figure(key)?));
        let flat = runs.iter().all(|run| number(run).is_none());
        Series { name, points: pooled_by_value(key, runs.iter().filter_map(point)), flat }
    });
    let across = if listed {
        Axis::listing(axis, values.iter().copied().map(short))
    } else {
        Axis::fitting(axis, values.iter().copied())
    };
    chart::lines(across, &label(key), &Vec::from_iter(series))
}

type Group<'a> = (String, Vec<&'a Entry>);

/// The runs that differ only in their seed, unless those are all of them.
fn pooling_seeds(entries: &[Entry]) -> Vec<Group<'_>> {
    let pooled = grouped(entries, |key, _| key == SEED);
    if pooled.len() > 1 { pooled } else { grouped(entries, |_, _| false) }
}

/// The runs that differ only in `ignored` settings, under a name made of the others.
fn grouped(entries: &[Entry], ignored: impl Fn(&str, &Value) -> bool) -> Vec<Group<'_>> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for entry in entries.iter().filter(|entry| entry.outcome.is_ok()) {
        let kept = entry.swept.iter().filter(|(key, value)| !ignored(key, value));
        let name = Entry::name_of(&entry.variant, kept);
        let position = *positions.entry(name.clone()).or_insert(groups.len());
        if position == groups.len() {
            groups.push((name, Vec::new()));
        }
        groups[position].1.push(entry);
    }
    groups
}

/// One point for each value, in rising order.
fn pooled_by_value(
    key: &str,
    points: impl Iterator<Item = (f64, Estimate)>,
) -> Vec<(f64, Estimate)> {
    let mut points = Vec::from_iter(points);
    points.sort_by(|left, right| left.0.total_cmp(&right.0));
    let pool = |same: &[(f64, Estimate)]| {
        (same[0].0, pooled(key, &Vec::from_iter(same.iter().map(|point| point.1))))
    };
    points.chunk_by(|left, right| left.0 == right.0).map(pool).collect()
}

fn pooled(key: &str, estimates: &[Estimate]) -> Estimate {
    // These are means over real examples, which are the same for every seed.
    let shared = ["denoising_error", "recall_"].iter().any(|start| key.starts_with(start));
    Estimate::pooled(estimates, !shared)
}
