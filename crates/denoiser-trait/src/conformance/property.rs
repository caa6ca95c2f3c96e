//! What a denoiser can promise, and how each promise is checked.

use std::fmt;

use ndarray::{Array2, ArrayView2, Axis, s};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::jacobian;
use super::trial::{Finding, Trial, ask, compare_within, setting_up};
use crate::{Condition, Key, Level, predict_rows};

/// Something that holds on every dataset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Property {
    /// The output has the input's shape, and no NaN or infinity.
    FiniteAndShaped,
    /// The same seed and keys give the same result: again, and after a new build, cached or not.
    Repeatable,
    /// A row's result does not depend on its batch-mates, its place or the batch's size.
    RowsAreIndependent,
    /// In a batch of mixed levels, each row gets what it would get at its level alone.
    MixedLevels,
    /// A batch of no rows gives no rows.
    EmptyBatch,
    /// The first and last levels of linear, cosine and EDM schedules work.
    EndsOfSchedule,
    /// Each value lies between the least and the greatest that the examples have there.
    WithinDataRange,
    /// Reversing the dataset changes nothing.
    IgnoresDataOrder,
    /// A training example with noise of sigma 1e-4 or less comes back.
    RestoresExamples,
    /// At `a = 0` the result is the dataset's mean.
    MeanAtZeroSignal,
    /// Shifting the input cyclically shifts the output alike. The dataset stays as it is.
    CommutesWithShifts,
    /// The Jacobian is symmetric and positive semi-definite, as that of every posterior mean is. It is
    /// tested at sigma from 1 to 2.
    SymmetricPsdJacobian,
    /// The batch size and the number of threads change not even the last bit.
    SameBits,
}

impl Property {
    /// What every denoiser must do.
    pub const ALWAYS: [Self; 6] = [
        Self::FiniteAndShaped,
        Self::Repeatable,
        Self::RowsAreIndependent,
        Self::MixedLevels,
        Self::EmptyBatch,
        Self::EndsOfSchedule,
    ];

    /// What the exact posterior mean of the training set does besides.
    pub const OF_OPTIMAL: [Self; 5] = [
        Self::WithinDataRange,
        Self::IgnoresDataOrder,
        Self::RestoresExamples,
        Self::MeanAtZeroSignal,
        Self::SymmetricPsdJacobian,
    ];

    /// Where in the range that suits it `case` falls.
    pub(super) fn level(self, case: &Case) -> Level {
        let share = case.timestep as f64 / 1000.0;
        let sigma = match self {
            Self::RestoresExamples => 1e-4 * 0.1_f64.powf(share),
            Self::MeanAtZeroSignal => f64::INFINITY,
            Self::SymmetricPsdJacobian => 1.0 + share,
            // The ends have a property of their own.
            _ => return case.level(case.timestep.clamp(1, 998)),
        };
        Level::from_sigma(sigma).expect("these sigmas are positive")
    }

    pub(super) fn check(self, trial: &Trial) -> Finding {
        let (Trial { dataset, denoiser, x, keys, .. }, answer) = (trial, trial.answer()?);
        match self {
            Self::FiniteAndShaped => Ok(()),
            Self::Repeatable => {
                trial.compare("when it is asked again", &trial.answer()?, &answer)?;
                for (when, cached) in
                    [("after a new build", false), ("after a build from its cache", true)]
                {
                    trial.compare(
                        when,
                        &trial.answer_of(&*trial.rebuilt(dataset, cached)?)?,
                        &answer,
                    )?;
                }
                Ok(())
            }
            Self::RowsAreIndependent => {
                in_other_batches(trial, &answer, (trial.tolerance(), ""), |x, level, keys| {
                    ask(denoiser, x, level, keys)
                })
            }
            Self::MixedLevels => at_mixed_levels(trial),
            Self::EmptyBatch => ask(denoiser, x.slice(s![..0, ..]), trial.level, &[]).map(drop),
            Self::EndsOfSchedule => {
                let schedule = trial.case.schedule();
                let mut ends =
                    [schedule.levels().first(), schedule.levels().last()].into_iter().flatten();
                ends.try_for_each(|&level| ask(denoiser, x.view(), level, keys).map(drop))
            }
            Self::WithinDataRange => {
                let (examples, mut inside) = (dataset.to_array(), answer.clone());
                for (mut values, known) in inside.columns_mut().into_iter().zip(examples.columns())
                {
                    let (low, high) = (
                        known.fold(f32::MAX, |a, &b| a.min(b)),
                        known.fold(f32::MIN, |a, &b| a.max(b)),
                    );
                    values.mapv_inplace(|value| value.clamp(low, high));
                }
                trial.compare("measured against the end of that range", &answer, &inside)
            }
            Self::IgnoresDataOrder => {
                let reversed = dataset.subset(&Vec::from_iter((0..dataset.len()).rev()));
                let other = trial.rebuilt(reversed.as_ref().unwrap_or(dataset), true)?;
                trial.compare("with the dataset reversed", &trial.answer_of(&*other)?, &answer)
            }
            Self::RestoresExamples => {
                trial.compare("from a nearly clean example", &answer, &trial.clean)
            }
            Self::MeanAtZeroSignal => {
                let mean =
                    dataset.to_array().mapv(f64::from).sum_axis(Axis(0)) / dataset.len() as f64;
                let means = Array2::from_shape_fn(x.dim(), |(_, column)| mean[column] as f32);
                trial.compare("from pure noise", &answer, &means)
            }
            Self::CommutesWithShifts => {
                let by = [trial.case.seed as usize % 7, 1 + trial.case.rows];
                let shift = |batch| shifted(batch, dataset.shape(), by);
                let found = ask(denoiser, shift(x).view(), trial.level, keys)?;
                trial.compare(
                    &format!("after a shift by {by:?} rows and columns"),
                    &found,
                    &shift(&answer),
                )
            }
            Self::SymmetricPsdJacobian => jacobian::check(trial),
            Self::SameBits => {
                let threads = 1 + trial.case.seed as usize % 4;
                let pool = rayon::ThreadPoolBuilder::new()
                    .num_threads(threads)
                    .build()
                    .map_err(setting_up)?;
                let when = format!("on {threads} thread(s), ");
                in_other_batches(trial, &answer, (0.0, &when), |x, level, keys| {
                    pool.install(|| ask(denoiser, x, level, keys))
                })
            }
        }
    }
}

/// Each row alone, and all of them backwards.
fn in_other_batches(
    trial: &Trial,
    answer: &Array2<f32>,
    (tolerance, when): (f32, &str),
    ask: impl Fn(ArrayView2<f32>, Level, &[Key]) -> Finding<Array2<f32>>,
) -> Finding {
    let count = trial.x.nrows();
    let mut batches = (0..count).map(|row| vec![row]).chain([(0..count).rev().collect()]);
    batches.try_for_each(|rows| {
        let keys = Vec::from_iter(rows.iter().map(|&row| trial.keys[row]));
        let found = ask(trial.x.select(Axis(0), &rows).view(), trial.level, &keys)?;
        compare_within(
            tolerance,
            &format!("{when}in a batch of only rows {rows:?}"),
            &found,
            &answer.select(Axis(0), &rows),
        )
    })
}

/// The rows take turns at three levels.
fn at_mixed_levels(trial: &Trial) -> Finding {
    let Trial { denoiser, x, keys, case, .. } = trial;
    let level = |row: usize| case.level(1 + (case.timestep + 331 * (row % 3)) % 998);
    let conditions = Vec::from_iter((0..x.nrows()).map(|row| Condition::from(level(row))));
    let found = predict_rows(denoiser, x.view(), &conditions, keys);
    let found = found.map_err(|error| format!("denoise_rows returned the error \"{error}\""))?;
    let mut alone = Array2::zeros(x.dim());
    for (row, mut alone) in alone.rows_mut().into_iter().enumerate() {
        alone.assign(
            &ask(denoiser, x.slice(s![row..=row, ..]), level(row), &keys[row..=row])?.row(0),
        );
    }
    trial.compare("from denoise_rows", &found, &alone)
}

/// Points count as one row of pixels.
fn shifted(batch: &Array2<f32>, shape: &[usize], [down, right]: [usize; 2]) -> Array2<f32> {
    let (height, width) = match *shape {
        [_, height, width] => (height, width),
        _ => (1, batch.ncols()),
    };
    Array2::from_shape_fn(batch.dim(), |(sample, n)| {
        let (channel, row, column) = (n / (height * width), n / width + down, n + right);
        batch[[sample, (channel * height + row % height) * width + column % width]]
    })
}

/// To follow "the denoiser should".
impl fmt::Display for Property {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::FiniteAndShaped => "return finite values in the shape of its input",
            Self::Repeatable => "give the same result from the same seed",
            Self::RowsAreIndependent => "give a row the same result in any batch",
            Self::MixedLevels => "give a row the same result beside rows at other levels",
            Self::EmptyBatch => "accept an empty batch",
            Self::EndsOfSchedule => "work at a schedule's first and last levels",
            Self::WithinDataRange => "stay within the range of the data",
            Self::IgnoresDataOrder => "ignore the order of the dataset",
            Self::RestoresExamples => "return a lightly noised training example to that example",
            Self::MeanAtZeroSignal => "return the dataset's mean where a = 0",
            Self::CommutesWithShifts => "commute with cyclic shifts",
            Self::SymmetricPsdJacobian => "have a symmetric, positive semi-definite Jacobian",
            Self::SameBits => "give the same bits at any batch size and number of threads",
        })
    }
}
