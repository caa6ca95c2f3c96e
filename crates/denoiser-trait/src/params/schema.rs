//! Checks settings against the schema of the struct that will read them.

use serde_json::Value;

use super::{join, suggest};
use crate::{Error, Result};

/// Refuses unknown keys, and mends what has only one reading: a null where none is allowed means
/// the default, a number is text where text is wanted, one item is a list where a list is wanted,
/// and a choice may be in any letter case.
pub fn conform(value: &mut Value, schema: &Value, key: &str) -> Result<()> {
    let schema = without_null(schema);
    if (value.is_string() || value.is_number() || value.is_object())
        && schema.get("items").is_some()
    {
        *value = vec![value.take()].into();
    }
    match (&mut *value, schema["properties"].as_object()) {
        (Value::Object(entries), Some(known)) => {
            let empty = |name: &str| known.get(name).is_some_and(|schema| !allows(schema, "null"));
            entries.retain(|name, entry| !(entry.is_null() && empty(name)));
            for (name, entry) in entries {
                let key = join(key, name);
                let others = schema.get("additionalProperties").filter(|&others| others != false);
                let Some(schema) = known.get(name).or(others) else {
                    let advice = suggest(name, known.keys().map(String::as_str));
                    return Err(Error::setting(key, format!("unknown key; {advice}")));
                };
                conform(entry, schema, &key)?;
            }
        }
        (Value::Null, _) => {}
        (other, Some(known)) => {
            let keys: Vec<_> = known.keys().map(String::as_str).collect();
            let cause =
                format!("expected a table with keys among {}, not {other}", keys.join(", "));
            return Err(Error::setting(key, cause));
        }
        (Value::Object(entries), None) => {
            for (name, entry) in entries {
                conform(entry, &schema["additionalProperties"], &join(key, name))?;
            }
        }
        (Value::Array(items), None) => {
            for (index, item) in items.iter_mut().enumerate() {
                conform(item, &schema["items"], &format!("{key}[{index}]"))?;
            }
        }
        (Value::Number(number), None) if allows(schema, "string") && !allows(schema, "integer") => {
            *value = number.to_string().into();
        }
        (Value::String(text), None) => {
            let choices = alternatives(schema).filter_map(|choice| choice["const"].as_str());
            if let Some(choice) =
                choices.into_iter().find(|choice| choice.eq_ignore_ascii_case(text))
            {
                *text = choice.into();
            }
        }
        _ => {}
    }
    Ok(())
}

pub fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

/// The schema of `T`, given that of `Option<T>`.
pub fn without_null(schema: &Value) -> &Value {
    match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([inner, null]) if null["type"] == "null" => inner,
        _ => schema,
    }
}

fn allows(schema: &Value, kind: &str) -> bool {
    let kinds = &schema["type"];
    kinds == kind
        || kinds.as_array().is_some_and(|kinds| kinds.iter().any(|allowed| allowed == kind))
        || alternatives(schema).any(|alternative| allows(alternative, kind))
}
