//! Named tensors from a safetensors or PyTorch file. Neither reader ever runs code from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use pytorch_reader::{DType, PytorchReader};
use safetensors::{Dtype, SafeTensors};
use tweedie_data::{AtPath, Error, Shared};

use crate::model::Slot;

pub struct Tensors {
    pub path: PathBuf,
    /// A safetensors file's text entries.
    pub metadata: BTreeMap<String, String>,
    by_name: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

impl Tensors {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut tensors =
            Self { path: path.into(), metadata: BTreeMap::new(), by_name: BTreeMap::new() };
        let bytes = Shared::map(path)?;
        // A safetensors file is eight bytes of length and then JSON.
        let read = if bytes.get(8) == Some(&b'{') {
            tensors.read_safetensors(&bytes)
        } else {
            tensors.read_pytorch()
        };
        read.map_err(|cause| format!("it is cut short, damaged or not a checkpoint: {cause}"))
            .at(path)?;
        Ok(tensors)
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.by_name.get(name).map(|(shape, _)| &shape[..])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// In the order of their names.
    pub fn values(&self) -> impl Iterator<Item = &[f32]> {
        self.by_name.values().map(|(_, values)| &values[..])
    }

    /// Removes a tensor of the given shape. A 1x1 convolution passes for a linear layer.
    pub fn take(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, Error> {
        let cause = match self.by_name.remove(name) {
            None => "is missing".into(),
            Some((found, _)) if found != shape && found.strip_suffix(&[1, 1]) != Some(shape) => {
                format!("has shape {found:?}, not {shape:?}")
            }
            Some((_, values)) if values.iter().all(|value| value.is_finite()) => return Ok(values),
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
            self.insert(name, tensor.shape(), Some(tensor.dtype()), tensor.data())?;
        }
        Ok(())
    }

    fn read_pytorch(&mut self) -> Result<(), Box<dyn std::error::Error>> {
        let nested = PytorchReader::with_top_level_key(&self.path, "model_state_dict");
        for (name, tensor) in nested.or_else(|_| PytorchReader::new(&self.path))?.tensors() {
            let dtype = match tensor.dtype() {
                DType::F16 => Some(Dtype::F16),
                DType::BF16 => Some(Dtype::BF16),
                DType::F32 => Some(Dtype::F32),
                DType::F64 => Some(Dtype::F64),
                _ => None,
            };
            self.insert(name, tensor.shape(), dtype, &tensor.read()?)?;
        }
        Ok(())
    }

    fn insert(
        &mut self,
        name: &str,
        shape: &[usize],
        dtype: Option<Dtype>,
        bytes: &[u8],
    ) -> Result<(), String> {
        fn decode<const SIZE: usize>(bytes: &[u8], float: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().copied().map(float).collect()
        }
        let values = match dtype {
            Some(Dtype::F16) => decode(bytes, |bytes| f16::from_le_bytes(bytes).into()),
            Some(Dtype::BF16) => decode(bytes, |bytes| bf16::from_le_bytes(bytes).into()),
            Some(Dtype::F32) => decode(bytes, f32::from_le_bytes),
            Some(Dtype::F64) => decode(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
            _ => return Err(format!("tensor `{name}` does not hold floats")),
        };
        self.by_name.insert(name.into(), (shape.into(), values));
        Ok(())
    }
}
