//! Vulkan and Metal.

use std::sync::OnceLock;

use cubecl::Runtime;
use cubecl::device::Device;
use cubecl::wgpu::{AutoGraphicsApi, GraphicsApi, WgpuDevice, WgpuRuntime, init_setup};

use super::card::Card;
use super::platform::Platform;
use crate::Error;

pub struct Wgpu;

impl Platform for Wgpu {
    type Runtime = WgpuRuntime;
    const WIDE_CUBE: usize = 256;
    const LAUNCH_SCORES: usize = 1 << 30;
    /// Mesa's software driver silently ends a unit's loops after twice as many.
    const LOOP_TURNS: usize = 1 << 15;
}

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
            WgpuRuntime::enumerate_devices(kind.to_id().type_id, &AutoGraphicsApi::backend()).len()
        };
        let all = count(WgpuDevice::DefaultDevice);
        (all > 0).then(|| Adapters { hardware: all > count(WgpuDevice::Cpu) })
    })
}

pub fn open() -> Result<Card<Wgpu>, Error> {
    static NAME: OnceLock<String> = OnceLock::new();
    adapters()
        .ok_or_else(|| Error::Device("wgpu finds no GPU: install its Vulkan driver".into()))?;
    let device = WgpuDevice::DefaultDevice;
    let name = NAME.get_or_init(|| {
        let about = init_setup::<AutoGraphicsApi>(&device, Default::default()).adapter.get_info();
        format!("{}, {:?}, {} {}", about.name, about.backend, about.driver, about.driver_info)
    });
    // wgpu does not tell how much memory there is, only how large a buffer may be.
    let client = WgpuRuntime::client(&device);
    let memory = 2 * client.properties().memory.max_page_size.min(1 << 31) as usize;
    Card::new(Wgpu, client, name.clone(), memory)
}
