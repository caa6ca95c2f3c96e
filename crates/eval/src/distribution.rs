//! How alike two sets of feature vectors are, as distributions.

use faer::{Mat, MatRef};
use ndarray::ArrayView2;

use crate::{Error, Estimate};

/// How many products are held at once.
const BLOCK_VALUES: usize = 1 << 22;
/// Distances come from products, whose rounding must not put a copy outside a ball of radius 0.
const SLACK: f64 = 1e-12;

/// A set of feature vectors, with all that can be computed from it alone.
pub struct Cloud {
    /// One to a column.
    vectors: Mat<f64>,
    squared_norms: Vec<f64>,
    /// From each vector to its k-th nearest other.
    squared_radii: Vec<f64>,
    /// The mean of the kernel over pairs of different vectors.
    kernel_mean: f64,
    mean: Vec<f64>,
    /// `rootᵀ·root` is the unbiased covariance. It has no more rows than it needs.
    root: Mat<f64>,
}

/// How samples compare with reference examples.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Likeness {
    /// The squared Wasserstein distance between Gaussians with the two means and covariances.
    pub frechet_distance: f64,
    /// The unbiased squared MMD under `(x·y / d + 1)³` (Bińkowski et al., arXiv 1801.01401).
    pub kid: f64,
    /// The share of samples in some example's ball (Kynkäänniemi et al., arXiv 1904.06991).
    pub precision: Estimate,
    /// The share of examples in some sample's ball.
    pub recall: Estimate,
}

impl Cloud {
    /// Each vector's ball reaches to the furthest of its `neighbours` nearest others.
    ///
    /// # Shapes
    /// `features` is `[examples, features]`, with more examples than `neighbours`.
    pub fn new(features: ArrayView2<f32>, neighbours: usize) -> Result<Self, Error> {
        let (count, width) = features.dim();
        if !(1..count).contains(&neighbours) || width == 0 {
            let cause =
                format!("{count} examples are too few to have {neighbours} neighbours each");
            return Err(Error(cause));
        }
        let vectors = Mat::from_fn(width, count, |row, column| f64::from(features[[column, row]]));
        let squared_norms = Vec::from_iter(vectors.col_iter().map(|one| one.squared_norm_l2()));
        let (mut squared_radii, mut kernel_sum) = (Vec::new(), 0.0);
        for_each_product(vectors.as_ref(), vectors.as_ref(), |own, products| {
            kernel_sum += kernel_total(products, width) - kernel_total(&[products[own]], width);
            let mut distances = Vec::from_iter(
                (products.iter().zip(&squared_norms))
                    .map(|(product, norm)| norm + squared_norms[own] - 2.0 * product),
            );
            // The vector itself comes first.
            squared_radii.push(*distances.select_nth_unstable_by(neighbours, f64::total_cmp).1);
        });

        let mean = Vec::from_iter(vectors.row_iter().map(|row| row.sum() / count as f64));
        let scale = (count as f64 - 1.0).sqrt().recip();
        let centred = Mat::from_fn(count, width, |row, column| {
            (vectors[(column, row)] - mean[column]) * scale
        });
        let root = if count > width { centred.qr().thin_R().to_owned() } else { centred };
        let kernel_mean = kernel_sum / (count * (count - 1)) as f64;
        Ok(Self { vectors, squared_norms, squared_radii, kernel_mean, mean, root })
    }

    /// These as the samples, beside `reference`.
    pub fn likeness(&self, reference: &Self) -> Result<Likeness, Error> {
        let width = self.mean.len();
        if width != reference.mean.len() {
            return Err(Error::new("the two sets have different numbers of features"));
        }
        let (mut precise, mut recalled) =
            (vec![false; self.vectors.ncols()], vec![false; reference.vectors.ncols()]);
        let mut kernel_sum = 0.0;
        for_each_product(self.vectors.as_ref(), reference.vectors.as_ref(), |sample, products| {
            kernel_sum += kernel_total(products, width);
            for (example, product) in products.iter().enumerate() {
                let norms = self.squared_norms[sample] + reference.squared_norms[example];
                let squared = norms * (1.0 - SLACK) - 2.0 * product;
                precise[sample] |= squared <= reference.squared_radii[example];
                recalled[example] |= squared <= self.squared_radii[sample];
            }
        });
        let across = kernel_sum / (precise.len() * recalled.len()) as f64;
        Ok(Likeness {
            frechet_distance: self.frechet_distance(reference)?,
            kid: self.kernel_mean + reference.kernel_mean - 2.0 * across,
            precision: Estimate::of(precise.into_iter().map(f64::from)),
            recall: Estimate::of(recalled.into_iter().map(f64::from)),
        })
    }

    /// The trace of `√(Σ₁·Σ₂)` is the sum of the singular values of `root₁·root₂ᵀ`, which stays
    /// accurate when there are fewer examples than features.
    fn frechet_distance(&self, other: &Self) -> Result<f64, Error> {
        let singular = (&self.root * other.root.transpose()).singular_values();
        let shared: f64 = singular.map_err(|error| Error(format!("{error:?}")))?.iter().sum();
        let apart: f64 = self.mean.iter().zip(&other.mean).map(|(x, y)| (x - y).powi(2)).sum();
        let traces = self.root.squared_norm_l2() + other.root.squared_norm_l2();
        Ok((apart + traces - 2.0 * shared).max(0.0))
    }
}

fn kernel_total(products: &[f64], width: usize) -> f64 {
    let scale = (width as f64).recip();
    products.iter().map(|product| (product * scale + 1.0).powi(3)).sum()
}

/// Gives `visit` the index of each column of `each`, and its products with the columns of `all`.
fn for_each_product(each: MatRef<f64>, all: MatRef<f64>, mut visit: impl FnMut(usize, &[f64])) {
    let block = (BLOCK_VALUES / all.ncols()).max(1);
    for start in (0..each.ncols()).step_by(block) {
        let products = all.transpose() * each.subcols(start, block.min(each.ncols() - start));
        (0..products.ncols()).for_each(|index| visit(start + index, products.col_as_slice(index)));
    }
}
