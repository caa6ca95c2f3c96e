//! Finds the files that diffusers saves: a network's config, its weights, and its scheduler's config.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tweedie_data::AtPath;
use tweedie_denoiser_trait::Prediction;
use tweedie_denoiser_trait::Result;
use tweedie_denoiser_trait::schedule::Schedule;

use super::hub::FirstOf;
use super::read_json;
use super::scheduler::SchedulerConfig;
use crate::tensors::Tensors;

/// Where each file may be, most usual first. The weights lie beside the config.
const CONFIGS: [&str; 2] = ["unet/config.json", "config.json"];
const SCHEDULERS: [&str; 3] = [
    "scheduler/scheduler_config.json",
    "scheduler_config.json",
    "noise_scheduler/scheduler_config.json",
];
const INDEX: &str = "model_index.json";
const WEIGHTS: &str = "diffusion_pytorch_model";
/// Variants that are the same weights, most exact first.
const PRECISIONS: [&str; 4] = ["", ".fp32", ".fp16", ".bf16"];
/// What Accelerate's `save_state` calls the weights.
const TRAINING_WEIGHTS: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];
/// What pipelines call the autoencoder whose latents their network works on.
const AUTOENCODERS: [&str; 3] = ["vae", "vqvae", "movq"];

pub struct Pipeline {
    pub config: PathBuf,
    /// A file of tensors, or an index of them.
    weights: PathBuf,
    shards: Vec<PathBuf>,
    scheduler: Option<PathBuf>,
}

impl Pipeline {
    /// `folder` is a pipeline's, or a network's own.
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let config = CONFIGS.iter().map(|name| folder.join(name)).find(|path| path.is_file());
        let config = config
            .ok_or("it holds neither model.safetensors nor a diffusers config.json")
            .at(folder)?;
        Self::of_weights(&weights_beside(&config)?)
    }

    /// Other programs keep a `config.json` beside their weights too.
    pub fn has_config_beside(weights: &Path) -> bool {
        let config = read_json::<Value>(&weights.with_file_name(CONFIGS[1]));
        config.is_ok_and(|config| config.get("down_block_types").is_some())
    }

    pub fn of_weights(weights: &Path) -> Result<Self> {
        let config = weights.with_file_name(CONFIGS[1]);
        let homes = homes_of(weights);
        let index = homes.iter().map(|home| home.join(INDEX)).find(|path| path.is_file());
        let parts = index.as_deref().map(read_json::<Value>).transpose()?.unwrap_or_default();
        let is_autoencoder = |(_, part): &(&String, &Value)| {
            part[1]
                .as_str()
                .is_some_and(|class| class.contains("Autoencoder") || class.contains("VQModel"))
        };
        let listed = parts
            .as_object()
            .into_iter()
            .flatten()
            .find(is_autoencoder)
            .map(|(name, _)| name.as_str());
        let is_beside =
            |name: &&str| homes.iter().any(|home| home.join(name).join(CONFIGS[1]).is_file());
        if let Some(name) = listed.or_else(|| AUTOENCODERS.into_iter().find(is_beside)) {
            let cause = format!(
                "this network works on the latents of its pipeline's `{name}`, not on pixels"
            );
            return Err(cause).at(&config)?;
        }
        let mut schedulers = homes.iter().flat_map(|home| SCHEDULERS.map(|name| home.join(name)));
        let scheduler = schedulers.find(|path| path.is_file());
        if let (Some(index), None, true) = (index, &scheduler, parts["scheduler"][1].is_string()) {
            return Err(format!("it names a scheduler, but {} is missing", SCHEDULERS[0]))
                .at(index)?;
        }
        let shards =
            Vec::from_iter(shard_names(weights)?.iter().map(|name| weights.with_file_name(name)));
        let shards = if shards.is_empty() { vec![weights.into()] } else { shards };
        Ok(Self { config, weights: weights.into(), shards, scheduler })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        [&self.config].into_iter().chain(&self.shards).chain(&self.scheduler).cloned().collect()
    }

    pub fn tensors(&self) -> Result<Tensors> {
        Ok(Tensors::read_shards(&self.weights, &self.shards)?)
    }

    /// `None` if there is no scheduler to say.
    pub fn training(&self) -> Result<Option<(Schedule, Prediction)>> {
        let read =
            |path: &PathBuf| Ok(read_json::<SchedulerConfig>(path)?.into_training().at(path)?);
        self.scheduler.as_ref().map(read).transpose()
    }
}

/// The folders that may hold the rest of the pipeline of `weights`, nearest first. A training script
/// saves its `checkpoint-N` folders inside the pipeline's.
fn homes_of(weights: &Path) -> Vec<PathBuf> {
    let own = weights.with_file_name(".");
    let own = own.canonicalize().unwrap_or(own);
    let is_top =
        |home: &Path| SCHEDULERS.iter().chain([&INDEX]).any(|name| home.join(name).is_file());
    let is_part = |home: &Path| {
        let name = home.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("unet") || name.starts_with("checkpoint")
    };
    let mut homes = vec![own.clone()];
    // Any other folder above may hold unrelated models.
    for (below, above) in own.ancestors().zip(own.ancestors().skip(1)).take(2) {
        if is_top(below) || !(is_part(below) || below == own && is_top(above)) {
            break;
        }
        homes.push(above.into());
    }
    homes
}

/// Asks for the files that [`Pipeline::in_folder`] needs.
pub fn download(first_of: FirstOf) -> Result<()> {
    let names = |names: &[&str]| Vec::from_iter(names.iter().map(|&name| name.to_owned()));
    let config = first_of(&names(&CONFIGS), true)?.unwrap_or_default();
    first_of(&names(&[INDEX]), false)?;
    first_of(&names(&SCHEDULERS), false)?;
    let prefix = if config.ends_with(CONFIGS[0]) { "unet/" } else { "" };
    let weights = PRECISIONS.into_iter().flat_map(names_of).map(|name| format!("{prefix}{name}"));
    let weights = first_of(&Vec::from_iter(weights), true)?.unwrap_or_default();
    let shards = shard_names(&weights)?;
    shards.iter().try_for_each(|name| first_of(&[format!("{prefix}{name}")], true).map(drop))
}

/// What the weights of a variant may be called. An index of shards wins over one file, as in diffusers.
fn names_of(variant: &str) -> Vec<String> {
    let of_format = |format| {
        [format!("{WEIGHTS}.{format}.index{variant}.json"), format!("{WEIGHTS}{variant}.{format}")]
    };
    ["safetensors", "bin"].map(of_format).concat()
}

fn weights_beside(config: &Path) -> Result<PathBuf> {
    let present = |names: Vec<String>| {
        names.into_iter().map(|name| config.with_file_name(name)).find(|path| path.is_file())
    };
    if let Some(usual) = present(PRECISIONS.map(names_of).concat()) {
        return Ok(usual);
    }
    let variant_of = |name: &str| {
        let rest = name.strip_prefix(WEIGHTS)?;
        let word = rest
            .split('.')
            .find(|word| !["", "safetensors", "bin", "index", "json"].contains(word))?;
        present(names_of(&format!(".{word}"))).filter(|_| !word.contains("-of-"))
    };
    let entries = config.with_file_name(".").read_dir().at(config)?.flatten();
    let variants =
        BTreeSet::from_iter(entries.filter_map(|entry| variant_of(entry.file_name().to_str()?)));
    if variants.len() > 1 {
        let cause =
            format!("its weights come in variants: set the model's path to one of {variants:?}");
        return Err(cause).at(config)?;
    }
    let found =
        variants.into_iter().next().or_else(|| present(TRAINING_WEIGHTS.map(String::from).into()));
    Ok(found.ok_or(format!("there is no {WEIGHTS}.safetensors beside it")).at(config)?)
}

/// None unless `weights` is an index.
fn shard_names(weights: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    if weights.extension().is_none_or(|extension| extension != "json") {
        return Ok(BTreeSet::new());
    }
    let names = BTreeSet::from_iter(read_json::<Index>(weights)?.weight_map.into_values());
    match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(format!("its shard `{name}` is not a file beside it")).at(weights)?,
        None => Ok(names),
    }
}
