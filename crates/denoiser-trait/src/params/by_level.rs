//! A setting that changes with the noise.

use std::collections::BTreeMap;

use crate::schedule::Schedule;
use crate::{Error, Level, Result};

/// A value for every level, including those between a schedule's.
#[derive(Debug, Clone)]
pub struct ByLevel<T> {
    first: T,
    /// Each value, and the sigma from which it holds.
    later: Vec<(f64, T)>,
}

impl<T> ByLevel<T> {
    /// The same value at every level.
    pub fn always(value: T) -> Self {
        Self { first: value, later: Vec::new() }
    }

    /// The value of the nearest timestep in `table`, or of the later of two as near. Errors name `key`.
    pub fn nearest(table: BTreeMap<usize, T>, schedule: &Schedule, key: &str) -> Result<Self> {
        let level = |timestep| schedule.level(timestep).map_err(|error| Error::setting(key, error));
        let timesteps = Vec::from_iter(table.keys().copied());
        timesteps.iter().try_for_each(|&timestep| level(timestep).map(drop))?;
        let mut values = table.into_values();
        let first = values.next().ok_or_else(|| Error::setting(key, "the table is empty"))?;
        let later = timesteps.array_windows().zip(values).map(|([before, timestep], value)| {
            Ok((level((before + timestep).div_ceil(2))?.sigma(), value))
        });
        Ok(Self { first, later: later.collect::<Result<_>>()? })
    }

    /// The value that holds at `level`.
    pub fn at(&self, level: Level) -> &T {
        let reached = self.later.iter().rfind(|(sigma, _)| *sigma <= level.sigma());
        reached.map_or(&self.first, |(_, value)| value)
    }
}
