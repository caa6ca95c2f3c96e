//! What the driver says about a GPU, and the context that calls to it run in.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{DriverError, result, sys};

use super::libraries::{Needs, Version};
use crate::gpu::cube::work::{Failure, Fallible};

impl From<DriverError> for Failure {
    fn from(error: DriverError) -> Self {
        Self::Runtime(format!("the NVIDIA driver says {:?}", error.0))
    }
}

pub struct About {
    pub name: String,
    pub needs: Needs,
}

pub fn about(index: usize) -> Fallible<About> {
    // SAFETY: it only loads the driver's library, as any CUDA program does.
    if !unsafe { sys::is_culib_present() } {
        return Err("this machine has no NVIDIA driver: install one".into());
    }
    result::init()?;
    let count = result::device::get_count()? as usize;
    if index >= count {
        return Err(Failure::Runtime(format!(
            "the driver sees {count} GPUs, so there is no cuda:{index}"
        )));
    }
    let (device, mut version) = (result::device::get(index as i32)?, 0);
    // SAFETY: the driver has just given the device, and writes one number to `version`.
    let [major, minor] = unsafe {
        sys::cuDriverGetVersion(&mut version).result()?;
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR]
            .map(|part| result::device::get_attribute(device, part))
    };
    let needs = Needs {
        capability: 10 * major? + minor?,
        driver: Version(version / 1000, version % 1000 / 10),
    };
    Ok(About { name: result::device::get_name(device)?, needs })
}

/// Each GPU that the driver sees, whether or not it can be used.
pub fn all() -> impl Iterator<Item = About> {
    (0..).map_while(|index| about(index).ok())
}

/// In the current context.
pub fn free_memory() -> Fallible<usize> {
    Ok(result::mem_get_info()?.0)
}

/// A GPU's primary context, which CubeCL and PyTorch use too.
pub struct Context(sys::CUcontext);

// SAFETY: any number of threads may make a context current.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn of(index: usize) -> Fallible<Self> {
        // SAFETY: the driver has just given the device. The context is never released.
        Ok(Self(unsafe { result::primary_ctx::retain(result::device::get(index as i32)?) }?))
    }

    /// Does `work` in it, and then gives the thread its own context back, which may be PyTorch's.
    pub fn enter<T>(&self, work: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        // SAFETY: the context is alive.
        unsafe { sys::cuCtxPushCurrent_v2(self.0) }.result()?;
        let outcome = work();
        // SAFETY: it pops what was just pushed.
        unsafe { sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) }.result()?;
        outcome
    }
}
