//! Downloads a model from Hugging Face, or from the mirror in `HF_ENDPOINT`.

use std::path::{Path, PathBuf};

use tweedie_data::{download_if_present, publish_folder, staging_folder};
use tweedie_denoiser_trait::{Context, Error, Result};

use super::read_json;
use crate::tensors::Tensors;

/// `path` as a model id, if it looks like `owner/name` and like nothing on this disk.
pub fn id(path: &Path) -> Option<&str> {
    let id = path.to_str()?;
    let (owner, name) = id.split_once('/')?;
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_file = [".pt", ".pth", ".bin", ".ckpt", ".safetensors"]
        .iter()
        .any(|ending| name.ends_with(ending));
    (is_word(owner) && is_word(name) && !is_file && !Path::new(owner).exists()).then_some(id)
}

/// Downloads the first of some names that a model has, each after a prefix, and says which.
pub type FirstOf<'a> = &'a dyn Fn(&str, &[&str]) -> Result<Option<PathBuf>>;

/// The folder that holds model `id`, downloaded once. `download` asks for the files of its `kind`,
/// and returns whether it has them.
pub fn fetch(
    id: &str,
    kind: &str,
    context: &Context,
    download: impl FnOnce(FirstOf) -> Result<bool>,
) -> Result<PathBuf> {
    let folder = context.models.join(id.replace('/', "--"));
    if folder.exists() {
        return Ok(folder);
    }
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let staging = staging_folder(context.models)?;
    let first_of = |prefix: &str, names: &[&str]| {
        for name in names.iter().map(|name| format!("{prefix}{name}")) {
            let url = format!("{}/{id}/resolve/main/{name}", endpoint.trim_end_matches('/'));
            let path = staging.path().join(&name);
            if download_if_present(&url, &path, context.cache.progress())? {
                // Each file is parsed before it is kept, since a proxy's error page also arrives whole.
                if name.ends_with(".json") {
                    read_json::<serde_json::Value>(&path)?;
                } else {
                    Tensors::read(&path)?;
                }
                return Ok(Some(path));
            }
        }
        Ok(None)
    };
    if !download(&first_of)? {
        let cause =
            format!("`{id}` is neither a path here nor a public {kind} model at {endpoint}");
        return Err(Error::model(cause));
    }
    publish_folder(staging.path(), &folder)?;
    Ok(folder)
}
