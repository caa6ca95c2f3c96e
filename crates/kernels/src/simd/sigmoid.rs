use fearless_simd::{dispatch, prelude::*};

use crate::simd::vector::exp2;

/// `1 / (1 + e^-x)` for each of `values`, within 1e-6.
pub fn sigmoid(values: &[f32]) -> Vec<f32> {
    dispatch!(crate::simd::Isa::chosen_level(), simd => of_all(simd, values))
}

#[inline(always)]
fn of_all<S: Simd>(simd: S, values: &[f32]) -> Vec<f32> {
    let padded = values.len().next_multiple_of(S::f32s::LEN);
    let mut results = Vec::with_capacity(padded);
    results.extend_from_slice(values);
    results.resize(padded, 0.0);
    for chunk in results.chunks_exact_mut(S::f32s::LEN) {
        let octaves = S::f32s::from_slice(simd, chunk) * -std::f32::consts::LOG2_E;
        (exp2(simd, octaves) + 1.0).recip().store_slice(chunk);
    }
    results.truncate(values.len());
    results
}

#[test]
fn it_matches_the_formula_from_one_extreme_to_the_other() {
    let values: Vec<_> = (-1000..=1000).map(|step| (step as f32 / 150.0).powi(3)).collect();
    for (found, &x) in sigmoid(&values).into_iter().zip(&values) {
        assert!((f64::from(found) - 1.0 / (1.0 + f64::from(-x).exp())).abs() < 1e-6, "{x}");
    }
}
