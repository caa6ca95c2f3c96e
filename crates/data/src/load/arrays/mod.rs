//! Examples that are stored as arrays of numbers.

mod array;
pub mod cifar;
mod doubts;
pub mod idx;
pub mod npy;
pub mod npz;
pub mod pickle;

use std::path::Path;

pub use self::array::{Array, Element};
use self::array::{Axis, Kind, walk};
use super::{DatasetSpec, Example, Labels, Layout, Reader, check_count};
use crate::{AtPath, Error};

/// As in a colour image of 4,096 pixels a side, with some to spare.
const MOST_VALUES: usize = 1 << 26;
/// The kernels' limit, past which products could overflow.
const MOST_MAGNITUDE: f32 = 1e12;

/// The examples that a spec chooses from one or more arrays, end to end.
pub struct Arrays {
    arrays: Vec<Array>,
    chosen: Vec<usize>,
    labels: Option<Labels>,
    value_range: Option<[f64; 2]>,
}

impl Arrays {
    pub fn new(
        arrays: Vec<Array>,
        labels: Option<Labels>,
        spec: &DatasetSpec,
    ) -> Result<Self, Error> {
        let arrays = arrays.into_iter().map(|array| channels_first(array, spec));
        let arrays: Vec<_> = arrays.collect::<Result<_, _>>()?;
        doubts::check(&arrays[0], spec).at(&arrays[0].path)?;
        let count = check_count(arrays.iter().map(Array::len).sum(), &arrays[0].path)?;
        let chosen = spec.choose(count, labels.as_ref())?;
        Ok(Self {
            labels: labels.map(|labels| labels.pick(&chosen)),
            arrays,
            chosen,
            value_range: spec.value_range,
        })
    }

    fn locate(&self, index: usize) -> (&Array, usize) {
        let (mut array, mut index) = (0, self.chosen[index]);
        while index >= self.arrays[array].len() {
            index -= self.arrays[array].len();
            array += 1;
        }
        (&self.arrays[array], index)
    }
}

/// Orders the axes as `[N, D]` or `[N, C, H, W]`.
fn channels_first(mut array: Array, spec: &DatasetSpec) -> Result<Array, Error> {
    let shape = array.shape();
    let refuse =
        |cause: &str| Err(Error::file(&array.path, format!("its shape is {shape:?}, {cause}")));
    if shape.contains(&0) || !(2..=4).contains(&shape.len()) {
        return refuse("not [N, D], [N, H, W], [N, C, H, W] or [N, H, W, C], none of them 0");
    }
    if shape[1..].iter().product::<usize>() > MOST_VALUES {
        return refuse(&format!("but an example has at most {MOST_VALUES} values"));
    }
    match shape[1..] {
        [values] if let Some(wanted) = spec.example_shape() => {
            if wanted.iter().try_fold(1, |product, &size| usize::checked_mul(product, size))
                != Some(values)
            {
                return refuse(&format!("so its rows cannot have the dataset.shape {wanted:?}"));
            }
            if let [channels, height, width] = wanted[..] {
                array.unflatten(
                    [channels, height, width],
                    spec.layout == Some(Layout::ChannelsLast),
                );
            }
        }
        [_, _] => array.axes.insert(1, Axis { len: 1, stride: 0 }),
        [first, middle, last] => {
            match spec.layout.or(likely_layout([first, middle, last], array.element.kind)) {
                Some(Layout::ChannelsFirst) => {}
                Some(Layout::ChannelsLast) => array.axes[1..].rotate_right(1),
                None => {
                    return refuse(
                        "so its channels could be first or last: set dataset.layout to channels_first or channels_last",
                    );
                }
            }
        }
        _ => {}
    }
    Ok(array)
}

/// Channels are few, and the two sides of an image are usually equal. `None` if both readings make sense.
fn likely_layout([first, middle, last]: [usize; 3], kind: Kind) -> Option<Layout> {
    let most_last = if kind == Kind::Float { 3 } else { 4 };
    let (square_if_first, square_if_last) = (middle == last, first == middle);
    match (first <= 4, last <= most_last) {
        (false, true) => Some(Layout::ChannelsLast),
        (true, _) if last > 4 => Some(Layout::ChannelsFirst),
        _ if first * middle * last == 1 || square_if_first && !square_if_last => {
            Some(Layout::ChannelsFirst)
        }
        (false, false) if !square_if_last || square_if_first => Some(Layout::ChannelsFirst),
        _ => None,
    }
}

/// With no early end, so that it takes a vector of floats at a time.
fn are_in_range(floats: &[u8]) -> bool {
    let floats = floats.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes));
    floats.fold(true, |all, value| all & (value.abs() <= MOST_MAGNITUDE))
}

impl Reader for Arrays {
    fn len(&self) -> usize {
        self.chosen.len()
    }

    fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    fn path(&self, index: usize) -> &Path {
        &self.locate(index).0.path
    }

    fn read(&self, index: usize) -> Result<Example, Error> {
        let (array, index) = self.locate(index);
        let (element, source) = (array.element, &*array.bytes);
        let (start, axes) = (array.start + index * array.axes[0].stride, &array.axes[1..]);
        let shape: Vec<_> = axes.iter().map(|axis| axis.len).collect();
        let whole_images = element.kind != Kind::Float && shape.len() == 3;
        let is_byte = (element.kind, element.size) == (Kind::Unsigned, 1);
        let pixels =
            (is_byte || whole_images) && self.value_range.is_none_or(|range| range == [0.0, 255.0]);

        let is_plain = |run: &&[u8]| match pixels {
            true => is_byte,
            false => element == Element::FLOAT && self.value_range.is_none() && are_in_range(run),
        };
        if let Some(run) = array.run_at(start).filter(is_plain) {
            return Ok(Example { shape, pixels, bytes: run.to_vec() });
        }

        let mut bytes = Vec::with_capacity(shape.iter().product());
        let (mut refused, white) = (None, if element.kind == Kind::Boolean { 255.0 } else { 1.0 });
        if pixels && is_byte {
            walk(start, axes, &mut |at| bytes.push(source[at]));
        } else {
            let [low, high] = self.value_range.unwrap_or([-1.0, 1.0]);
            walk(start, axes, &mut |at| {
                let value = element.decode(&source[at..]);
                let scaled = ((value - low.midpoint(high)) * 2.0 / (high - low)) as f32;
                if pixels && (0.0..=255.0).contains(&value) {
                    bytes.push((value * white) as u8);
                } else if !pixels && scaled.abs() <= MOST_MAGNITUDE {
                    bytes.extend(scaled.to_ne_bytes());
                } else {
                    refused.get_or_insert((
                        bytes.len() / if pixels { 1 } else { size_of::<f32>() },
                        value,
                    ));
                }
            });
        }
        let Some((place, value)) = refused else { return Ok(Example { shape, pixels, bytes }) };
        let advice = match (pixels, value.is_finite()) {
            (true, _) => format!("{value}, which is no pixel: set dataset.value_range"),
            (_, true) => format!("{value:e}, which is past the limit of {MOST_MAGNITUDE:e}"),
            _ => value.to_string(),
        };
        Err(format!("value {place} of example {index} is {advice}")).at(&array.path)
    }
}
