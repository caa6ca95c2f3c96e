//! What the names of files, arrays and columns say about them.

use std::path::Path;

use crate::Error;

const SPLITS: [&str; 9] =
    ["train", "training", "test", "testing", "val", "valid", "validation", "extra", "unlabeled"];
const LABELS: [&str; 6] = ["label", "labels", "class", "target", "targets", "fine_label"];

/// What operating systems and programs leave among a user's files.
pub fn is_litter(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
        || ["__MACOSX", "@eaDir", "$RECYCLE.BIN"].iter().any(|litter| name == *litter)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// Whether `word` stands alone in `name`, as `train` does in `x_train` and `data/train-00001`.
pub fn has_word(name: &str, word: &str) -> bool {
    let spaced = |text: &str| {
        format!(" {} ", text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "))
    };
    spaced(name).contains(&spaced(word))
}

/// As `x_test`, `training` and `val2017` do.
pub fn names_a_split(name: &str) -> bool {
    name.to_lowercase()
        .split(|letter: char| !letter.is_alphabetic())
        .any(|word| SPLITS.contains(&word))
}

pub fn is_label(name: &str) -> bool {
    LABELS.iter().any(|label| label.eq_ignore_ascii_case(name))
}

/// Those of `all` whose names say `split`. If they name no split, all of them are for training.
pub fn of_split<T>(mut all: Vec<T>, split: &str, name: impl Fn(&T) -> String) -> Vec<T> {
    if split != "train" || all.iter().any(|one| names_a_split(&name(one))) {
        all.retain(|one| has_word(&name(one), split));
    }
    all
}

/// The position among `names` of the one that `dataset.<key>` asks for.
pub fn position(names: &[String], wanted: &str, key: &str, path: &Path) -> Result<usize, Error> {
    let exact = names.iter().position(|name| name == wanted);
    exact.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(wanted))).ok_or_else(
        || {
            Error::file(
                path,
                format!("dataset.{key} is `{wanted}`, but it has only {}", listed(names)),
            )
        },
    )
}

/// The position of the labels among a table's columns.
pub fn label_column(
    names: &[String],
    wanted: Option<&str>,
    path: &Path,
) -> Result<Option<usize>, Error> {
    match wanted {
        Some(wanted) => position(names, wanted, "label_key", path).map(Some),
        None => Ok(LABELS.iter().find_map(|label| position(names, label, "", path).ok())),
    }
}

pub fn listed(names: &[String]) -> String {
    const MOST: usize = 20;
    let shown = Vec::from_iter(names.iter().take(MOST).map(|name| format!("`{name}`"))).join(", ");
    match names.len() {
        0 => "unnamed ones".into(),
        1..=MOST => shown,
        _ => shown + " and more",
    }
}
