use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::{AtPath, Error};

/// A 128-bit hash that stands for some content. It guards against accidents, not forgery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub(crate) u128);

impl Fingerprint {
    /// The fingerprint of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(XxHash3_128::oneshot(bytes.as_ref()))
    }

    /// The fingerprint of a file's bytes.
    pub fn of_file(path: &Path) -> Result<Self, Error> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path).at(path)?);
        let mut hashing = Hashing::new(io::sink());
        io::copy(&mut file, &mut hashing).at(path)?;
        Ok(hashing.fingerprint())
    }

    /// A seed for a random generator.
    pub fn to_seed(self) -> u64 {
        self.0 as u64
    }

    /// The fingerprint of this content together with `settings`, which it reads as JSON.
    #[must_use]
    pub fn with(self, settings: &impl Serialize) -> Self {
        let mut bytes = self.0.to_le_bytes().to_vec();
        if let Err(error) = serde_json::to_writer(&mut bytes, settings) {
            bytes.extend(error.to_string().bytes());
        }
        Self::of(bytes)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

/// Fingerprints what passes through it.
pub(crate) struct Hashing<W> {
    inner: W,
    hasher: XxHash3_128,
}

impl<W> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: XxHash3_128::new() }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(self.hasher.finish_128())
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.write(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
