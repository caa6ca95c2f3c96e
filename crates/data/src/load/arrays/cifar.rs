//! CIFAR's binary and pickled batches.

use std::path::{Path, PathBuf};

use npyz::DType;

use super::pickle::{self, Id, Pickle};
use super::{Array, Axis, Element, npy};
use crate::load::Labels;
use crate::{AtPath, Error, Shared};

const CLASSES: [&str; 10] =
    ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];
const IMAGE_BYTES: usize = 3 * 32 * 32;

/// Its name without `.bin` or a pickle's extension. Any other extension stays, so `data_batch_1.png` is no batch.
fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let bare =
        [".bin", ".pkl", ".pickle"].iter().find_map(|extension| name.strip_suffix(extension));
    bare.unwrap_or(&name).into()
}

fn number(path: &Path) -> Option<usize> {
    stem(path).strip_prefix("data_batch_")?.parse().ok()
}

pub fn is_batch(path: &Path) -> bool {
    number(path).is_some() || stem(path) == "test_batch"
}

/// Whether a file of `len` bytes could be binary records. Text of that length starts with no such label.
pub fn may_be_binary(start: &[u8], len: u64) -> bool {
    let is_text = start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    len.is_multiple_of(1 + IMAGE_BYTES as u64) && usize::from(start[0]) < CLASSES.len() && !is_text
}

/// The batches of `split`, in order. A gap among them is an error.
pub fn batches_among(files: &[PathBuf], split: &str) -> Result<Option<Vec<PathBuf>>, Error> {
    let numbered = files.iter().filter_map(|path| Some((number(path)?, path.clone())));
    let mut batches = match split {
        "train" => Vec::from_iter(numbered),
        "test" => Vec::from_iter(
            files.iter().filter(|path| stem(path) == "test_batch").map(|path| (1, path.clone())),
        ),
        _ => Vec::new(),
    };
    batches.sort();
    // A folder may hold each batch in both formats.
    batches.dedup_by_key(|(number, _)| *number);
    if let Some((wanted, (_, stray))) =
        (1..).zip(&batches).find(|(wanted, (number, _))| wanted != number)
    {
        return Err(Error::file(stray, format!("data_batch_{wanted} is missing")));
    }
    Ok((!batches.is_empty()).then(|| batches.into_iter().map(|(_, path)| path).collect()))
}

pub fn open(
    batches: &[PathBuf],
    label_key: Option<&str>,
) -> Result<(Vec<Array>, Option<Labels>), Error> {
    let mut labels = Labels { of_example: Vec::new(), names: CLASSES.map(String::from).into() };
    let mut arrays = Vec::new();
    for path in batches {
        let bytes = Shared::map(path)?;
        arrays.push(if pickle::may_start_with(&bytes) {
            pickled(bytes, path, label_key, &mut labels)
        } else {
            binary(bytes, path, &mut labels)
        }?);
    }
    Ok((arrays, Some(labels)))
}

fn binary(bytes: Shared<u8>, path: &Path, labels: &mut Labels) -> Result<Array, Error> {
    let (records, rest) = bytes.as_chunks::<{ 1 + IMAGE_BYTES }>();
    if !rest.is_empty() || records.iter().any(|record| usize::from(record[0]) >= CLASSES.len()) {
        let cause = "it is neither whole CIFAR-10 records of a label and 3,072 bytes, nor a pickle of protocol 2 to 5";
        return Err(Error::file(path, cause));
    }
    labels.of_example.extend(records.iter().map(|record| u32::from(record[0])));
    let shape = [records.len(), 3, 32, 32];
    let mut array = Array::packed(path, (bytes, 1), Element::BYTE, &shape)?;
    array.axes[0].stride += 1;
    Ok(array)
}

fn pickled(
    bytes: Shared<u8>,
    path: &Path,
    label_key: Option<&str>,
    labels: &mut Labels,
) -> Result<Array, Error> {
    let no_batch = || {
        Error::file(
            path,
            "it is not a CIFAR batch: a dict with an array under `data`, and `labels`",
        )
    };
    let pickle = Pickle::parse(&bytes).at(path)?;
    let mut images =
        pickle.entry("data").and_then(|data| array(&pickle, data, path)).ok_or_else(no_batch)??;
    match images.axes[..] {
        [rows, Axis { len: IMAGE_BYTES, stride }] => {
            let axis = |len, step| Axis { len, stride: stride * step };
            images.axes = vec![rows, axis(3, 32 * 32), axis(32, 32), axis(32, 1)];
        }
        [_, _, _, _] => {}
        _ => {
            return Err(Error::file(
                path,
                format!("its `data` has shape {:?}, not [N, {IMAGE_BYTES}]", images.shape()),
            ));
        }
    }
    // CIFAR-100 has `fine_labels` in place of `labels`, and other classes.
    let key = label_key.unwrap_or(if pickle.entry("labels").is_some() {
        "labels"
    } else {
        "fine_labels"
    });
    if key != "labels" {
        labels.names.clear();
    }
    let own = pickle
        .entry(key)
        .ok_or(format!("it has no `{}`", label_key.unwrap_or("labels")))
        .at(path)?;
    let own = match pickle.items(own) {
        Some(items) => items
            .iter()
            .map(|&item| label(&pickle, item, path))
            .collect::<Option<_>>()
            .ok_or_else(no_batch)?,
        None => {
            array(&pickle, own, path).ok_or_else(no_batch)??.into_labels(images.len())?.of_example
        }
    };
    if own.len() != images.len() {
        return Err(Error::file(
            path,
            format!("it has {} labels for {} images", own.len(), images.len()),
        ));
    }
    labels.of_example.extend(own);
    Ok(images)
}

/// A Python integer, or one of NumPy's.
fn label(pickle: &Pickle, id: Id, path: &Path) -> Option<u32> {
    let Some(("scalar", &[dtype, bytes], _)) = pickle.call(id) else {
        return pickle.integer(id)?.try_into().ok();
    };
    let bytes = pickle.bytes(bytes).filter(|bytes| bytes.len() <= 8)?;
    let one = Array::packed(path, (Shared::new(bytes), 0), element(pickle, dtype)?, &[1]).ok()?;
    one.into_labels(1).ok().filter(|labels| labels.names.is_empty())?.of_example.pop()
}

/// `None` unless it is a NumPy array of numbers.
fn array(pickle: &Pickle, id: Id, path: &Path) -> Option<Result<Array, Error>> {
    let sizes = |id| -> Option<Vec<usize>> {
        let items = pickle.items(id).filter(|items| items.len() <= 4)?;
        items.iter().map(|&size| pickle.integer(size)?.try_into().ok()).collect()
    };
    let (bytes, dtype, shape, fortran, axes) = match pickle.call(id)? {
        ("_reconstruct", _, &[_version, shape, dtype, fortran, bytes]) => {
            (bytes, dtype, shape, pickle.integer(fortran)? == 1, None)
        }
        // Newer NumPy saves a transposed array as it lies, with the order of its axes.
        ("_frombuffer", &[bytes, dtype, shape, order, ref axes @ ..], _) => (
            bytes,
            dtype,
            shape,
            pickle.bytes(order)? == b"F",
            axes.first().and_then(|&axes| sizes(axes)),
        ),
        _ => return None,
    };
    let array = Array::in_order(
        path,
        (Shared::new(pickle.bytes(bytes)?), 0),
        element(pickle, dtype)?,
        sizes(shape)?,
        fortran,
    );
    let (Ok(stored), Some(axes)) = (&array, axes) else { return Some(array) };
    let is_permutation =
        axes.len() == stored.axes.len() && (0..axes.len()).all(|axis| axes.contains(&axis));
    let axes = is_permutation.then(|| axes.iter().map(|&axis| stored.axes[axis]).collect())?;
    Some(array.map(|array| Array { axes, ..array }))
}

fn element(pickle: &Pickle, id: Id) -> Option<Element> {
    let ("dtype", &[code, ..], &[_version, order, ..]) = pickle.call(id)? else { return None };
    let text = String::from_utf8([pickle.bytes(order)?, pickle.bytes(code)?].concat()).ok()?;
    npy::element(&DType::Plain(text.parse().ok()?)).ok()
}
