//! The class of each image in a folder or a zip.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::split::top_folder;
use super::{MOST_FILE_BYTES, Store};
use crate::load::Labels;
use crate::{AtPath, Error};

/// Where the dataset tool of EDM and StyleGAN lists the labels. Its folders are only shards.
pub const LIST: &str = "dataset.json";

type File = (PathBuf, usize);

/// From one of the `lists` that lies above all the `files`, or else from the subfolders of `root`.
/// Images that lie beside those are removed.
pub fn of(
    root: &Path,
    files: &mut Vec<File>,
    lists: &[File],
    store: &Store,
    literal: bool,
) -> Result<Option<Labels>, Error> {
    if literal {
        return Ok(of_folders(root, files));
    }
    let root = &inside_lone_folders(root, files);
    let is_shard = |name: &Path| {
        name.to_str().is_some_and(|name| name.len() == 5 && name.parse::<u32>().is_ok())
    };
    let has_shards = files.iter().all(|(file, _)| {
        file.parent().and_then(Path::file_name).is_some_and(|name| is_shard(name.as_ref()))
    });
    for list in lists {
        let home = list.0.parent().unwrap_or(root);
        if files.iter().all(|(file, _)| file.starts_with(home)) {
            let by_file = read_list(list, home, store);
            // Other programs write a file of that name too.
            if has_shards
                || by_file
                    .as_ref()
                    .is_ok_and(|all| files.iter().any(|file| all.contains_key(&file.0)))
            {
                return of_list(by_file?, files).at(&list.0);
            }
        }
    }
    remove_strays(root, files)?;
    Ok(of_folders(root, files))
}

/// A folder that holds nothing but the folder of the classes is no class.
fn inside_lone_folders(root: &Path, files: &[File]) -> PathBuf {
    let mut inner = root.to_owned();
    while let Some(only) = files.first().and_then(|(file, _)| top_folder(&inner, file))
        && let next = inner.join(only)
        && files.iter().all(|(file, _)| file.starts_with(&next))
        && files.iter().any(|(file, _)| top_folder(&next, file).is_some())
    {
        inner = next;
    }
    inner
}

/// Labels that are vectors are no classes, and are left out.
fn read_list(list: &File, home: &Path, store: &Store) -> Result<HashMap<PathBuf, String>, Error> {
    #[derive(Deserialize)]
    struct List {
        labels: Option<Vec<(String, Value)>>,
    }
    let json = store.read(list, MOST_FILE_BYTES).at(&list.0)?;
    let entry = |(name, label): (String, Value)| {
        let text = label.as_str().map_or_else(|| label.to_string(), String::from);
        (!label.is_array()).then(|| (home.join(name.replace('\\', "/")), text))
    };
    let List { labels } = serde_json::from_slice(&json).at(&list.0)?;
    Ok(labels.into_iter().flatten().filter_map(entry).collect())
}

fn of_list(
    mut by_file: HashMap<PathBuf, String>,
    files: &[File],
) -> Result<Option<Labels>, String> {
    if by_file.is_empty() {
        return Ok(None);
    }
    let label = |(file, _): &File| {
        by_file.remove(file).ok_or_else(|| format!("it has no label for {}", file.display()))
    };
    Ok(Some(Labels::of_texts(&files.iter().map(label).collect::<Result<Vec<_>, _>>()?)))
}

/// One or two images beside the classes are covers. More might belong to the dataset.
fn remove_strays(root: &Path, files: &mut Vec<File>) -> Result<(), Error> {
    let strays = Vec::from_iter(files.iter().filter(|(file, _)| top_folder(root, file).is_none()));
    let inside = files.len() - strays.len();
    if inside > 0 && (strays.len() > 2 || inside < 4 * strays.len()) {
        let cause = "it lies beside folders of images, which may be classes: move it or them, \
                     or set dataset.literal=true to take every image, without labels";
        return Err(Error::file(&strays[0].0, cause));
    }
    files.retain(|(file, _)| inside == 0 || top_folder(root, file).is_some());
    Ok(())
}

/// `None` if an image is in no subfolder.
fn of_folders(root: &Path, files: &[File]) -> Option<Labels> {
    let mut labels = Labels::numbered(Vec::with_capacity(files.len()));
    for (file, _) in files {
        let name = top_folder(root, file)?.to_string_lossy();
        if labels.names.last().is_none_or(|last| *last != name) {
            labels.names.push(name.into());
        }
        labels.of_example.push(labels.names.len() as u32 - 1);
    }
    Some(labels)
}
