//! The window kernels on any CubeCL runtime.

mod kernel;
mod launch;
#[cfg(all(test, feature = "cuda", feature = "wgpu"))]
mod nvrtc;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use cubecl::prelude::*;
use cubecl::server::Handle;
use rayon::prelude::*;

use self::kernel::Form;
use self::launch::Sweeper;
use super::{Fused, MEMORY_VARIABLE, allowed_memory};
use crate::local::{Group, Job, Tally};
use crate::table::Values;
use crate::{Error, Table};

/// The most bytes in one buffer.
const LARGEST_BLOCK: usize = 1 << 28;

/// A table's images on a device. Nothing is set up until they are first needed.
pub struct Images<R: Runtime> {
    device: R::Device,
    check: fn() -> Result<(), Error>,
    allowed: Option<usize>,
    uploaded: Mutex<Option<Blocks<R>>>,
}

impl<R: Runtime> Images<R> {
    /// `check` says whether the runtime can compile kernels.
    pub fn new(device: R::Device, check: fn() -> Result<(), Error>) -> Result<Self, Error> {
        Ok(Self { device, check, allowed: allowed_memory()?, uploaded: Mutex::default() })
    }
}

impl<R: Runtime> Fused for Images<R> {
    fn tally(&self, group: &Group, job: Job) -> Result<Option<Vec<Tally>>, Error> {
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        let channels = job.windows.shape[0];
        if uploaded.is_none() {
            (self.check)()?;
        }
        // CubeCL panics on some failures of the device, such as running out of memory.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let kept = uploaded.take().filter(|blocks| blocks.channels == channels);
            let fresh = || Blocks::new(R::client(&self.device), self.allowed, channels);
            let blocks = uploaded.insert(kept.unwrap_or_else(fresh));
            Sweeper::new(blocks, group, job).map(Sweeper::run).transpose()
        }));
        outcome.unwrap_or_else(|_| Err("its runtime stopped".into())).map_err(|cause| {
            *uploaded = None;
            Error::Device(format!("the GPU failed: {cause}; if it is short of memory, set {MEMORY_VARIABLE} to fewer megabytes"))
        })
    }
}

/// The images in blocks, of which as many stay on the device as half of the budget holds.
struct Blocks<R: Runtime> {
    client: ComputeClient<R>,
    channels: usize,
    budget: usize,
    kept: Vec<Handle>,
}

impl<R: Runtime> Blocks<R> {
    fn new(client: ComputeClient<R>, allowed: Option<usize>, channels: usize) -> Self {
        // CUDA's largest buffer is a quarter of its memory. wgpu does not tell how much it has.
        let budget = allowed.unwrap_or(2 * client.properties().memory.max_page_size as usize);
        Self { client, channels, budget, kept: Vec::new() }
    }

    fn largest_buffer(&self) -> usize {
        (self.budget / 8)
            .min(LARGEST_BLOCK)
            .min(self.client.properties().memory.max_page_size as usize)
    }

    fn rows(&self, form: Form) -> usize {
        (self.largest_buffer() / (4 * form.words_per_pixel() * form.height * form.width)).max(1)
    }

    /// Block number `index`, with each pixel's channels together. Blocks are asked for in order.
    fn get(&mut self, table: &Table, form: Form, index: usize) -> Handle {
        if let Some(kept) = self.kept.get(index) {
            return kept.clone();
        }
        let (first, pixels) = (index * self.rows(form), form.height * form.width);
        let (rows, pixel_bytes) =
            (self.rows(form).min(table.rows() - first), 4 * form.words_per_pixel());
        let value_bytes = if matches!(table.values(), Values::Bytes(_)) { 1 } else { 4 };
        let sources = table.values().raw().par_chunks(table.width() * value_bytes).skip(first);
        let mut bytes = vec![0; rows * pixels * pixel_bytes];
        bytes.par_chunks_mut(pixels * pixel_bytes).zip(sources).for_each(|(image, source)| {
            for (channel, plane) in source.chunks(pixels * value_bytes).enumerate() {
                for (pixel, value) in image.chunks_mut(pixel_bytes).zip(plane.chunks(value_bytes)) {
                    pixel[channel * value_bytes..][..value_bytes].copy_from_slice(value);
                }
            }
        });
        let handle = self.client.create(cubecl::bytes::Bytes::from_bytes_vec(bytes));
        if (index + 1) * self.largest_buffer() <= self.budget / 2 {
            self.kept.push(handle.clone());
        }
        handle
    }
}

#[cfg(feature = "wgpu")]
pub use self::wgpu::{adapters, open_wgpu};

#[cfg(feature = "wgpu")]
mod wgpu {
    use std::sync::OnceLock;

    use cubecl::Runtime;
    use cubecl::device::Device;
    use cubecl::wgpu::{AutoGraphicsApi, GraphicsApi, WgpuDevice, WgpuRuntime};

    use super::{Error, Fused, Images};

    #[derive(Clone, Copy)]
    pub struct Adapters {
        /// Whether any is more than a program that imitates a GPU.
        pub hardware: bool,
    }

    /// `None` if there are none.
    pub fn adapters() -> Option<Adapters> {
        static FOUND: OnceLock<Option<Adapters>> = OnceLock::new();
        *FOUND.get_or_init(|| {
            let count = |kind: WgpuDevice| {
                WgpuRuntime::enumerate_devices(kind.to_id().type_id, &AutoGraphicsApi::backend())
                    .len()
            };
            let all = count(WgpuDevice::DefaultDevice);
            (all > 0).then(|| Adapters { hardware: all > count(WgpuDevice::Cpu) })
        })
    }

    pub fn open_wgpu() -> Result<Box<dyn Fused>, Error> {
        adapters()
            .ok_or_else(|| Error::Device("wgpu finds no GPU: install its Vulkan driver".into()))?;
        Ok(Box::new(Images::<WgpuRuntime>::new(WgpuDevice::DefaultDevice, || Ok(()))?))
    }
}

/// Results alone cannot tell, since the CPU takes over whatever a device declines.
#[test]
#[cfg(feature = "wgpu")]
fn the_device_takes_bytes_at_both_precisions() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use crate::{Coding, Shifts, Softmax, Windows};

    struct Counting(Box<dyn Fused>, Arc<[AtomicUsize; 2]>);
    impl Fused for Counting {
        fn tally(&self, group: &Group, job: Job) -> Result<Option<Vec<Tally>>, Error> {
            let tallies = self.0.tally(group, job)?;
            self.1[usize::from(group.integers().wide)]
                .fetch_add(tallies.is_some().into(), Ordering::Relaxed);
            Ok(tallies)
        }
    }
    let (taken, bytes) =
        (Arc::<[AtomicUsize; 2]>::default(), (0..3 * 3072).map(|n| (n % 251) as u8));
    let mut table =
        Table::of_bytes(Vec::from_iter(bytes), 3072, Coding { scale: 1.0 / 127.5, offset: -1.0 })
            .unwrap();
    table.offload.fused = Some(Box::new(Counting(open_wgpu().unwrap(), taken.clone())));
    let (x, windows) = (
        ndarray::Array2::zeros((1, 3072)),
        Windows { shape: [3, 32, 32], size: 7.try_into().unwrap() },
    );
    for sharpness in [1.0, 1e4] {
        let softmax = Softmax { sharpness, shrink: 0.9, top: None };
        table.window_mean(x.view(), softmax, windows, Shifts::None).unwrap();
        table.patch_mean(x.view(), softmax, windows).unwrap();
    }
    assert_eq!(taken.each_ref().map(|count| count.load(Ordering::Relaxed)), [2, 2]);
}
