//! What every denoiser that weighs training examples hands to the kernels.

use crate::data::{PIXEL_SCALE, Values};
use crate::kernels::{Coding, Softmax};
use crate::{Dataset, Device, Level, Result, Table};

/// The examples as the rows of a table, in model units. It shares the dataset's memory, and its
/// means are computed on `device`.
pub fn table_of(dataset: &Dataset, device: Device) -> Result<Table> {
    let table = match dataset.values().clone() {
        Values::Pixels(pixels) => {
            Table::of_bytes(pixels, dataset.width(), Coding { scale: PIXEL_SCALE, offset: -1.0 })
        }
        Values::Floats(floats) => Table::of_floats(floats, dataset.width()),
    };
    Ok(table?.on(device)?)
}

/// Weighs an example `y` by `exp(-|x - a·y|² / (2·v·temperature))`.
pub fn posterior(level: Level, temperature: f64) -> Softmax {
    // Expanding the square drops |x|², the same for every example, and never divides by a.
    let sharpness = level.signal() / level.variance() / temperature;
    Softmax { sharpness, shrink: level.signal(), top: None }
}
