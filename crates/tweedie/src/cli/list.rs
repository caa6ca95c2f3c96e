//! The text of `tweedie list`.

use tweedie_data::NAMED;

use crate::params::{self, Param};
use crate::{Config, Device, Error, Registry, Result, config};

const TOPICS: [&str; 5] = ["models", "datasets", "configs", "keys", "devices"];

/// One of the topics, or a model. With neither, all but the keys and the devices.
pub fn text(registry: &Registry, topic: Option<&str>) -> Result<String> {
    let model = |model: &tweedie_denoiser_trait::Model| {
        format!("  {}: {}\n{}", model.name, model.about, settings(&model.params(), "    "))
    };
    let section = |topic: &str| match topic.to_lowercase().as_str() {
        "models" => Ok(format!("Models\n{}", String::from_iter(registry.models().map(model)))),
        "datasets" => {
            let lines = NAMED.iter().map(|named| format!("  {:<20}{}\n", named.name, named.about));
            Ok(format!("Datasets\n{}", String::from_iter(lines)))
        }
        "configs" => Ok(format!("Configs\n  {}\n", config::shipped().join("\n  "))),
        "keys" => Ok(format!("Keys\n{}", settings(&params::describe::<Config>(), "  "))),
        "devices" => Ok(format!("Devices\n{}", devices())),
        name => registry.get(name).map(model).map_err(|error| match error {
            Error::Setting { .. } => {
                let choices =
                    TOPICS.into_iter().chain(registry.models().map(|model| model.name.as_str()));
                Error::setting(
                    name,
                    format!("no such topic or model; {}", params::suggest(name, choices)),
                )
            }
            other => other,
        }),
    };
    let topics = topic.map_or(TOPICS[..3].into(), |topic| vec![topic]);
    Ok(topics.into_iter().map(section).collect::<Result<Vec<_>>>()?.join("\n"))
}

/// Each with what it is, or with why it cannot be used.
fn devices() -> String {
    let cuda = (0..Device::all_cuda().len().max(1)).map(Device::Cuda);
    let line = |device: Device| {
        let about = device.description().unwrap_or_else(|cause| format!("unusable: {cause}"));
        format!("  {:<8}{about}\n", device.to_string())
    };
    [Device::Cpu].into_iter().chain(cuda).chain([Device::Wgpu]).map(line).collect()
}

fn settings(params: &[Param], indent: &str) -> String {
    let lines = |Param { name, kind, default, about, .. }: &Param| {
        let default = default
            .as_ref()
            .map(|value| format!(", default {}", value.to_string().replace('"', "")));
        format!("{indent}{name} ({kind}{})\n{indent}    {about}\n", default.unwrap_or_default())
    };
    params.iter().map(lines).collect()
}
