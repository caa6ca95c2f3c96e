//! Finds a model of Hugging Face's: downloaded before, in the cache of its Python library, or online.
//!
//! The `hf-hub` crate does not serve here. It has no offline mode, and it brings an async runtime and a
//! second HTTP stack.

use std::cell::Cell;
use std::env::{home_dir, var, var_os};
use std::path::{Path, PathBuf};

use tweedie_data::{download, publish_folder, staging_folder};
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

/// Gets the first of some files that a model has. Having none is an error if they are required.
pub type FirstOf<'a> = &'a dyn Fn(&[String], bool) -> Result<Option<PathBuf>>;

/// The folder that holds the files of model `id` that `ask` asks for.
pub fn fetch(id: &str, context: &Context, ask: fn(FirstOf) -> Result<()>) -> Result<PathBuf> {
    let folder = context.model_folder(&id.replace('/', "--"));
    if folder.exists() {
        return Ok(folder);
    }
    let is_on = |text: String| ["1", "on", "yes", "true"].contains(&&*text.to_lowercase());
    match (cached(id, ask), var("HF_HUB_OFFLINE").is_ok_and(is_on)) {
        (Some((snapshot, true)), _) | (Some((snapshot, _)), true) => Ok(snapshot),
        (None, true) => Err(Error::model(format!(
            "`{id}` is neither a path here nor whole in Hugging Face's cache, and HF_HUB_OFFLINE is set"
        ))),
        (partial, false) => match (download_into(&folder, id, context, ask), partial) {
            (Err(_), Some((snapshot, _))) => Ok(snapshot),
            (outcome, _) => outcome.map(|()| folder),
        },
    }
}

/// The snapshot in the Python library's cache, if it has the required files, and whether it has them all.
fn cached(id: &str, ask: fn(FirstOf) -> Result<()>) -> Option<(PathBuf, bool)> {
    let cache = var_os("HF_HUB_CACHE").or_else(|| var_os("HUGGINGFACE_HUB_CACHE"));
    let cache = cache.map(PathBuf::from).or_else(|| Some(home()?.join("hub")))?;
    let model = cache.join(format!("models--{}", id.replace('/', "--")));
    let revision = std::fs::read_to_string(model.join("refs/main")).ok()?;
    let (snapshot, is_whole) = (model.join("snapshots").join(revision.trim()), Cell::new(true));
    let first_of = |names: &[String], required| {
        let found = names.iter().map(|name| snapshot.join(name)).find(|path| path.is_file());
        let is_absent = model.join(".no_exist").join(revision.trim()).join(&names[0]).exists();
        is_whole.set(is_whole.get() && (found.is_some() || is_absent));
        if required && found.is_none() { Err(Error::model("it is not cached")) } else { Ok(found) }
    };
    ask(&first_of).ok()?;
    // A pipeline's network says nothing of its training without the pipeline's other files.
    (is_whole.get() || !snapshot.join("unet").exists()).then(|| (snapshot.clone(), is_whole.get()))
}

fn download_into(
    folder: &Path,
    id: &str,
    context: &Context,
    ask: fn(FirstOf) -> Result<()>,
) -> Result<()> {
    let endpoint = var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let (staging, token) = (staging_folder(folder.parent().unwrap_or(folder))?, token());
    let refuse = |name: &str, status: u16| {
        let advice = if [401, 403].contains(&status) {
            "; a private or gated model needs an HF_TOKEN that may read it"
        } else {
            ""
        };
        Error::model(format!(
            "`{id}` is neither a path here nor a model that can be fetched: {endpoint} answered \
             with HTTP status {status} for its {name}{advice}"
        ))
    };
    let first_of = |names: &[String], required| {
        for name in names {
            let url = format!("{}/{id}/resolve/main/{name}", endpoint.trim_end_matches('/'));
            let path = staging.path().join(name);
            match download(&url, token.as_deref(), &path, context.cache.progress()) {
                Err(tweedie_data::Error::Refused { status: 404, .. }) => continue,
                Err(tweedie_data::Error::Refused { status: status @ (401 | 403), .. }) => {
                    return Err(refuse(name, status));
                }
                outcome => outcome?,
            }
            // Each file is parsed before it is kept, since a proxy's error page also arrives whole.
            if name.ends_with(".json") {
                read_json::<serde_json::Value>(&path)?;
            } else {
                Tensors::read(&path)?;
            }
            return Ok(Some(path));
        }
        if required { Err(refuse(&names[0], 404)) } else { Ok(None) }
    };
    ask(&first_of)?;
    Ok(publish_folder(staging.path(), folder)?)
}

/// That of `HF_TOKEN`, or else the one that `hf auth login` has saved.
fn token() -> Option<String> {
    let saved = || {
        let path =
            var_os("HF_TOKEN_PATH").map(PathBuf::from).or_else(|| Some(home()?.join("token")))?;
        std::fs::read_to_string(path).ok()
    };
    let tidy = |token: String| Some(token.trim().to_owned()).filter(|token| !token.is_empty());
    var("HF_TOKEN").ok().and_then(tidy).or_else(|| tidy(saved()?))
}

fn home() -> Option<PathBuf> {
    let caches =
        || var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(home_dir()?.join(".cache")));
    var_os("HF_HOME").map(PathBuf::from).or_else(|| Some(caches()?.join("huggingface")))
}
