//! Downloads a diffusers model from Hugging Face, or from the mirror in `HF_ENDPOINT`.

use std::path::{Path, PathBuf};

use tweedie_data::{AtPath, download_if_present, staging_folder};
use tweedie_denoiser_trait::{Context, Error, Result};

use super::diffusers::{CONFIGS, SCHEDULERS, WEIGHTS, read_json};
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

/// The folder that holds model `id`, downloaded once.
pub fn fetch(id: &str, context: &Context) -> Result<PathBuf> {
    let folder = context.models.join(id.replace('/', "--"));
    if folder.exists() {
        return Ok(folder);
    }
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let staging = staging_folder(context.models)?;
    let first_of = |prefix: &str, names: &[&str]| -> Result<Option<PathBuf>> {
        for name in names.iter().map(|name| format!("{prefix}{name}")) {
            let url = format!("{}/{id}/resolve/main/{name}", endpoint.trim_end_matches('/'));
            let path = staging.path().join(name);
            if download_if_present(&url, &path, context.cache.progress())? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    };
    let absent = || {
        Error::model(format!(
            "`{id}` is neither a path here nor a public diffusers model at {endpoint}"
        ))
    };

    // Each file is parsed before it is kept, since a proxy's error page also arrives whole.
    let config = first_of("", &CONFIGS)?.ok_or_else(absent)?;
    let prefix = if config.ends_with(CONFIGS[0]) { "unet/" } else { "" };
    for path in [config].into_iter().chain(first_of("", &SCHEDULERS)?) {
        read_json::<serde_json::Value>(&path)?;
    }
    Tensors::read(&first_of(prefix, &WEIGHTS)?.ok_or_else(absent)?)?;
    // Another run may have finished the same download first.
    if !folder.exists() {
        std::fs::rename(staging.path(), &folder).at(&folder)?;
    }
    Ok(folder)
}
