//! Refuses an array whose plain reading is probably not the one that was meant.

use super::{Array, Kind};
use crate::load::DatasetSpec;
use crate::load::range::{FEWEST_TO_TELL, nearly_black, sliver_of};

/// About how many values, from all through an array, stand for it.
const SAMPLED_VALUES: usize = 1 << 18;
/// Shorter rows are points.
const FEWEST_PIXELS: usize = 48;

/// `array` is `[N, D]` or `[N, C, H, W]`. The error names the key that settles the doubt.
pub fn check(array: &Array, spec: &DatasetSpec) -> Result<(), String> {
    if spec.literal {
        return Ok(());
    }
    let (shape, kind) = (array.shape(), array.element.kind);
    let is_byte = (kind, array.element.size) == (Kind::Unsigned, 1);
    match (&shape[1..], spec.value_range, kind) {
        (&[width], ..) if spec.shape.is_none() => check_rows(array, width),
        ([1 | 3, _, _], None, Kind::Float) => check_floats(array),
        ([_, _, _], None, Kind::Unsigned | Kind::Signed) => check_integers(array),
        (_, None, _) if is_byte => check_integers(array),
        _ => Ok(()),
    }
}

fn sample(array: &Array) -> Vec<f64> {
    let width: usize = array.shape()[1..].iter().product();
    let stride = array.len().div_ceil(SAMPLED_VALUES.div_ceil(width).max(4));
    (0..array.len()).step_by(stride).flat_map(|index| array.example(index)).collect()
}

fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}

/// Rows as long as a square image are seldom points if they are smooth, or have the values of pixels.
fn check_rows(array: &Array, width: usize) -> Result<(), String> {
    let square = [1, 3].into_iter().find_map(|channels| {
        let side = (width / channels).isqrt();
        (channels * side * side == width).then_some([channels, side, side])
    });
    if width < FEWEST_PIXELS {
        return Ok(());
    }
    let values = sample(array);
    let (low, high) = (values.iter().copied().fold(f64::MAX, f64::min), highest(&values));
    let are_whole = low >= 0.0 && high <= 255.0 && values.iter().all(|value| value.fract() == 0.0);
    // Pixels in model units reach black exactly, and other numbers below 1 seldom do.
    let are_scaled = low == -1.0 && high <= 1.0
        || starts_at_zero(&values) && (high <= 1.3 || (128.0..330.0).contains(&high));
    let is_doubted = match square {
        Some([_, _, side]) => are_whole || are_scaled || is_smooth(&values, width, side),
        None => are_whole && high >= 128.0,
    };
    if !is_doubted {
        return Ok(());
    }
    let likely = square.map_or("[C,H,W]".into(), |shape| format!("{shape:?}").replace(' ', ""));
    let layout = if square.is_some_and(|[channels, ..]| channels == 1) {
        ""
    } else {
        " (and dataset.layout to channels_last, if each pixel's colours are together)"
    };
    Err(format!(
        "its rows of {width} values could be flat images: set dataset.shape to {likely}{layout}, or to [{width}] if they are points"
    ))
}

/// Whether a value is more like the one a line below it than like the one half a line along.
fn is_smooth(values: &[f64], width: usize, side: usize) -> bool {
    let change = |lag: usize| {
        let pairs = values.chunks(width).flat_map(|row| row.iter().zip(&row[lag..]));
        pairs.map(|(one, other)| (one - other).abs()).sum::<f64>() / (width - lag) as f64
    };
    // With its colours together, a line is three times as long.
    [side, 3 * side].into_iter().any(|line| change(line) < 0.6 * change(line / 2))
}

/// Whether hardly any value is further below zero than resizing takes a pixel.
fn starts_at_zero(values: &[f64]) -> bool {
    let floor = -highest(values).max(0.0) / 4.0;
    1000 * values.iter().filter(|&&value| value < floor).count() < values.len()
}

/// Images in model units have dark parts, well below zero.
fn check_floats(array: &Array) -> Result<(), String> {
    let values = sample(array);
    // Standardised images reach a few units up, and their black is just below zero.
    let is_standardised =
        (1.6..32.0).contains(&highest(&values)) && values.iter().any(|&value| value < 0.0);
    // NaN is reported as such, when it is read.
    if !starts_at_zero(&values) || is_standardised || !values.iter().all(|value| value.is_finite())
    {
        return Ok(());
    }
    Err("these float images start near 0, so their scale is unclear: set dataset.value_range \
         to [0,1] or [0,255], or to [-1,1] to use them as they are"
        .into())
}

fn check_integers(array: &Array) -> Result<(), String> {
    let mut brightest = 0.0_f64;
    for index in 0..array.len() {
        brightest = brightest.max(highest(&array.example(index)));
        if brightest > sliver_of(255).into() {
            return Ok(());
        }
    }
    let is_telling = brightest > 0.0 && array.shape().iter().product::<usize>() >= FEWEST_TO_TELL;
    if is_telling { Err(nearly_black(brightest as u16, 255)) } else { Ok(()) }
}
