//! Writes `.npy` files.

use std::io::{self, Write};
use std::path::Path;

use npyz::{AutoSerialize, NpyWriter, WriteOptions, WriterBuilder};
use tweedie_data::{AtPath, write_whole};

use crate::Result;

/// Writes the header. The values follow with the last axis varying fastest.
pub fn begin<T: AutoSerialize, W: Write>(file: W, shape: &[usize]) -> io::Result<NpyWriter<T, W>> {
    let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
    WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()
}

/// Writes a whole array, which appears at `path` only once it is complete.
pub fn write<T: AutoSerialize>(
    path: &Path,
    shape: &[usize],
    values: impl IntoIterator<Item = T>,
) -> Result<()> {
    write_whole(path, |file| {
        // A buffer of a known type spares each value a dynamic call.
        let mut writer = begin(io::BufWriter::new(file), shape).at(path)?;
        writer.extend(values).at(path)?;
        Ok(writer.finish().at(path)?)
    })
}
