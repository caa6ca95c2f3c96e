/// The result of building or calling a denoiser.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a denoiser cannot be built or called.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{key}: {cause}")]
    Setting { key: String, cause: String },
    #[error("`{model}` needs {}", remedy(feature))]
    NotBuiltIn { model: &'static str, feature: &'static str },
    #[error("{rows} rows came with {conditions} levels")]
    Conditions { rows: usize, conditions: usize },
    #[error(transparent)]
    Kernel(#[from] tweedie_kernels::Error),
    #[error(transparent)]
    Data(#[from] tweedie_data::Error),
    #[error(transparent)]
    Schedule(#[from] tweedie_schedule::Error),
    #[error(transparent)]
    Model(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// A wrong value under the dotted config `key`.
    pub fn setting(key: impl Into<String>, cause: impl std::fmt::Display) -> Self {
        Self::Setting { key: key.into(), cause: cause.to_string() }
    }

    /// The same error, for a model that a config has at `place` and not at `model`.
    #[must_use]
    pub fn under(self, place: &str) -> Self {
        match self {
            Self::Setting { key, cause } if key.split('.').next() == Some("model") => {
                Self::setting(key.replacen("model", place, 1), cause)
            }
            other => other,
        }
    }

    /// A model's own error, or just a message.
    pub fn model(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Model(error.into())
    }
}

fn remedy(feature: &str) -> String {
    match feature {
        "python" => {
            "Python: use `cargo xtask experiment`, or the `tweedie` command of the Python package"
                .into()
        }
        _ => format!("a build with the `{feature}` feature"),
    }
}
