//! One image's pixels. The format goes by the content, since a PNG is often named `.jpg`.

use std::io::Cursor;

use image::codecs::bmp::BmpDecoder;
use image::metadata::Orientation;
use image::{
    ColorType, DynamicImage, GrayImage, ImageDecoder, ImageError, ImageFormat, ImageReader,
    RgbImage,
};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::tiff::Rare;
use crate::load::guard::without_panic;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MOST_PIXELS: u64 = 1 << 27;

/// From the header alone. A damaged image is reported when it is decoded.
pub fn has_colour(bytes: &[u8]) -> bool {
    without_panic(|| header_has_colour(bytes)).unwrap_or(false)
}

fn header_has_colour(bytes: &[u8]) -> bool {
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
    without_panic(|| decode_upright(bytes)).ok_or("its decoder cannot read it: save it as PNG")?
}

fn decode_upright(bytes: &[u8]) -> Result<DynamicImage> {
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

/// The format that a file starts as, or the name of one that cannot be decoded. `None` for any other file.
pub fn kind_of(start: &[u8]) -> Option<std::result::Result<ImageFormat, &'static str>> {
    match (image::guess_format(start), start) {
        // BigTIFF.
        (_, [b'I', b'I', b'+', 0, ..] | [b'M', b'M', 0, b'+', ..]) => Some(Ok(ImageFormat::Tiff)),
        // The two letters that start a BMP also start ordinary text, which has no zeros.
        (Ok(ImageFormat::Bmp), _) if !start.contains(&0) => None,
        (Ok(format), _) if format.reading_enabled() || format == ImageFormat::Jpeg => {
            Some(Ok(format))
        }
        (Ok(ImageFormat::Gif), _) => Some(Err("GIF")),
        (Ok(ImageFormat::Avif), _) => Some(Err("AVIF")),
        _ => match start.get(4..12)? {
            b"ftypheic" | b"ftypheix" | b"ftypmif1" => Some(Err("HEIC")),
            b"JXL \r\n\x87\n" => Some(Err("JPEG XL")),
            b"jP  \r\n\x87\n" => Some(Err("JPEG 2000")),
            _ => None,
        },
    }
}

fn format_of(bytes: &[u8]) -> Result<ImageFormat> {
    const READ: &str = "PNG, JPEG, WebP, BMP or TIFF";
    let cause = match kind_of(bytes) {
        Some(Ok(format)) => return Ok(format),
        Some(Err(kind)) => format!("{kind} images cannot be read: save it as {READ}"),
        None if bytes.is_empty() => "it is empty".into(),
        None if bytes.trim_ascii_start().starts_with(b"<") => {
            "it is a web page or SVG, not pixels".into()
        }
        None => format!("it is no {READ} image"),
    };
    Err(cause.into())
}

fn decoder(bytes: &[u8], format: ImageFormat) -> Result<impl ImageDecoder> {
    ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(|error| match error
    {
        ImageError::Unsupported(kind) => {
            format!("it is a kind of image that cannot be read, so save it as PNG or .npy: {kind}")
                .into()
        }
        other => other.into(),
    })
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
