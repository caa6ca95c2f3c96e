use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::fingerprint::Hashing;
use crate::staged::write_once;
use crate::{AtPath, Error, Fingerprint, Progress, Quiet, Shared};

/// An entry is its payload, its description as JSON, the JSON's length, and a fingerprint of all
/// three. The payload comes first so that it is aligned when mapped.
const FORMAT_VERSION: u32 = 1;

/// A folder of results that are slow to make. Any of it may be deleted between runs.
#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    read_only: Option<PathBuf>,
    progress: Arc<dyn Progress>,
}

impl Cache {
    /// A cache in `folder`, which is created when first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), read_only: None, progress: Arc::new(Quiet) }
    }

    /// Also uses the entries in `folder`, and writes nothing there.
    #[must_use]
    pub fn also_reading(self, folder: impl Into<PathBuf>) -> Self {
        Self { read_only: Some(folder.into()), ..self }
    }

    /// Reports slow builds to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress, ..self }
    }

    /// Where the entries are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where to report the work of building an entry.
    pub fn progress(&self) -> &dyn Progress {
        &*self.progress
    }

    /// The description and the memory-mapped payload of the `kind` of entry for `key`.
    ///
    /// If the entry is missing or damaged, `build` writes the payload and returns the description.
    /// `key` must cover everything that they depend on, their own format's version included.
    pub fn get_or_build<D: Serialize + DeserializeOwned, E: From<Error>>(
        &self,
        kind: &str,
        key: Fingerprint,
        build: impl FnOnce(&mut dyn Write) -> Result<D, E>,
    ) -> Result<(D, Shared<u8>), E> {
        let name = format!("{kind}-{key}.v{FORMAT_VERSION}");
        let shared =
            self.read_only.as_ref().and_then(|folder| Shared::map(&folder.join(&name)).ok());
        if let Some(entry) = shared.and_then(parse) {
            return Ok(entry);
        }
        let path = self.folder.join(name);
        if path.exists() {
            if let Some(entry) = parse(Shared::map(&path)?) {
                return Ok(entry);
            }
            self.progress.note(&format!("{} is damaged: rebuilding it", path.display()));
            // Another program may have removed it first.
            let _ = std::fs::remove_file(&path);
        }
        write_once(&path, |file| {
            let mut file = Hashing::new(file);
            let json = serde_json::to_vec(&build(&mut file)?).at(&path)?;
            file.write_all(&json).at(&path)?;
            file.write_all(&(json.len() as u64).to_le_bytes()).at(&path)?;
            Ok::<_, E>(file.write_all(&file.fingerprint().0.to_le_bytes()).at(&path)?)
        })?;
        Ok(parse(Shared::map(&path)?).ok_or("it does not read back as written").at(&path)?)
    }
}

fn parse<D: DeserializeOwned>(bytes: Shared<u8>) -> Option<(D, Shared<u8>)> {
    let (content, &fingerprint) = bytes.split_last_chunk()?;
    if Fingerprint::of(content).0 != u128::from_le_bytes(fingerprint) {
        return None;
    }
    let (content, &json_len) = content.split_last_chunk()?;
    let payload_len = content.len().checked_sub(u64::from_le_bytes(json_len) as usize)?;
    let description = serde_json::from_slice(&content[payload_len..]).ok()?;
    Some((description, bytes.truncated(payload_len)))
}
