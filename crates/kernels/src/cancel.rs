//! Ends work that nobody is waiting for any more, such as after Ctrl-C in a notebook.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local!(static OBEYED: OnceCell<Cancellation> = const { OnceCell::new() });

/// A switch that some threads obey. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Binds this thread to the switch for good.
    pub fn obey(&self) {
        OBEYED.with(|obeyed| drop(obeyed.set(self.clone())));
    }

    /// The switch that this thread obeys, for the threads that it starts. Or else a new one.
    pub fn obeyed() -> Self {
        OBEYED.with(|obeyed| obeyed.get().cloned().unwrap_or_default())
    }

    /// Makes each bound thread unwind at its next [`Self::checkpoint`].
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Unwinds, without a message, if this thread's work is cancelled. That spares every loop a way to fail.
    pub fn checkpoint() {
        if OBEYED.with(|obeyed| obeyed.get().is_some_and(|own| own.0.load(Ordering::Relaxed))) {
            std::panic::resume_unwind(Box::new("cancelled"));
        }
    }
}

#[test]
fn only_threads_that_obey_are_stopped() {
    let (switch, table) =
        (Cancellation::default(), crate::Table::of_floats(vec![0.0; 9], 9).unwrap());
    let obeyed = switch.clone();
    let pool =
        rayon::ThreadPoolBuilder::new().start_handler(move |_| obeyed.obey()).build().unwrap();
    let softmax = crate::Softmax { sharpness: 1.0, shrink: 1.0, top: None };
    let mean = || table.softmax_mean(ndarray::Array2::zeros((1, 9)).view(), softmax).is_ok();
    assert!(pool.install(mean));
    switch.cancel();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| pool.install(mean))).is_err());
    assert!(mean());
}
