//! Numbers that are checked once, when they are read.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

/// A default that is a count.
///
/// # Panics
/// If it is 0.
pub const fn count(count: usize) -> NonZeroUsize {
    NonZeroUsize::new(count).expect("a count is positive")
}

macro_rules! checked_number {
    ($name:ident, $title:literal, $what:literal, $value:ident => $holds:expr) => {
        #[doc = concat!("A finite number ", $what, ".")]
        #[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "f64")]
        #[schemars(title = $title)]
        pub struct $name(f64);

        impl $name {
            /// A default, written in the code. `try_from` is for numbers from elsewhere.
            ///
            /// # Panics
            /// If it is out of range.
            pub const fn literal(value: f64) -> Self {
                assert!(Self::holds(value), concat!("expected a number ", $what));
                Self(value)
            }

            /// The number.
            pub fn get(self) -> f64 {
                self.0
            }

            const fn holds($value: f64) -> bool {
                $value.is_finite() && $holds
            }
        }

        impl TryFrom<f64> for $name {
            type Error = Error;

            fn try_from(value: f64) -> Result<Self, Error> {
                let refuse = || Error::model(format!("expected a number {}, not {value}", $what));
                Self::holds(value).then_some(Self(value)).ok_or_else(refuse)
            }
        }
    };
}

checked_number!(Positive, "number > 0", "above 0", value => value > 0.0);
checked_number!(NonNegative, "number >= 0", "of at least 0", value => value >= 0.0);
checked_number!(Fraction, "0 <= number < 1", "of at least 0 and below 1", value => value >= 0.0 && value < 1.0);

impl Positive {
    /// 1.
    pub const ONE: Self = Self(1.0);
}

/// 1, which as a weight or a temperature changes nothing.
impl Default for Positive {
    fn default() -> Self {
        Self::ONE
    }
}

impl NonNegative {
    /// 0.
    pub const ZERO: Self = Self(0.0);
}
