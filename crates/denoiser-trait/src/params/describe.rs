//! Settings as help shows them, from the same schema that checks them.

use serde_json::Value;

use super::schema::{alternatives, without_null};
use super::{Params, join};

/// One setting.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Param {
    /// Its key, which is dotted if it is in a table.
    pub name: String,
    /// What it may be, in words. A `#[schemars(title = "...")]` replaces them.
    pub kind: String,
    /// Its value when left out, unless it is required.
    pub default: Option<Value>,
    /// Its doc comment.
    pub about: String,
}

/// The settings of `P`, in their order.
pub fn describe<P: Params>() -> Vec<Param> {
    settings_of(&P::schema(), "")
}

fn settings_of(table: &Value, key: &str) -> Vec<Param> {
    let describe = |(name, schema): (&String, &Value)| {
        let (name, inner) = (join(key, name), without_null(schema));
        if inner["properties"].is_object() {
            return settings_of(inner, &name);
        }
        let about = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
        vec![Param { name, kind: kind_of(schema), default: schema.get("default").cloned(), about }]
    };
    table["properties"].as_object().into_iter().flatten().flat_map(describe).collect()
}

fn kind_of(schema: &Value) -> String {
    if let Some(words) = schema["title"].as_str().or(schema["const"].as_str()) {
        return words.into();
    }
    let names = |key: &str| match &schema[key] {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        name => Vec::from_iter(name.as_str()),
    };
    let in_words = |kind: &str| match kind {
        "integer" if schema["minimum"] == 1 => "integer > 0".into(),
        "string" => "text".into(),
        "boolean" => "true | false".into(),
        "object" => "table".into(),
        "array" => format!("[{}]", kind_of(&schema["items"])),
        other => other.to_owned(),
    };
    let mut kinds = Vec::from_iter(names("enum").into_iter().map(String::from));
    if kinds.is_empty() {
        kinds.extend(
            names("type").into_iter().map(in_words).chain(alternatives(schema).map(kind_of)),
        );
    }
    if kinds.is_empty() { "any".into() } else { kinds.join(" | ") }
}
