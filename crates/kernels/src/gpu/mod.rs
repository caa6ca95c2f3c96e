//! The devices that a table can compute on. `docs/gpu.md` says what runs where.

#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod cube;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod torch;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use faer::{Mat, MatRef};

#[cfg(feature = "cuda")]
pub use self::cuda::forbid_tf32;
use crate::Error;
use crate::local::{DeviceMasks, DeviceWindows};
use crate::softmax::DeviceMeans;

/// Caps the megabytes that a table may use on a device.
const MEMORY_VARIABLE: &str = "TWEEDIE_GPU_MEMORY";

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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// All of this machine's cores.
    #[default]
    Cpu,
    /// An NVIDIA GPU, by its number: dense products through libtorch, and windows through CubeCL.
    Cuda(usize),
    /// The best Vulkan or Metal adapter: windows through CubeCL.
    Wgpu,
    /// CUDA's dense products on libtorch's CPU, to test them without a GPU.
    Libtorch,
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
    /// Whether this build has the device, and this machine has it as real hardware.
    pub fn is_hardware(self) -> bool {
        #[cfg(feature = "wgpu")]
        if self == Self::Wgpu {
            return cube::adapters().is_some_and(|adapters| adapters.hardware);
        }
        // A wrong setting must reach the user, and not pass for a missing GPU.
        #[cfg(feature = "cuda")]
        if let Self::Cuda(index) = self {
            return cuda::count().is_ok_and(|count| index < count);
        }
        self != Self::Libtorch && self.check().is_ok()
    }

    /// An error that says why, unless the device can be used.
    pub fn check(self) -> Result<(), Error> {
        self.open().map(drop)
    }

    pub(crate) fn open(self) -> Result<Offload, Error> {
        let missing = |feature| {
            let fix = format!("use `cargo xtask experiment --backend {feature}`");
            Err(Error::Device(format!("this build lacks the `{feature}` feature: {fix}")))
        };
        #[allow(unreachable_patterns, reason = "each feature takes over an arm")]
        match self {
            Self::Cpu => Ok(Offload::default()),
            #[cfg(feature = "cuda")]
            Self::Cuda(index) => cuda::open(index),
            #[cfg(feature = "cuda")]
            Self::Libtorch => {
                Ok(Offload { dense: Some(torch::open(tch::Device::Cpu)?), fused: None })
            }
            #[cfg(feature = "wgpu")]
            Self::Wgpu => Ok(Offload { dense: None, fused: Some(cube::open_wgpu()?) }),
            Self::Cuda(_) | Self::Libtorch => missing("cuda"),
            Self::Wgpu => missing("wgpu"),
        }
    }
}

/// A device's kernels, with whatever they have uploaded of one table or one set of axes.
#[derive(Default)]
pub(crate) struct Offload {
    pub dense: Option<Box<dyn Dense>>,
    pub fused: Option<Box<dyn DeviceWindows>>,
}

/// The work that is large matrix products.
pub(crate) trait Dense: DeviceMeans + DeviceMasks {
    /// `axes·(gains ∘ axesᵀ·offsets)`. The gains have a column for each of the offsets.
    fn filter(
        &self,
        axes: MatRef<f64>,
        gains: &Mat<f64>,
        offsets: &Mat<f64>,
    ) -> Result<Mat<f64>, Error>;
}

/// The bytes that the user allows, if they say.
#[cfg_attr(not(any(feature = "cuda", feature = "wgpu")), expect(dead_code))]
fn allowed_memory() -> Result<Option<usize>, Error> {
    let Ok(text) = std::env::var(MEMORY_VARIABLE) else { return Ok(None) };
    match text.trim().parse::<f64>() {
        Ok(megabytes) if megabytes > 0.0 => Ok(Some((megabytes * 1e6) as usize)),
        _ => {
            Err(Error::Device(format!("{MEMORY_VARIABLE} is `{text}`, not a number of megabytes")))
        }
    }
}
