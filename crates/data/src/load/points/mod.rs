//! Points in CSV or text. Whatever has two readings is refused, with the key that settles it.

mod head;
mod number;
mod rows;
mod table;

use std::path::Path;

use self::rows::{Row, Rows};
use self::table::{FirstColumn, Role, Table};
use super::arrays::{Array, Element};
use super::source::Source;
use super::{Class, DatasetSpec, Decimal, Labels};
use crate::{AtPath, Error, Shared};

const MOST_BYTES: usize = 4 << 30;

pub fn open(path: &Path, spec: &DatasetSpec) -> Result<(Vec<Array>, Option<Labels>), Error> {
    let (rows, table) = table_in(path, spec)?;
    let Points { values, width, labels } = read(&rows, &table, spec).at(path)?;
    // Text has no types, so whole numbers that make images are taken for bytes.
    let is_byte = |&value: &f32| f32::from(value as u8) == value;
    let array =
        if spec.shape.as_ref().is_some_and(|shape| shape.len() > 1) && values.iter().all(is_byte) {
            let bytes = Shared::new(Vec::from_iter(values.iter().map(|&value| value as u8)));
            Array::packed(path, (bytes, 0), Element::BYTE, &[values.len() / width, width])
        } else {
            Array::of_points(&values, width, path)
        };
    Ok((vec![array?], (!labels.is_empty()).then(|| Labels::of_texts(&labels))))
}

/// The coordinates of `training` by name, if both it and `other` are text with a header, and share a name.
pub fn columns_by_name(training: &DatasetSpec, other: &DatasetSpec) -> Option<Vec<Class>> {
    let names = |spec: &DatasetSpec| {
        let Source::Text(path) = Source::at(spec.path.as_ref()?, spec).ok()? else { return None };
        table_in(&path, spec).ok()?.1.coordinate_names
    };
    let own = names(training)?;
    let theirs = names(&DatasetSpec { columns: None, label_key: None, ..other.clone() })?;
    let is_shared = |name: &String| theirs.iter().any(|theirs| theirs.eq_ignore_ascii_case(name));
    own.iter().any(is_shared).then(|| own.into_iter().map(Class::Name).collect())
}

fn table_in(path: &Path, spec: &DatasetSpec) -> Result<(Rows, Table), Error> {
    let bytes = Shared::map(path)?;
    if bytes.len() > MOST_BYTES {
        return Err(Error::file(
            path,
            "it is no known kind of dataset, and text is at most 4 GB: save points as .npy",
        ));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        let cause =
            "it is no .npy, .npz, IDX, CIFAR, Parquet, zip or text file, or it is cut short";
        return Err(Error::file(path, cause));
    }
    if ["<!doctype html", "<html"].iter().any(|tag| {
        text.trim_start().get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag))
    }) {
        return Err(Error::file(path, "it is a web page, not a dataset"));
    }
    let rows = Rows::new(&text, spec.decimal);
    let table = Table::of(&rows, spec, path)?;
    Ok((rows, table))
}

struct Points {
    values: Vec<f32>,
    width: usize,
    labels: Vec<String>,
}

/// What only all the rows together can show.
#[derive(Default)]
struct Survey {
    rows: usize,
    /// Those without a fraction.
    whole_rows: usize,
    /// The largest size of a number in the few rows after the first.
    next_largest: f64,
    commas: usize,
    /// Those that could group thousands.
    grouping_commas: usize,
    first_has_fractions: bool,
    has_fractions: bool,
    /// The later mark in a number that has both.
    decimal: Option<Decimal>,
    /// The first coordinate minus the row's number, while that stays the same.
    counts_from: Option<usize>,
}

fn each_point(
    rows: &Rows,
    table: &Table,
    mut visit: impl FnMut(&Row) -> Result<(), String>,
) -> Result<(), String> {
    rows.for_each(|row| {
        let (found, expected) = (row.cells.len(), table.roles.len());
        if row.line >= table.head.start {
            if row.cells.iter().skip(expected).any(|cell| !cell.is_empty()) || found < expected {
                return Err(format!(
                    "line {} has {found} columns, but the last row has {expected}",
                    row.line
                ));
            }
            visit(&row)?;
        }
        Ok(true)
    })
}

fn survey(rows: &Rows, table: &Table) -> Result<Survey, String> {
    let mut survey = Survey::default();
    each_point(rows, table, |row| {
        let mut all_are_whole = true;
        for (cell, role) in row.cells.iter().zip(&table.roles) {
            let Role::Coordinate(place) = *role else { continue };
            let is_whole = !cell.contains(['.', ',', 'e', 'E']);
            if let Some(comma) = cell.bytes().rposition(|byte| byte == b',') {
                survey.commas += 1;
                survey.grouping_commas += usize::from(number::could_be_grouped(cell));
                let later = |point| if point > comma { Decimal::Point } else { Decimal::Comma };
                survey.decimal = cell.rfind('.').map(later).or(survey.decimal);
            }
            all_are_whole &= is_whole;
            if (1..20).contains(&survey.rows) {
                let size = cell.replace(',', ".").parse().map_or(0.0, f64::abs);
                survey.next_largest = survey.next_largest.max(size);
            }
            if place == 0 {
                survey.first_has_fractions |= !is_whole;
                let from = cell
                    .parse::<usize>()
                    .ok()
                    .and_then(|count| count.checked_sub(survey.rows))
                    .filter(|&from| from <= 1);
                survey.counts_from =
                    from.filter(|_| survey.rows == 0 || from == survey.counts_from);
            }
        }
        survey.rows += 1;
        survey.whole_rows += usize::from(all_are_whole);
        survey.has_fractions |= !all_are_whole;
        Ok(())
    })?;
    Ok(survey)
}

fn read(rows: &Rows, table: &Table, spec: &DatasetSpec) -> Result<Points, String> {
    let survey = survey(rows, table)?;
    let known = spec.decimal.or(survey.decimal);
    // Where semicolons separate, commas are decimal.
    if known.is_none()
        && rows.separator != b';'
        && survey.commas > 0
        && survey.grouping_commas == survey.commas
    {
        return Err("its commas could be decimal, or could group thousands: set dataset.decimal to comma or point".into());
    }
    let is_unlike_the_rest = |steps: &Vec<f64>| {
        let is_alone_whole = survey.whole_rows == 1 && steps.iter().all(|step| step.fract() == 0.0);
        survey.rows > 1 && (is_alone_whole || steps[0] > 4.0 * survey.next_largest)
    };
    if table.head.starts_by_counting && survey.has_fractions
        || table.head.steps.as_ref().is_some_and(is_unlike_the_rest)
    {
        return Err(format!(
            "line {} could be a point, or the names of the columns: set dataset.header",
            table.head.start
        ));
    }
    let counts = |least| survey.counts_from.is_some() && survey.rows >= least;
    let (skipped, is_unclear) = match table.first_column {
        Some(FirstColumn::LeftOutOfHeader) if counts(2) => (1, false),
        Some(FirstColumn::LeftOutOfHeader) => (0, !survey.first_has_fractions),
        Some(FirstColumn::Unnamed) => (0, counts(3)),
        Some(FirstColumn::Named) => (0, counts(10)),
        None => (0, false),
    };
    if is_unclear && survey.has_fractions {
        return Err("its first column could be a coordinate, or could name the rows: set dataset.columns, from 0".into());
    }

    let decimal = known.unwrap_or(if survey.commas > 0 { Decimal::Comma } else { Decimal::Point });
    let width =
        table.roles.iter().filter(|role| matches!(role, Role::Coordinate(_))).count() - skipped;
    let mut points =
        Points { values: Vec::with_capacity(survey.rows * width), width, labels: Vec::new() };
    each_point(rows, table, |row| {
        let start = points.values.len();
        points.values.resize(start + width, 0.0);
        for (column, (&cell, &role)) in row.cells.iter().zip(&table.roles).enumerate() {
            let refuse = |cause: &str| {
                Err(format!("line {}, column {}: `{cell:.40}` {cause}", row.line, column + 1))
            };
            match role {
                Role::Label => points.labels.push(cell.into()),
                Role::Blank if !cell.is_empty() => {
                    return refuse("is in a column that the last row leaves empty");
                }
                Role::Coordinate(place) if place >= skipped => {
                    match number::parse(cell, decimal, known.is_some()) {
                        Some(value) if (value as f32).is_finite() => {
                            points.values[start + place - skipped] = value as f32
                        }
                        Some(_) => return refuse("is not finite"),
                        None if cell.is_empty() || number::is_missing(cell) => {
                            return refuse("is a missing value");
                        }
                        None if number::is_numeric(cell) => {
                            return refuse(
                                "is unclear among points and commas: set dataset.decimal to comma or point",
                            );
                        }
                        None => {
                            return refuse(
                                "is not a number: mend it, or set dataset.columns or dataset.label_key",
                            );
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    })?;
    Ok(points)
}
