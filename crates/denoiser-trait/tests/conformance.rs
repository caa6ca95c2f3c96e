//! For each property, a denoiser that breaks it.

use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array2, ArrayView2, Axis, s};
use tweedie_denoiser_trait::conformance::Property::{self, *};
use tweedie_denoiser_trait::conformance::{Conformance, Violation};
use tweedie_denoiser_trait::{Denoiser, Key, Level, Result};

/// What a fault may look at, and the right answer for it to spoil.
struct Call<'a> {
    examples: &'a Array2<f32>,
    x: ArrayView2<'a, f32>,
    level: Level,
    right: Array2<f32>,
}

struct Spoilt(Array2<f32>, fn(Call) -> Array2<f32>);

impl Denoiser for Spoilt {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        let (examples, mut right) = (self.0.mapv(f64::from), Array2::zeros(x.dim()));
        for (x, mut right) in x.rows().into_iter().zip(right.rows_mut()) {
            let gaps = &examples * level.signal() - x.mapv(f64::from);
            let logits = gaps.pow2().sum_axis(Axis(1)) / (-2.0 * level.variance());
            let weights = (&logits - logits.fold(f64::MIN, |most, &logit| most.max(logit))).exp();
            right.assign(&(weights.dot(&examples) / weights.sum()).mapv(|value| value as f32));
        }
        Ok(self.1(Call { examples: &self.0, x: x.view(), level, right }))
    }
}

fn check(declared: &[Property], fault: fn(Call) -> Array2<f32>) -> Result<(), Violation> {
    Conformance::of(|context| Ok(Spoilt(context.dataset.to_array(), fault))).check(declared)
}

#[track_caller]
fn caught(property: Property, words: &str, fault: fn(Call) -> Array2<f32>) -> Violation {
    let violation = check(&[property], fault).expect_err("the fault was missed");
    assert!(violation.property == property && violation.finding.contains(words), "{violation:?}");
    violation
}

#[test]
fn the_posterior_mean_passes() -> Result<(), Violation> {
    check(&[&Property::OF_OPTIMAL[..], &[SameBits]].concat(), |call| call.right)
}

#[test]
fn what_every_denoiser_must_do_is_checked_without_being_declared() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    caught(FiniteAndShaped, "shape", |call| call.right.reversed_axes());
    caught(FiniteAndShaped, "NaN", |call| call.right.sqrt());
    caught(Repeatable, "again", |call| {
        call.right + (CALLS.fetch_add(1, Ordering::Relaxed) % 7) as f32
    });
    caught(RowsAreIndependent, "batch", |call| call.right + 0.1 * call.x.sum());
    caught(EmptyBatch, "", |call| call.right + 0.0 * call.x[[0, 0]]);
    // Few digits of a are left at the end of a cosine schedule.
    caught(EndsOfSchedule, "sigma", |call| call.right / f32::from(call.level.signal() > 1e-4));
}

#[test]
fn each_declared_property_is_checked() {
    caught(WithinDataRange, "range", |call| call.right * 1.01);
    caught(IgnoresDataOrder, "reversed", |call| call.right * 0.9 + &call.examples.row(0) * 0.1);
    caught(RestoresExamples, "clean", |call| {
        call.right * 0.9 + call.examples.mean_axis(Axis(0)).unwrap() * 0.1
    });
    caught(MeanAtZeroSignal, "NaN", |call| {
        call.right * call.level.signal() as f32 / call.level.signal() as f32
    });
    caught(MeanAtZeroSignal, "pure noise", |call| call.right + &call.x * 0.01);
    caught(CommutesWithShifts, "shift", |call| call.right);
    caught(SameBits, "thread", |call| call.right + 1e-5 * rayon::current_num_threads() as f32);
}

#[test]
fn a_jacobian_must_be_both_symmetric_and_semi_definite() {
    caught(SymmetricPsdJacobian, "moves with", |mut call| {
        call.right.slice_mut(s![.., 1..]).scaled_add(0.05, &call.x.slice(s![.., ..-1]));
        call.right + call.x
    });
    // Among many values, no single one and no pair shows this.
    caught(SymmetricPsdJacobian, "against", |call| {
        let means = call.x.sum_axis(Axis(1)).insert_axis(Axis(1)) / call.x.ncols() as f32;
        &call.x - means * if call.x.ncols() > 20 { 1.5 } else { 0.0 }
    });
}

#[test]
fn a_failure_is_a_tiny_case_in_words() {
    let text = caught(WithinDataRange, "", |call| call.right * 1.01).to_string();
    assert!(
        text.starts_with("the denoiser should stay within the range of the data, but"),
        "{text}"
    );
    assert!(text.contains("has 1 example(s) of [1] floats, and a batch of 1"), "{text}");
}
