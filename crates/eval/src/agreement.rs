use ndarray::{ArrayView1, ArrayView2};

/// How well one batch predicts another, as a mean over their rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Agreement {
    /// The mean squared difference.
    pub mse: f64,
    /// 1 minus the mean squared difference over the unbiased variance of the reference's values.
    /// It is 1 for a constant reference, and negative for a guess worse than a flat one.
    pub r2: f64,
}

impl Agreement {
    /// `None` unless the batches have the same shape and hold something.
    pub fn between(ours: ArrayView2<f32>, reference: ArrayView2<f32>) -> Option<Self> {
        if ours.dim() != reference.dim() || ours.is_empty() {
            return None;
        }
        let of_row = |(ours, reference): (ArrayView1<f32>, ArrayView1<f32>)| {
            let reference = reference.mapv(f64::from);
            let mse = (ours.mapv(f64::from) - &reference).pow2().sum() / reference.len() as f64;
            let variance = reference.var(1.0);
            (mse, if variance > 0.0 { 1.0 - mse / variance } else { 1.0 })
        };
        let rows = ours.rows().into_iter().zip(reference.rows()).map(of_row);
        let (mse, r2) = rows.fold((0.0, 0.0), |total, row| (total.0 + row.0, total.1 + row.1));
        Some(Self { mse: mse / ours.nrows() as f64, r2: r2 / ours.nrows() as f64 })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn r2_uses_the_unbiased_variance_and_is_1_for_a_flat_reference() {
        let (ours, reference) = (array![[1.0, 1.0], [3.0, 3.0]], array![[0.0, 2.0], [1.0, 1.0]]);
        assert_eq!(
            Agreement::between(ours.view(), reference.view()),
            Some(Agreement { mse: 2.5, r2: 0.75 })
        );
    }
}
