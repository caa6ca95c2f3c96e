//! NumPy's `.npy` files.

use std::path::Path;

use ndarray::ArrayD;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{Array, Element, Kind};
use crate::{AtPath, Error, Shared};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit is 10,000.
pub const MOST_HEADER_BYTES: u64 = 1 << 14;
/// The header's parser takes twice as long for each bracket that is open.
const MOST_BRACKETS: usize = 4;

/// Reads an array of floats in model units, such as a noisy batch. All of them must be finite.
pub fn read_npy(path: &Path) -> Result<ArrayD<f32>, Error> {
    let array = parse(Shared::map(path)?, path)?;
    if array.element.kind != Kind::Float {
        return Err(Error::file(
            path,
            "it holds integers, not floats in model units (p / 127.5 - 1)",
        ));
    }
    let mut values = Vec::new();
    array.for_each(|value| values.push(value as f32));
    if let Some(index) = values.iter().position(|value| !value.is_finite()) {
        let width = values.len() / array.len().max(1);
        return Err(Error::file(
            path,
            format!("value {} of row {} is {}", index % width, index / width, values[index]),
        ));
    }
    ArrayD::from_shape_vec(array.shape(), values).at(path)
}

pub struct Header {
    pub shape: Vec<usize>,
    /// Or why the type is of no use.
    pub element: Result<Element, String>,
    fortran: bool,
    len: usize,
}

pub fn parse(bytes: Shared<u8>, path: &Path) -> Result<Array, Error> {
    let Header { shape, element, fortran, len } = header(&bytes, path)?;
    Array::in_order(path, (bytes, len), element.at(path)?, shape, fortran)
}

pub fn header(bytes: &[u8], path: &Path) -> Result<Header, Error> {
    let invalid = |cause: &str| Error::file(path, format!("it has no valid .npy header: {cause}"));
    let (start, len) = match *bytes.get(MAGIC.len()..).unwrap_or_default() {
        [1, _, low, high, ..] => (10, u16::from_le_bytes([low, high]).into()),
        [_, _, first, second, third, fourth, ..] => {
            (12, u32::from_le_bytes([first, second, third, fourth]) as usize)
        }
        _ => return Err(invalid("it is cut short")),
    };
    let whole = bytes.get(..start + len).filter(|whole| whole.len() as u64 <= MOST_HEADER_BYTES);
    let whole = whole.ok_or_else(|| invalid(&format!("it claims a length of {len} bytes")))?;
    let text = &whole[start..];
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err(Error::file(path, "it holds records, not plain numbers"));
    }
    // The library multiplies the sizes, and does not expect that to overflow.
    let sizes = text.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let size = |digits| str::from_utf8(digits).ok()?.parse::<u64>().ok();
    if sizes.map(size).try_fold(1_u64, |product, size| product.checked_mul(size?.max(1))).is_none()
    {
        return Err(invalid("its shape is impossibly large"));
    }
    // The parser's own messages run over several lines.
    let header = NpyHeader::from_reader(whole)
        .map_err(|error| invalid(error.to_string().lines().next().unwrap_or_default()))?;
    Ok(Header {
        shape: header.shape().iter().map(|&len| len as usize).collect(),
        element: element(&header.dtype()),
        fortran: header.order() == Order::Fortran,
        len: whole.len(),
    })
}

pub fn element(dtype: &DType) -> Result<Element, String> {
    let unusable = || {
        format!(
            "its type {} is not a boolean, an integer or a float of up to 64 bits",
            dtype.descr()
        )
    };
    let DType::Plain(plain) = dtype else { return Err(unusable()) };
    let size = plain.size_field() as usize;
    let kind = match (plain.type_char(), size) {
        (TypeChar::Bool, 1) => Kind::Boolean,
        (TypeChar::Uint, 1 | 2 | 4 | 8) => Kind::Unsigned,
        (TypeChar::Int, 1 | 2 | 4 | 8) => Kind::Signed,
        (TypeChar::Float, 2 | 4 | 8) => Kind::Float,
        _ => return Err(unusable()),
    };
    Ok(Element { kind, size, big_endian: plain.endianness() == Endianness::Big })
}
