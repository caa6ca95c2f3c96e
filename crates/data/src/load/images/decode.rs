//! One image's pixels. The format goes by the content, since a PNG is often named `.jpg`.

use std::io::Cursor;

use image::codecs::bmp::BmpDecoder;
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::tiff::Rare;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MOST_PIXELS: u64 = 1 << 27;

/// From the header alone. A damaged image is reported when it is decoded.
pub fn has_colour(bytes: &[u8]) -> bool {
    let is_grey = |&[red, green, blue]: &[u8; 3]| red == green && green == blue;
    match format_of(bytes) {
        Ok(ImageFormat::Jpeg) => {
            jpeg_header(&mut JpegDecoder::new(ZCursor::new(bytes))).unwrap_or(false)
        }
        Ok(ImageFormat::Tiff) if let Some(rare) = Rare::of(bytes) => rare == Rare::Palette,
        // A BMP can be grey only by its palette.
        Ok(ImageFormat::Bmp) => BmpDecoder::new(Cursor::new(bytes)).is_ok_and(|decoder| {
            decoder.get_palette().is_none_or(|palette| !palette.iter().all(is_grey))
        }),
        Ok(format) => decoder(bytes, format).is_ok_and(|decoder| decoder.color_type().has_color()),
        Err(_) => false,
    }
}

/// Upright, as a viewer would show it.
pub fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let (mut image, orientation) = match format_of(bytes)? {
        ImageFormat::Jpeg => jpeg(bytes)?,
        ImageFormat::Tiff if let Some(rare) = Rare::of(bytes) => rare.decode(bytes)?,
        format => {
            let mut decoder = decoder(bytes, format)?;
            check_size(decoder.dimensions())?;
            if matches!(decoder.color_type(), ColorType::Rgb32F | ColorType::Rgba32F) {
                return Err(
                    "its pixels are floats, whose range is unclear: save them as .npy".into()
                );
            }
            let orientation = decoder.orientation()?;
            (DynamicImage::from_decoder(decoder)?, orientation)
        }
    };
    image.apply_orientation(orientation);
    Ok(image)
}

fn format_of(bytes: &[u8]) -> Result<ImageFormat> {
    let format = image::guess_format(bytes).ok();
    let known = format.filter(|&format| format.reading_enabled() || format == ImageFormat::Jpeg);
    Ok(known.ok_or("it is damaged, or no PNG, JPEG, WebP, BMP or TIFF image")?)
}

fn decoder(bytes: &[u8], format: ImageFormat) -> Result<impl ImageDecoder> {
    Ok(ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?)
}

pub fn check_size((width, height): (u32, u32)) -> Result<()> {
    if !(1..=MOST_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(format!(
            "it is {width}x{height}, but an image has from 1 to {MOST_PIXELS} pixels"
        )
        .into());
    }
    Ok(())
}

/// Returns whether it has colour. Stray bytes between headers are common and harmless.
fn jpeg_header(decoder: &mut JpegDecoder<ZCursor<&[u8]>>) -> Result<bool> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    decoder.set_options(options.set_strict_mode(false));
    decoder.decode_headers()?;
    Ok(decoder.input_colorspace() != Some(ColorSpace::Luma))
}

/// `image` would fill in the rest of a JPEG that is cut short, so this calls its decoder strictly.
fn jpeg(bytes: &[u8]) -> Result<(DynamicImage, Orientation)> {
    let mut decoder = JpegDecoder::new(ZCursor::new(bytes));
    let colour = jpeg_header(&mut decoder)?;
    let (width, height) =
        decoder.dimensions().map_or((0, 0), |(width, height)| (width as u32, height as u32));
    check_size((width, height))?;
    let wanted = if colour { ColorSpace::RGB } else { ColorSpace::Luma };
    decoder.set_options(decoder.options().set_strict_mode(true).jpeg_set_out_colorspace(wanted));
    let pixels =
        decoder.decode().map_err(|error| format!("it is cut short or damaged: {error}"))?;
    let image = if colour {
        RgbImage::from_raw(width, height, pixels).map(DynamicImage::from)
    } else {
        GrayImage::from_raw(width, height, pixels).map(DynamicImage::from)
    };
    let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
    Ok((image.ok_or("it has too few pixels")?, orientation.unwrap_or(Orientation::NoTransforms)))
}
