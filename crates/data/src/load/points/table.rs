//! Which columns are the coordinates, and which the labels.

use std::collections::HashSet;
use std::path::Path;

use super::head::Head;
use super::number::{is_numeric, parse};
use super::rows::{Rows, trimmed};
use crate::load::names::{label_column, position};
use crate::load::{Class, DatasetSpec, Decimal};
use crate::{AtPath, Error};

pub struct Table {
    pub head: Head,
    /// What each column is for.
    pub roles: Vec<Role>,
    /// In the order of a point's coordinates, if the header names each differently.
    pub coordinate_names: Option<Vec<String>>,
    /// `None` unless the first coordinate might instead be the rows' index.
    pub first_column: Option<FirstColumn>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FirstColumn {
    Named,
    Unnamed,
    /// The header is one name short, as R writes it above the names of its rows.
    LeftOutOfHeader,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// With its position in a point.
    Coordinate(usize),
    Label,
    /// A margin, which is empty in the last row and so must be in all.
    Blank,
    Ignored,
}

impl Table {
    pub fn of(rows: &Rows, spec: &DatasetSpec, path: &Path) -> Result<Self, Error> {
        let (line, whole) = rows.last().at(path)?;
        let mut last = trimmed(&whole).to_vec();
        if !last.iter().any(|cell| is_numeric(cell)) {
            let cause =
                "it is no known kind of dataset: as text, it does not end in a row of numbers";
            return Err(Error::file(path, cause));
        }
        let head = Head::of(rows, &last, spec).at(path)?;
        // Columns with names are there, even if the last row leaves them empty.
        last.resize(head.names.len().clamp(last.len(), whole.len()), String::new());
        let (names, first_column) = match head.names.len() {
            count if count == last.len() => (head.names.clone(), FirstColumn::Named),
            count @ 1.. if count + 1 == last.len() => {
                ([&[String::new()], &head.names[..]].concat(), FirstColumn::LeftOutOfHeader)
            }
            _ => (Vec::new(), FirstColumn::Unnamed),
        };

        // A name alone does not make a column of measurements into labels or an index.
        let has_fraction = |at: usize| {
            [Decimal::Point, Decimal::Comma].iter().any(|&mark| {
                parse(&last[at], mark, false).is_some_and(|value| value.fract() != 0.0)
            })
        };
        let label = label_column(&names, spec.label_key.as_deref(), path)?;
        let label = label.filter(|&at| spec.label_key.is_some() || !has_fraction(at));
        let margin = last.iter().position(|cell| !cell.is_empty()).unwrap_or_default();
        let is_index = |at: usize| match names.get(at).map(|name| name.to_lowercase()).as_deref() {
            Some("" | "#" | "index" | "id") => {
                at == margin && first_column == FirstColumn::Named && !has_fraction(at)
            }
            name => name.is_some_and(|name| name.starts_with("unnamed: ")),
        };
        let is_blank = |at: usize| at < margin && names.get(at).is_none_or(String::is_empty);
        let find = |column: &Class| match column {
            &Class::Number(at) if (at as usize) < last.len() => Ok(at as usize),
            Class::Number(at) => Err(Error::file(
                path,
                format!("dataset.columns has {at}, but line {line} has {} columns", last.len()),
            )),
            Class::Name(name) => position(&names, name, "columns", path),
        };
        let chosen: Vec<usize> = match &spec.columns {
            Some(columns) => columns.iter().map(find).collect::<Result<_, _>>()?,
            None => (0..last.len())
                .filter(|&at| !is_blank(at) && Some(at) != label && !is_index(at))
                .collect(),
        };

        let unchosen =
            |at| if is_blank(at) && spec.columns.is_none() { Role::Blank } else { Role::Ignored };
        let mut roles = Vec::from_iter(
            (0..last.len()).map(|at| if Some(at) == label { Role::Label } else { unchosen(at) }),
        );
        for (place, &column) in chosen.iter().enumerate() {
            if let Role::Coordinate(_) =
                std::mem::replace(&mut roles[column], Role::Coordinate(place))
            {
                return Err(Error::file(path, "dataset.columns has a column twice"));
            }
        }
        if chosen.is_empty() {
            return Err(Error::file(path, "it has no column of coordinates: set dataset.columns"));
        }
        let is_open = spec.columns.is_none() && chosen.len() > 1 && chosen[0] == margin;
        let own = chosen.iter().filter_map(|&at| names.get(at).filter(|name| !name.is_empty()));
        let own = Vec::from_iter(own.cloned());
        let expected =
            chosen.len() - usize::from(is_open && first_column == FirstColumn::LeftOutOfHeader);
        let coordinate_names = (HashSet::<_>::from_iter(&own).len() == expected).then_some(own);
        Ok(Self { head, roles, coordinate_names, first_column: is_open.then_some(first_column) })
    }
}
