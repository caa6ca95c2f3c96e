use fearless_simd::{dispatch, prelude::*};

use crate::simd::vector::set_bits;

/// A set of columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mask {
    words: Vec<u64>,
    width: usize,
}

impl Mask {
    /// The columns below `width` that `holds` is true of.
    pub fn from_fn(width: usize, holds: impl Fn(usize) -> bool) -> Self {
        let mut mask = Self { words: vec![0; width.div_ceil(64)], width };
        (0..width).filter(|&column| holds(column)).for_each(|column| mask.insert(column));
        mask
    }

    /// The columns `n` at which `(|values[n]| + margin)·factors[n]` is at least `bar`.
    pub fn reaching(values: &[f32], margin: f32, factors: &[f32], bar: f32) -> Self {
        let width = values.len().min(factors.len());
        let mut mask = Self { words: vec![0; width.div_ceil(64)], width };
        let whole = dispatch!(crate::simd::Isa::chosen_level(), simd => mask.reach(simd, values, margin, factors, bar));
        let reaches = |&n: &usize| (values[n].abs() + margin) * factors[n] >= bar;
        (whole..width).filter(reaches).for_each(|column| mask.insert(column));
        mask
    }

    /// Does whole vectors, and returns the columns in them.
    #[inline(always)]
    fn reach<S: Simd>(
        &mut self,
        simd: S,
        values: &[f32],
        margin: f32,
        factors: &[f32],
        bar: f32,
    ) -> usize {
        let (lanes, mut done) = (S::f32s::LEN, 0);
        for (values, factors) in values.chunks_exact(lanes).zip(factors.chunks_exact(lanes)) {
            let sizes = (S::f32s::from_slice(simd, values).abs() + margin)
                * S::f32s::from_slice(simd, factors);
            self.words[done / 64] |= sizes.simd_ge(bar).to_bitmask() << (done % 64);
            done += lanes;
        }
        done
    }

    /// Adds `column`, unless it is beyond the mask's width.
    pub fn insert(&mut self, column: usize) {
        if column < self.width {
            self.words[column / 64] |= 1 << (column % 64);
        }
    }

    /// Its columns, lowest first.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        numbered(self.words.iter().copied())
    }

    /// Those of its columns that `other` lacks.
    pub fn without(&self, other: &Self) -> impl Iterator<Item = usize> {
        numbered(self.words.iter().zip(&other.words).map(|(ours, theirs)| ours & !theirs))
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub(super) fn distance(&self, other: &Self) -> usize {
        self.words.iter().zip(&other.words).map(|(a, b)| (a ^ b).count_ones() as usize).sum()
    }
}

fn numbered(words: impl Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    words.enumerate().flat_map(|(index, word)| set_bits(word).map(move |bit| index * 64 + bit))
}
