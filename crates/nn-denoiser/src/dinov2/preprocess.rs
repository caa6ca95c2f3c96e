//! Enlarges, crops and normalises images, as `preprocessor_config.json` says.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use ndarray::{Array2, ArrayView2};
use serde::Deserialize;
use tweedie_data::to_pixel;
use tweedie_denoiser_trait::{Error, Result};

/// Pillow's number for its bicubic filter, which is Catmull and Rom's.
const BICUBIC: u8 = 3;
const MOST_SIDE: usize = 2048;

#[derive(Deserialize)]
pub struct Preprocessor {
    size: Size,
    crop_size: Crop,
    image_mean: [f32; 3],
    image_std: [f32; 3],
    resample: u8,
    do_resize: bool,
    do_center_crop: bool,
    do_rescale: bool,
    do_normalize: bool,
}

#[derive(Deserialize)]
struct Size {
    shortest_edge: usize,
}

#[derive(Deserialize)]
struct Crop {
    height: usize,
    width: usize,
}

impl Preprocessor {
    pub fn checked(self) -> Result<Self, &'static str> {
        let steps = [self.do_resize, self.do_center_crop, self.do_rescale, self.do_normalize];
        let sides = [1, self.side(), self.size.shortest_edge, MOST_SIDE];
        let usual = steps == [true; 4]
            && self.resample == BICUBIC
            && self.crop_size.width == self.side()
            && sides.is_sorted();
        usual.then_some(self).ok_or("only DINOv2's bicubic resize and square crop are supported")
    }

    /// The height and width of the result.
    pub fn side(&self) -> usize {
        self.crop_size.height
    }

    /// Each image is first rounded to bytes, as in its PNG. Grey ones become colour.
    pub fn apply(&self, images: ArrayView2<f32>, shape: [usize; 3]) -> Result<Array2<f32>> {
        let ([channels, height, width], side) = (shape, self.side());
        let [down, across] =
            [height, width].map(|length| length * self.size.shortest_edge / height.min(width));
        let options =
            ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
        let (mut resizer, mut values) = (Resizer::new(), Vec::new());
        // Pillow clips between its passes, so their order matters: it widens first.
        let [mut widened, mut resized] =
            [height, down].map(|rows| TypedImage::<U8>::new(across as u32, rows as u32));
        for image in images.rows() {
            let pixels = Vec::from_iter(image.iter().copied().map(to_pixel));
            let planes = pixels.chunks(height * width).cycle().take(channels.max(3));
            for (plane, (mean, std)) in planes.zip(self.image_mean.iter().zip(self.image_std)) {
                let plane = TypedImageRef::<U8>::from_buffer(width as u32, height as u32, plane);
                let plane = plane.map_err(Error::model)?;
                resizer.resize_typed(&plane, &mut widened, &options).map_err(Error::model)?;
                resizer.resize_typed(&widened, &mut resized, &options).map_err(Error::model)?;
                for row in resized.pixels().chunks(across).skip((down - side) / 2).take(side) {
                    let cropped = &row[(across - side) / 2..][..side];
                    values.extend(
                        cropped.iter().map(|pixel| (f32::from(pixel.0) / 255.0 - mean) / std),
                    );
                }
            }
        }
        Array2::from_shape_vec((images.nrows(), 3 * side * side), values).map_err(Error::model)
    }
}
