//! Refuses YAML that would overflow the stack or the memory of its loader.

use std::collections::HashMap;

use yaml_rust2::Event;
use yaml_rust2::parser::Parser;

use crate::Error;

const MOST_DEPTH: usize = 32;
/// With each alias counted as all that it stands for.
const MOST_VALUES: usize = 1_000_000;

/// Leaves errors of syntax for the loader to report.
pub fn check(yaml: &str) -> Result<(), String> {
    let mut parser = Parser::new_from_str(yaml);
    // For each open list or table: its anchor, the values before it, and the depth of what it holds.
    let (mut open, mut anchors) = (Vec::<(usize, usize, usize)>::new(), HashMap::new());
    let mut values = 0;
    while let Ok((event, place)) = parser.next_token() {
        let (count, depth) = match event {
            Event::StreamEnd => break,
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, values, 0));
                (1, 0)
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, before, depth) = open.pop().unwrap_or_default();
                anchors.insert(anchor, (values - before, depth + 1));
                (0, depth + 1)
            }
            Event::Scalar(text, _, anchor, _) => {
                *anchors.entry(anchor).insert_entry((1 + text.len() / 64, 0)).get()
            }
            Event::Alias(anchor) => anchors.get(&anchor).copied().unwrap_or((1, 0)),
            _ => continue,
        };
        values += count;
        open.last_mut().into_iter().for_each(|(.., deepest)| *deepest = depth.max(*deepest));
        if open.len() + depth > MOST_DEPTH || values > MOST_VALUES {
            return Err(format!(
                "by line {} it is past {MOST_DEPTH} levels of nesting or {MOST_VALUES} values",
                place.line()
            ));
        }
    }
    Ok(())
}

/// A dotted key nests as a file does.
pub fn check_key(key: &str) -> Result<(), Error> {
    if key.split('.').count() > MOST_DEPTH {
        return Err(Error::setting(
            format!("{key:.40}"),
            format!("it is past {MOST_DEPTH} levels of nesting"),
        ));
    }
    Ok(())
}
