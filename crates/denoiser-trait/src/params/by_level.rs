//! A setting that changes with the noise.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::schedule::Schedule;
use crate::{Error, Level, Result};

/// A value, and the noise from which it holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row<T> {
    /// It holds from this sigma up to the next row's. The first row holds below its own too.
    pub from_sigma: f64,
    /// The value.
    pub value: T,
}

/// A table of values as a config gives it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum LevelTable<T> {
    /// It means the same under any schedule, so runs record this kind.
    BySigma(Vec<Row<T>>),
    /// The value of the nearest timestep of the run's schedule, or of the later of two as near.
    ByTimestep(BTreeMap<usize, T>),
}

impl<T: Clone> LevelTable<T> {
    /// Reads a list of rows or a table by timestep, with `read` for each value.
    pub fn parse(
        table: &Value,
        read: impl Fn(&Value) -> Result<T, String>,
    ) -> Result<Self, String> {
        if let Value::Object(entries) = table {
            let entry = |(key, value): (&String, _)| match key.parse() {
                Ok(timestep) => Ok((timestep, read(value)?)),
                Err(_) => {
                    Err(format!("expected a timestep, with a space after its colon, not {key}"))
                }
            };
            return entries.iter().map(entry).collect::<Result<_, _>>().map(Self::ByTimestep);
        }
        let rows = Vec::<Row<Value>>::deserialize(table)
            .map_err(|_| format!("expected rows of {{from_sigma, value}}, not {table}"))?;
        if !rows.is_sorted_by(|lower, higher| lower.from_sigma < higher.from_sigma) {
            return Err("from_sigma must rise from row to row".into());
        }
        let row = |Row { from_sigma, value }| Ok(Row { from_sigma, value: read(&value)? });
        rows.into_iter().map(row).collect::<Result<_, _>>().map(Self::BySigma)
    }

    /// Each of its values.
    pub fn values(&self) -> Vec<&T> {
        match self {
            Self::BySigma(rows) => rows.iter().map(|row| &row.value).collect(),
            Self::ByTimestep(table) => table.values().collect(),
        }
    }

    /// What it means under `schedule`. Errors name `key`.
    pub fn by_level(&self, schedule: &Schedule, key: &str) -> Result<ByLevel<T>> {
        match self {
            Self::BySigma(rows) => ByLevel::of_rows(rows.clone(), key),
            Self::ByTimestep(table) => ByLevel::nearest(table.clone(), schedule, key),
        }
    }
}

/// A value for every level, including those between a schedule's.
#[derive(Debug, Clone)]
pub struct ByLevel<T> {
    /// Never empty.
    rows: Vec<Row<T>>,
}

impl<T> ByLevel<T> {
    /// The same value at every level.
    pub fn always(value: T) -> Self {
        Self { rows: vec![Row { from_sigma: 0.0, value }] }
    }

    /// The value of the nearest timestep in `table`, or of the later of two as near. Errors name `key`.
    pub fn nearest(table: BTreeMap<usize, T>, schedule: &Schedule, key: &str) -> Result<Self> {
        let (levels, mut before) = (schedule.levels(), None);
        let row = |(timestep, value): (usize, T)| {
            schedule.level(timestep).map_err(|error| Error::setting(key, error))?;
            let first =
                before.replace(timestep).map(|before: usize| (before + timestep).div_ceil(2));
            let from_sigma =
                first.map_or(0.0, |t| shortest_between(levels[t - 1].sigma(), levels[t].sigma()));
            Ok(Row { from_sigma, value })
        };
        Self::of_rows(table.into_iter().map(row).collect::<Result<_>>()?, key)
    }

    /// The value that holds at `level`.
    pub fn at(&self, level: Level) -> &T {
        let reached = self.rows.iter().rfind(|row| row.from_sigma <= level.sigma());
        &reached.unwrap_or(&self.rows[0]).value
    }

    /// The same levels, with each value through `convert`.
    pub fn try_map<U>(self, convert: impl Fn(T) -> Result<U>) -> Result<ByLevel<U>> {
        let row = |Row { from_sigma, value }| Ok(Row { from_sigma, value: convert(value)? });
        Ok(ByLevel { rows: self.rows.into_iter().map(row).collect::<Result<_>>()? })
    }

    /// As a run records it.
    pub fn into_table(mut self) -> LevelTable<T> {
        // Where a schedule's noise stands still, the later row has always won.
        self.rows.reverse();
        self.rows.dedup_by_key(|row| row.from_sigma);
        self.rows.reverse();
        LevelTable::BySigma(self.rows)
    }

    fn of_rows(rows: Vec<Row<T>>, key: &str) -> Result<Self> {
        if rows.is_empty() {
            Err(Error::setting(key, "the table is empty"))
        } else {
            Ok(Self { rows })
        }
    }
}

/// The number of fewest digits that parts two neighbouring levels.
fn shortest_between(low: f64, high: f64) -> f64 {
    let high = high.min(4.0 * low).min(f64::MAX);
    let rounded =
        (0..17).filter_map(|digits| format!("{:.digits$e}", low.midpoint(high)).parse().ok());
    rounded.into_iter().find(|&sigma| low < sigma && sigma < high).unwrap_or(high)
}
