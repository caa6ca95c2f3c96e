//! What stands above the points: titles, and perhaps a header.

use super::number::{is_missing, is_numeric};
use super::rows::{Rows, trimmed};
use crate::load::DatasetSpec;
use crate::load::names::is_label;

/// The most lines of title and header.
const MOST_ABOVE: usize = 1000;

pub struct Head {
    /// The row that is most like a header, or none. It may be a title, if its length is wrong.
    pub names: Vec<String>,
    /// The line of the first point.
    pub start: usize,
    /// Whether the first point is 0, 1, 2 and so on, which is also how pandas names columns.
    pub starts_by_counting: bool,
    /// The first point, if it is like a row of years or wavelengths, which may be names too.
    pub steps: Option<Vec<f64>>,
}

impl Head {
    /// The first point is the first row that is like the `last`.
    pub fn of(rows: &Rows, last: &[String], spec: &DatasetSpec) -> Result<Self, String> {
        let (header, may_doubt) = (spec.header, spec.header.is_none() && !spec.literal);
        let numeric = Vec::from_iter(last.iter().map(|cell| is_numeric(cell) && !is_missing(cell)));
        let width = last.iter().filter(|cell| !cell.is_empty()).count();
        // NumPy writes a header as a comment.
        let mut above =
            Vec::from_iter(rows.comment_above().filter(|names| names.len() == last.len()));
        let (mut suspect, mut first) = (None, None);
        rows.for_each(|row| {
            let cells = trimmed(&row.cells);
            let numbers = Vec::from_iter(cells.iter().filter(|cell| is_numeric(cell)));
            let counts = !numbers.is_empty()
                && numbers.iter().zip(0..).all(|(cell, count)| **cell == count.to_string());
            let is_numbering =
                counts && (cells[0].is_empty() || cells.iter().any(|cell| is_label(cell)));
            let is_like = cells.len() == last.len()
                && cells.iter().zip(&numeric).all(|(cell, &numeric)| !numeric || is_numeric(cell));
            let is_header = is_numbering
                || is_like
                    && (header == Some(true)
                        || may_doubt && rows.is_quoted_unlike_the_last(row.line))
                    && above.last().is_none_or(|previous| previous.len() != last.len());
            if is_like && !is_header {
                first = Some((
                    row.line,
                    counts && header.is_none(),
                    as_steps(cells).filter(|_| may_doubt),
                ));
                return Ok(false);
            }
            // A point with a slip in it must not pass for a title.
            let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
            let all_start_as_numbers = cells
                .iter()
                .all(|cell| cell.trim_start_matches(['-', '.']).starts_with(char::is_numeric));
            let is_suspect = if filled == width {
                !numbers.is_empty() || all_start_as_numbers
            } else {
                2 * numbers.len() >= filled
            };
            if is_suspect && !is_header {
                suspect.get_or_insert((row.line, cells.join(" | "), numbers.len() == filled));
            } else if cells.len() == last.len() {
                // Above a header, only a row of nothing but numbers is no title.
                suspect.take_if(|(.., is_all_numbers)| !*is_all_numbers);
            }
            above.push(cells.iter().map(|&cell| cell.to_owned()).collect());
            Ok(above.len() <= MOST_ABOVE)
        })?;
        if let Some((line, text, _)) = suspect {
            return Err(format!(
                "line {line} (`{text:.60}`) is no point like the last, of {} columns: mend it, or start it with # if it is a title",
                last.len()
            ));
        }
        let (start, counts, steps) = first
            .ok_or(format!("none of its first {MOST_ABOVE} rows is a point like the last one"))?;
        // A row of units, or pandas' name for its index, may come between the header and the points.
        let has_roles = |row: &&Vec<String>| {
            row.len() == last.len() && (row[0].is_empty() || row.iter().any(|name| is_label(name)))
        };
        let names =
            above.iter().rfind(has_roles).or(above.last()).filter(|_| header != Some(false));
        let names = names.cloned().unwrap_or_default();
        let has_no_names = names.len() != last.len();
        Ok(Self {
            start,
            starts_by_counting: counts && has_no_names,
            steps: steps.filter(|_| has_no_names),
            names,
        })
    }
}

/// The numbers in `cells`, if they are rising years, or three or more that rise evenly.
fn as_steps(cells: &[&str]) -> Option<Vec<f64>> {
    let numbers: Vec<f64> = cells.iter().map(|cell| cell.parse().ok()).collect::<Option<_>>()?;
    let steps = Vec::from_iter(numbers.array_windows().map(|[low, high]| high - low));
    let are_years =
        numbers.iter().all(|year| (1900.0..=2100.0).contains(year) && year.fract() == 0.0);
    let are_even = steps.len() > 1 && steps.iter().all(|step| (step / steps[0] - 1.0).abs() < 1e-6);
    let rise = !steps.is_empty() && steps.iter().all(|&step| step > 0.0);
    (rise && (are_years || are_even)).then_some(numbers)
}
