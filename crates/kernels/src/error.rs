/// The largest value in a table or a query. Products of larger ones could overflow `f32`.
pub const MAX_MAGNITUDE: f32 = 1e12;

/// Input that the kernels cannot work on.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{values} values do not make from 1 to 2^32 whole rows of {width}")]
    Shape { values: usize, width: usize },
    #[error("each input row must have {expected} values, not {found}")]
    Width { expected: usize, found: usize },
    #[error("{what} row {row} holds a value that is NaN, infinite or beyond {MAX_MAGNITUDE:e}")]
    Value { what: &'static str, row: usize },
    #[error("{name} cannot be {value}")]
    Parameter { name: &'static str, value: f64 },
    #[error("expected {expected} {what}, not {found}")]
    Count { what: &'static str, expected: usize, found: usize },
    #[error("no mask covers column {column}")]
    Uncovered { column: usize },
    #[error("candidates must be some of the table's {rows} rows")]
    Candidates { rows: usize },
    #[error("{0}")]
    Device(String),
    #[error("TWEEDIE_ISA is `{asked}`, but this machine has {available}")]
    Isa { asked: String, available: String },
}

impl Error {
    pub(crate) fn check_count(
        what: &'static str,
        expected: usize,
        found: usize,
    ) -> Result<(), Self> {
        if found == expected { Ok(()) } else { Err(Self::Count { what, expected, found }) }
    }
}
