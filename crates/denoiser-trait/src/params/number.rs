//! Numbers that are checked once, when they are read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

macro_rules! checked_number {
    ($name:ident, $what:literal, $holds:expr) => {
        #[doc = concat!("A finite number ", $what, ".")]
        #[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "f64")]
        pub struct $name(pub(crate) f64);

        impl $name {
            /// The number.
            pub fn get(self) -> f64 {
                self.0
            }
        }

        impl TryFrom<f64> for $name {
            type Error = Error;

            fn try_from(value: f64) -> Result<Self, Error> {
                if value.is_finite() && $holds(value) {
                    return Ok(Self(value));
                }
                Err(Error::model(format!("expected a number {}, not {value}", $what)))
            }
        }
    };
}

checked_number!(Positive, "above 0", |value| value > 0.0);
checked_number!(NonNegative, "of at least 0", |value| value >= 0.0);
checked_number!(Fraction, "of at least 0 and below 1", |value| (0.0..1.0).contains(&value));

impl Positive {
    /// 1.
    pub const ONE: Self = Self(1.0);
}

impl NonNegative {
    /// 0.
    pub const ZERO: Self = Self(0.0);
}
