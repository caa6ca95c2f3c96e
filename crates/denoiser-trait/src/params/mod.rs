//! Turns untyped settings into a struct, or into one line that names the key at fault.
//!
//! Any struct that derives `Serialize`, `Deserialize` and `JsonSchema` is [`Params`]. Its doc
//! comments and defaults are what `tweedie list` shows.

mod by_level;
mod describe;
mod number;
mod schema;
mod tuned;

pub use by_level::{ByLevel, LevelTable, Row};
pub use describe::{Param, describe};
pub use number::{Fraction, NonNegative, Positive, count};
pub(crate) use schema::without_null;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use tuned::Tuned;

use crate::registry::PARAMS_KEY;
use crate::{Error, Result};

/// A typed group of settings.
pub trait Params: Sized {
    /// The JSON Schema of the group, with no references in it.
    fn schema() -> Value;

    /// Reads the group from the object at the dotted `key`, and passes over keys not its own.
    fn from_value(value: &Value, key: &str) -> Result<Self>;

    /// Every setting, defaults included.
    fn to_value(&self) -> Value;
}

impl<T: Serialize + DeserializeOwned + JsonSchema> Params for T {
    fn schema() -> Value {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<T>().to_value()
    }

    fn from_value(value: &Value, key: &str) -> Result<Self> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let path = error.path().to_string();
            Error::setting(join(key, path.trim_matches('.')), in_plain_words(error.inner()))
        })
    }

    fn to_value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

/// The params of a model that has none.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("properties" = {}))]
pub struct NoParams {}

/// Two groups side by side in one table. Unlike `#[serde(flatten)]`, it keeps keys in errors.
#[derive(Debug, Clone)]
pub struct Both<A, B>(pub A, pub B);

impl<A: Params, B: Params> Params for Both<A, B> {
    fn schema() -> Value {
        let properties = |mut schema: Value| schema["properties"].take();
        serde_json::json!({ "properties": union(properties(A::schema()), properties(B::schema())) })
    }

    fn from_value(value: &Value, key: &str) -> Result<Self> {
        Ok(Self(A::from_value(value, key)?, B::from_value(value, key)?))
    }

    fn to_value(&self) -> Value {
        union(self.0.to_value(), self.1.to_value())
    }
}

fn union(first: Value, second: Value) -> Value {
    let entries = |value| if let Value::Object(entries) = value { Some(entries) } else { None };
    [first, second].into_iter().filter_map(entries).flatten().collect()
}

/// Reads the settings at the dotted `key`, refusing unknown ones. Null stands for the defaults.
pub fn parse<P: Params>(value: &Value, key: &str) -> Result<P> {
    let mut value = if value.is_null() { serde_json::json!({}) } else { value.clone() };
    schema::conform(&mut value, &P::schema(), key)?;
    P::from_value(&value, key)
}

/// Refuses any of `params` that is off its default, apart from those that are `used`. `cause` says why
/// the others do nothing.
pub fn refuse_unused<P: Params + Default>(params: &P, used: &[&str], cause: &str) -> Result<()> {
    let (given, defaults) = (params.to_value(), P::default().to_value());
    let mut entries = given.as_object().into_iter().flatten();
    match entries.find(|&(name, value)| !used.contains(&&**name) && *value != defaults[name]) {
        Some((name, _)) => Err(Error::setting(join(PARAMS_KEY, name), cause)),
        None => Ok(()),
    }
}

/// Advice for someone who typed `word`: the nearest of `choices`, or all of them if none is near.
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<_> = choices.into_iter().collect();
    let likeness =
        |choice: &str| strsim::normalized_damerau_levenshtein(&word.to_lowercase(), choice);
    match choices.iter().max_by(|left, right| likeness(left).total_cmp(&likeness(right))) {
        Some(nearest) if likeness(nearest) >= 0.5 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("the choices are {}", choices.join(", ")),
        None => "there are none to choose from".into(),
    }
}

/// The dotted key of `name` inside `parent`, either of which may be empty.
pub fn join(parent: &str, name: &str) -> String {
    let dot = if parent.is_empty() || name.is_empty() { "" } else { "." };
    format!("{parent}{dot}{name}")
}

/// Serde names Rust's types, which mean nothing in a config.
fn in_plain_words(error: &serde_json::Error) -> String {
    const WORDS: [(&str, &str); 6] = [
        ("expected a nonzero usize", "expected a positive integer"),
        ("expected usize", "expected a whole number"),
        ("expected u64", "expected a whole number"),
        ("expected f64", "expected a number"),
        ("unknown variant", "unknown choice"),
        ("missing field", "missing key"),
    ];
    WORDS.iter().fold(error.to_string(), |text, (jargon, plain)| text.replace(jargon, plain))
}
