//! Means in which each query has one set of weights for the rows.
//!
//! Every row is scored with cheap integer products, what that cheapness cost is bounded, and
//! precision is spent only where the bound asks for it.

mod dense;
mod figures;
mod formula;
mod narrow;
mod nearest;
mod passes;
mod query;
mod scores;
mod screen;
mod sparse;
mod weights;

pub use figures::Figures;
pub use formula::{Formula, Softmax};
pub use narrow::Columns;
pub use nearest::{nearest, neighbourhoods};
pub use passes::means_among;
pub use weights::{DeviceMeans, Weights};

/// What every value of a mean is within.
pub const TOLERANCE: f64 = 2e-3;
/// The standard deviation that rounding its query may give a dense sum, on the worst possible table.
const QUERY_DEVIATION: f64 = TOLERANCE / 5.0;
/// The same for rounding its weights. The table that is worst for one is mild for the other.
const WEIGHT_DEVIATION: f64 = TOLERANCE / 6.0;
/// What a sparse sum may lose to the rows that it drops, its only error.
const DROPPED_ERROR: f64 = TOLERANCE / 2.0;
