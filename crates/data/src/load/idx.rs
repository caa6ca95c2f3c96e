//! IDX, the format of MNIST, gzipped or not.

use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use super::array::{Array, Element, Kind};
use crate::{AtPath, Error, Shared};

const GZIP: [u8; 2] = [0x1f, 0x8b];

pub fn may_start_with(start: &[u8]) -> bool {
    start.starts_with(&GZIP) || start.starts_with(&[0, 0])
}

/// The images of `split` under any of their usual names, such as `t10k-images.idx3-ubyte.gz`.
pub fn images_among(files: &[PathBuf], split: &str) -> Option<PathBuf> {
    let splits = if split == "test" { &["t10k", "test"][..] } else { &[split] };
    let is_images = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace('.', "-");
        path.is_file()
            && splits.iter().any(|split| name.starts_with(&format!("{split}-images-idx3")))
    };
    files.iter().find(is_images).cloned()
}

/// The labels file that goes with `images`, if there is one.
pub fn labels_beside(images: &Path) -> Option<PathBuf> {
    let name = images.file_name()?.to_str().filter(|name| name.contains("images"))?;
    let name = name.trim_end_matches(".gz").replace("images", "labels").replace("idx3", "idx1");
    let names = [format!("{name}.gz"), name];
    names.into_iter().map(|name| images.with_file_name(name)).find(|path| path.is_file())
}

pub fn parse(bytes: Shared<u8>, path: &Path) -> Result<Array, Error> {
    if !bytes.starts_with(&GZIP) {
        let (element, shape) = header(&mut &*bytes).at(path)?;
        return Array::packed(path, (bytes, 4 + 4 * shape.len()), element, &shape);
    }
    let mut stream = MultiGzDecoder::new(&*bytes);
    let (element, shape) = header(&mut stream).at(path)?;
    let claimed =
        shape.iter().fold(element.size as u64, |size, &len| size.saturating_mul(len as u64));
    // Asking for one byte more reaches the end of the stream, where its checksum is verified.
    let mut values = Vec::new();
    stream.take(claimed.saturating_add(1)).read_to_end(&mut values).at(path)?;
    Array::packed(path, (Shared::new(values), 0), element, &shape)
}

fn header(stream: &mut impl Read) -> Result<(Element, Vec<usize>), String> {
    let mut word = || {
        let mut word = [0; 4];
        let read = stream.read_exact(&mut word);
        read.map(|()| word).map_err(|error| format!("its IDX header cannot be read: {error}"))
    };
    let [first, second, code, rank] = word()?;
    let (kind, size) = match [first, second, code] {
        [0, 0, 0x08] => (Kind::Unsigned, 1),
        [0, 0, 0x09] => (Kind::Signed, 1),
        [0, 0, 0x0b] => (Kind::Signed, 2),
        [0, 0, 0x0c] => (Kind::Signed, 4),
        [0, 0, 0x0d] => (Kind::Float, 4),
        [0, 0, 0x0e] => (Kind::Float, 8),
        [b'<', ..] => return Err("it is a web page, not an IDX file".into()),
        _ => return Err("it is not an IDX file".into()),
    };
    let shape = (0..rank).map(|_| word().map(|len| u32::from_be_bytes(len) as usize));
    Ok((Element { kind, size, big_endian: true }, shape.collect::<Result<_, _>>()?))
}
