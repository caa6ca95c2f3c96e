//! Writes `.npy` files.

use std::io::{self, Write};
use std::path::Path;

use bytemuck::Pod;
use ndarray::ArrayRef2;
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use tweedie_data::{AtPath, write_whole};

use crate::Result;

/// Refuses a name that promises another format.
pub fn check_name(path: &Path) -> Result<()> {
    match path.extension() {
        Some(extension) if !extension.eq_ignore_ascii_case("npy") => {
            Ok(Err("the output is a NumPy array, so its name must end in .npy").at(path)?)
        }
        _ => Ok(()),
    }
}

/// Writes the header. The values follow in this machine's byte order, with the last axis varying fastest.
pub fn begin<T: AutoSerialize, W: Write>(file: W, shape: &[usize]) -> io::Result<W> {
    let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
    WriteOptions::new_header_only()
        .dtype(T::default_dtype())
        .shape(&shape)
        .writer(file)
        .write_header_only()
}

/// Writes the values of `batch`, a row after another.
pub fn append(file: &mut dyn Write, batch: &ArrayRef2<f32>) -> io::Result<()> {
    file.write_all(bytemuck::cast_slice(batch.as_standard_layout().as_slice().unwrap_or_default()))
}

/// Writes a whole array, which appears at `path` only once it is complete.
pub fn write<T: AutoSerialize + Pod>(path: &Path, shape: &[usize], values: &[T]) -> Result<()> {
    write_whole(path, |file| {
        Ok(begin::<T, _>(file, shape)
            .and_then(|file| file.write_all(bytemuck::cast_slice(values)))
            .at(path)?)
    })
}

/// The same for a batch, whose rows are examples of `shape[1..]`.
pub fn write_batch(path: &Path, shape: &[usize], batch: &ArrayRef2<f32>) -> Result<()> {
    write(path, shape, batch.as_standard_layout().as_slice().unwrap_or_default())
}
