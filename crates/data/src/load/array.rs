//! Numbers laid out at regular strides in a file, which is what `.npy`, IDX and CIFAR all are.

use std::path::{Path, PathBuf};

use super::{Example, Labels, Reader};
use crate::{AtPath, Error, Shared};

/// How one number is stored.
#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub kind: Kind,
    /// 1, 2, 4 or 8 bytes, and for floats 4 or 8.
    pub size: usize,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
}

impl Element {
    pub const BYTE: Self = Self { kind: Kind::Unsigned, size: 1, big_endian: false };

    fn decode(self, bytes: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bytes = bytes[..self.size].iter();
        let bits =
            if self.big_endian { bytes.fold(0, append) } else { bytes.rev().fold(0, append) };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (Kind::Unsigned, _) => bits as f64,
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
            (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    /// In bytes.
    pub stride: usize,
}

pub struct Array {
    pub path: PathBuf,
    pub bytes: Shared<u8>,
    pub start: usize,
    pub element: Element,
    /// Every position that they reach lies within `bytes`.
    pub axes: Vec<Axis>,
}

impl Array {
    /// An array without gaps that starts at `start`, with its last axis varying fastest.
    pub fn packed(
        path: &Path,
        (bytes, start): (Shared<u8>, usize),
        element: Element,
        shape: &[usize],
    ) -> Result<Self, Error> {
        let mut axes = Vec::new();
        let mut stride = element.size;
        for &len in shape.iter().rev() {
            axes.insert(0, Axis { len, stride });
            stride = stride.saturating_mul(len);
        }
        let present = bytes.len().saturating_sub(start);
        if stride > present {
            let cause =
                format!("it is cut short: shape {shape:?} needs {stride} bytes, not {present}");
            return Err(Error::file(path, cause));
        }
        Ok(Self { path: path.into(), bytes, start, element, axes })
    }

    pub fn of_points(values: &[f32], width: usize, path: &Path) -> Result<Self, Error> {
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let element = Element { kind: Kind::Float, size: 4, big_endian: false };
        Self::packed(path, (Shared::new(bytes), 0), element, &[values.len() / width, width])
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub fn len(&self) -> usize {
        self.axes.first().map_or(0, |axis| axis.len)
    }

    /// Visits every number, last axis fastest.
    pub fn for_each(&self, mut visit: impl FnMut(f64)) {
        if !self.shape().contains(&0) {
            walk(self.start, &self.axes, &mut |at| visit(self.element.decode(&self.bytes[at..])));
        }
    }

    pub fn into_labels(self, examples: usize) -> Result<Vec<u32>, Error> {
        if self.shape() != [examples] {
            let cause = format!("its shape is {:?}, but there are {examples} images", self.shape());
            return Err(Error::file(&self.path, cause));
        }
        let mut labels = Vec::with_capacity(examples);
        self.for_each(|label| labels.push(label as u32));
        Ok(labels)
    }

    /// Orders the axes as `[N, D]` or `[N, C, H, W]`.
    fn channels_first(mut self) -> Result<Self, Error> {
        let most_channels = if self.element.kind == Kind::Float { 3 } else { 4 };
        match self.shape()[..] {
            ref shape if shape.contains(&0) || !(2..=4).contains(&shape.len()) => {
                let expected = "[N, D], [N, H, W], [N, C, H, W] or [N, H, W, C], none of them 0";
                return Err(Error::file(
                    &self.path,
                    format!("its shape is {shape:?}, not {expected}"),
                ));
            }
            [_, _, _] => self.axes.insert(1, Axis { len: 1, stride: 0 }),
            [_, first, _, last] if first > 4 && last <= most_channels => {
                self.axes[1..].rotate_right(1)
            }
            _ => {}
        }
        Ok(self)
    }

    /// Whether these floats could be images from 0 to 1 or to 255, rather than model units.
    fn could_be_unscaled_images(&self) -> bool {
        let mut in_range =
            self.element.kind == Kind::Float && matches!(self.shape()[..], [_, 1 | 3, _, _]);
        if in_range {
            self.for_each(|value| in_range &= (0.0..=255.0).contains(&value));
        }
        in_range
    }
}

fn walk(start: usize, axes: &[Axis], visit: &mut impl FnMut(usize)) {
    match axes {
        [] => visit(start),
        [last] => (0..last.len).for_each(|index| visit(start + index * last.stride)),
        [first, rest @ ..] => {
            (0..first.len).for_each(|index| walk(start + index * first.stride, rest, visit));
        }
    }
}

/// One or more arrays of examples, end to end.
pub struct Arrays {
    arrays: Vec<Array>,
    labels: Option<Labels>,
    value_range: Option<[f64; 2]>,
}

impl Arrays {
    pub fn new(
        arrays: Vec<Array>,
        labels: Option<Labels>,
        value_range: Option<[f64; 2]>,
    ) -> Result<Self, Error> {
        let arrays: Vec<_> =
            arrays.into_iter().map(Array::channels_first).collect::<Result<_, _>>()?;
        match value_range {
            Some([low, high]) if low >= high => Err(Error::Setting {
                key: "value_range",
                cause: format!("{low} is not below {high}"),
            }),
            None if arrays[0].could_be_unscaled_images() => Err(Error::file(
                &arrays[0].path,
                "these float images have no negative value, so their scale is unclear: set \
                 dataset.value_range to [0,1] or [0,255], or to [-1,1] to use them as they are",
            )),
            _ => Ok(Self { arrays, labels, value_range }),
        }
    }

    fn locate(&self, mut index: usize) -> (&Array, usize) {
        let mut array = 0;
        while index >= self.arrays[array].len() {
            index -= self.arrays[array].len();
            array += 1;
        }
        (&self.arrays[array], index)
    }
}

impl Reader for Arrays {
    fn len(&self) -> usize {
        self.arrays.iter().map(Array::len).sum()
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

        let mut bytes = Vec::with_capacity(shape.iter().product());
        let mut refused = None;
        if pixels && is_byte {
            walk(start, axes, &mut |at| bytes.push(source[at]));
        } else {
            let [low, high] = self.value_range.unwrap_or([-1.0, 1.0]);
            walk(start, axes, &mut |at| {
                let value = element.decode(&source[at..]);
                let scaled = ((value - low.midpoint(high)) * 2.0 / (high - low)) as f32;
                if pixels && (0.0..=255.0).contains(&value) {
                    bytes.push(value as u8);
                } else if !pixels && scaled.is_finite() {
                    bytes.extend(scaled.to_ne_bytes());
                } else {
                    refused.get_or_insert(value);
                }
            });
        }
        let advice = if pixels { ", which is no pixel: set dataset.value_range" } else { "" };
        match refused {
            Some(value) => Err(format!("example {index} holds {value}{advice}")).at(&array.path),
            None => Ok(Example { shape, pixels, bytes }),
        }
    }
}
