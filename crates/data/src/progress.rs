/// Where libraries report slow work and remarks, since they never print.
pub trait Progress: Send + Sync {
    /// One line that the user should see.
    fn note(&self, text: &str);

    /// Starts work of `total` units, or 0 if they cannot be counted, which ends when the task is dropped.
    fn start(&self, label: &str, total: u64) -> Box<dyn Task>;
}

/// One piece of slow work.
pub trait Task: Send + Sync {
    /// Counts `units` more as done.
    fn advance(&self, units: u64);
}

/// Reports nothing.
#[derive(Debug, Clone, Copy)]
pub struct Quiet;

impl Progress for Quiet {
    fn note(&self, _: &str) {}

    fn start(&self, _: &str, _: u64) -> Box<dyn Task> {
        Box::new(Self)
    }
}

impl Task for Quiet {
    fn advance(&self, _: u64) {}
}
