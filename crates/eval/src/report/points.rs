//! The report's samples, where they are points.

use std::fmt::Write;

use ndarray::Array2;
use serde::Serialize;

use super::findings::Batch;
use super::{Entry, Figure, Preview};
use crate::axis::short;
use crate::plot::square_limits;
use crate::{Error, Panel, Picture};

/// The most points in a page, at ten bytes each.
const BUDGET: usize = 1_000_000;
/// The side of a plot, in its SVG's units.
const SIDE: f64 = 999.0;
const MOST_PANELS: usize = 25;

/// One run's points, as SVG paths on axes that all runs share.
#[derive(Serialize)]
pub struct Scatter {
    name: String,
    timesteps: Vec<usize>,
    steps: Vec<String>,
    data: String,
    limits: String,
}

fn previews(entries: &[Entry]) -> Vec<(&str, &Preview)> {
    let all = entries.iter().filter_map(|entry| Some((entry.name.as_str(), entry.preview()?)));
    all.filter(|(_, preview)| !preview.has_images()).collect()
}

fn samples_of(preview: &Preview) -> Array2<f32> {
    preview.steps.last().map(|(_, batch)| preview.examples(batch, usize::MAX)).unwrap_or_default()
}

pub fn scatters(entries: &[Entry]) -> Vec<Scatter> {
    let previews = previews(entries);
    let batches: usize = previews.iter().map(|(_, preview)| preview.steps.len() + 1).sum();
    let most = BUDGET / batches.max(1);
    let data = Vec::from_iter(previews.iter().map(|(_, one)| one.examples(&one.training, most)));
    let [across, up] = square_limits(&Vec::from_iter(data.iter().map(|batch| batch.view())));
    let [left, right, bottom, top] = [across.start, across.end, up.start, up.end]
        .map(|end| short(format!("{end:.2e}").parse().unwrap_or(end)));
    let scatter = |&(name, preview): &(&str, &Preview)| {
        let path = |batch: &Batch| {
            let mut path = String::new();
            for point in preview.examples(batch, most).rows() {
                let x = SIDE * (f64::from(point[0]) - across.start) / (across.end - across.start);
                let y = SIDE * (up.end - f64::from(point[1])) / (up.end - up.start);
                if [x, y].iter().all(|place| (0.0..SIDE).contains(place)) {
                    // A line of no length, whose round ends make a dot.
                    let _ = write!(path, "M{x:.0} {y:.0}h0");
                }
            }
            path
        };
        Scatter {
            name: name.into(),
            timesteps: preview.steps.iter().map(|step| step.0).collect(),
            steps: preview.steps.iter().map(|step| path(&step.1)).collect(),
            data: path(&preview.training),
            limits: format!("{left} to {right} across, {bottom} to {top} up"),
        }
    };
    previews.iter().map(scatter).collect()
}

/// A panel for each run, over the first one's data.
pub fn samples(entries: &[Entry]) -> Result<Option<Figure>, Error> {
    let previews = previews(entries);
    let Some((_, first)) = previews.first() else { return Ok(None) };
    let named =
        previews.iter().take(MOST_PANELS).map(|&(name, preview)| (name, samples_of(preview)));
    let named = Vec::from_iter(named);
    let panels =
        named.iter().map(|(title, points)| Panel { title, points: points.view(), labels: &[] });
    let data = first.examples(&first.training, usize::MAX);
    let picture = Picture::scatter(&Vec::from_iter(panels), Some(data.view()))?;
    Ok(Some(Figure::new("points", "png", picture.to_png()?)))
}
