use std::io::Cursor;

use image::{DynamicImage, GrayImage, ImageFormat, RgbImage};
use ndarray::{ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use tweedie_data::to_pixel;

use crate::Error;

/// The size of examples that can be drawn: grey or colour images.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageShape {
    colour: bool,
    height: u32,
    width: u32,
}

impl ImageShape {
    /// `None` unless `shape` is `[1 or 3, height, width]`.
    pub fn of(shape: &[usize]) -> Option<Self> {
        let &[channels @ (1 | 3), height @ (1..), width @ (1..)] = shape else { return None };
        Some(Self {
            colour: channels == 3,
            height: height.try_into().ok()?,
            width: width.try_into().ok()?,
        })
    }

    pub(crate) fn values(self) -> usize {
        (if self.colour { 3 } else { 1 }) * self.height as usize * self.width as usize
    }

    pub(crate) fn aspect_ratio(self) -> f64 {
        f64::from(self.width) / f64::from(self.height)
    }
}

/// A drawing that can be saved as a PNG.
pub struct Picture(pub(crate) DynamicImage);

impl Picture {
    /// One example, clipped to [-1, 1].
    pub fn image(example: ArrayView1<f32>, shape: ImageShape) -> Self {
        Self::tiled(example.insert_axis(Axis(0)), shape, 1, 0)
    }

    /// Examples in rows of `columns`, with two black pixels around each.
    pub fn grid(examples: ArrayView2<f32>, shape: ImageShape, columns: usize) -> Self {
        Self::tiled(examples, shape, columns.clamp(1, examples.nrows().max(1)) as u32, 2)
    }

    /// The bytes of a PNG file.
    pub fn to_png(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = Cursor::new(Vec::new());
        self.0.write_to(&mut bytes, ImageFormat::Png).map_err(Error::new)?;
        Ok(bytes.into_inner())
    }

    /// Red where `map` is positive and blue where it is negative. The colour's depth is the square
    /// root of the share of the largest value, so that weak ties show beside a strong one.
    pub fn signed(map: ArrayView2<f32>) -> Self {
        let largest = map.fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let image = RgbImage::from_fn(map.ncols() as u32, map.nrows() as u32, |x, y| {
            let share = map[[y as usize, x as usize]] / largest;
            let deepest = if share > 0.0 { [178.0, 24.0, 43.0] } else { [33.0, 102.0, 172.0] };
            deepest.map(|deepest| (247.0 + (deepest - 247.0) * share.abs().sqrt()) as u8).into()
        });
        Self(image.into())
    }

    pub(crate) fn tiled(
        examples: ArrayView2<f32>,
        shape: ImageShape,
        columns: u32,
        gap: u32,
    ) -> Self {
        let ImageShape { colour, height, width } = shape;
        let rows = (examples.nrows() as u32).div_ceil(columns);
        let value = |x: u32, y: u32, channel: u32| {
            let (x, y) = (x.checked_sub(gap)?, y.checked_sub(gap)?);
            let example = y / (height + gap) * columns + x / (width + gap);
            let (x, y) = (x % (width + gap), y % (height + gap));
            let index = (example as usize, ((channel * height + y) * width + x) as usize);
            examples.get(index).filter(|_| x < width && y < height).copied()
        };
        let pixel = |x, y, channel| value(x, y, channel).map_or(0, to_pixel);
        let (across, down) = (columns * (width + gap) + gap, rows * (height + gap) + gap);
        Self(if colour {
            RgbImage::from_fn(across, down, |x, y| {
                [0, 1, 2].map(|channel| pixel(x, y, channel)).into()
            })
            .into()
        } else {
            GrayImage::from_fn(across, down, |x, y| [pixel(x, y, 0)].into()).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn channels_become_colours_and_values_are_clipped() {
        let example = array![3.0, -1.0, -1.0, 0.0, -3.0, 1.0];
        let picture = Picture::image(example.view(), ImageShape::of(&[3, 1, 2]).unwrap());
        assert_eq!(picture.0.as_bytes(), [255, 0, 0, 0, 128, 255]);
    }

    #[test]
    fn a_grid_fills_rows_first_and_leaves_the_rest_black() {
        let examples = array![[1.0], [0.0], [1.0]];
        let grid =
            Picture::grid(examples.view(), ImageShape::of(&[1, 1, 1]).unwrap(), 2).0.into_luma8();
        let lit: Vec<_> = grid
            .enumerate_pixels()
            .filter(|pixel| pixel.2[0] > 0)
            .map(|(x, y, p)| (x, y, p[0]))
            .collect();
        assert_eq!((grid.dimensions(), lit), ((8, 8), vec![(2, 2, 255), (5, 2, 128), (2, 5, 255)]));
    }
}
