//! Carries notes and progress from a job to `_progress.py`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tweedie::data::{Progress, Task};
use tweedie::kernels::Cancellation;

use crate::crew::{self, ask_python, locked};

const MODULE: &str = "tweedie_diffusion._progress";
/// Quicker work shows nothing.
const REFRESH: Duration = Duration::from_millis(300);

/// Reports to the caller of the job that it is used in.
pub struct ToCaller;

impl Progress for ToCaller {
    fn note(&self, text: &str) {
        let text = text.to_owned();
        // The caller raises any exception itself.
        let _ = ask_python(move |py| py.import(MODULE)?.call_method1("note", (text,)).map(drop));
    }

    fn start(&self, label: &str, total: u64) -> Box<dyn Task> {
        Cancellation::checkpoint();
        let count = Arc::new(Count { label: label.into(), total, done: AtomicU64::new(0) });
        let board = crew::board();
        let mut counts = locked(&board.0);
        counts.retain(|count| count.strong_count() > 0);
        counts.push(Arc::downgrade(&count));
        Box::new(Counter(count))
    }
}

/// A job's tasks, the latest last.
#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Vec<Weak<Count>>>>);

struct Count {
    label: String,
    total: u64,
    done: AtomicU64,
}

struct Counter(Arc<Count>);

impl Task for Counter {
    fn advance(&self, units: u64) {
        Cancellation::checkpoint();
        self.0.done.fetch_add(units, Ordering::Relaxed);
    }
}

/// One line of progress, which is cleared when this is dropped.
pub struct Display<'py> {
    py: Python<'py>,
    refreshed: Instant,
    is_showing: bool,
}

impl<'py> Display<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self { py, refreshed: Instant::now(), is_showing: false }
    }

    pub fn show(&mut self, board: &Board) -> PyResult<()> {
        if self.refreshed.elapsed() < REFRESH {
            return Ok(());
        }
        self.refreshed = Instant::now();
        let Some(count) = locked(&board.0).iter().rev().find_map(Weak::upgrade) else {
            return Ok(());
        };
        self.is_showing = true;
        let figures = (&count.label, count.done.load(Ordering::Relaxed), count.total);
        self.py.import(MODULE)?.call_method1("show", figures).map(drop)
    }
}

impl Drop for Display<'_> {
    fn drop(&mut self) {
        if self.is_showing {
            let _ = self.py.import(MODULE).and_then(|module| module.call_method0("clear"));
        }
    }
}
