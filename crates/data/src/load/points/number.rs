//! Numbers as people and spreadsheets write them.

use crate::load::Decimal;

/// What stands where a number is missing or went wrong. It must be reported, and never taken for a heading.
const MISSING: [&str; 7] = ["na", "n/a", "null", "none", "?", "#n/a", "#nv"];

/// Whether `cell` is meant as a number, with any marks.
pub fn is_numeric(cell: &str) -> bool {
    let plain = cell.replace([',', '.'], "").replace('−', "-");
    plain.parse::<f64>().is_ok() || is_missing(cell)
}

pub fn is_missing(cell: &str) -> bool {
    // A spreadsheet's errors are such as `#DIV/0!` and `#NAME?`, in capitals.
    let is_error =
        cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(char::is_lowercase);
    is_error || MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// The value of `cell`. The mark that is not `decimal` may group thousands, if it is sure which is which.
pub fn parse(cell: &str, decimal: Decimal, is_sure: bool) -> Option<f64> {
    if decimal == Decimal::Point
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    let (mark, grouping) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let whole = cell.split(mark).next().unwrap_or_default();
    let groups = cell.matches(grouping).count();
    if groups > 0
        && !(is_sure
            && whole.split(grouping).skip(1).filter(|group| group.len() == 3).count() == groups)
    {
        return None;
    }
    cell.replace(grouping, "").replace(mark, ".").replace('−', "-").parse().ok()
}

/// Whether `cell` could be a whole number whose thousands are grouped by a comma, as `1,234` could.
pub fn could_be_grouped(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+']).split_once(',').is_some_and(|(high, low)| {
        high.len() <= 3
            && !high.starts_with('0')
            && low.len() == 3
            && is_digits(high)
            && is_digits(low)
    })
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
