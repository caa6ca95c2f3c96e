//! Tables and plots for labelled points, which are few enough in dimension to look at directly.

use std::path::Path;

use ndarray::{Array2, ArrayView2};
use serde_json::{Map, json};
use tweedie_eval::{Clusters, Listing, Panel, Picture, class_means};
use tweedie_schedule::add_noise;

use crate::output::{write_json, write_picture};
use crate::run::Start;
use crate::setup::Setup;
use crate::{Error, Key, Level, Result};

const MOST_DIMENSIONS: usize = 8;
const MOST_PANELS: usize = 50;

/// The dataset's first `count` points and their labels, for the section at `key`.
fn labelled<'a>(setup: &'a Setup, count: usize, key: &str) -> Result<(Array2<f32>, &'a [u32])> {
    let (dataset, count) = (&setup.dataset, count.min(setup.dataset.len()));
    let labels =
        dataset.labels().filter(|_| dataset.width() <= MOST_DIMENSIONS).ok_or_else(|| {
            Error::setting(
                key,
                format!("it needs labelled points of at most {MOST_DIMENSIONS} dimensions"),
            )
        })?;
    Ok((dataset.select(&Vec::from_iter(0..count)).unwrap_or_default(), &labels[..count]))
}

fn all_class_means(setup: &Setup, key: &str) -> Result<Array2<f64>> {
    labelled(setup, usize::MAX, key).map(|(points, labels)| class_means(points.view(), labels))
}

/// The classes' means, which samples should gather around.
pub struct Centres {
    means: Array2<f64>,
    radius: f64,
}

impl Centres {
    /// `None` unless the config asks for clusters.
    pub fn of(setup: &Setup) -> Result<Option<Self>> {
        let Some(spec) = &setup.config.metrics.clusters else { return Ok(None) };
        Ok(Some(Self {
            means: all_class_means(setup, "metrics.clusters")?,
            radius: spec.radius.get(),
        }))
    }

    pub fn gather(&self, points: ArrayView2<f32>) -> Clusters {
        Clusters::around(self.means.view(), self.radius, points)
    }
}

/// A run's name, its samples, and how they gather.
pub type Gathered<'a> = (&'a str, Array2<f32>, Clusters);

/// Sets each run's samples between the best and the worst that they could be: data, and noise.
pub fn compare_clusters(
    setup: &Setup,
    runs: Vec<Gathered>,
    folder: &Path,
) -> Result<Option<Listing>> {
    let Some(centres) = Centres::of(setup)? else { return Ok(None) };
    let start = Start::new(setup)?;
    let (noise, _) = start.rows(0..start.count);
    let (data, _) = labelled(setup, start.count, "metrics.clusters")?;
    let [best, worst] = [("real data", data), ("pure noise", noise)].map(|(title, points)| {
        let found = centres.gather(points.view());
        (title, points, found)
    });
    let sets = Vec::from_iter([best].into_iter().chain(runs).chain([worst]));

    let mut table =
        Listing::new(format!("Clusters (near: within {} of a class's mean)", centres.radius));
    let per_cluster = (0..centres.means.nrows())
        .flat_map(|index| ["share", "centre", "std"].map(|name| format!("{name} {index}")));
    table.row("", ["near".into()].into_iter().chain(per_cluster).chain(["std per axis".into()]));
    let (mut figures, mut panels) = (Map::new(), Vec::new());
    for (title, points, found) in &sets {
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let clusters = found.clusters.iter().flat_map(|one| {
            [percent(one.share), format!("{:.2?}", one.centre), format!("{:.2}", one.std)]
        });
        table.row(
            title,
            [percent(found.share_near_centre)]
                .into_iter()
                .chain(clusters)
                .chain([format!("{:.2?}", found.std_per_axis)]),
        );
        figures.insert((*title).into(), json!(found));
        panels.push(Panel { title, points: points.view(), labels: &[] });
    }
    panels.truncate(MOST_PANELS);
    write_json(&folder.join("clusters.json"), &figures)?;
    write_picture(&folder.join("clusters.png"), Picture::scatter(&panels, None))?;
    Ok(Some(table))
}

/// Shows the classes drawing together as the noise grows.
pub fn forward_process(setup: &Setup, folder: &Path) -> Result<Option<Listing>> {
    const KEY: &str = "metrics.forward_process";
    let Some(spec) = &setup.config.metrics.forward_process else { return Ok(None) };
    if spec.timesteps.len() > MOST_PANELS {
        return Err(Error::setting(KEY, format!("it shows at most {MOST_PANELS} timesteps")));
    }
    let (clean, labels) = labelled(setup, spec.num_points.get(), KEY)?;
    let keys = Key::for_samples(setup.config.experiment.seed, 0..clean.nrows());
    let noised = |&timestep: &usize| {
        let level = setup.schedule.level(timestep).map_err(|error| Error::setting(KEY, error))?;
        Ok((format!("t = {timestep}"), level, add_noise(clean.view(), level, &keys)?))
    };
    let columns: Vec<_> = spec.timesteps.iter().map(noised).collect::<Result<_>>()?;

    let distance = |means: Array2<f64>| {
        if means.nrows() < 2 {
            f64::NAN
        } else {
            (&means.row(0) - &means.row(1)).pow2().sum().sqrt()
        }
    };
    let (count, truth) = (clean.nrows(), distance(all_class_means(setup, KEY)?));
    let mut table = Listing::new(format!(
        "Forward process, on {count} points (true distance between the means: {truth:.3})"
    ));
    table.row("t", spec.timesteps.iter().map(usize::to_string));
    let mut row = |label, digits: usize, figure: &dyn Fn(Level, &Array2<f32>) -> f64| {
        table.row(
            label,
            columns.iter().map(|(_, level, x)| format!("{:.digits$}", figure(*level, x))),
        );
    };
    row("alpha_bar", 4, &|level, _| level.alpha_bar());
    row("sqrt(abar)", 4, &|level, _| level.signal());
    row("sqrt(1-abar)", 4, &|level, _| level.noise());
    row("distance between the means", 2, &|_, x| distance(class_means(x.view(), labels)));
    row("std, all coordinates pooled", 2, &|_, x| x.mapv(f64::from).std(1.0));

    let panels: Vec<_> =
        columns.iter().map(|(title, _, x)| Panel { title, points: x.view(), labels }).collect();
    write_picture(&folder.join("forward_process.png"), Picture::scatter(&panels, None))?;
    Ok(Some(table))
}
