//! The two common kinds of TIFF that `image` does not decode: those with a palette, and grey with alpha.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, GrayAlphaImage, RgbImage};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;

use super::decode::{Result, check_size};

/// Values of the tag for photometric interpretation.
const GREY: u8 = 1;
const PALETTE: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Rare {
    Palette,
    GreyWithAlpha,
}

impl Rare {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let mut decoder = Decoder::new(Cursor::new(bytes)).ok()?;
        let mut tag = |tag| decoder.get_tag_unsigned::<u8>(tag).ok();
        match (tag(Tag::PhotometricInterpretation)?, tag(Tag::SamplesPerPixel)) {
            (PALETTE, _) => Some(Self::Palette),
            (GREY, Some(2)) if tag(Tag::PlanarConfiguration) != Some(2) => {
                Some(Self::GreyWithAlpha)
            }
            _ => None,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<(DynamicImage, Orientation)> {
        let bytes = if self == Self::Palette {
            as_grey(bytes).ok_or("its palette cannot be read")?
        } else {
            bytes.into()
        };
        let mut decoder = Decoder::new(Cursor::new(bytes))?;
        let (width, height) = decoder.dimensions()?;
        check_size((width, height))?;
        let unusual = "with a palette, or as grey with alpha, a TIFF must have 8 bits";
        let (DecodingResult::U8(values), 8) =
            (decoder.read_image()?, decoder.colortype()?.bit_depth())
        else {
            return Err(unusual.into());
        };
        let image = if self == Self::Palette {
            // All the reds come first, then the greens, then the blues.
            let palette = <[u16; 768]>::try_from(decoder.get_tag_u16_vec(Tag::ColorMap)?)
                .map_err(|_| unusual)?;
            let colour = |index: u8| {
                [0, 256, 512].map(|start| (palette[start + usize::from(index)] >> 8) as u8)
            };
            RgbImage::from_raw(width, height, values.into_iter().flat_map(colour).collect())
                .map(DynamicImage::from)
        } else {
            GrayAlphaImage::from_raw(width, height, values).map(DynamicImage::from)
        };
        let orientation =
            decoder.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif);
        Ok((image.ok_or(unusual)?, orientation.unwrap_or(Orientation::NoTransforms)))
    }
}

/// The decoder refuses a palette's indices, but will read them if its first directory calls them grey.
fn as_grey(bytes: &[u8]) -> Option<Vec<u8>> {
    let offset = *bytes.get(4..)?.first_chunk()?;
    // The tag 262, of one 16-bit number, and where that number's low byte is.
    let (directory, entry, low) = match bytes.first_chunk()? {
        b"II*\0" => (u32::from_le_bytes(offset), [6, 1, 3, 0, 1, 0, 0, 0], 8),
        b"MM\0*" => (u32::from_be_bytes(offset), [1, 6, 0, 3, 0, 0, 0, 1], 9),
        _ => return None,
    };
    let mut copy = bytes.to_vec();
    let entries = copy.get_mut(directory as usize + 2..)?.as_chunks_mut::<12>().0;
    entries.iter_mut().find(|own| own.starts_with(&entry))?[low] = GREY;
    Some(copy)
}
