//! Refuses work that would run out of memory, since that ends a program without a word.

use sysinfo::System;

use crate::{Error, Result};

/// Refuses work on `what` that needs more `bytes` than this program can have, and advises less data.
pub fn check_memory(bytes: f64, what: &str) -> Result<()> {
    check_memory_for("dataset", bytes, what, "lower dataset.resolution or dataset.subset_size")
}

/// The same, for work whose size the config's `key` decides.
pub fn check_memory_for(key: &str, bytes: f64, what: &str, advice: &str) -> Result<()> {
    let mut system = System::new();
    system.refresh_memory();
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    let free = system.available_memory().min(limit) as f64;
    let shortage = if free > 0.0 && bytes > free {
        format!("{:.1} are free", free / 1e9)
    } else if !can_reserve(bytes as usize) {
        "this program's limit is lower".into()
    } else {
        return Ok(());
    };
    let cause = format!("{what} needs {:.1} GB of memory, and {shortage}: {advice}", bytes / 1e9);
    Err(Error::setting(key, cause))
}

/// It touches no page, and fails under a limit such as `ulimit -v`.
fn can_reserve(bytes: usize) -> bool {
    std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok()
}
