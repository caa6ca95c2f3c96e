//! The devices that a table can compute on. `docs/gpu.md` says what runs where.

#[cfg(feature = "cubecl")]
mod cube;
#[cfg(feature = "cuda")]
mod libtorch;

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::{Array2, ArrayView2};

#[cfg(feature = "cubecl")]
pub use self::cube::Uploads;
#[cfg(feature = "cuda")]
pub use self::{cube::cuda::look_for_cuda_in, libtorch::ready_libtorch_for_cuda};
use crate::local::{Group, Job, Tally};
use crate::softmax::{Formula, Outcome, Query};
use crate::store::Store;
use crate::{Error, Scaling};

#[cfg(not(feature = "cubecl"))]
pub type Uploads = ();

static DEVICE_JOBS: AtomicU64 = AtomicU64::new(0);

/// How many jobs this program has done on devices other than the CPU. What a device has no kernel for
/// runs on the CPU, so only a change in this count shows that it was used.
pub fn device_jobs() -> u64 {
    DEVICE_JOBS.load(Ordering::Relaxed)
}

/// Adds one to [`device_jobs`]. These kernels do so themselves.
pub fn count_device_job() {
    DEVICE_JOBS.fetch_add(1, Ordering::Relaxed);
}

/// Where to compute. What a device has no kernel for runs on the CPU.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// All of this machine's cores.
    #[default]
    Cpu,
    /// An NVIDIA GPU, by its number.
    Cuda(usize),
    /// The best Vulkan or Metal adapter.
    Wgpu,
}

/// As `experiment.device` spells it.
impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cuda(index) => write!(formatter, "cuda:{index}"),
            other => formatter.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

impl Device {
    /// The NVIDIA GPUs that this build can use on this machine.
    pub fn all_cuda() -> Vec<Self> {
        #[cfg(feature = "cuda")]
        let count = cube::cuda::count();
        #[cfg(not(feature = "cuda"))]
        let count = 0;
        (0..count).map(Self::Cuda).filter(|gpu| gpu.is_hardware()).collect()
    }

    /// Whether this build can use the device, and this machine has it as real hardware.
    pub fn is_hardware(self) -> bool {
        match self {
            #[cfg(feature = "wgpu")]
            Self::Wgpu => cube::wgpu::adapters().is_some_and(|adapters| adapters.hardware),
            #[cfg(feature = "cuda")]
            Self::Cuda(_) => self.check().is_ok(),
            other => other == Self::Cpu,
        }
    }

    /// An error that says why, unless the device can be used.
    pub fn check(self) -> Result<(), Error> {
        self.open().map(drop)
    }

    /// The hardware and its software in one line, for a bug report.
    pub fn description(self) -> Result<String, Error> {
        match self.open()? {
            Some(gpu) => Ok(gpu.description()),
            None => Ok(format!("the CPU, with {}", crate::Isa::detect()?.name())),
        }
    }

    pub(crate) fn open(self) -> Result<Option<&'static dyn Gpu>, Error> {
        let missing = |feature| {
            let fix = format!("use `cargo xtask experiment --backend {feature}`");
            Err(Error::Device(format!("this build lacks the `{feature}` feature: {fix}")))
        };
        #[allow(unreachable_patterns, reason = "each feature takes over an arm")]
        match self {
            Self::Cpu => Ok(None),
            #[cfg(feature = "cuda")]
            Self::Cuda(index) => cube::shared(self, || cube::cuda::open(index)).map(Some),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => cube::shared(self, cube::wgpu::open).map(Some),
            Self::Cuda(_) => missing("cuda"),
            Self::Wgpu => missing("wgpu"),
        }
    }
}

/// The work that a GPU takes over. `None` leaves a job to the CPU.
pub trait Gpu: Send + Sync {
    fn description(&self) -> String;

    /// The weighted means of the rows of `averaged`.
    fn means(&self, formula: &Formula, averaged: &Store) -> Result<Option<Array2<f32>>, Error>;

    /// Those of the queries that `query` makes from these `indices`.
    fn outcomes<'a>(
        &self,
        table: &Store,
        indices: Range<usize>,
        query: &(dyn Fn(usize) -> Query<'a> + Sync),
    ) -> Result<Vec<Outcome>, Error>;

    /// `on_cpu` does the same job, for the GPU to check itself against.
    fn tally(
        &self,
        group: &Group,
        job: Job,
        on_cpu: &dyn Fn(&Group) -> Vec<Tally>,
    ) -> Result<Option<Vec<Tally>>, Error>;

    /// The moves of [`Filter::apply`](crate::Filter::apply). `uploads` belong to the `axes`.
    fn filter(
        &self,
        axes: &[f64],
        uploads: &Uploads,
        x: ArrayView2<f32>,
        scalings: &[Scaling],
    ) -> Result<Option<Array2<f64>>, Error>;
}
