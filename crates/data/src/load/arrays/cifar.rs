//! The batches of CIFAR and of downsampled ImageNet: binary, pickled or `.npz`.

use std::path::{Path, PathBuf};

use npyz::DType;

use super::pickle::{self, Id, Pickle};
use super::{Array, Element, npy, npz};
use crate::load::names::has_extension;
use crate::load::zip::Zip;
use crate::load::{DatasetSpec, Labels};
use crate::{AtPath, Cache, Error, Shared};

const CLASSES: [&str; 10] =
    ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];
const IMAGE_BYTES: usize = 3 * 32 * 32;

/// Its name without the extension of a batch. Any other stays, so `data_batch_1.png` is no batch.
fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let bare = [".bin", ".pkl", ".pickle", ".npz"]
        .iter()
        .find_map(|extension| name.strip_suffix(extension));
    bare.unwrap_or(&name).into()
}

/// The split and the number of a batch that is named as in CIFAR-10, CIFAR-100 or downsampled ImageNet.
fn place(path: &Path) -> Option<(&'static str, usize)> {
    match stem(path).as_str() {
        "test_batch" => Some(("test", 1)),
        "val_data" => Some(("val", 1)),
        // Folders and other files have these names too.
        "train" if is_cifar_100(path) => Some(("train", 1)),
        "test" if is_cifar_100(path) => Some(("test", 1)),
        stem => {
            let number = stem.strip_prefix("train_").unwrap_or(stem).strip_prefix("data_batch_")?;
            Some(("train", number.parse().ok()?))
        }
    }
}

fn is_cifar_100(path: &Path) -> bool {
    // One that cannot be mapped counts, so that the cause is reported.
    let is_batch =
        |bytes: Shared<u8>| pickle::may_start_with(&bytes) || has_two_labels(&bytes, path);
    path.is_file() && Shared::map(path).map_or(true, is_batch)
}

/// As the binary records of CIFAR-100 have: a coarse one, and a fine one.
fn has_two_labels(bytes: &[u8], path: &Path) -> bool {
    let (records, rest) = bytes.as_chunks::<{ 2 + IMAGE_BYTES }>();
    let is_named = has_extension(path, &["bin"]) && ["train", "test"].contains(&&*stem(path));
    is_named && rest.is_empty() && records.iter().all(|record| record[0] < 20 && record[1] < 100)
}

/// Whether it has a batch's name, and is no `.npz`, which by itself is read as any other.
pub fn is_batch(path: &Path) -> bool {
    place(path).is_some() && !has_extension(path, &["npz"])
}

pub fn is_named_as_a_batch(path: &Path) -> bool {
    place(path).is_some()
}

/// Whether a file of `len` bytes could be binary records. Text of that length starts with no such label.
pub fn may_be_binary(start: &[u8], len: u64) -> bool {
    let is_text = start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    len.is_multiple_of(1 + IMAGE_BYTES as u64) && usize::from(start[0]) < CLASSES.len() && !is_text
}

/// The batches of `split`, in order. A gap among them is an error.
pub fn batches_among(files: &[PathBuf], split: &str) -> Result<Option<Vec<PathBuf>>, Error> {
    let own =
        |path: &PathBuf| Some((place(path).filter(|place| place.0 == split)?.1, path.clone()));
    let mut batches = Vec::from_iter(files.iter().filter_map(own));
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
    spec: &DatasetSpec,
    cache: &Cache,
) -> Result<(Vec<Array>, Option<Labels>), Error> {
    let mut labels = Labels { of_example: Vec::new(), names: CLASSES.map(String::from).into() };
    let (mut arrays, label_key) = (Vec::new(), spec.label_key.as_deref());
    for path in batches {
        let bytes = Shared::map(path)?;
        let batch = if pickle::may_start_with(&bytes) {
            pickled(bytes, path, label_key, &mut labels)
        } else if has_extension(path, &["npz"]) {
            zipped(path, spec, cache, &mut labels)
        } else {
            binary(bytes, path, label_key, &mut labels)
        };
        arrays.push(as_images(batch?, spec)?);
    }
    let is_imagenet =
        |path: &PathBuf| ["train_", "val_"].iter().any(|start| stem(path).starts_with(start));
    if batches.iter().any(is_imagenet) || labels.of_example.iter().any(|&label| label >= 10) {
        labels.names.clear();
    }
    Ok((arrays, Some(labels)))
}

/// A batch's rows are square colour images, a plane after another, unless `dataset.shape` says otherwise.
fn as_images(mut batch: Array, spec: &DatasetSpec) -> Result<Array, Error> {
    match batch.shape()[..] {
        [_, _] if spec.shape.is_some() => {}
        [_, values]
            if let side = (values / 3).isqrt()
                && 3 * side * side == values =>
        {
            batch.unflatten([3, side, side], false);
        }
        [_, _, _, _] => {}
        ref shape => {
            let cause = format!(
                "its `data` has shape {shape:?}, which is no square colour images: set dataset.shape"
            );
            return Err(Error::file(&batch.path, cause));
        }
    }
    Ok(batch)
}

fn binary(
    bytes: Shared<u8>,
    path: &Path,
    label_key: Option<&str>,
    labels: &mut Labels,
) -> Result<Array, Error> {
    let before = if has_two_labels(&bytes, path) { 2 } else { 1 };
    let records = bytes.chunks_exact(before + IMAGE_BYTES);
    if before == 2 {
        labels.names.clear();
    } else if !records.remainder().is_empty()
        || records.clone().any(|record| usize::from(record[0]) >= CLASSES.len())
    {
        let cause = "it is neither whole CIFAR records of labels and 3,072 bytes, nor a pickle of protocol 2 to 5";
        return Err(Error::file(path, cause));
    }
    let label = if label_key == Some("coarse_labels") { 0 } else { before - 1 };
    let shape = [records.len(), 3, 32, 32];
    labels.of_example.extend(records.map(|record| u32::from(record[label])));
    let mut array = Array::packed(path, (bytes, before), Element::BYTE, &shape)?;
    array.axes[0].stride += before;
    Ok(array)
}

fn zipped(
    path: &Path,
    spec: &DatasetSpec,
    cache: &Cache,
    labels: &mut Labels,
) -> Result<Array, Error> {
    let zip = Zip::open(path)?;
    let (mut arrays, own) = npz::open(&zip, &npz::choose(&zip, &zip.files()?, spec)?, cache)?;
    labels.of_example.extend(own.ok_or("it has no `labels`").at(path)?.of_example);
    Ok(arrays.remove(0))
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
    let images =
        pickle.entry("data").and_then(|data| array(&pickle, data, path)).ok_or_else(no_batch)??;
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
