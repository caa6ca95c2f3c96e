//! Numbers laid out at regular strides in a file, which is what `.npy`, IDX and CIFAR all are.

use std::path::{Path, PathBuf};

use crate::load::Labels;
use crate::{Error, Shared};

/// How one number is stored.
#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub kind: Kind,
    /// 1, 2, 4 or 8 bytes, and for floats not 1.
    pub size: usize,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Boolean,
    Unsigned,
    Signed,
    Float,
}

impl Element {
    pub const BYTE: Self = Self { kind: Kind::Unsigned, size: 1, big_endian: false };
    /// This machine's `f32`.
    pub const FLOAT: Self =
        Self { kind: Kind::Float, size: 4, big_endian: cfg!(target_endian = "big") };

    pub fn decode(self, bytes: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bytes = bytes[..self.size].iter();
        let bits =
            if self.big_endian { bytes.fold(0, append) } else { bytes.rev().fold(0, append) };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (Kind::Boolean, _) => (bits != 0).into(),
            (Kind::Unsigned, _) => bits as f64,
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
            (Kind::Float, 2) => half::f16::from_bits(bits as u16).into(),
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

    /// The same, or with its first axis varying fastest.
    pub fn in_order(
        path: &Path,
        bytes: (Shared<u8>, usize),
        element: Element,
        mut shape: Vec<usize>,
        fortran: bool,
    ) -> Result<Self, Error> {
        if fortran {
            shape.reverse();
        }
        let mut array = Self::packed(path, bytes, element, &shape)?;
        if fortran {
            array.axes.reverse();
        }
        Ok(array)
    }

    pub fn of_points(values: &[f32], width: usize, path: &Path) -> Result<Self, Error> {
        let bytes = Shared::new(bytemuck::cast_slice(values).to_vec());
        Self::packed(path, (bytes, 0), Element::FLOAT, &[values.len() / width, width])
    }

    /// Reads each row of `[N, C·H·W]` as an image, whose channels are planes unless they are `interleaved`.
    pub fn unflatten(&mut self, [channels, height, width]: [usize; 3], interleaved: bool) {
        let steps =
            if interleaved { [1, width * channels, channels] } else { [height * width, width, 1] };
        let stride = self.axes.pop().map_or(0, |values| values.stride);
        let axis = |(len, step)| Axis { len, stride: stride * step };
        self.axes.extend([channels, height, width].into_iter().zip(steps).map(axis));
    }

    /// The numbers of example `index`.
    pub fn example(&self, index: usize) -> Vec<f64> {
        let (start, mut values) = (self.start + index * self.axes[0].stride, Vec::new());
        walk(start, &self.axes[1..], &mut |at| values.push(self.element.decode(&self.bytes[at..])));
        values
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub fn len(&self) -> usize {
        self.axes.first().map_or(0, |axis| axis.len)
    }

    /// The bytes of the example at `start`, if its numbers lie in order and without gaps.
    pub fn run_at(&self, start: usize) -> Option<&[u8]> {
        let grow =
            |size, axis: &Axis| (axis.len == 1 || axis.stride == size).then(|| size * axis.len);
        Some(
            &self.bytes[start..]
                [..self.axes[1..].iter().rev().try_fold(self.element.size, grow)?],
        )
    }

    /// Visits every number, last axis fastest.
    pub fn for_each(&self, mut visit: impl FnMut(f64)) {
        if !self.shape().contains(&0) {
            walk(self.start, &self.axes, &mut |at| visit(self.element.decode(&self.bytes[at..])));
        }
    }

    /// One label for each of so many `examples`.
    pub fn into_labels(self, examples: usize) -> Result<Labels, Error> {
        if !matches!(self.shape()[..], [count] | [count, 1] if count == examples) {
            let cause = format!(
                "its shape is {:?}, but there are {examples} examples to label",
                self.shape()
            );
            return Err(Error::file(&self.path, cause));
        }
        let mut texts = Vec::with_capacity(examples);
        self.for_each(|label| texts.push(label.to_string()));
        Ok(Labels::of_texts(&texts))
    }
}

pub fn walk(start: usize, axes: &[Axis], visit: &mut impl FnMut(usize)) {
    match axes {
        [] => visit(start),
        [last] => (0..last.len).for_each(|index| visit(start + index * last.stride)),
        [first, rest @ ..] => {
            (0..first.len).for_each(|index| walk(start + index * first.stride, rest, visit));
        }
    }
}
