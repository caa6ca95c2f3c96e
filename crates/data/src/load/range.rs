//! Whether values are on the scale that pixels of their type should be.

use crate::Dataset;

/// Resizing with a sharp filter takes pixels this far past -1 and 1.
const OVERSHOOT: f32 = 0.6;
/// Fewer values may all be low by chance.
pub const FEWEST_TO_TELL: usize = 32;

/// Whether all of its values could be pixels in model units.
pub fn is_in_pixel_range(dataset: &Dataset) -> bool {
    dataset.is_pixels() || dataset.extremes().iter().all(|end| end.abs() <= 1.0 + OVERSHOOT)
}

/// If no pixel is above this, the images use a sliver of a type whose white is `white`.
pub fn sliver_of(white: u16) -> u16 {
    // Cameras and scanners fill up to 14 of 16 bits.
    if white > 255 { 1 << 14 } else { 16 }
}

/// Why images whose `brightest` pixel is in that sliver are refused.
pub fn nearly_black(brightest: u16, white: u16) -> String {
    let likely = (brightest + 1).next_power_of_two() - 1;
    format!(
        "its brightest pixel is {brightest} of {white}, which is nearly black: set dataset.value_range \
         to the values of black and white, such as [0,{likely}], or to [0,{white}] if it is that dark"
    )
}
