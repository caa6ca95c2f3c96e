//! Room on disk for what is unpacked, since it may not fit in memory.

use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use crate::{AtPath, Cache, Error, Shared};

/// Deflate can shrink nothing by more than this factor.
const MOST_COMPRESSION: u64 = 1032;

/// What `write` writes, mapped from a file that has no name and so is never left behind.
pub fn spill(
    cache: &Cache,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
) -> Result<Shared<u8>, Error> {
    let folder = cache.folder();
    let mut file = BufWriter::with_capacity(1 << 16, tempfile::tempfile_in(folder).at(folder)?);
    write(&mut file)?;
    file.flush().at(folder)?;
    Shared::map_file(file.get_ref()).at(folder)
}

/// The `claimed` bytes of `stream`, which unpacks `packed` bytes of the file at `path`.
pub fn unpack(
    stream: impl Read,
    claimed: u64,
    packed: u64,
    path: &Path,
    cache: &Cache,
) -> Result<Shared<u8>, Error> {
    if claimed / MOST_COMPRESSION > packed {
        return Err(Error::file(
            path,
            format!("it is cut short: {packed} bytes cannot unpack to {claimed}"),
        ));
    }
    // Asking for one byte more reaches the end of the stream, where its checksum is verified.
    let mut stream = stream.take(claimed + 1);
    spill(cache, |file| {
        io::copy(&mut stream, file).map(drop).map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::FileTooLarge => {
                Error::file(cache.folder(), error)
            }
            _ => Error::file(path, format!("it is cut short or damaged: {error}")),
        })
    })
}
