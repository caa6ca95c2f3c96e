use ndarray::{Array2, ArrayView2, Axis};

use crate::{Error, Key, Level, Result, schedule};

/// Maps a noisy batch and its noise level to the expected clean batch.
///
/// [`denoise`](Self::denoise) is all that a model must write. Write the others only for these reasons:
///
/// - [`denoise_rows`](Self::denoise_rows), if the model can use a class, or is faster when rows at
///   different levels come together. A wrapper passes it on to the model inside.
/// - [`diagnose`](Self::diagnose), if the model approximates its formula and can say how well.
/// - [`check_level`](Self::check_level), if there are levels that the model cannot work at.
pub trait Denoiser: Send + Sync {
    /// Estimates `E[y | x]` for each row of `x = a·y + √v·ε`.
    ///
    /// A row's result may depend on that row, the level and its key, and on nothing else.
    ///
    /// # Shapes
    /// `x` and the result are `[batch, values]`, in model units, with each example flattened.
    /// `keys` is `[batch]`.
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>>;

    /// Like [`Self::denoise`], with a level and perhaps a class for each row.
    ///
    /// As provided, it calls `denoise` once for each distinct level, and ignores the classes.
    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        let mut x0 = Array2::zeros(x.dim());
        for (level, rows) in Condition::by_level(conditions) {
            let (x, keys) =
                (x.select(Axis(0), &rows), Vec::from_iter(rows.iter().map(|&row| keys[row])));
            let part = self.denoise(x.view(), level, &keys)?;
            schedule::Error::check_prediction(x.view(), &part, |_| level)?;
            rows.iter().zip(part.rows()).for_each(|(&row, part)| x0.row_mut(row).assign(&part));
        }
        Ok(x0)
    }

    /// Measures how good the model's own approximations are on `x`.
    ///
    /// The runner calls it on a few rows at each step, outside its timing.
    fn diagnose(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Vec<Diagnostic>> {
        let _ = (x, level, keys);
        Ok(Vec::new())
    }

    /// Refuses a level that the model cannot work at, such as one that a network was not trained on.
    ///
    /// The runner asks about all of its levels before it samples.
    fn check_level(&self, level: Level) -> Result<()> {
        let _ = level;
        Ok(())
    }
}

/// What is known of one row, besides its values.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Condition {
    /// Its noise.
    pub level: Level,
    /// The label of the class that it is to be of, if any.
    pub class: Option<u32>,
}

impl From<Level> for Condition {
    fn from(level: Level) -> Self {
        Self { level, class: None }
    }
}

impl Condition {
    /// The same level, for a row of this `class`.
    #[must_use]
    pub fn of_class(self, class: u32) -> Self {
        Self { class: Some(class), ..self }
    }

    /// Refuses a batch that has not one condition and one key for each row.
    pub fn check(x: ArrayView2<f32>, conditions: &[Self], keys: &[Key]) -> Result<()> {
        if conditions.len() != x.nrows() {
            return Err(Error::Conditions { rows: x.nrows(), conditions: conditions.len() });
        }
        Ok(Key::check_one_per_row(keys, x.nrows())?)
    }

    /// The level of each.
    pub fn levels(conditions: &[Self]) -> Vec<Level> {
        conditions.iter().map(|condition| condition.level).collect()
    }

    /// Each distinct level, with the rows that are at it.
    pub fn by_level(conditions: &[Self]) -> Vec<(Level, Vec<usize>)> {
        let (mut rows, level) =
            (Vec::from_iter(0..conditions.len()), |row: usize| conditions[row].level);
        rows.sort_by(|&left, &right| level(left).sigma().total_cmp(&level(right).sigma()));
        let groups = rows.chunk_by(|&left, &right| level(left) == level(right));
        groups.map(|rows| (level(rows[0]), rows.to_vec())).collect()
    }
}

/// A figure for `metrics.json`, and its name there.
pub type Diagnostic = (&'static str, f64);

impl<D: Denoiser + ?Sized> Denoiser for Box<D> {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        (**self).denoise(x, level, keys)
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        (**self).denoise_rows(x, conditions, keys)
    }

    fn diagnose(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Vec<Diagnostic>> {
        (**self).diagnose(x, level, keys)
    }

    fn check_level(&self, level: Level) -> Result<()> {
        (**self).check_level(level)
    }
}

/// Calls a model that may be anyone's, and refuses an answer of the wrong shape or with NaN in it.
pub fn predict(
    denoiser: &dyn Denoiser,
    x: ArrayView2<f32>,
    level: Level,
    keys: &[Key],
) -> Result<Array2<f32>> {
    let x0 = denoiser.denoise(x, level, keys)?;
    schedule::Error::check_prediction(x, &x0, |_| level)?;
    Ok(x0)
}

/// The same for [`Denoiser::denoise_rows`].
pub fn predict_rows(
    denoiser: &dyn Denoiser,
    x: ArrayView2<f32>,
    conditions: &[Condition],
    keys: &[Key],
) -> Result<Array2<f32>> {
    Condition::check(x, conditions, keys)?;
    let x0 = denoiser.denoise_rows(x, conditions, keys)?;
    schedule::Error::check_prediction(x, &x0, |row| conditions[row].level)?;
    Ok(x0)
}
