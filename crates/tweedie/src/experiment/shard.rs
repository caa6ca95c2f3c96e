use std::str::FromStr;

use tweedie_eval::Listing;

use crate::config::Planned;
use crate::run::Piece;
use crate::{Error, Nested, Result};

const MOST_SHARDS: usize = 1 << 20;

/// One of several shares of an experiment's work, written `i/n`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Shard `count` is shard 0, so that they may be counted from 0 or from 1.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        if index > count || !(1..=MOST_SHARDS).contains(&count) {
            return Err(Error::model(format!(
                "i/n needs i at most n, and n from 1 to {MOST_SHARDS}"
            )));
        }
        Ok(Self { index: index % count, count })
    }

    /// Its part of so many `runs`, by their indices. Runs are dealt out whole if there are enough of
    /// them, and are otherwise cut up by sample.
    pub(crate) fn share(self, runs: usize) -> impl Iterator<Item = (usize, Piece)> {
        let count = self.count.div_ceil(runs);
        let dealt = (self.index..runs * count).step_by(self.count);
        dealt.map(move |job| (job / count, Piece { index: job % count, count }))
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let (index, count) = numbers.ok_or_else(|| Error::model("expected i/n, such as 0/4"))?;
        Self::new(index, count)
    }
}

/// What `shard` would do, or what all of them would.
pub fn plan_table(runs: &[Planned], shard: Option<Shard>) -> Listing {
    let share = Vec::from_iter(shard.unwrap_or(Shard { index: 0, count: 1 }).share(runs.len()));
    let mut table = Listing::new(format!("Plan: {} of {} runs", share.len(), runs.len()));
    table.row(
        "",
        ["model", "dataset", "seed", "sampler", "steps", "samples", "baseline"].map(String::from),
    );
    for (run, piece) in share {
        let Planned { name, config, .. } = &runs[run];
        let (dataset, sampling) = (&config.dataset, &config.sampling);
        let mut samples = sampling.num_samples.map_or("default".into(), |count| count.to_string());
        if piece.count > 1 {
            samples = format!("part {} of {} of {samples}", piece.index + 1, piece.count);
        }
        let baseline = match (&config.metrics.baseline_path, &config.metrics.baseline) {
            (Some(path), _) => path.display().to_string(),
            (None, baseline) => baseline.as_ref().map_or("-", Nested::name).into(),
        };
        table.row(
            name,
            [
                config.model.name.clone(),
                dataset
                    .path
                    .as_ref()
                    .map_or(dataset.name.clone(), |path| path.display().to_string()),
                config.experiment.seed.to_string(),
                serde_json::json!(sampling.sampler).as_str().unwrap_or_default().into(),
                sampling.num_inference_steps.to_string(),
                samples,
                baseline,
            ],
        );
    }
    table
}

#[test]
fn the_shards_together_hold_every_sample_of_every_run_once() {
    for (runs, count, samples) in [(1, 3, 8), (5, 2, 3), (3, 7, 2), (4, 4, 1)] {
        let shares = (1..=count).flat_map(|index| Shard::new(index, count).unwrap().share(runs));
        let mut all = Vec::from_iter(
            shares.flat_map(|(run, piece)| piece.of(samples).map(move |row| run * samples + row)),
        );
        all.sort();
        assert_eq!(all, Vec::from_iter(0..runs * samples));
    }
}
