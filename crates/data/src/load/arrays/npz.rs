//! NumPy's `.npz` files: which of their arrays are the examples, and which the labels.

use std::path::PathBuf;

use serde::Serialize;

use super::{Array, Kind, npy};
use crate::load::names::{has_word, listed, of_split, position};
use crate::load::zip::Zip;
use crate::load::{DatasetSpec, Labels};
use crate::{AtPath, Cache, Error};

/// Each array's name and its number in the zip.
#[derive(PartialEq, Serialize)]
pub struct Choice {
    examples: (String, usize),
    labels: Option<(String, usize)>,
}

struct Member {
    name: String,
    number: usize,
    shape: Vec<usize>,
    kind: Option<Kind>,
}

/// Reads only headers.
pub fn choose(zip: &Zip, files: &[(PathBuf, usize)], spec: &DatasetSpec) -> Result<Choice, Error> {
    let member = |(file, number): &(PathBuf, usize)| {
        let (name, path) = (file.with_extension("").to_string_lossy().into(), zip.path.join(file));
        let header = npy::header(&zip.read(*number, npy::MOST_HEADER_BYTES).at(&path)?, &path)?;
        Ok(Member {
            name,
            number: *number,
            shape: header.shape,
            kind: header.element.ok().map(|element| element.kind),
        })
    };
    let members: Vec<_> = files.iter().map(member).collect::<Result<_, Error>>()?;
    let names = Vec::from_iter(members.iter().map(|member| member.name.clone()));
    let named = |name: &str, key| position(&names, name, key, &zip.path).map(|at| &members[at]);
    let of_split = |mut some: Vec<_>| {
        if some.len() > 1 {
            some = of_split(some, &spec.split, |member: &&Member| member.name.clone());
        }
        some
    };
    let is_column = |member: &Member| matches!(member.shape[..], [] | [_] | [_, 1]);

    let examples = match (&spec.key, &members[..]) {
        (Some(key), _) => named(key, "key")?,
        (None, [only]) => only,
        (None, _) => {
            let is_label = |member: &Member| {
                ["y", "label", "labels"].iter().any(|word| has_word(&member.name, word))
            };
            let tables = members
                .iter()
                .filter(|member| !is_column(member) && !is_label(member) && member.kind.is_some());
            let [only] = of_split(tables.collect())[..] else {
                return Err(Error::file(
                    &zip.path,
                    format!("set dataset.key to its array of examples, among {}", listed(&names)),
                ));
            };
            only
        }
    };
    let fits = |member: &&Member| {
        let whole = matches!(member.kind, Some(Kind::Signed | Kind::Unsigned));
        whole
            && is_column(member)
            && member.shape.first() == examples.shape.first()
            && member.number != examples.number
    };
    let labels = match (&spec.label_key, &Vec::from_iter(members.iter().filter(fits))[..]) {
        (Some(key), _) => Some(named(key, "label_key")?),
        (None, &[only]) => Some(only),
        // With several splits of one length, the labels are those whose name shares a word with the examples'.
        (None, some) => {
            let shares = |member: &&&Member| {
                examples
                    .name
                    .split(['_', '-'])
                    .any(|word| word.len() > 2 && has_word(&member.name, word))
            };
            <[_; 1]>::try_from(Vec::from_iter(some.iter().filter(shares))).ok().map(|[only]| *only)
        }
    };
    let entry = |member: &Member| (member.name.clone(), member.number);
    Ok(Choice { examples: entry(examples), labels: labels.map(entry) })
}

pub fn open(
    zip: &Zip,
    choice: &Choice,
    cache: &Cache,
) -> Result<(Vec<Array>, Option<Labels>), Error> {
    let open = |(name, number): &(String, usize)| {
        let path = zip.path.join(name);
        npy::parse(zip.unpack(*number, &path, cache)?, &path)
    };
    let examples = open(&choice.examples)?;
    let labels = choice.labels.as_ref().map(|labels| open(labels)?.into_labels(examples.len()));
    Ok((vec![examples], labels.transpose()?))
}
