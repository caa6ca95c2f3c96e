//! NVIDIA's GPUs. Nothing is linked: the driver and its libraries are found when they are first needed.

#![allow(unsafe_code)]

mod compiler;
#[cfg(all(test, feature = "wgpu"))]
mod compiles;
mod driver;
mod libraries;
mod products;
mod transfers;

use std::sync::Mutex;

use cubecl::Runtime;
use cubecl::cuda::{CudaDevice, CudaRuntime};

use self::driver::Context;
pub use self::libraries::look_for_cuda_in;
use self::libraries::{Libraries, Needs};
use self::products::Blas;
use self::transfers::Pinned;
use super::card::Card;
use super::matrix::Matrix;
use super::platform::Platform;
use super::work::{Buffer, Failure, Fallible, Work};
use crate::Error;

pub struct Cuda {
    context: Context,
    blas: Mutex<Blas>,
    /// Host memory that the GPU reads and writes directly, between its uses.
    spare: Mutex<Vec<Pinned>>,
}

impl Platform for Cuda {
    type Runtime = CudaRuntime;
    const WIDE_CUBE: usize = 1024;
    const LAUNCH_SCORES: usize = 1 << 33;
    const LOOP_TURNS: usize = 1 << 20;

    fn multiply(work: &Work<Self>, left: &Matrix, right: &Matrix) -> Fallible<Buffer> {
        products::multiply(work, left, right)
    }

    fn upload<T: bytemuck::Pod>(
        work: &Work<Self>,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Fallible<Buffer> {
        transfers::upload(work, len, fill)
    }

    fn download<T: bytemuck::Pod, U>(
        work: &Work<Self>,
        buffer: &Buffer,
        visit: impl FnOnce(&[T]) -> U,
    ) -> Fallible<U> {
        transfers::download(work, buffer, visit)
    }
}

/// The GPUs that the driver sees, whether or not they can be used.
pub fn count() -> usize {
    driver::all().count()
}

pub fn open(index: usize) -> Result<Card<Cuda>, Error> {
    let about = driver::about(index).map_err(Failure::into_error)?;
    let Needs { capability, driver } = about.needs;
    let nvrtc = Libraries::find(about.needs)?.load(about.needs)?;
    compiler::prepare(nvrtc)?;
    let context = Context::of(index).map_err(Failure::into_error)?;
    let started = context.enter(|| Ok((Blas::new()?, driver::free_memory()?)));
    let (blas, free) = started.map_err(Failure::into_error)?;
    let description =
        format!("{}, sm_{capability}, driver for CUDA {driver}, NVRTC {nvrtc}", about.name);
    let platform = Cuda { context, blas: Mutex::new(blas), spare: Mutex::default() };
    let mut card =
        Card::new(platform, CudaRuntime::client(&CudaDevice { index }), description, free / 4 * 3)?;
    // CubeCL does not list it, only because its own matrix products cannot use it.
    card.has_f64 = true;
    Ok(card)
}

/// Where a buffer is in the GPU's memory.
fn address(work: &Work<Cuda>, buffer: &Buffer) -> Fallible<u64> {
    Ok(work.card.client.get_resource(buffer.handle.clone())?.resource().ptr)
}
