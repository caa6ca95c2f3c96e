//! Zip files, which hold images or, as `.npz`, arrays.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::spill::unpack;
use crate::{AtPath, Cache, Error, Shared};

/// That of a first file, or of none.
pub const MAGIC: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];

pub struct Zip {
    pub path: PathBuf,
    archive: ZipArchive<Cursor<Shared<u8>>>,
}

impl Zip {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let archive = ZipArchive::new(Cursor::new(Shared::map(path)?));
        let archive = archive.map_err(|error| format!("it is cut short or damaged: {error}"));
        Ok(Self { path: path.into(), archive: archive.at(path)? })
    }

    /// Each file's name and number, in the order of a folder's files.
    pub fn files(&self) -> Result<Vec<(PathBuf, usize)>, Error> {
        let (mut archive, mut files) = (self.archive.clone(), Vec::new());
        for number in 0..archive.len() {
            let entry = archive.by_index_raw(number).at(&self.path)?;
            // macOS writes UTF-8 without saying so, and Windows may write backslashes.
            let name = match str::from_utf8(entry.name_raw()) {
                Ok(name) => name.replace('\\', "/"),
                Err(_) => entry.name().at(&self.path)?.replace('\\', "/"),
            };
            if !name.ends_with('/') {
                files.push((name.trim_start_matches("./").trim_start_matches('/').into(), number));
            }
        }
        files.sort();
        Ok(files)
    }

    /// The first `most` bytes of a file.
    pub fn read(&self, number: usize, most: u64) -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.archive.clone().by_index(number)?.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// A whole file, of any size. Errors call it `name`.
    pub fn unpack(&self, number: usize, name: &Path, cache: &Cache) -> Result<Shared<u8>, Error> {
        let (mut archive, packed) =
            (self.archive.clone(), self.path.metadata().at(&self.path)?.len());
        let entry = archive.by_index(number).at(name)?;
        let claimed = entry.size();
        unpack(entry, claimed, packed, name, cache)
    }
}
