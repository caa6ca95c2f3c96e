//! Turns a decoded image into planes of bytes.

use image::{DynamicImage, GrayImage, RgbImage};

use crate::load::{DatasetSpec, Example};

#[derive(Clone, Copy)]
pub struct Reading {
    value_range: Option<[f64; 2]>,
    drops_alpha: bool,
}

impl Reading {
    pub fn of(spec: &DatasetSpec) -> Self {
        Self { value_range: spec.value_range, drops_alpha: spec.literal }
    }

    pub fn example(self, image: DynamicImage, colour: bool) -> Example {
        let (height, width) = (image.height() as usize, image.width() as usize);
        let shown = image.has_alpha() && !self.drops_alpha;
        let image = if shown || self.value_range.is_some() { self.as_shown(&image) } else { image };
        let (channels, bytes) = if colour {
            let (rgb, mut planes) = (image.into_rgb8(), Vec::with_capacity(3 * height * width));
            (0..3).for_each(|channel| {
                planes.extend(rgb.as_chunks::<3>().0.iter().map(|pixel| pixel[channel]))
            });
            (3, planes)
        } else {
            (1, image.into_luma8().into_raw())
        };
        Example { shape: vec![channels, height, width], pixels: true, bytes }
    }

    /// The highest value that it stores, and that of white. A clear part shows as white.
    pub fn brightest(self, image: &DynamicImage) -> (u16, u16) {
        let (white, pixels) = (white_of(image), image.to_rgba16());
        let of_pixel = |&[red, green, blue, alpha]: &[u16; 4]| red.max(green).max(blue).max(!alpha);
        let brightest = pixels.as_chunks().0.iter().map(of_pixel).max().unwrap_or_default();
        (brightest / (u16::MAX / white), white)
    }

    /// Scaled from `value_range` to bytes, and laid over white.
    fn as_shown(self, image: &DynamicImage) -> DynamicImage {
        let (most, white) = (f32::from(u16::MAX), f64::from(white_of(image)));
        let [low, high] = self
            .value_range
            .map_or([0.0, most], |ends| ends.map(|end| (end / white) as f32 * most));
        let show = |value: u16, alpha: u16| {
            let cover = if self.drops_alpha { 1.0 } else { f32::from(alpha) / most };
            let shade = ((f32::from(value) - low) / (high - low)).clamp(0.0, 1.0);
            (255.5 - 255.0 * cover * (1.0 - shade)) as u8
        };
        let (width, height) = (image.width(), image.height());
        if image.color().has_color() {
            let pixels = image.to_rgba16();
            let pixel = |x, y| {
                let [red, green, blue, alpha] = pixels[(x, y)].0;
                [red, green, blue].map(|value| show(value, alpha)).into()
            };
            RgbImage::from_fn(width, height, pixel).into()
        } else {
            let pixels = image.to_luma_alpha16();
            GrayImage::from_fn(width, height, |x, y| {
                [show(pixels[(x, y)][0], pixels[(x, y)][1])].into()
            })
            .into()
        }
    }
}

fn white_of(image: &DynamicImage) -> u16 {
    if image.color().bytes_per_pixel() == image.color().channel_count() { 255 } else { u16::MAX }
}
