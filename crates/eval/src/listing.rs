use std::fmt;

/// Text in aligned columns: the first to the left, the others to the right.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Listing {
    /// A line above the table.
    pub title: String,
    /// The cells of each row.
    pub rows: Vec<Vec<String>>,
}

impl Listing {
    /// An empty table.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), rows: Vec::new() }
    }

    /// Adds a row.
    pub fn row(&mut self, label: &str, cells: impl IntoIterator<Item = String>) {
        self.rows.push([label.to_owned()].into_iter().chain(cells).collect());
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}", self.title)?;
        for row in &self.rows {
            for (column, cell) in row.iter().enumerate() {
                let cells = self.rows.iter().filter_map(|row| row.get(column));
                let width = cells.map(|cell| cell.chars().count()).max().unwrap_or(0);
                if column == 0 {
                    write!(formatter, "  {cell:<width$}")
                } else {
                    write!(formatter, "  {cell:>width$}")
                }?;
            }
            writeln!(formatter)?;
        }
        Ok(())
    }
}
