//! A denoiser built on one case, and the means to question it.

use ndarray::{Array2, ArrayRef2, ArrayView2};
use tempfile::TempDir;

use super::Conformance;
use super::case::Case;
use crate::params::count;
use crate::schedule::{self, add_noise};
use crate::{Cache, Context, Dataset, Denoiser, Key, Level, Training};

/// The error says what happened, to follow "but".
pub type Finding<T = ()> = Result<T, String>;

pub struct Trial<'a> {
    kit: &'a Conformance<'a>,
    pub case: &'a Case,
    pub dataset: Dataset,
    pub denoiser: Box<dyn Denoiser>,
    pub level: Level,
    pub keys: Vec<Key>,
    /// A training example for each key.
    pub clean: Array2<f32>,
    /// Those examples with noise.
    pub x: Array2<f32>,
    cache: TempDir,
}

impl<'a> Trial<'a> {
    pub fn new(kit: &'a Conformance<'a>, case: &'a Case, level: Level) -> Finding<Self> {
        let (dataset, keys, cache) =
            (case.dataset().map_err(setting_up)?, case.keys(), empty_cache()?);
        let chosen = Vec::from_iter((0..case.rows).map(|row| row % case.count));
        let clean = dataset.select(&chosen).unwrap_or_default();
        let x = add_noise(clean.view(), level, &keys).map_err(setting_up)?;
        let denoiser = build(kit, case, &dataset, &cache)?;
        Ok(Self { kit, case, dataset, denoiser, level, keys, clean, x, cache })
    }

    /// Builds it again: from nothing, or from what the first build `cached`.
    pub fn rebuilt(&self, dataset: &Dataset, cached: bool) -> Finding<Box<dyn Denoiser>> {
        let fresh = (!cached).then(empty_cache).transpose()?;
        build(self.kit, self.case, dataset, fresh.as_ref().unwrap_or(&self.cache))
    }

    /// What `denoiser` makes of the trial's own batch.
    pub fn answer_of(&self, denoiser: &dyn Denoiser) -> Finding<Array2<f32>> {
        ask(denoiser, self.x.view(), self.level, &self.keys)
    }

    pub fn answer(&self) -> Finding<Array2<f32>> {
        self.answer_of(&*self.denoiser)
    }

    pub fn tolerance(&self) -> f32 {
        self.kit.tolerance
    }

    /// `when` says how `found` was come by.
    pub fn compare(
        &self,
        when: &str,
        found: &ArrayRef2<f32>,
        expected: &ArrayRef2<f32>,
    ) -> Finding {
        compare_within(self.tolerance(), when, found, expected)
    }
}

/// The tolerance grows with values far outside any dataset here, whose own rounding would pass it.
pub fn compare_within(
    tolerance: f32,
    when: &str,
    found: &ArrayRef2<f32>,
    expected: &ArrayRef2<f32>,
) -> Finding {
    let tolerance =
        tolerance * expected.fold(1.0, |scale: f32, value| scale.max(value.abs() / 4.0));
    let mut pairs = found.indexed_iter().zip(expected);
    match pairs.find(|((_, found), expected)| (*found - *expected).abs() > tolerance) {
        Some((((row, column), found), expected)) => {
            Err(format!("{when}, value {column} of row {row} is {found} and not {expected}"))
        }
        None => Ok(()),
    }
}

/// An answer of the right shape, with only finite values.
pub fn ask(
    denoiser: &dyn Denoiser,
    x: ArrayView2<f32>,
    level: Level,
    keys: &[Key],
) -> Finding<Array2<f32>> {
    let sigma = level.sigma();
    let x0 = denoiser.denoise(x, level, keys);
    let x0 =
        x0.map_err(|error| format!("at sigma {sigma:.4} it returned the error \"{error}\""))?;
    schedule::Error::check_prediction(x, &x0, |_| level).map_err(|error| error.to_string())?;
    Ok(x0)
}

fn build(
    kit: &Conformance,
    case: &Case,
    dataset: &Dataset,
    folder: &TempDir,
) -> Finding<Box<dyn Denoiser>> {
    let (schedule, cache) = (case.schedule(), Cache::new(folder.path()));
    let training = Training { steps: count(2), batch_size: count(2), ..Training::default() };
    let mut context = Context::new(dataset, &schedule, &cache, &kit.registry);
    (context.seed, context.training) = (case.seed, Some(&training));
    (kit.build)(&context).map_err(|error| {
        let advice =
            if case.shape.len() == 1 { " (if it needs images, add `.on_images()`)" } else { "" };
        format!("building it failed with \"{error}\"{advice}")
    })
}

fn empty_cache() -> Finding<TempDir> {
    tempfile::tempdir().map_err(setting_up)
}

pub fn setting_up(error: impl std::fmt::Display) -> String {
    format!("the test could not be set up: {error}")
}
