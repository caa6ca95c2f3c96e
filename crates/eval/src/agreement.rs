use ndarray::{ArrayView1, ArrayView2};

use crate::{Error, Estimate};

/// How well one example predicts another, over their values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Agreement {
    /// The mean squared difference.
    pub mse: f64,
    /// 1 minus the mean squared difference over the unbiased variance of the reference's values.
    /// It is 1 for a constant reference, and negative for a guess worse than a flat one.
    pub r2: f64,
    /// The correlation, which forgives a wrong brightness or contrast. It is 0 if either is constant.
    pub pearson: f64,
}

impl Agreement {
    /// One for each row. `None` unless the batches have the same shape and hold something.
    pub fn of_rows(ours: ArrayView2<f32>, reference: ArrayView2<f32>) -> Option<Vec<Self>> {
        let rows = ours.rows().into_iter().zip(reference.rows());
        (ours.dim() == reference.dim() && !ours.is_empty())
            .then(|| rows.map(|(ours, reference)| Self::of_row(ours, reference)).collect())
    }

    /// The mean of [`Self::of_rows`].
    pub fn between(ours: ArrayView2<f32>, reference: ArrayView2<f32>) -> Option<Self> {
        let rows = Self::of_rows(ours, reference)?;
        let mean = |figure: fn(&Self) -> f64| Estimate::of(rows.iter().map(figure)).mean;
        Some(Self {
            mse: mean(|row| row.mse),
            r2: mean(|row| row.r2),
            pearson: mean(|row| row.pearson),
        })
    }

    fn of_row(ours: ArrayView1<f32>, reference: ArrayView1<f32>) -> Self {
        let count = ours.len() as f64;
        let (ours, reference) = (ours.mapv(f64::from), reference.mapv(f64::from));
        let mse = (&ours - &reference).pow2().sum() / count;
        let [ours, reference] = [ours, reference].map(|row| &row - row.sum() / count);
        let [our_spread, spread] = [&ours, &reference].map(|row| row.dot(row));
        let scale = (our_spread * spread).sqrt();
        Self {
            mse,
            r2: if spread > 0.0 { 1.0 - mse * (count - 1.0) / spread } else { 1.0 },
            pearson: if scale > 0.0 { ours.dot(&reference) / scale } else { 0.0 },
        }
    }
}

/// The mean, over pairs of rows, of the cosine of the angle between them. It is 0 for a row of zeros.
pub fn mean_cosine(ours: ArrayView2<f32>, theirs: ArrayView2<f32>) -> Result<Estimate, Error> {
    if ours.dim() != theirs.dim() {
        return Err(Error::new("the two sets of features have different shapes"));
    }
    Ok(Estimate::of(ours.rows().into_iter().zip(theirs.rows()).map(|(ours, theirs)| {
        let (ours, theirs) = (ours.mapv(f64::from), theirs.mapv(f64::from));
        let scale = (ours.dot(&ours) * theirs.dot(&theirs)).sqrt();
        if scale > 0.0 { ours.dot(&theirs) / scale } else { 0.0 }
    })))
}

#[test]
fn r2_uses_the_unbiased_variance_and_flat_rows_have_fixed_scores() {
    use ndarray::array;
    let (ours, reference) = (array![[1.0, 1.0], [3.0, 3.0]], array![[0.0, 2.0], [1.0, 1.0]]);
    assert_eq!(
        Agreement::between(ours.view(), reference.view()),
        Some(Agreement { mse: 2.5, r2: 0.75, pearson: 0.0 })
    );
}
