//! A job on square windows, as both the fused and the staged kernels need it.

use crate::gpu::cube::matrix::Number;
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Buffer, Work};
use crate::local::{Group, Integers, Job, Shifts};

/// Each needs registers of its own.
const MOST_CHANNELS: usize = 16;

/// What scores and their sums are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Numbers {
    /// `f32`, rounded to `i32`.
    Rounded,
    Singles,
    /// `i64`.
    Wide,
    Doubles,
}

impl Numbers {
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Wide | Self::Doubles)
    }
}

pub struct Sweep<'a> {
    pub shape: [usize; 3],
    pub size: usize,
    /// `None` for patches, which share out their means.
    pub shifts: Option<Shifts>,
    pub taper: Option<&'a [f64]>,
}

impl<'a> Sweep<'a> {
    pub fn of(job: Job<'a>) -> Option<Self> {
        let (windows, shifts, taper) = match job {
            Job::Windows { windows, shifts, taper } => (windows, Some(shifts), taper),
            Job::Patches(windows) => (windows, None, None),
            Job::Masked { .. } | Job::Spread(_) => return None,
        };
        Some(Self { shape: windows.shape, size: windows.size.get(), shifts, taper })
    }

    /// The cheapest that are fine enough, if the device has them.
    pub fn numbers<P: Platform>(&self, work: &Work<P>, group: &Group) -> Option<Numbers> {
        let is_whole = self.taper.is_none();
        let numbers = match group.is_wide() {
            false if is_whole => Numbers::Rounded,
            false => Numbers::Singles,
            true if is_whole && group.table.holds_bytes() && work.card.has_i64 => Numbers::Wide,
            true => work.card.has_f64.then_some(Numbers::Doubles)?,
        };
        (self.shape[0] <= MOST_CHANNELS).then_some(numbers)
    }

    pub fn pixels(&self) -> usize {
        self.shape[1] * self.shape[2]
    }

    pub fn wraps(&self) -> bool {
        self.shifts == Some(Shifts::Wrapped)
    }

    /// How far a window reaches before its pixel and after it, along a side of `len` pixels.
    pub fn reach(&self, len: usize) -> [usize; 2] {
        match self.shifts {
            Some(_) => [(self.size / 2).min(len); 2],
            None => [0, self.size - 1],
        }
    }

    /// Each cyclic shift of an image that some pixel can use, down and then to the right.
    pub fn shifts(&self) -> [Vec<u32>; 2] {
        [self.shape[1], self.shape[2]].map(|len| {
            let inside = len.saturating_sub(self.size - 1);
            let is_used = |&shift: &usize| match self.shifts {
                Some(Shifts::Wrapped) => true,
                Some(Shifts::Inside) => shift == 0 || shift.min(len - shift) < inside,
                Some(Shifts::None) | None => shift == 0,
            };
            (0..len).filter(is_used).map(|shift| shift as u32).collect()
        })
    }

    /// Each query's curvature, and then its slopes.
    pub fn coefficients<P: Platform, C: Number>(
        &self,
        work: &Work<P>,
        integers: &Integers,
    ) -> Buffer {
        // The CPU's slopes have each row twice.
        let row = self.shape[0] * self.shape[2];
        let all = integers.queries.iter().flat_map(|own| {
            [&own.curvature].into_iter().chain(own.slopes.chunks(row).step_by(2).flatten())
        });
        work.buffer(all.map(|&real| C::of(real)))
    }
}
