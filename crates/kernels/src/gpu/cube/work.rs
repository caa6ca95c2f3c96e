//! One job's buffers and launches, with a count that shows whether every launch ran.

use std::cell::Cell;

use bytemuck::Pod;
use cubecl::prelude::*;
use cubecl::server::{Handle, ServerError};

use super::card::{Card, lock};
use super::platform::Platform;
use crate::{Cancellation, Error};

/// No buffer is larger, so that a kernel's 32-bit indices hold.
const LARGEST_BUFFER: usize = 1 << 30;
/// What cannot be cut up may be this large, whatever the budget.
const ALWAYS_HELD: usize = 1 << 24;
/// The most launches that the host gets ahead by. That bounds memory, and the wait after Ctrl-C.
const AHEAD: u32 = 64;
/// The most cubes along one side of a launch, on any GPU.
pub const MOST_CUBES: usize = 65_535;

pub type Fallible<T> = Result<T, Failure>;

pub enum Failure {
    /// The device did not do what it was asked, perhaps for want of memory.
    Runtime(String),
    /// It did, and got it wrong.
    Unproven(String),
}

impl Failure {
    pub fn into_error(self) -> Error {
        let (Self::Runtime(cause) | Self::Unproven(cause)) = self;
        Error::Device(cause)
    }
}

impl From<&str> for Failure {
    fn from(cause: &str) -> Self {
        Self::Runtime(cause.into())
    }
}

impl From<ServerError> for Failure {
    fn from(error: ServerError) -> Self {
        // The rest is a backtrace, or a kernel's whole source.
        let text = error.to_string();
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        Self::Runtime(Vec::from_iter(lines.take(8)).join(" "))
    }
}

/// An array on the device.
#[derive(Clone)]
pub struct Buffer {
    pub handle: Handle,
    pub len: usize,
}

impl Buffer {
    #[allow(unsafe_code)]
    pub fn arg<R: Runtime>(&self) -> ArrayArg<R> {
        // SAFETY: the handle was made to hold this many values, and kernels check their indices.
        unsafe { ArrayArg::from_raw_parts(self.handle.clone(), self.len) }
    }
}

/// How many cubes a launch has, and how many units each.
pub struct Grid {
    pub cubes: usize,
    pub units: usize,
}

impl Grid {
    /// A unit for each of so many things.
    pub fn over(count: usize) -> Self {
        Self { cubes: count.div_ceil(256), units: 256 }
    }

    /// Beyond [`MOST_CUBES`], a few cubes too many.
    pub fn count(&self) -> CubeCount {
        let rows = self.cubes.div_ceil(MOST_CUBES).max(1);
        CubeCount::new_2d(self.cubes.div_ceil(rows) as u32, rows as u32)
    }
}

/// Launches a kernel on its buffers, and then its other arguments.
macro_rules! launch {
    ($work:expr, $grid:expr, $kernel:ident $(<$($number:ty),*>)?, [$($buffer:expr),* $(,)?] $(, $other:expr)* $(,)?) => {{
        let grid: $crate::gpu::cube::work::Grid = $grid;
        $kernel::launch::<$($($number,)*)? _>(
            &$work.card.client,
            grid.count(),
            cubecl::CubeDim::new_1d(grid.units as u32),
            $work.receipt()?.arg(),
            $($buffer.arg(),)*
            $($other,)*
        )
    }};
}
pub(super) use launch;

pub struct Work<'a, P: Platform> {
    pub card: &'a Card<P>,
    /// About how many bytes it may use.
    pub budget: usize,
    receipt: Buffer,
    launches: Cell<u32>,
    checked: Cell<u32>,
}

impl<'a, P: Platform> Work<'a, P> {
    pub fn new(card: &'a Card<P>, budget: usize) -> Self {
        let receipt = Buffer { handle: card.client.create_from_slice(&[0; 4]), len: 1 };
        Self { card, budget, receipt, launches: Cell::new(0), checked: Cell::new(0) }
    }

    /// The bytes that work is cut up to fit.
    pub fn largest(&self) -> usize {
        let page = self.card.client.properties().memory.max_page_size as usize;
        (self.budget / 8).min(LARGEST_BUFFER).min(page)
    }

    pub fn can_hold(&self, bytes: usize) -> bool {
        bytes <= self.largest().max(ALWAYS_HELD)
    }

    pub fn empty<T>(&self, len: usize) -> Buffer {
        Buffer { handle: self.card.client.empty(len * size_of::<T>()), len }
    }

    pub fn buffer<T: Pod>(&self, values: impl IntoIterator<Item = T>) -> Buffer {
        let values = Vec::from_iter(values);
        let handle = self.card.client.create_from_slice(bytemuck::cast_slice(&values));
        Buffer { handle, len: values.len() }
    }

    pub fn upload_anywhere<T: Pod>(&self, len: usize, fill: impl FnOnce(&mut [T])) -> Buffer {
        let mut values = vec![T::zeroed(); len];
        fill(&mut values);
        self.buffer(values)
    }

    pub fn download_anywhere<T: Pod, U>(
        &self,
        buffer: &Buffer,
        visit: impl FnOnce(&[T]) -> U,
    ) -> Fallible<U> {
        let read = self.read(&[buffer])?;
        Ok(visit(&bytemuck::pod_collect_to_vec(&read[0][..buffer.len * size_of::<T>()])))
    }

    /// For the next launch to sign.
    pub fn receipt(&self) -> Fallible<&Buffer> {
        if self.launches.get() - self.checked.get() >= AHEAD {
            self.settle()?;
        }
        self.launches.update(|launches| launches + 1);
        Ok(&self.receipt)
    }

    /// Waits for all that was launched.
    pub fn wait(&self) -> Fallible<()> {
        Ok(cubecl::future::block_on(self.card.client.sync())?)
    }

    /// The same, and makes sure that it ran.
    pub fn settle(&self) -> Fallible<()> {
        self.read(&[]).map(drop)
    }

    fn read(&self, buffers: &[&Buffer]) -> Fallible<Vec<cubecl::bytes::Bytes>> {
        Cancellation::checkpoint();
        let all = buffers.iter().copied().chain([&self.receipt]);
        let reading = self.card.client.read_async(all.map(|one| one.handle.clone()).collect());
        let read = cubecl::future::block_on(reading)?;
        if read[buffers.len()][..4] != self.launches.get().to_ne_bytes() {
            self.card.client.flush()?;
            return Err("a kernel did not run".into());
        }
        self.checked.set(self.launches.get());
        Ok(read)
    }

    /// The first time that the card meets these `kernels`, `gap` must find them within `allowed` of the CPU.
    pub fn prove(
        &self,
        kernels: String,
        allowed: f64,
        gap: impl FnOnce() -> Fallible<f64>,
    ) -> Fallible<()> {
        if lock(&self.card.proven).contains(&kernels) {
            return Ok(());
        }
        let gap = gap()?;
        if gap > allowed {
            let cause = format!("a small test of {kernels} is {gap:.1e} from the CPU's result");
            return Err(Failure::Unproven(cause + ": use the CPU, and report this"));
        }
        lock(&self.card.proven).insert(kernels);
        Ok(())
    }
}

/// The widest gap between two lists of numbers. Infinite if any is NaN.
pub fn widest_gap<T: Into<f64>>(
    ours: impl IntoIterator<Item = T>,
    theirs: impl IntoIterator<Item = T>,
) -> f64 {
    let gaps =
        ours.into_iter().zip(theirs).map(|(ours, theirs)| (ours.into() - theirs.into()).abs());
    gaps.fold(0.0, |widest, gap| if gap.is_nan() { f64::INFINITY } else { widest.max(gap) })
}
