//! A group's scores as whole numbers of one width, which is how a GPU adds them.

use super::precision::{Coefficients, LARGEST_SUM, Scorer};
use super::sweep::Group;

/// The largest wide score, which is six signed bytes, and the largest sum, which `f64` holds exactly.
const WIDE_SCORE: f64 = (1_u64 << 45) as f64;
const WIDE_SUM: f64 = (1_u64 << 51) as f64;
/// Keeps a gap times a unit within `f32`.
const LARGEST_UNIT: f64 = 1e20;

/// For each query, coefficients that make its scores large enough to round.
pub struct Integers {
    /// Whether sums need 64 bits.
    pub wide: bool,
    /// Less than any sum.
    pub floor: f64,
    pub curvatures: Vec<f64>,
    pub slopes: Vec<Vec<f64>>,
    /// The octaves of weight that a score of 1 is worth.
    pub units: Vec<f64>,
}

impl Group<'_> {
    pub fn integers(&self) -> Integers {
        let wide = self.scorers.iter().any(|scorer| matches!(scorer, Scorer::Double(_)));
        let floor = -1.05 * if wide { WIDE_SUM } else { LARGEST_SUM };
        let mut integers =
            Integers { wide, floor, curvatures: Vec::new(), slopes: Vec::new(), units: Vec::new() };
        for scorer in &self.scorers {
            let own = match scorer {
                Scorer::Whole(coefficients) => coefficients.widened(),
                Scorer::Double(coefficients) => coefficients.widened(),
            };
            let scale = if wide { self.wide_scale(&own) } else { 1.0 };
            integers.curvatures.push(own.curvature * scale);
            integers.slopes.push(own.slopes.iter().map(|slope| slope * scale).collect());
            integers.units.push((own.unit / scale).min(LARGEST_UNIT));
        }
        integers
    }

    fn wide_scale(&self, own: &Coefficients<f64>) -> f64 {
        let terms = self.layout.terms.unwrap_or_default();
        let largest = own.largest_score(self.span, terms).max(1e-100);
        let scale = WIDE_SCORE.min(WIDE_SUM / terms.pixels as f64) / largest;
        // Rounding the curvature would push every score the same way, so it is made whole already.
        let curvature = (own.curvature.abs() * scale).floor();
        if curvature >= 1.0 { curvature / own.curvature.abs() } else { scale }
    }
}

impl<R: Copy + Into<f64>> Coefficients<R> {
    fn widened(&self) -> Coefficients<f64> {
        let slopes = self.slopes.iter().map(|&slope| slope.into()).collect();
        Coefficients { curvature: self.curvature.into(), slopes, unit: self.unit }
    }
}
