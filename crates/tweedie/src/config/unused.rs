//! Keys that are accepted, so that configs from Analytic Diffusion Studio load, but do nothing.

use serde_json::Value;
use tweedie_denoiser_trait::Model;

const UNUSED_KEYS: [(&str, &str); 3] =
    [("paths", "wandb"), ("dataset", "num_workers"), ("metrics", "wandb")];
const UNUSED_PARAMS: [&str; 3] = ["chunk_size", "index_path", "wiener_path"];

/// The settings that had no effect.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Remarks {
    unused: Vec<String>,
    left_behind: Vec<String>,
}

impl Remarks {
    pub fn remove_unused_keys(&mut self, settings: &mut Value) {
        for (section, name) in UNUSED_KEYS {
            self.remove(settings.get_mut(section), section, name);
        }
        // Every run records its version and commit, which is all that this key asks for.
        take(settings.pointer_mut("/metrics/output"), "code_snapshot");
    }

    pub fn remove_unused_params(&mut self, params: &mut Value, model: &Model) {
        let own = model.params();
        for name in UNUSED_PARAMS.into_iter().filter(|&name| own.iter().all(|own| own.name != name))
        {
            self.remove(Some(params), "model.params", name);
        }
    }

    pub fn params_left_behind(&mut self, model: &str, mut names: Vec<String>) {
        names.sort();
        if !names.is_empty() {
            let names = names.join(", ");
            self.left_behind
                .push(format!("the model changed, so {model}'s {names} no longer apply"));
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let unused =
            (!self.unused.is_empty()).then(|| format!("not used here: {}", self.unused.join(", ")));
        self.left_behind.iter().cloned().chain(unused)
    }

    fn remove(&mut self, table: Option<&mut Value>, section: &str, name: &str) {
        if take(table, name).is_some_and(|value| !value.is_null()) {
            self.unused.push(format!("{section}.{name}"));
        }
    }
}

fn take(table: Option<&mut Value>, name: &str) -> Option<Value> {
    table?.as_object_mut()?.remove(name)
}
