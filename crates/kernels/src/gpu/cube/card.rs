//! One GPU, which all the tables of a program share: its budget, and what happens when a job fails.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use cubecl::prelude::*;
use cubecl::stream_id::StreamId;
use ndarray::{Array2, ArrayView2};

use super::platform::Platform;
use super::shelf::{Shelf, Uploads};
use super::work::{Failure, Fallible, Work};
use super::{filter, local, softmax};
use crate::gpu::{Device, Gpu, count_device_job};
use crate::local::{Group, Job, Tally};
use crate::softmax::{Formula, Outcome, Query};
use crate::store::Store;
use crate::{Cancellation, Error, Scaling};

const MEMORY_VARIABLE: &str = "TWEEDIE_GPU_MEMORY";
const STOPPED: &str = "its runtime stopped, as it does when the memory is full";
/// A job that fails is tried again on a quarter of the budget, down to this many bytes.
const LEAST_RETRIED: usize = 64 << 20;

/// The GPU that `open` gave when this program first asked for `device`.
pub fn shared<P: Platform>(
    device: Device,
    open: impl FnOnce() -> Result<Card<P>, Error>,
) -> Result<&'static dyn Gpu, Error> {
    static OPEN: LazyLock<Mutex<HashMap<Device, &'static dyn Gpu>>> = LazyLock::new(Mutex::default);
    let mut all = lock(&OPEN);
    if let Some(&gpu) = all.get(&device) {
        return Ok(gpu);
    }
    let card = catch_unwind(AssertUnwindSafe(open))
        .unwrap_or_else(|_| Err(Error::Device(format!("{device} could not be started"))))?;
    Ok(*all.entry(device).or_insert(Box::leak(Box::new(card))))
}

/// Nothing that these locks guard is ever left half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Jobs take no lock on it, since they lend their threads to each other. They share one stream.
pub struct Card<P: Platform> {
    pub platform: P,
    pub client: ComputeClient<P::Runtime>,
    pub description: String,
    pub has_f64: bool,
    pub has_i64: bool,
    pub shelf: &'static Shelf,
    /// The names of the kernels that have matched the CPU here.
    pub proven: Mutex<HashSet<String>>,
    allowed: usize,
    /// What is allowed, or less since a job failed. It is restored once the GPU holds nothing.
    budget: AtomicUsize,
    process: u32,
}

impl<P: Platform> Card<P> {
    /// `memory` is the bytes to use, unless the environment says otherwise.
    pub fn new(
        platform: P,
        mut client: ComputeClient<P::Runtime>,
        description: String,
        memory: usize,
    ) -> Result<Self, Error> {
        #[allow(unsafe_code)]
        // SAFETY: no buffer exists yet, and from here on all of them belong to this one stream.
        unsafe {
            client.set_stream(StreamId { value: 0 });
        }
        let (own, properties) = (client.clone(), client.properties());
        let (allowed, process) = (allowed_memory()?.unwrap_or(memory), std::process::id());
        Ok(Self {
            has_f64: properties.supports_type(f64::as_type_native_unchecked()),
            has_i64: properties.supports_type(i64::as_type_native_unchecked()),
            // A forked process has no thread to answer it.
            shelf: Shelf::new(move || {
                if process == std::process::id() {
                    release(&own);
                }
            }),
            proven: Mutex::default(),
            budget: allowed.into(),
            allowed,
            process,
            platform,
            client,
            description,
        })
    }

    /// Does a `job`, on less and less memory until it succeeds.
    fn run<T>(&self, job: impl Fn(&Work<P>) -> Fallible<T>) -> Result<T, Error> {
        if self.process != std::process::id() {
            let cause = "a forked process cannot use its parent's GPU: start it with `spawn`";
            return Err(Error::Device(cause.into()));
        }
        if self.shelf.is_empty() {
            self.budget.store(self.allowed, Ordering::Relaxed);
        }
        let mut budget = self.budget.load(Ordering::Relaxed);
        loop {
            // CubeCL panics on some failures of the device, such as running out of memory.
            let outcome = catch_unwind(AssertUnwindSafe(|| job(&Work::new(self, budget))));
            Cancellation::checkpoint();
            let cause = match outcome.unwrap_or_else(|_| Err(STOPPED.into())) {
                Ok(result) => {
                    self.budget.fetch_min(budget, Ordering::Relaxed);
                    return Ok(result);
                }
                Err(Failure::Runtime(cause)) => cause,
                Err(Failure::Unproven(cause)) => return Err(self.error(&cause)),
            };
            // What was uploaded may never have arrived.
            self.shelf.clear();
            budget /= 4;
            if budget < LEAST_RETRIED {
                return Err(self.error(&cause));
            }
        }
    }

    /// The same for a job that may be left to the CPU.
    fn take<T>(&self, job: impl Fn(&Work<P>) -> Fallible<Option<T>>) -> Result<Option<T>, Error> {
        Ok(self.run(job)?.inspect(|_| count_device_job()))
    }

    fn error(&self, cause: &str) -> Error {
        Error::Device(format!("the GPU failed ({}): {cause}", self.description))
    }
}

/// Hands free memory back to the driver now, and drops any errors that the stream still holds.
fn release<R: Runtime>(client: &ComputeClient<R>) {
    drop(catch_unwind(AssertUnwindSafe(|| {
        drop(client.flush());
        client.memory_cleanup();
        drop(client.flush());
        cubecl::future::block_on(client.sync())
    })));
}

fn allowed_memory() -> Result<Option<usize>, Error> {
    let Ok(text) = std::env::var(MEMORY_VARIABLE) else { return Ok(None) };
    match text.trim().parse::<f64>() {
        Ok(megabytes) if megabytes > 0.0 => Ok(Some((megabytes * 1e6) as usize)),
        _ => {
            Err(Error::Device(format!("{MEMORY_VARIABLE} is `{text}`, not a number of megabytes")))
        }
    }
}

impl<P: Platform> Gpu for Card<P> {
    fn description(&self) -> String {
        self.description.clone()
    }

    fn means(&self, formula: &Formula, averaged: &Store) -> Result<Option<Array2<f32>>, Error> {
        self.take(|work| softmax::means(work, formula, averaged))
    }

    fn outcomes<'a>(
        &self,
        table: &Store,
        indices: Range<usize>,
        query: &(dyn Fn(usize) -> Query<'a> + Sync),
    ) -> Result<Vec<Outcome>, Error> {
        self.run(|work| softmax::outcomes(work, table, indices.clone(), query))
            .inspect(|_| count_device_job())
    }

    fn tally(
        &self,
        group: &Group,
        job: Job,
        on_cpu: &dyn Fn(&Group) -> Vec<Tally>,
    ) -> Result<Option<Vec<Tally>>, Error> {
        self.take(|work| local::tally(work, group, job, on_cpu))
    }

    fn filter(
        &self,
        axes: &[f64],
        uploads: &Uploads,
        x: ArrayView2<f32>,
        scalings: &[Scaling],
    ) -> Result<Option<Array2<f64>>, Error> {
        self.take(|work| filter::moves(work, axes, uploads, x, scalings))
    }
}
