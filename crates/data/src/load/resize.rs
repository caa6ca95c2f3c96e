//! Resizes as Pillow's antialiased bilinear filter does.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};

use super::Example;
use crate::Error;

const MAX_SIDE: usize = 4096;

pub fn to_square(example: Example, side: usize) -> Result<Example, Error> {
    let refuse = |cause: String| Error::Setting { key: "resolution", cause };
    let (channels, height, width) = match example.shape[..] {
        [_, height, width] if [height, width] == [side; 2] => return Ok(example),
        _ if side > MAX_SIDE => {
            return Err(refuse(format!("{side} is past the limit of {MAX_SIDE}")));
        }
        [channels, height, width] if example.pixels => (channels, height, width),
        _ => return Err(refuse("only images of bytes can be resized".into())),
    };
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    let mut resizer = Resizer::new();
    let mut resize = |from: &[u8], to: &mut [u8]| -> Result<(), Box<dyn std::error::Error>> {
        let from = TypedImageRef::<U8>::from_buffer(width as u32, height as u32, from)?;
        let mut to = TypedImage::<U8>::from_buffer(side as u32, side as u32, to)?;
        Ok(resizer.resize_typed(&from, &mut to, &options)?)
    };
    let mut bytes = vec![0; channels * side * side];
    for (from, to) in example.bytes.chunks(height * width).zip(bytes.chunks_mut(side * side)) {
        resize(from, to).map_err(|error| refuse(error.to_string()))?;
    }
    Ok(Example { shape: vec![channels, side, side], pixels: true, bytes })
}
