//! What every denoiser that weighs training examples hands to the kernels.

use tweedie_denoiser_trait::data::{PIXEL_SCALE, Values};
use tweedie_denoiser_trait::{Dataset, Error, Level, Result};
use tweedie_kernels::{Coding, Softmax, Table};

/// The examples as the rows of a table, in model units. It shares the dataset's memory.
pub fn table_of(dataset: &Dataset) -> Result<Table> {
    let table = match dataset.values().clone() {
        Values::Pixels(pixels) => {
            Table::of_bytes(pixels, dataset.width(), Coding { scale: PIXEL_SCALE, offset: -1.0 })
        }
        Values::Floats(floats) => Table::of_floats(floats, dataset.width()),
    };
    table.map_err(Error::model)
}

/// Weighs an example `y` by `exp(-|x - a·y|² / (2·v·temperature))`.
pub fn posterior(level: Level, temperature: f64) -> Softmax {
    // Expanding the square drops |x|², the same for every example, and never divides by a.
    let sharpness = level.signal() / level.variance() / temperature;
    Softmax { sharpness, shrink: level.signal(), top: None }
}
