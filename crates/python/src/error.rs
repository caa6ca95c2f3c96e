//! Tweedie's errors as Python's exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use tweedie::{Error, data};

/// Nearly every error is about a value that the caller gave, and names it.
pub fn exception(error: Error) -> PyErr {
    match error {
        Error::NotBuiltIn { .. } => {
            PyRuntimeError::new_err(format!("{error}: run `cargo xtask python`"))
        }
        Error::Data(data::Error::Download { .. } | data::Error::Refused { .. }) => {
            PyOSError::new_err(error.to_string())
        }
        _ => PyValueError::new_err(error.to_string()),
    }
}
