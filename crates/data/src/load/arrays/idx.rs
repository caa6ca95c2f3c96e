//! IDX, the format of MNIST, gzipped or not.

use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use super::{Array, Element, Kind};
use crate::load::spill::unpack;
use crate::{AtPath, Cache, Error, Shared};

const GZIP: [u8; 2] = [0x1f, 0x8b];

pub fn may_start_with(start: &[u8]) -> bool {
    start.starts_with(&GZIP) || start.starts_with(&[0, 0])
}

/// Whether a file of `len` bytes is just what its header says.
pub fn is_whole(mut start: &[u8], len: u64) -> bool {
    header(&mut start).is_ok_and(|(element, shape)| {
        len.checked_sub(4 + 4 * shape.len() as u64) == Some(size(element, &shape))
    })
}

/// Whether `path` has a usual name for the images of `split`, such as `t10k-images.idx3-ubyte.gz`.
pub fn is_images(path: &Path, split: &str) -> bool {
    let name =
        path.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace('.', "-");
    let splits = if split == "test" { &["t10k", "test"][..] } else { &[split] };
    name.contains("-images-idx3")
        && splits.iter().any(|split| name.contains(&format!("{split}-images-idx3")))
}

/// The first of the usual names. Others are the same images, zipped or not, unless they start differently.
pub fn images_among(files: &[PathBuf], split: &str) -> Result<Option<PathBuf>, Error> {
    let all = Vec::from_iter(files.iter().filter(|path| is_images(path, split) && path.is_file()));
    let prefix = |path: &Path| {
        Some(path.file_name()?.to_str()?.to_lowercase().split("-images").next()?.to_owned())
    };
    match all[..] {
        [first, .., last] if prefix(first) != prefix(last) => Err(Error::file(
            first,
            format!("{} is beside it: give one of the two files itself", last.display()),
        )),
        _ => Ok(all.first().map(|&path| path.clone())),
    }
}

/// The labels file that goes with `images`, if there is one.
pub fn labels_beside(images: &Path) -> Option<PathBuf> {
    let name = images.file_name()?.to_str().filter(|name| name.contains("images"))?;
    let name = name.trim_end_matches(".gz").replace("images", "labels").replace("idx3", "idx1");
    let names = [format!("{name}.gz"), name];
    names.into_iter().map(|name| images.with_file_name(name)).find(|path| path.is_file())
}

pub fn parse(bytes: Shared<u8>, path: &Path, cache: &Cache) -> Result<Array, Error> {
    let zipped = bytes.starts_with(&GZIP);
    let mut stream: Box<dyn Read> =
        if zipped { Box::new(MultiGzDecoder::new(&*bytes)) } else { Box::new(&*bytes) };
    let advice = |cause| {
        if zipped {
            format!("{cause}; any other kind of file must be unpacked first")
        } else {
            cause
        }
    };
    let (element, shape) = header(&mut stream).map_err(advice).at(path)?;
    let claimed = size(element, &shape);
    let (values, start) = if zipped {
        (unpack(stream, claimed, bytes.len() as u64, path, cache)?, 0)
    } else {
        (bytes.clone(), 4 + 4 * shape.len())
    };
    if (values.len() - start) as u64 > claimed {
        return Err(Error::file(
            path,
            format!("it holds more than the shape {shape:?} in its header"),
        ));
    }
    Array::packed(path, (values, start), element, &shape)
}

fn size(element: Element, shape: &[usize]) -> u64 {
    shape.iter().fold(element.size as u64, |size, &len| size.saturating_mul(len as u64))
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
