//! Tweedie's own checkpoints: safetensors, with a description in its metadata.

use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use tweedie_data::{AtPath, Error, Fingerprint, Shared, write_whole};
use tweedie_denoiser_trait::Placement;

use crate::model::Architecture;
use crate::tensors::Tensors;

/// The name of a finished checkpoint inside its folder.
pub const FILE_NAME: &str = "model.safetensors";
/// Starts the names of the tensors that only training needs.
pub const TRAINING: &str = "training.";
const METADATA_KEY: &str = "tweedie";
/// Version 2 adds the `placement`, which version 1 reads as having none.
const FORMAT_VERSION: u64 = 2;

/// The network predicts the noise, or with a placement the velocity of each standardised value.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub architecture: Architecture,
    /// The training schedule, before it is stretched to the placement.
    pub alpha_bars: Vec<f64>,
    /// What its inputs are standardised by, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// How many steps it has been trained for.
    pub steps: usize,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    description: Description,
    /// Of all the tensors, since safetensors has no checksum.
    fingerprint: String,
}

/// A tensor to save.
pub struct Entry {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

pub fn write(path: &Path, description: Description, mut entries: Vec<Entry>) -> Result<(), Error> {
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    let fingerprint = fingerprint(entries.iter().map(|entry| &entry.values[..]));
    let header = Header { format_version: FORMAT_VERSION, description, fingerprint };
    let metadata = [(METADATA_KEY.into(), serde_json::to_string(&header).at(path)?)].into();
    let views = entries.iter().map(|Entry { name, shape, values }| {
        TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))
            .map(|view| (name, view))
    });
    let bytes =
        safetensors::serialize(views.collect::<Result<Vec<_>, _>>().at(path)?, Some(metadata))
            .at(path)?;
    write_whole(path, |file| file.write_all(&bytes).at(path))
}

/// The description in the file at `path`, unless that is from another program.
pub fn describe(path: &Path) -> Result<Option<Description>, Error> {
    let metadata = SafeTensors::read_metadata(&Shared::map(path)?)
        .map(|(_, header)| header.metadata().clone());
    let Some(json) = metadata.ok().flatten().and_then(|mut all| all.remove(METADATA_KEY)) else {
        return Ok(None);
    };
    let header: serde_json::Value = serde_json::from_str(&json).at(path)?;
    if header["format_version"].as_u64().is_none_or(|version| version > FORMAT_VERSION) {
        let cause =
            format!("its format version is {}: it needs a newer Tweedie", header["format_version"]);
        return Err(Error::file(path, cause));
    }
    Ok(Some(serde_json::from_value::<Header>(header).at(path)?.description))
}

/// Whether the tensors are, bit for bit, those that [`write`] saved.
pub fn is_intact(tensors: &Tensors) -> bool {
    let header = tensors
        .metadata
        .get(METADATA_KEY)
        .and_then(|json| serde_json::from_str::<Header>(json).ok());
    header.is_some_and(|header| header.fingerprint == fingerprint(tensors.values()))
}

fn fingerprint<'a>(tensors: impl Iterator<Item = &'a [f32]>) -> String {
    let each: Vec<_> =
        tensors.map(|values| Fingerprint::of(bytemuck::cast_slice(values))).collect();
    Fingerprint::of("").with(&each).to_string()
}
