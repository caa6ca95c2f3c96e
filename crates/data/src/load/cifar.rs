//! CIFAR-10's binary and pickled batches.

use std::path::{Path, PathBuf};

use serde_pickle::{DeOptions, HashableValue, Value};

use super::Labels;
use super::array::{Array, Element};
use crate::{AtPath, Error, Shared};

const CLASSES: [&str; 10] =
    ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];
const IMAGE_BYTES: usize = 3 * 32 * 32;

fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

pub fn is_batch(path: &Path) -> bool {
    stem(path).starts_with("data_batch_") || stem(path) == "test_batch"
}

/// The batches of `split`, in order. A gap among them is an error.
pub fn batches_among(files: &[PathBuf], split: &str) -> Result<Option<Vec<PathBuf>>, Error> {
    let named = |name: &str| files.iter().find(|path| stem(path) == name).cloned();
    let batches: Vec<_> = match split {
        "train" => (1..).map_while(|number| named(&format!("data_batch_{number}"))).collect(),
        "test" => named("test_batch").into_iter().collect(),
        _ => Vec::new(),
    };
    let is_read = |path: &Path| batches.iter().any(|batch| stem(batch) == stem(path));
    let mut training = files.iter().filter(|path| stem(path).starts_with("data_batch_"));
    if let Some(stray) = training.find(|path| split == "train" && !is_read(path)) {
        return Err(Error::file(stray, format!("data_batch_{} is missing", batches.len() + 1)));
    }
    Ok((!batches.is_empty()).then_some(batches))
}

pub fn open(batches: &[PathBuf]) -> Result<(Vec<Array>, Option<Labels>), Error> {
    let mut labels = Labels { of_example: Vec::new(), names: CLASSES.map(String::from).into() };
    let mut arrays = Vec::new();
    for path in batches {
        let bytes = Shared::map(path)?;
        // A binary batch starts with a label, and a pickle with this opcode.
        let read = if bytes.starts_with(&[0x80]) { pickled } else { binary };
        arrays.push(read(bytes, path, &mut labels.of_example)?);
    }
    Ok((arrays, Some(labels)))
}

fn binary(bytes: Shared<u8>, path: &Path, labels: &mut Vec<u32>) -> Result<Array, Error> {
    let (records, rest) = bytes.as_chunks::<{ 1 + IMAGE_BYTES }>();
    if !rest.is_empty() || records.iter().any(|record| usize::from(record[0]) >= CLASSES.len()) {
        return Err(Error::file(
            path,
            "it is not whole CIFAR-10 records of a label and 3,072 bytes",
        ));
    }
    labels.extend(records.iter().map(|record| u32::from(record[0])));
    let shape = [records.len(), 3, 32, 32];
    let mut array = Array::packed(path, (bytes, 1), Element::BYTE, &shape)?;
    array.axes[0].stride += 1;
    Ok(array)
}

/// The pickle is read as plain data: no class or function that it names is ever called.
fn pickled(bytes: Shared<u8>, path: &Path, labels: &mut Vec<u32>) -> Result<Array, Error> {
    let options = DeOptions::new().replace_unresolved_globals();
    let batch = serde_pickle::value_from_slice(&bytes, options).at(path)?;
    let (pixels, batch_labels) = (unpack(batch))
        .ok_or("it is not a CIFAR batch: a uint8 array under `data` and a list under `labels`")
        .at(path)?;
    let shape = [batch_labels.len(), 3, 32, 32];
    labels.extend(batch_labels);
    Array::packed(path, (Shared::new(pixels), 0), Element::BYTE, &shape)
}

fn unpack(batch: Value) -> Option<(Vec<u8>, Vec<u32>)> {
    let Value::Dict(mut batch) = batch else { return None };
    let mut take = |key: &str| {
        (batch.remove(&HashableValue::Bytes(key.into())))
            .or_else(|| batch.remove(&HashableValue::String(key.into())))
    };
    let (Value::Tuple(array), Value::List(labels)) = (take("data")?, take("labels")?) else {
        return None;
    };
    // An array's state is its version, shape, type, whether it is in Fortran order, and bytes.
    let [_, _, _, Value::Bool(false), Value::Bytes(pixels)] = <[Value; 5]>::try_from(array).ok()?
    else {
        return None;
    };
    let label = |label| if let Value::I64(label) = label { label.try_into().ok() } else { None };
    let labels: Vec<u32> = labels.into_iter().map(label).collect::<Option<_>>()?;
    (pixels.len() == labels.len() * IMAGE_BYTES).then_some((pixels, labels))
}
