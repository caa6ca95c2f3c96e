//! Finds the folder whose subfolders are the classes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::load::names::{listed, names_a_split};

/// The split that takes every image, whatever its folders are called.
const ALL: &str = "all";

/// The subfolder of `root` that `file` is in.
pub fn top_folder<'a>(root: &Path, file: &'a Path) -> Option<&'a Path> {
    file.parent()?.strip_prefix(root).ok()?.iter().next().map(Path::new)
}

/// The folder of `split` among the `files` under `root`, and whether it is named for that split.
/// A zip usually holds the one folder that was zipped, which is then no class.
pub fn folder_of<'a>(
    root: &Path,
    files: impl Iterator<Item = &'a Path>,
    split: &str,
    is_zip: bool,
) -> Result<(PathBuf, bool), Error> {
    let mut homes = Vec::from_iter(files.filter_map(Path::parent).map(Path::as_os_str));
    homes.dedup();
    let homes = Vec::from_iter(homes.into_iter().map(Path::new));
    let level = |folder: &Path, depth: usize| {
        let name = |home: &&Path| {
            Some(home.strip_prefix(folder).ok()?.iter().nth(depth)?.to_string_lossy().into_owned())
        };
        Vec::from_iter(BTreeSet::from_iter(homes.iter().filter_map(name)))
    };
    let is_wanted = |name: &String| name.eq_ignore_ascii_case(split);
    let are_splits =
        |names: &[String]| names.len() > 1 && names.iter().all(|name| names_a_split(name));

    let mut inner = root.to_owned();
    while let [only] = &level(&inner, 0)[..]
        && !is_wanted(only)
        && !homes.contains(&&*inner)
    {
        inner.push(only);
    }
    let names = level(&inner, 0);
    let unclear = |names: &[String], advice: &str| {
        Err(Error::file(
            &inner,
            format!(
                "{} could be splits or classes: {advice}, or set dataset.split={ALL}",
                listed(names)
            ),
        ))
    };
    if let Some(own) = names.iter().find(|name| is_wanted(name)) {
        let splits = names.iter().filter(|name| names_a_split(name)).count();
        if names_a_split(own) && names.len() > 2 * splits {
            return unclear(&names, &format!("give the folder `{own}` itself"));
        }
        return Ok((inner.join(own), true));
    }
    if split != ALL && are_splits(&names) {
        return unclear(&names, "set dataset.split to one of them");
    }
    if split != ALL && are_splits(&level(&inner, 1)) {
        return unclear(&level(&inner, 1), "put the folders of classes inside those of splits");
    }
    if !["train", ALL].contains(&split) && !inner.ends_with(split) && !root.ends_with(split) {
        return Err(Error::file(root, format!("it has no `{split}` split")));
    }
    Ok((if is_zip { inner } else { root.into() }, false))
}
