//! Named tensors from a safetensors or PyTorch file. Neither reader ever runs code from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use pytorch_reader::{DType, PytorchError, PytorchReader};
use safetensors::{Dtype, SafeTensors};
use tweedie_data::{AtPath, Error, Shared};

use crate::model::Slot;

/// What `torch.compile`, data parallelism, FSDP and activation checkpointing put into names.
const WRAPPERS: [&str; 4] =
    ["_orig_mod", "module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"];

pub struct Tensors {
    pub path: PathBuf,
    /// A safetensors file's text entries.
    pub metadata: BTreeMap<String, String>,
    /// Each tensor's shape, and its values if they are floats.
    by_name: BTreeMap<String, (Vec<usize>, Option<Vec<f32>>)>,
}

impl Tensors {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::read_shards(path, &[path.into()])
    }

    /// The tensors of all the `shards`. Errors about one of the tensors name `path`.
    pub fn read_shards(path: &Path, shards: &[PathBuf]) -> Result<Self, Error> {
        let mut tensors =
            Self { path: path.into(), metadata: BTreeMap::new(), by_name: BTreeMap::new() };
        for shard in shards {
            let bytes = Shared::map(shard)?;
            // A safetensors file is eight bytes of length and then JSON.
            let read = if bytes.get(8) == Some(&b'{') {
                tensors.read_safetensors(&bytes)
            } else {
                tensors.read_pytorch(shard)
            };
            read.map_err(|error| why_unreadable(&bytes, &*error)).at(shard)?;
        }
        Ok(tensors)
    }

    /// Keeps the one network that has the tensor `first`, under the names that it has outside any wrapper.
    pub fn unwrapped(mut self, first: &str) -> Result<Self, Error> {
        let bare = |name: &str| {
            Vec::from_iter(name.split('.').filter(|part| !WRAPPERS.contains(part))).join(".")
        };
        let all = Vec::from_iter(self.by_name.into_iter().map(|(name, one)| (bare(&name), one)));
        let prefixes = all.iter().filter_map(|(name, _)| name.strip_suffix(first));
        let prefixes =
            Vec::from_iter(prefixes.filter(|prefix| prefix.is_empty() || prefix.ends_with('.')));
        let prefix = match prefixes[..] {
            [] => "",
            [only] => only,
            _ => {
                let cause = format!("it holds several networks, under {prefixes:?}: save the one that you want by itself");
                return Err(Error::file(&self.path, cause));
            }
        }
        .to_owned();
        let own =
            |(name, tensor): (String, _)| Some((name.strip_prefix(&prefix)?.to_owned(), tensor));
        // `AveragedModel` keeps this count beside its network.
        self.by_name =
            all.into_iter().filter_map(own).filter(|(name, _)| name != "n_averaged").collect();
        Ok(self)
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.by_name.get(name).map(|(shape, _)| &shape[..])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// In the order of their names.
    pub fn values(&self) -> impl Iterator<Item = &[f32]> {
        self.by_name.values().map(|(_, values)| values.as_deref().unwrap_or_default())
    }

    /// Removes a tensor of the given shape. A 1x1 convolution passes for a linear layer.
    pub fn take(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, Error> {
        let cause = match self.by_name.remove(name) {
            None => "is missing".into(),
            Some((found, _)) if found != shape && found.strip_suffix(&[1, 1]) != Some(shape) => {
                format!("has shape {found:?}, not {shape:?}")
            }
            Some((_, None)) => "does not hold floats of 16 to 64 bits".into(),
            Some((_, Some(values))) if values.iter().all(|value| value.is_finite()) => {
                return Ok(values);
            }
            Some(_) => "holds NaN or infinity".into(),
        };
        Err(Error::file(&self.path, format!("tensor `{name}` {cause}")))
    }

    /// Removes the tensor for each slot, which the file knows as `name_here(slot's name)`.
    pub fn take_all(
        &mut self,
        slots: &[Slot],
        name_here: impl Fn(&str) -> String,
    ) -> Result<Vec<Vec<f32>>, Error> {
        slots.iter().map(|slot| self.take(&name_here(&slot.name), &slot.shape)).collect()
    }

    /// A tensor that is left over means that the network is not the one that was saved.
    pub fn refuse_leftovers(&self, expected: impl Fn(&str) -> bool) -> Result<(), Error> {
        match self.names().find(|name| !expected(name)) {
            Some(name) => Err(Error::file(
                &self.path,
                format!("tensor `{name}` is unused by the architecture"),
            )),
            None => Ok(()),
        }
    }

    fn read_safetensors(&mut self, bytes: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
        self.metadata
            .extend(SafeTensors::read_metadata(bytes)?.1.metadata().clone().unwrap_or_default());
        for (name, tensor) in SafeTensors::deserialize(bytes)?.iter() {
            self.insert(name, tensor.shape(), Some(tensor.dtype()), tensor.data());
        }
        Ok(())
    }

    fn read_pytorch(&mut self, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
        let nested = PytorchReader::with_top_level_key(path, "model_state_dict");
        for (name, tensor) in nested.or_else(|_| PytorchReader::new(path))?.tensors() {
            let dtype = match tensor.dtype() {
                DType::F16 => Some(Dtype::F16),
                DType::BF16 => Some(Dtype::BF16),
                DType::F32 => Some(Dtype::F32),
                DType::F64 => Some(Dtype::F64),
                _ => None,
            };
            self.insert(name, tensor.shape(), dtype, &tensor.read()?);
        }
        Ok(())
    }

    fn insert(&mut self, name: &str, shape: &[usize], dtype: Option<Dtype>, bytes: &[u8]) {
        fn decode<const SIZE: usize>(bytes: &[u8], float: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().copied().map(float).collect()
        }
        let values = dtype.and_then(|dtype| match dtype {
            Dtype::F16 => Some(decode(bytes, |bytes| f16::from_le_bytes(bytes).into())),
            Dtype::BF16 => Some(decode(bytes, |bytes| bf16::from_le_bytes(bytes).into())),
            Dtype::F32 => Some(decode(bytes, f32::from_le_bytes)),
            Dtype::F64 => Some(decode(bytes, |bytes| f64::from_le_bytes(bytes) as f32)),
            _ => None,
        });
        self.by_name.insert(name.into(), (shape.into(), values));
    }
}

fn why_unreadable(bytes: &[u8], error: &(dyn std::error::Error + 'static)) -> String {
    let has = |text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
    if bytes.starts_with(b"PK") && has(b"/constants.pkl") {
        "it is a TorchScript program, not weights: save the network's state_dict".into()
    } else if bytes.starts_with(b"PK")
        && matches!(error.downcast_ref(), Some(PytorchError::Pickle(_)))
    {
        format!(
            "it holds Python objects that cannot be read without running them, so save the network's state_dict alone: {error}"
        )
    } else if bytes.trim_ascii_start().starts_with(b"<") {
        "it is a web page, not a checkpoint".into()
    } else {
        format!("it is cut short, damaged or not a checkpoint: {error}")
    }
}
