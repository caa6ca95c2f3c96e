//! NumPy's `.npy` files.

use std::path::Path;

use ndarray::ArrayD;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::array::{Array, Element, Kind};
use crate::{AtPath, Error, Shared};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Reads an array of floats in model units, such as a noisy batch. All of them must be finite.
pub fn read_npy(path: &Path) -> Result<ArrayD<f32>, Error> {
    let array = open(path)?;
    if array.element.kind != Kind::Float {
        return Err(Error::file(
            path,
            "it holds integers, not floats in model units (p / 127.5 - 1)",
        ));
    }
    let mut values = Vec::new();
    array.for_each(|value| values.push(value as f32));
    if let Some(index) = values.iter().position(|value| !value.is_finite()) {
        let row = index / (values.len() / array.len().max(1));
        return Err(Error::file(path, format!("row {row} holds {}", values[index])));
    }
    ArrayD::from_shape_vec(array.shape(), values).at(path)
}

pub fn open(path: &Path) -> Result<Array, Error> {
    let bytes = Shared::map(path)?;
    let mut rest = &*bytes;
    let header = NpyHeader::from_reader(&mut rest).map_err(|error| {
        // The parser's own messages run over several lines.
        let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
        Error::file(path, format!("it has no valid .npy header: {cause}"))
    })?;
    let start = bytes.len() - rest.len();
    let element = element(&header.dtype())
        .ok_or_else(|| {
            format!("its type {} is not an integer, float32 or float64", header.dtype().descr())
        })
        .at(path)?;

    let mut shape: Vec<_> = header.shape().iter().map(|&len| len as usize).collect();
    let fortran = header.order() == Order::Fortran;
    if fortran {
        shape.reverse();
    }
    let mut array = Array::packed(path, (bytes, start), element, &shape)?;
    if fortran {
        array.axes.reverse();
    }
    Ok(array)
}

fn element(dtype: &DType) -> Option<Element> {
    let DType::Plain(plain) = dtype else { return None };
    let size = plain.size_field() as usize;
    let kind = match (plain.type_char(), size) {
        (TypeChar::Uint, 1 | 2 | 4 | 8) => Kind::Unsigned,
        (TypeChar::Int, 1 | 2 | 4 | 8) => Kind::Signed,
        (TypeChar::Float, 4 | 8) => Kind::Float,
        _ => return None,
    };
    Some(Element { kind, size, big_endian: plain.endianness() == Endianness::Big })
}
