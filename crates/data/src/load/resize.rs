//! Resizes as Pillow's antialiased bilinear filter does.

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_collect_to_vec};
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{F32, U8};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};

use super::Example;
use crate::Error;

const MAX_SIDE: usize = 4096;

pub fn to_square(example: Example, side: usize) -> Result<Example, Error> {
    let refuse = |cause: String| Error::Setting { key: "resolution", cause };
    let shape @ [channels, ..] = match example.shape[..] {
        [_, height, width] if [height, width] == [side; 2] => return Ok(example),
        _ if side > MAX_SIDE => {
            return Err(refuse(format!("{side} is past the limit of {MAX_SIDE}")));
        }
        [channels, height, width] => [channels, height, width],
        _ => return Err(refuse("only images can be resized, and these are points".into())),
    };
    let bytes = if example.pixels {
        planes::<U8, u8>(&example.bytes, shape, side)
    } else {
        let floats = planes::<F32, f32>(&pod_collect_to_vec(&example.bytes), shape, side);
        floats.map(|floats| cast_slice(&floats).to_vec())
    };
    let bytes = bytes.map_err(|error| refuse(error.to_string()))?;
    Ok(Example { shape: vec![channels, side, side], pixels: example.pixels, bytes })
}

fn planes<Pixel: PixelTrait, Value: Pod>(
    values: &[Value],
    [channels, height, width]: [usize; 3],
    side: usize,
) -> Result<Vec<Value>, Box<dyn std::error::Error>> {
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    let (mut resizer, mut resized) =
        (Resizer::new(), vec![Value::zeroed(); channels * side * side]);
    for (from, to) in values.chunks(height * width).zip(resized.chunks_mut(side * side)) {
        let from =
            TypedImageRef::<Pixel>::from_buffer(width as u32, height as u32, cast_slice(from))?;
        let mut to =
            TypedImage::<Pixel>::from_buffer(side as u32, side as u32, cast_slice_mut(to))?;
        resizer.resize_typed(&from, &mut to, &options)?;
    }
    Ok(resized)
}
