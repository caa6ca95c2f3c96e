//! Splits text into rows of cells, without its comments and empty rows.

use super::number::{is_digits, is_missing, is_numeric};
use crate::load::Decimal;

pub struct Rows {
    /// The lines that hold something.
    text: String,
    /// Where each of them was in the file, from 1.
    lines: Vec<usize>,
    pub separator: u8,
    /// The last comment above all of them, without its mark.
    comment: Option<String>,
}

pub struct Row<'a> {
    pub line: usize,
    pub cells: Vec<&'a str>,
}

impl Rows {
    pub fn new(text: &str, decimal: Option<Decimal>) -> Self {
        let (mut kept, mut lines) = (String::with_capacity(text.len() + 1), Vec::new());
        let mut comment = None;
        for (whole, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
            let line = without_comment(whole);
            if line.is_empty() && !whole.is_empty() && lines.is_empty() {
                comment = Some(whole.trim_start_matches(['#', '%', '/', ' ']).to_owned());
            }
            // Two quotes alone are how pandas writes a missing value in a single column.
            if line == "\"\""
                || line.contains(|letter: char| {
                    !letter.is_whitespace() && !",;\"\u{1a}".contains(letter)
                })
            {
                kept.extend([line, "\n"]);
                lines.push(number);
            }
        }
        let separator = separator(&kept, decimal);
        if separator == b' ' {
            kept = kept.replace('\t', " ");
        }
        Self { text: kept, lines, separator, comment }
    }

    /// Visits rows for as long as `visit` returns true.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(Row) -> Result<bool, String>,
    ) -> Result<(), String> {
        let mut builder = csv::ReaderBuilder::new();
        let mut reader = builder
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator)
            .from_reader(self.text.as_bytes());
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record).map_err(|error| error.to_string())? {
            let line =
                record.position().and_then(|position| self.lines.get(position.line() as usize - 1));
            let cells = record
                .iter()
                .map(str::trim)
                .filter(|cell| self.separator != b' ' || !cell.is_empty());
            if !visit(Row { line: line.copied().unwrap_or_default(), cells: cells.collect() })? {
                break;
            }
        }
        Ok(())
    }

    /// The last row's line and cells.
    pub fn last(&self) -> Result<(usize, Vec<String>), String> {
        let cells = self.cells_of(self.text.lines().next_back().unwrap_or_default())?;
        Ok((self.lines.last().copied().unwrap_or_default(), cells))
    }

    /// Whether `line` quotes its numbers, as programs do that quote names and leave numbers bare.
    pub fn is_quoted_unlike_the_last(&self, line: usize) -> bool {
        let own =
            self.lines.binary_search(&line).ok().and_then(|index| self.text.lines().nth(index));
        let (own, last) =
            (own.unwrap_or_default(), self.text.lines().next_back().unwrap_or_default());
        let mut quoted = own.split('"').skip(1).step_by(2);
        let separator = char::from(self.separator);
        // A number with a comma in it is quoted too.
        own.matches('"').count() > last.matches('"').count()
            && quoted.all(|cell| !cell.contains([separator, ',']))
    }

    pub fn comment_above(&self) -> Option<Vec<String>> {
        self.cells_of(self.comment.as_ref()?).ok()
    }

    fn cells_of(&self, line: &str) -> Result<Vec<String>, String> {
        let (alone, mut cells) = (
            Self { text: line.into(), lines: Vec::new(), separator: self.separator, comment: None },
            Vec::new(),
        );
        alone.for_each(|row| {
            cells = row.cells.into_iter().map(String::from).collect();
            Ok(false)
        })?;
        Ok(cells)
    }
}

/// Without the empty cells that a last separator makes.
pub fn trimmed<T: AsRef<str>>(cells: &[T]) -> &[T] {
    &cells[..cells.iter().rposition(|cell| !cell.as_ref().is_empty()).map_or(0, |last| last + 1)]
}

fn without_comment(line: &str) -> &str {
    let is_comment = |text: &str| {
        // A spreadsheet's errors start as comments do, and so does a cell that was too narrow.
        let (word, rest) =
            text.split_at(text.find([',', ';', '\t', ' ', '"']).unwrap_or(text.len()));
        let is_overflow =
            word.starts_with("###") && !rest.starts_with(' ') && rest.contains(char::is_numeric);
        ["#", "//", "%"].iter().any(|start| text.starts_with(start))
            && !is_missing(word)
            && !is_overflow
    };
    if is_comment(line.trim_start_matches([' ', '\t', '"'])) {
        return "";
    }
    let after_data = |&(at, _): &(usize, _)| {
        let before = line[..at].trim_end();
        line[..at].ends_with([' ', '\t'])
            && before.ends_with(|letter: char| letter.is_ascii_digit())
            && is_comment(&line[at..])
    };
    line.match_indices('#').next().filter(after_data).map_or(line, |(at, _)| line[..at].trim_end())
}

/// Goes by the last line, since a title or a header may be written in any way.
fn separator(text: &str, decimal: Option<Decimal>) -> u8 {
    let last = text.lines().next_back().unwrap_or_default().trim();
    let unquoted = Vec::from_iter(last.split('"').step_by(2)).join("0");
    let words = Vec::from_iter(unquoted.split_ascii_whitespace());
    let is_number =
        |word: &&str| is_numeric(word) && !word.starts_with(',') && !word.ends_with(',');
    if unquoted.contains(';') {
        b';'
    } else if words.len() > 1 && words.iter().all(is_number) && !unquoted.contains('\t') {
        b' '
    } else if unquoted.contains('\t') && !unquoted.contains(",\t") {
        // Several tabs may line columns up, if no row has an empty cell.
        let is_aligned = unquoted.contains("\t\t")
            && !unquoted.contains(' ')
            && text.lines().any(|line| line.split('\t').count() != last.split('\t').count());
        if is_aligned { b' ' } else { b'\t' }
    } else if unquoted.contains(',') && !is_one_column(text, decimal) {
        b','
    } else if words.len() > 1 {
        b' '
    } else {
        // One column, whose heading may have spaces or commas in it.
        b'\0'
    }
}

/// Whether lines such as `1,5` are one number each. They are two, unless something says otherwise.
fn is_one_column(text: &str, decimal: Option<Decimal>) -> bool {
    let mut lines = text.lines().map(str::trim).peekable();
    let mut heading = None;
    while let Some(line) = lines.next_if(|line| !is_numeric(line)) {
        heading = Some(line);
    }
    let mut is_telling = decimal == Some(Decimal::Comma);
    for line in lines {
        let (whole, fraction) = line.split_once(',').unwrap_or((line, "0"));
        if !is_digits(whole.strip_prefix(['-', '−']).unwrap_or(whole))
            || !fraction.split(['e', 'E']).next().is_some_and(is_digits)
        {
            return false;
        }
        is_telling |= whole == "-0" || fraction.len() > 1 && fraction.starts_with('0');
    }
    // A heading of one word names one column. More words may be a title.
    decimal != Some(Decimal::Point)
        && (is_telling || heading.is_some_and(|heading| !heading.contains([',', ' '])))
}
