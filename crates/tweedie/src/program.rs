//! The program that Tweedie runs in, which may be an interpreter's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tweedie_data::AtPath;
use walkdir::{DirEntry, WalkDir};

use crate::Result;

/// What sweeps tell apart from other versions, and what Slurm jobs start again.
#[derive(Debug, Clone)]
pub struct Program {
    /// What reports call the command.
    pub(crate) name: String,
    /// An interpreter and the folder that it runs. `None` for a program that is this executable.
    hosted: Option<(PathBuf, PathBuf)>,
}

impl Default for Program {
    fn default() -> Self {
        Self { name: "tweedie".into(), hosted: None }
    }
}

impl Program {
    /// One that `interpreter` starts when it is given the folder `package`.
    pub fn hosted(interpreter: PathBuf, package: PathBuf) -> Self {
        Self { hosted: Some((interpreter, package)), ..Self::default() }
    }

    /// The file or folder that holds its code.
    pub(crate) fn code(&self) -> Result<PathBuf> {
        match &self.hosted {
            Some((_, package)) => Ok(package.clone()),
            None => Ok(std::env::current_exe().at("this program")?),
        }
    }

    /// The words that start it from `code`, which may be a copy.
    pub(crate) fn command(&self, code: PathBuf) -> Vec<OsString> {
        let interpreter = self.hosted.iter().map(|(interpreter, _)| interpreter.clone());
        interpreter.chain([code]).map(OsString::from).collect()
    }
}

/// The file at `path`, or the files under it in order of name. Python's bytecode comes and goes, so it is left out.
pub fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != "__pycache__");
    let entries: Vec<_> = entries.collect::<Result<_, _>>().at(path)?;
    Ok(entries
        .into_iter()
        .filter(|entry| entry.file_type().is_file())
        .map(DirEntry::into_path)
        .collect())
}
