//! A generated test case. Its values come from a seed, so shrinking has only its sizes to search.

use proptest::prelude::*;

use crate::schedule::Schedule;
use crate::{Dataset, Key, Level, Result};

/// The most values that a description spells out.
const MOST_SHOWN: usize = 40;

/// The shapes that examples may have.
pub enum Shapes {
    Any,
    Images,
    Only(Vec<usize>),
}

#[derive(Debug, Clone)]
pub struct Case {
    pub count: usize,
    pub shape: Vec<usize>,
    floats: bool,
    /// The rows in a batch.
    pub rows: usize,
    /// Chooses the level, among those that a property is tested at.
    pub timestep: usize,
    pub seed: u64,
    only_schedule: Option<Schedule>,
}

impl Case {
    pub fn any(
        shapes: &Shapes,
        only_schedule: Option<Schedule>,
    ) -> impl Strategy<Value = Self> + use<> {
        // Long datasets pass the sizes at which kernels cut up their work.
        let count = prop_oneof![3 => 1..=8_usize, 1 => 1..=1500_usize];
        let images = [1..=3_usize, 3..=7, 3..=7].prop_map(Vec::from);
        let points = (1..24_usize).prop_map(|width| vec![width]);
        let shape = match shapes {
            Shapes::Any => prop_oneof![points, images].boxed(),
            Shapes::Images => images.boxed(),
            Shapes::Only(shape) => Just(shape.clone()).boxed(),
        };
        (count, shape, any::<bool>(), 1..=6_usize, 0..1000_usize, any::<u64>().no_shrink())
            .prop_map(move |(count, shape, floats, rows, timestep, seed)| Self {
                count,
                shape,
                floats,
                rows,
                timestep,
                seed,
                only_schedule: only_schedule.clone(),
            })
    }

    /// Images are bytes or floats, and points are floats. Examples have labels.
    pub fn dataset(&self) -> Result<Dataset> {
        let len = self.count * self.shape.iter().product::<usize>();
        let bytes =
            Key::new(self.seed, 0).normals().take(len).map(|normal| (normal.to_bits() >> 4) as u8);
        let dataset = if self.floats || self.shape.len() == 1 {
            Dataset::from_floats(
                bytes.map(|byte| f32::from(byte) / 64.0 - 1.0).collect(),
                &self.shape,
            )
        } else {
            Dataset::from_pixels(bytes.collect(), &self.shape)
        };
        Ok(dataset?.with_labels((0..self.count as u32).map(|index| index % 3).collect())?)
    }

    /// One of three kinds, so that the ends of each are tried.
    pub fn schedule(&self) -> Schedule {
        let others = [Schedule::cosine, Schedule::edm];
        let other = || others.get(self.seed as usize % 3).and_then(|kind| kind(1000).ok());
        self.only_schedule.clone().or_else(other).unwrap_or_default()
    }

    /// The level that is so many `thousandths` of the way through its schedule.
    pub fn level(&self, thousandths: usize) -> Level {
        let schedule = self.schedule();
        schedule.levels()[thousandths * schedule.levels().len() / 1000]
    }

    pub fn keys(&self) -> Vec<Key> {
        Key::for_samples(self.seed, 1..1 + self.rows)
    }

    pub fn describe(&self, level: Level) -> String {
        let (Self { count, shape, rows, .. }, sigma) = (self, level.sigma());
        let Ok(dataset) = self.dataset() else { return format!("{self:?}") };
        let kind = if dataset.is_pixels() { "bytes" } else { "floats" };
        let text = format!(
            "{count} example(s) of {shape:?} {kind}, and a batch of {rows} at sigma {sigma:.4}"
        );
        let examples = dataset.to_array();
        if examples.len() > MOST_SHOWN {
            text
        } else {
            format!("{text}. The examples are\n{examples:.3}")
        }
    }
}
