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
use super::{MEMORY_VARIABLE, allowed_memory, count_device_job};
use crate::Error;
use crate::local::{DeviceWindows, Group, Job, Tally};
use crate::store::Store;
use crate::store::Values;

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

impl<R: Runtime> DeviceWindows for Images<R> {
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
            Sweeper::new(blocks, group, job)
                .inspect(|_| count_device_job())
                .map(Sweeper::run)
                .transpose()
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
    fn get(&mut self, table: &Store, form: Form, index: usize) -> Handle {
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

    use super::{DeviceWindows, Error, Images};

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

    pub fn open_wgpu() -> Result<Box<dyn DeviceWindows>, Error> {
        adapters()
            .ok_or_else(|| Error::Device("wgpu finds no GPU: install its Vulkan driver".into()))?;
        Ok(Box::new(Images::<WgpuRuntime>::new(WgpuDevice::DefaultDevice, || Ok(()))?))
    }
}
