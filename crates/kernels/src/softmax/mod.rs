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
pub mod sparse;
mod weights;

pub use dense::coarsest_step;
pub use figures::{Figures, Sums};
pub use formula::{Formula, Softmax};
pub use narrow::Columns;
pub use nearest::neighbourhoods;
pub use passes::{Outcome, decode, means, means_among};
pub use query::{DEVIATION_PER_STEP, Peeler, Query};
pub use scores::PADDING;
pub use sparse::better_first;
pub use weights::Weights;

/// What every value of a mean is within.
pub const TOLERANCE: f64 = 2e-3;
/// The standard deviation that rounding its query may give a dense sum, on the worst possible table.
pub const QUERY_DEVIATION: f64 = TOLERANCE / 5.0;
/// The same for rounding its weights. The table that is worst for one is mild for the other.
const WEIGHT_DEVIATION: f64 = TOLERANCE / 6.0;
/// What a sparse sum may lose to the rows that it drops, its only error.
const DROPPED_ERROR: f64 = TOLERANCE / 2.0;
