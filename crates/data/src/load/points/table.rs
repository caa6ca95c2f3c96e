//! Finds where the points start, and which columns are their coordinates.

use std::path::Path;

use super::number::is_numeric;
use super::rows::{Row, Rows};
use crate::load::names::{label_column, position};
use crate::load::{Class, DatasetSpec};
use crate::{AtPath, Error};

/// The most lines of title and header.
const MOST_ABOVE: usize = 1000;

pub struct Table {
    /// The line of the first point.
    pub start: usize,
    /// What each column is for.
    pub roles: Vec<Role>,
    /// Whether a first column that only counts the rows has no name to say what it is.
    pub first_is_unnamed: bool,
    /// Whether the header has no name for the first column at all, as R writes it.
    pub header_is_short: bool,
    /// Whether the first point is 0, 1, 2 and so on, which is also how pandas names columns.
    pub starts_by_counting: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// With its position in a point.
    Coordinate(usize),
    Label,
    /// Empty in the last row, and so it must be in all.
    Blank,
    Ignored,
}

impl Table {
    pub fn of(rows: &Rows, spec: &DatasetSpec, path: &Path) -> Result<Self, Error> {
        let (mut last, mut last_line) = (Vec::new(), 0);
        let keep = |row: Row| {
            (last, last_line) = (owned(&row), row.line);
            Ok(true)
        };
        rows.last().for_each(keep).at(path)?;
        if !last.iter().any(|cell| is_numeric(cell)) {
            let cause =
                "it is no known kind of dataset: as text, it does not end in a row of numbers";
            return Err(Error::file(path, cause));
        }
        let (above, start, first) = split(rows, &last, spec.header).at(path)?;
        let mut names =
            above.last().filter(|_| spec.header != Some(false)).cloned().unwrap_or_default();
        let header_is_short = names.len() + 1 == last.len() && !names.is_empty();
        if header_is_short {
            names.insert(0, String::new());
        }
        // Rows and their header may differ in a last separator.
        if !header_is_short
            && last.len() < names.len()
            && names[last.len()..].iter().all(String::is_empty)
        {
            names.truncate(last.len());
        }
        if names.len() != last.len() {
            names.clear();
        }

        let label = label_column(&names, spec.label_key.as_deref(), path)?;
        let first_used = last.iter().position(|cell| !cell.is_empty()).unwrap_or_default();
        let has_names = names.iter().any(|name| !name.is_empty()) && !header_is_short;
        let is_index =
            |column: usize| match names.get(column).map(|name| name.to_lowercase()).as_deref() {
                Some("") => column == first_used && has_names,
                Some("index" | "id") => column == first_used,
                name => name.is_some_and(|name| name.starts_with("unnamed: ")),
            };
        let chosen: Vec<usize> = match &spec.columns {
            Some(columns) => {
                let find = |column: &Class| match column {
                    &Class::Number(at) if (at as usize) < last.len() => Ok(at as usize),
                    Class::Number(at) => Err(Error::file(
                        path,
                        format!(
                            "dataset.columns has {at}, but line {last_line} has {} columns",
                            last.len()
                        ),
                    )),
                    Class::Name(name) => position(&names, name, "columns", path),
                };
                columns.iter().map(find).collect::<Result<_, _>>()?
            }
            None => (0..last.len())
                .filter(|&at| !last[at].is_empty() && Some(at) != label && !is_index(at))
                .collect(),
        };
        let mut roles = Vec::from_iter(last.iter().enumerate().map(|(column, cell)| match () {
            () if Some(column) == label => Role::Label,
            () if cell.is_empty() && spec.columns.is_none() && !is_index(column) => Role::Blank,
            () => Role::Ignored,
        }));
        for (place, &column) in chosen.iter().enumerate() {
            if matches!(
                std::mem::replace(&mut roles[column], Role::Coordinate(place)),
                Role::Coordinate(_)
            ) {
                return Err(Error::file(path, "dataset.columns has a column twice"));
            }
        }
        if chosen.is_empty() {
            return Err(Error::file(path, "it has no column of coordinates: set dataset.columns"));
        }
        let guessing = spec.columns.is_none() && chosen.len() > 1;
        Ok(Self {
            start,
            roles,
            first_is_unnamed: guessing && (names.is_empty() || header_is_short),
            header_is_short,
            starts_by_counting: spec.header.is_none() && names.is_empty() && counts_from(0, &first),
        })
    }
}

fn owned(row: &Row) -> Vec<String> {
    row.cells.iter().map(|&cell| cell.into()).collect()
}

fn counts_from(first: usize, cells: &[impl AsRef<str>]) -> bool {
    !cells.is_empty()
        && cells.iter().zip(first..).all(|(cell, count)| cell.as_ref() == count.to_string())
}

/// The rows above the points, and the line and cells of the first point, which is the first row like the `last`.
fn split(
    rows: &Rows,
    last: &[String],
    header: Option<bool>,
) -> Result<(Vec<Vec<String>>, usize, Vec<String>), String> {
    let numeric = Vec::from_iter(last.iter().map(|cell| is_numeric(cell)));
    let (mut above, mut suspect, mut first) = (Vec::<Vec<String>>::new(), None, None);
    rows.for_each(|row| {
        let numbers = Vec::from_iter(row.cells.iter().filter(|cell| is_numeric(cell)));
        // pandas numbers the columns that have no names.
        let is_numbering = numbers.len() < row.cells.len()
            && !is_numeric(row.cells[0])
            && counts_from(0, &numbers);
        let is_like = row.cells.len() == last.len()
            && row.cells.iter().zip(&numeric).all(|(cell, &numeric)| !numeric || is_numeric(cell));
        let is_header = header == Some(true)
            && above.last().is_none_or(|previous| previous.len() != last.len());
        if is_like && !is_header && !(is_numbering && row.cells[0].is_empty()) {
            first = Some((row.line, owned(&row)));
            return Ok(false);
        }
        // A point with a slip in it must not pass for a title.
        let filled = row.cells.iter().filter(|cell| !cell.is_empty()).count();
        let is_title = filled != last.iter().filter(|cell| !cell.is_empty()).count()
            && 2 * numbers.len() < filled;
        if numbers.is_empty() || is_numbering || is_header && is_like {
            suspect = suspect
                .filter(|&(_, is_all_numbers)| is_all_numbers || row.cells.len() != last.len());
        } else if !is_title {
            suspect = suspect.or(Some((row.line, numbers.len() == filled)));
        }
        above.push(owned(&row));
        Ok(above.len() <= MOST_ABOVE)
    })?;
    match (suspect, first) {
        (Some((line, _)), _) => Err(format!(
            "line {line} has numbers, but is unlike the last row, which has {} columns: mend it, or start it with # if it is a title",
            last.len()
        )),
        (_, Some((line, cells))) => Ok((above, line, cells)),
        _ => Err(format!("none of its first {MOST_ABOVE} rows is a point like the last one")),
    }
}
