//! What every denoiser that weighs training examples hands to the kernels.

use tweedie_denoiser_trait::data::{PIXEL_SCALE, Values};
use tweedie_denoiser_trait::{Dataset, Device, Error, Level, Result};
use tweedie_kernels::{Coding, Softmax, Table};

/// The examples as the rows of a table, in model units. It shares the dataset's memory, and its
/// means are computed on `device`.
pub fn table_of(dataset: &Dataset, device: Device) -> Result<Table> {
    let table = match dataset.values().clone() {
        Values::Pixels(pixels) => {
            Table::of_bytes(pixels, dataset.width(), Coding { scale: PIXEL_SCALE, offset: -1.0 })
        }
        Values::Floats(floats) => Table::of_floats(floats, dataset.width()),
    };
    table.and_then(|table| table.on(kernel_device(device))).map_err(Error::model)
}

/// The kernels' name for `device`.
pub fn kernel_device(device: Device) -> tweedie_kernels::Device {
    match device {
        Device::Cuda(index) => tweedie_kernels::Device::Cuda(index),
        Device::Wgpu => tweedie_kernels::Device::Wgpu,
        Device::Libtorch => tweedie_kernels::Device::Libtorch,
        _ => tweedie_kernels::Device::Cpu,
    }
}

/// Weighs an example `y` by `exp(-|x - a·y|² / (2·v·temperature))`.
pub fn posterior(level: Level, temperature: f64) -> Softmax {
    // Expanding the square drops |x|², the same for every example, and never divides by a.
    let sharpness = level.signal() / level.variance() / temperature;
    Softmax { sharpness, shrink: level.signal(), top: None }
}
