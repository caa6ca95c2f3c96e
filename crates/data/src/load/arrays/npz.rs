//! NumPy's `.npz` files: which of their arrays are the examples, and which the labels.

use std::path::PathBuf;

use serde::Serialize;

use super::{Array, Kind, npy};
use crate::load::names::{self, has_word, listed, names_a_split, of_split, position};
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
    let is_label = |member: &&Member| {
        member
            .name
            .split(['_', '-'])
            .any(|word| word.eq_ignore_ascii_case("y") || names::is_label(word))
    };
    let is_column = |member: &Member| matches!(member.shape[..], [] | [_] | [_, 1]);

    let examples = match (&spec.key, &members[..]) {
        (Some(key), _) => named(key, "key")?,
        (None, [only]) => only,
        (None, _) => {
            let tables = members
                .iter()
                .filter(|member| !is_column(member) && !is_label(member) && member.kind.is_some());
            let mut tables = Vec::from_iter(tables);
            if tables.len() > 1 || tables.iter().any(|member| names_a_split(&member.name)) {
                tables = of_split(tables, &spec.split, |member| member.name.clone());
            }
            let [only] = tables[..] else {
                return Err(Error::file(
                    &zip.path,
                    format!(
                        "set dataset.key to its array of `{}` examples, among {}",
                        spec.split,
                        listed(&names)
                    ),
                ));
            };
            only
        }
    };
    // The labels of `x_train` may be `y_train` or `y`, but not `y_test`.
    let fits = |member: &&Member| {
        let mut splits = member.name.split(['_', '-']).filter(|word| names_a_split(word));
        let is_one_hot = !spec.literal && member.shape.len() == 2;
        (is_label(member) || !spec.literal && member.name.eq_ignore_ascii_case("classes"))
            && (is_column(member) || is_one_hot)
            && member.kind.is_some()
            && member.number != examples.number
            && member.shape.first() == examples.shape.first()
            && splits.all(|split| has_word(&examples.name, split))
    };
    let labels =
        match (&spec.label_key, &Vec::from_iter(members.iter().filter(fits))[..], &members[..]) {
            (Some(key), ..) => Some(named(key, "label_key")?),
            (None, &[only], _) => Some(only),
            (None, several, _) if !spec.literal && several.len() > 1 => {
                several.iter().copied().find(|member| has_word(&member.name, "fine"))
            }
            // As `savez(file, images, labels)` names them.
            (None, _, [_, second])
                if second.name == "arr_1" && second.number != examples.number =>
            {
                Some(second).filter(|second| {
                    second.shape[..] == examples.shape[..examples.shape.len().min(1)]
                        && second.kind.is_some()
                })
            }
            _ => None,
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
    let labels = match choice.labels.as_ref().map(open).transpose()? {
        Some(labels) if matches!(labels.shape()[..], [count, width] if count == examples.len() && width > 1) => {
            one_hot(&labels)
        }
        labels => labels.map(|labels| labels.into_labels(examples.len())).transpose()?,
    };
    Ok((vec![examples], labels))
}

/// `None` for targets of any other kind.
fn one_hot(rows: &Array) -> Option<Labels> {
    let label = |index| {
        let row = rows.example(index);
        let is_single = row.iter().filter(|&&value| value != 0.0).count() == 1;
        row.iter().position(|&value| value == 1.0).filter(|_| is_single).map(|at| at as u32)
    };
    (0..rows.len()).map(label).collect::<Option<_>>().map(Labels::numbered)
}
