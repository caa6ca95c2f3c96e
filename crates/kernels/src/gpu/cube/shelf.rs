//! What stays on a GPU between jobs.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::card::lock;
use super::platform::Platform;
use super::work::{Buffer, Fallible, Work};

/// The owner of some buffers, such as a table. They are freed when it is dropped.
pub struct Uploads {
    id: u64,
    shelves: Mutex<Vec<&'static Shelf>>,
}

impl Default for Uploads {
    fn default() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { id: MADE.fetch_add(1, Ordering::Relaxed), shelves: Mutex::default() }
    }
}

impl fmt::Debug for Uploads {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Uploads({})", self.id)
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        lock(&self.shelves).iter().for_each(|shelf| shelf.keep_only(|owner| owner != self.id));
    }
}

/// An owner, the name of a layout, and the rows in that layout.
type Label = (u64, String, Range<usize>);

pub struct Shelf {
    kept: Mutex<HashMap<Label, Buffer>>,
    /// Hands the free memory back to the driver.
    release: Box<dyn Fn() + Send + Sync>,
}

impl Shelf {
    pub fn new(release: impl Fn() + Send + Sync + 'static) -> &'static Self {
        Box::leak(Box::new(Self { kept: Mutex::default(), release: Box::new(release) }))
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.kept).is_empty()
    }

    pub fn clear(&self) {
        self.keep_only(|_| false);
    }

    fn keep_only(&self, stays: impl Fn(u64) -> bool) {
        lock(&self.kept).retain(|(owner, ..), _| stays(*owner));
        if self.is_empty() {
            (self.release)();
        }
    }
}

impl<P: Platform> Work<'_, P> {
    /// These `rows` of an owner's `layout`. They stay if half of the budget has room. Otherwise `upload`
    /// sends them for each use, so that data of any size streams through.
    pub fn kept(
        &self,
        owner: &Uploads,
        layout: impl Into<String>,
        rows: Range<usize>,
        upload: impl FnOnce() -> Fallible<Buffer>,
    ) -> Fallible<Buffer> {
        let (shelf, label) = (self.card.shelf, (owner.id, layout.into(), rows));
        if let Some(buffer) = lock(&shelf.kept).get(&label) {
            return Ok(buffer.clone());
        }
        let buffer = upload()?;
        let mut shelves = lock(&owner.shelves);
        if !shelves.iter().any(|&known| std::ptr::eq(known, shelf)) {
            shelves.push(shelf);
        }
        let mut kept = lock(&shelf.kept);
        let bytes: u64 = kept.values().chain([&buffer]).map(|one| one.handle.size()).sum();
        if bytes as usize <= self.budget / 2 {
            kept.insert(label, buffer.clone());
        }
        Ok(buffer)
    }
}
