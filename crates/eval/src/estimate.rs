use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A figure, with its standard error if it is a mean over two or more samples.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The figure.
    pub mean: f64,
    /// The samples' unbiased standard deviation, over the root of their number.
    pub standard_error: Option<f64>,
}

impl Estimate {
    /// What follows a figure's key in that of its standard error.
    pub const ERROR_SUFFIX: &str = "_se";

    /// The mean of independent `values`. NaN if there are none.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let values = Vec::from_iter(values);
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let standard_error = (count > 1.0).then(|| (squares / (count - 1.0) / count).sqrt());
        Self { mean, standard_error }
    }

    /// The mean of estimates from different seeds. Its error is that of their spread, or what their
    /// own errors give if that is more. Those average out only if they are over `fresh` samples.
    pub fn pooled(estimates: &[Self], fresh: bool) -> Self {
        let (across, count) =
            (Self::of(estimates.iter().map(|one| one.mean)), estimates.len() as f64);
        let variance: Option<f64> =
            estimates.iter().map(|one| Some(one.standard_error?.powi(2))).sum();
        let within = variance.map(|sum| (sum / count / if fresh { count } else { 1.0 }).sqrt());
        Self {
            standard_error: within.into_iter().chain(across.standard_error).reduce(f64::max),
            ..across
        }
    }

    /// Writes the figure under `key`, and its standard error beside it.
    pub fn record(self, key: &str, figures: &mut Map<String, Value>) {
        figures.insert(key.into(), self.mean.into());
        if let Some(error) = self.standard_error {
            figures.insert(format!("{key}{}", Self::ERROR_SUFFIX), error.into());
        }
    }

    /// What [`Self::record`] wrote.
    pub fn recorded(key: &str, figures: &Map<String, Value>) -> Option<Self> {
        let error = figures.get(&format!("{key}{}", Self::ERROR_SUFFIX));
        Some(Self {
            mean: figures.get(key)?.as_f64()?,
            standard_error: error.and_then(Value::as_f64),
        })
    }

    /// One standard error below the mean, and one above.
    pub(crate) fn interval(self) -> [f64; 2] {
        let error = self.standard_error.unwrap_or(0.0);
        [self.mean - error, self.mean + error]
    }
}

impl From<f64> for Estimate {
    fn from(mean: f64) -> Self {
        Self { mean, standard_error: None }
    }
}

/// In ASCII, for any console.
impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let text = |value: f64| match self.mean.abs() {
            0.0 | 1e-3..10.0 => format!("{value:.4}"),
            10.0..1e6 => format!("{value:.2}"),
            _ => format!("{value:.1e}"),
        };
        formatter.write_str(&text(self.mean))?;
        self.standard_error.map_or(Ok(()), |error| write!(formatter, " +- {}", text(error)))
    }
}

#[test]
fn pooling_takes_the_larger_error_and_shared_examples_do_not_shrink_it() {
    let pooled = |estimates: [Estimate; 2], fresh| Estimate::pooled(&estimates, fresh).to_string();
    assert_eq!(
        pooled([Estimate::of([0.0, 6.0]), Estimate::of([1.0, 9.0])], true),
        "4.0000 +- 2.5000"
    );
    assert_eq!(pooled([Estimate::of([0.0, 6.0]); 2], false), "3.0000 +- 3.0000");
    assert_eq!(
        pooled([Estimate::of([3.0, 3.0]), Estimate::of([5.0, 5.0])], true),
        "4.0000 +- 1.0000"
    );
    assert_eq!(Estimate::of([2e-5]).to_string(), "2.0e-5");
}
