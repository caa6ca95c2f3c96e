//! Finds config files, on disk or built in.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};
use tweedie_data::AtPath;

use crate::{Error, Result, params};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/$TWEEDIE_CONFIGS");
/// The folder that a leading `/` in `defaults` stands for.
const CONFIGS: &str = "configs";
const MOST_BYTES: u64 = 1 << 20;

/// The names of the configs that are built in, sorted.
pub fn shipped() -> Vec<String> {
    fn names(folder: &Dir) -> Vec<String> {
        let of = |entry: &DirEntry| match entry {
            DirEntry::Dir(folder) => names(folder),
            DirEntry::File(file) => vec![file.path().with_extension("").display().to_string()],
        };
        folder.entries().iter().flat_map(of).collect()
    }
    let mut names = names(&SHIPPED);
    names.sort();
    names
}

#[derive(Clone, PartialEq)]
pub enum Source {
    Disk(PathBuf),
    Shipped(PathBuf),
}

impl Source {
    /// What the user named: a path, a path under `configs/`, or a shipped config.
    pub fn named(name: &str) -> Result<Self> {
        Self::on_disk(Path::new(name)).or_else(|| Self::under_configs(name)).ok_or_else(|| {
            let shipped = shipped();
            let advice =
                params::suggest(name.trim_end_matches(".yaml"), shipped.iter().map(String::as_str));
            Error::setting(name, format!("no such file or shipped config; {advice}"))
        })
    }

    /// What an entry of this file's `defaults` names.
    pub fn parent(&self, entry: &str) -> Result<Self> {
        let name = entry.trim_start_matches('/');
        let found = match self {
            Self::Shipped(_) => Self::built_in(name),
            Self::Disk(path) => {
                let absolute = std::path::absolute(path).at(path)?;
                let beside = (name == entry).then(|| path.with_file_name(name));
                let above = absolute.ancestors().find(|folder| folder.ends_with(CONFIGS));
                let places = beside.into_iter().chain(above.map(|configs| configs.join(name)));
                (places.filter_map(|path| Self::on_disk(&path)).next())
                    .or_else(|| Self::under_configs(name))
                    .or_else(|| Self::on_disk(Path::new(entry)))
            }
        };
        Ok(found
            .ok_or_else(|| format!("`{entry}` in its defaults does not exist"))
            .at(self.path())?)
    }

    pub fn path(&self) -> &Path {
        let (Self::Disk(path) | Self::Shipped(path)) = self;
        path
    }

    pub fn read(&self) -> Result<String> {
        let bytes = match self {
            Self::Shipped(path) => {
                SHIPPED.get_file(path).map_or(&[][..], |file| file.contents()).into()
            }
            Self::Disk(path) if path.metadata().at(path)?.len() > MOST_BYTES => {
                return Ok(Err("a config is at most 1 MB").at(path)?);
            }
            Self::Disk(path) => std::fs::read(path).at(path)?,
        };
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.into()),
            _ => Ok(Err("it is not text: save it as UTF-8").at(self.path())?),
        }
    }

    fn under_configs(name: &str) -> Option<Self> {
        Self::on_disk(&Path::new(CONFIGS).join(name)).or_else(|| Self::built_in(name))
    }

    fn on_disk(path: &Path) -> Option<Self> {
        spellings(path).find(|path| path.is_file()).map(Self::Disk)
    }

    fn built_in(name: &str) -> Option<Self> {
        let path = Path::new(name.strip_prefix("configs/").unwrap_or(name));
        spellings(path).find(|path| SHIPPED.get_file(path).is_some()).map(Self::Shipped)
    }
}

fn spellings(path: &Path) -> impl Iterator<Item = PathBuf> {
    [path.into(), path.with_added_extension("yaml")].into_iter()
}
