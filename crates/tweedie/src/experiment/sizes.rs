//! Lowers each `subset_size` that is beyond its data, so that no row or config claims a size that was not used.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use serde_json::{Value, json};
use tweedie_data::Progress;

use super::Experiment;
use crate::config::Planned;
use crate::setup::Setup;

const KEY: &str = "subset_size";

impl Experiment<'_> {
    /// Of the runs that then differ in nothing, it keeps the first.
    pub(super) fn lower_sizes(&mut self) {
        let (mut largest, mut is_lowered) = (0, false);
        for run in &mut self.runs {
            let Some(asked) = run.config.dataset.subset_size else { continue };
            // A run whose data cannot be loaded will say so when its turn comes.
            let loaded = Setup::of_data(&run.config, self.stock);
            let used = loaded.map_or(asked.get(), |setup| setup.dataset.len());
            if used < asked.get() {
                self.stock.narrator.note(&format!(
                    "dataset.{KEY} is lowered to the {used} examples that there are"
                ));
                run.config.dataset.subset_size = NonZeroUsize::new(used);
                run.swept.iter_mut().for_each(|(key, value)| lower(key, value, used));
                is_lowered = true;
            }
            largest = largest.max(used);
        }
        if !is_lowered {
            return;
        }
        let config = &mut self.config;
        config.dataset.subset_size = config.dataset.subset_size.min(NonZeroUsize::new(largest));
        if config.is_sweep() {
            for (key, values) in &mut config.grid {
                lower_each(key, values, largest);
            }
            let settings = config.variants.iter_mut().flat_map(|variant| &mut variant.settings);
            settings.for_each(|(key, value)| lower(key, value, largest));
            let mut seen = HashSet::new();
            self.runs.retain(|run| seen.insert(json!([run.variant, run.swept]).to_string()));
            Planned::label_all(&mut self.runs);
        }
    }
}

/// Lowers any size in the `value` of `key` to `most`.
fn lower(key: &str, value: &mut Value, most: usize) {
    match value {
        Value::Number(size) if key.ends_with(KEY) && size.as_u64() > Some(most as u64) => {
            *value = json!(most)
        }
        Value::Array(values) if key.ends_with(KEY) => lower_each(key, values, most),
        Value::Object(entries) => {
            entries.iter_mut().for_each(|(key, value)| lower(key, value, most))
        }
        _ => {}
    }
}

fn lower_each(key: &str, values: &mut Vec<Value>, most: usize) {
    let mut seen = HashSet::new();
    values.retain_mut(|value| {
        lower(key, value, most);
        seen.insert(value.to_string())
    });
}
