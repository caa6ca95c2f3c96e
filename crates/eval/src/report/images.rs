//! The report's samples, where they are images.

use ndarray::{Array2, ArrayView2, Axis, concatenate, stack};
use rayon::prelude::*;
use serde::Serialize;

use super::findings::{Batch, spread};
use super::{Entry, Figure, Preview, data_url};
use crate::{Error, ImageShape, Picture};

/// The most bytes of pixels in a page. Base64 adds a third.
const BUDGET: usize = 11_000_000;
/// The samples and steps to show of each run: the first pair that fits the budget.
const SIZES: [(usize, usize); 6] = [(8, 12), (6, 8), (4, 6), (3, 4), (2, 3), (1, 2)];
const MOST_IN_SHEET: usize = 48;
const MOST_SHEET_COLUMNS: usize = 6;

/// One row of samples. Its picture has a row for each step, and last the nearest training images.
#[derive(Serialize)]
pub struct Strip {
    name: String,
    /// False for a baseline, which has only its samples.
    pub is_run: bool,
    url: String,
    aspect_ratio: f64,
    timesteps: Vec<usize>,
    rows: usize,
    samples: Vec<Option<Original>>,
}

#[derive(Serialize)]
struct Original {
    example: usize,
    ratio: String,
    is_copy: bool,
}

/// A run's samples, or those of a baseline where it differs from the one before.
struct Source<'a> {
    name: String,
    shape: ImageShape,
    preview: &'a Preview,
    baseline: Option<&'a Batch>,
}

fn sources(entries: &[Entry]) -> Vec<Source<'_>> {
    let (mut sources, mut baselines) = (Vec::new(), Vec::new());
    for entry in entries {
        let Some(preview @ &Preview { shape: Some(shape), .. }) = entry.preview() else { continue };
        if let Some((name, batch)) = &preview.baseline
            && !baselines.contains(&batch)
        {
            baselines.push(batch);
            let name = format!("baseline: {name}");
            sources.push(Source { name, shape, preview, baseline: Some(batch) });
        }
        sources.push(Source { name: entry.name.clone(), shape, preview, baseline: None });
    }
    sources
}

impl Source<'_> {
    /// The timesteps of up to `steps` steps, and a batch for each, and then the nearest examples.
    fn batches(&self, samples: usize, steps: usize) -> (Vec<usize>, Vec<Array2<f32>>) {
        let preview = self.preview;
        let examples = |batch| preview.examples(batch, samples);
        if let Some(batch) = self.baseline {
            return (Vec::new(), vec![examples(batch)]);
        }
        let kept = spread(preview.steps.len(), steps).map(|index| &preview.steps[index]);
        let (timesteps, mut batches): (_, Vec<_>) =
            kept.map(|(timestep, batch)| (*timestep, examples(batch))).unzip();
        batches.push(examples(&preview.training));
        (timesteps, batches)
    }

    fn bytes(&self, (samples, steps): (usize, usize)) -> usize {
        let rows = if self.baseline.is_some() { 0 } else { steps.min(self.preview.steps.len()) };
        self.shape.values() * samples.min(self.preview.nearest.len()) * (rows + 1)
    }

    fn strip(&self, (samples, steps): (usize, usize)) -> Result<Strip, Error> {
        let (timesteps, batches) = self.batches(samples, steps);
        let (columns, is_run) = (batches[0].nrows(), self.baseline.is_none());
        let all = concatenate(Axis(0), &views(&batches)).map_err(Error::new)?;
        let picture = Picture::tiled(all.view(), self.shape, columns.max(1) as u32, 0);
        let originals = self.preview.nearest.iter().take(columns).map(|nearest| {
            let (ratio, is_copy) = (format!("{:.2}", nearest.ratio), nearest.is_copy());
            is_run.then_some(Original { example: nearest.example, ratio, is_copy })
        });
        Ok(Strip {
            name: self.name.clone(),
            is_run,
            url: data_url("image/png", &picture.to_png()?),
            aspect_ratio: self.shape.aspect_ratio(),
            timesteps,
            rows: batches.len(),
            samples: originals.collect(),
        })
    }
}

fn views(batches: &[Array2<f32>]) -> Vec<ArrayView2<'_, f32>> {
    batches.iter().map(|batch| batch.view()).collect()
}

/// As much of each run as the budget allows, and as many runs.
pub fn strips(entries: &[Entry]) -> Result<Vec<Strip>, Error> {
    let mut sources = sources(entries);
    let fits = |&size: &_| sources.iter().map(|source| source.bytes(size)).sum::<usize>() <= BUDGET;
    let size = SIZES.into_iter().find(fits).unwrap_or(SIZES[SIZES.len() - 1]);
    let mut spent = 0;
    sources.retain(|source| {
        spent += source.bytes(size);
        spent <= BUDGET
    });
    sources.par_iter().map(|source| source.strip(size)).collect()
}

/// Each sample with its nearest training image on its right.
pub fn samples(entries: &[Entry]) -> Result<Option<Figure>, Error> {
    let row = |source: &Source| {
        let pairs = stack(Axis(1), &views(&source.batches(MOST_SHEET_COLUMNS, 1).1));
        let pairs = pairs.map_err(Error::new)?;
        let pictures = pairs
            .outer_iter()
            .map(|pair| Picture::tiled(pair, source.shape, pair.nrows() as u32, 0));
        Ok((source.name.clone(), pictures.collect()))
    };
    let rows: Vec<_> =
        sources(entries).iter().take(MOST_IN_SHEET).map(row).collect::<Result<_, _>>()?;
    sheet("samples", &[], &rows)
}

/// The maps of the runs that have them at the same timesteps as the first.
pub fn sensitivity(entries: &[Entry]) -> Result<Option<Figure>, Error> {
    let (mut headings, mut rows) = (Vec::new(), Vec::new());
    for entry in entries {
        let maps = entry.outcome.as_ref().map_or(&[][..], |findings| &findings.sensitivity);
        let own = Vec::from_iter(maps.iter().map(|map| format!("t={}", map.timestep)));
        if !own.is_empty() && (rows.is_empty() || own == headings) && rows.len() < MOST_IN_SHEET {
            let pictures = maps.iter().filter_map(|map| {
                let shape = (map.values.len().checked_div(map.width)?, map.width);
                ArrayView2::from_shape(shape, &map.values).ok().map(Picture::signed)
            });
            rows.push((entry.name.clone(), pictures.collect()));
            headings = own;
        }
    }
    sheet("sensitivity", &headings, &rows)
}

fn sheet(
    name: &str,
    headings: &[String],
    rows: &[crate::sheet::Row],
) -> Result<Option<Figure>, Error> {
    let draw = || Ok(Figure::new(name, "png", Picture::sheet(headings, rows)?.to_png()?));
    (!rows.is_empty()).then(draw).transpose()
}
