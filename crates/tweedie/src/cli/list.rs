use tweedie_data::NAMED;

use crate::{Registry, config};

/// The text of `tweedie list`.
pub fn everything(registry: &Registry) -> String {
    let mut lines = vec!["Models".to_owned()];
    for model in registry.models() {
        lines.push(format!("  {}: {}", model.name, model.about));
        for param in model.params() {
            let default = param.default.map_or("required".into(), |value| value.to_string());
            lines.push(format!("    {:<18}{default:<14}{}", param.name, param.about));
        }
    }
    lines.push("\nDatasets".into());
    lines.extend(NAMED.iter().map(|named| format!("  {:<20}{}", named.name, named.about)));
    lines.push("\nConfigs".into());
    lines.extend(config::shipped().iter().map(|name| format!("  {name}")));
    lines.join("\n") + "\n"
}
