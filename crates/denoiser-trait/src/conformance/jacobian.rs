//! Finite differences only propose where a Jacobian looks wrong, since curvature alone can make it
//! look so. Each suspicion is then settled by an identity that is exact at any step.

use std::f32::consts::TAU;

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::trial::{Finding, Trial, ask};

const STEP: f32 = 0.25;
const POINTS_ON_CIRCLE: usize = 48;
const POWER_ITERATIONS: usize = 200;

pub fn check(trial: &Trial) -> Finding {
    let width = trial.x.ncols();
    let nudges = Array2::<f32>::eye(width) * STEP;
    // Row j is how the output moves with input j.
    let slopes = (moved(trial, &nudges)? - moved(trial, &-&nudges)?) / (2.0 * STEP);
    let lopsided = (&slopes - &slopes.t()).abs();
    let worst = lopsided.indexed_iter().max_by(|left, right| left.1.total_cmp(right.1));
    if let Some(((first, second), _)) = worst.filter(|((first, second), _)| first != second) {
        symmetric_between(trial, first, second)?;
    }
    rises_along(trial, lowest_direction(&((&slopes + &slopes.t()) / 2.0), trial).view())
}

/// The answers at the trial's first input plus each of `offsets`, all with the same randomness.
fn moved(trial: &Trial, offsets: &Array2<f32>) -> Finding<Array2<f32>> {
    let keys = vec![trial.keys[0]; offsets.nrows()];
    ask(&trial.denoiser, (offsets + &trial.x.row(0)).view(), trial.level, &keys)
}

/// By Green's theorem, a sum around a circle is the exact mean of a derivative over its disc.
fn symmetric_between(trial: &Trial, first: usize, second: usize) -> Finding {
    let mut offsets = Array2::zeros((POINTS_ON_CIRCLE, trial.x.ncols()));
    for (index, mut offset) in offsets.rows_mut().into_iter().enumerate() {
        let (sine, cosine) = (TAU * index as f32 / POINTS_ON_CIRCLE as f32).sin_cos();
        (offset[first], offset[second]) = (STEP * cosine, STEP * sine);
    }
    let answers = moved(trial, &offsets)?;
    let slope = |output, input| {
        2.0 * answers.column(output).dot(&offsets.column(input))
            / (POINTS_ON_CIRCLE as f32 * STEP * STEP)
    };
    let (one, other) = (slope(first, second), slope(second, first));
    // Errors in the answers, each within the tolerance, can give no more than this.
    if (one - other).abs() > 2.6 * trial.tolerance() / STEP {
        return Err(format!(
            "output {first} moves with input {second} by {one:.3}, while output {second} moves with input {first} by {other:.3}"
        ));
    }
    Ok(())
}

/// The unit eigenvector with the lowest eigenvalue.
fn lowest_direction(symmetric: &Array2<f32>, trial: &Trial) -> Array1<f32> {
    let above_all = 1e-3 + symmetric.pow2().sum().sqrt();
    let start = Array1::from_iter(trial.keys[0].normals().take(symmetric.nrows()));
    (0..POWER_ITERATIONS).fold(start, |direction, _| {
        let next = &direction * above_all - symmetric.dot(&direction);
        &next / next.dot(&next).sqrt().max(f32::MIN_POSITIVE)
    })
}

/// A semi-definite Jacobian never moves the output against the input, however far that goes.
fn rises_along(trial: &Trial, direction: ArrayView1<f32>) -> Finding {
    let offset = (&direction * STEP).insert_axis(Axis(0));
    let change = moved(trial, &offset)? - moved(trial, &-&offset)?;
    let slope = change.row(0).dot(&direction) / (2.0 * STEP);
    if slope < -trial.tolerance() * direction.abs().sum() / STEP {
        return Err(format!(
            "along {direction:.2} the output moves against the input, by {slope:.3}"
        ));
    }
    Ok(())
}
