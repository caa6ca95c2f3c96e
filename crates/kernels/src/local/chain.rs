//! Orders masks so that each is a small change to the one before.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::vector::set_bits;

/// Parts of a plane that are ordered apart, since ordering costs the square of their size.
const BANDS: usize = 4;

/// A set of columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mask {
    words: Vec<u64>,
    width: usize,
}

impl Mask {
    /// The columns whose flag is set.
    pub fn of_flags(flags: &[bool]) -> Self {
        // Multiplying gathers the low bits of eight bytes in the top one.
        let byte = |flags: &[bool]| {
            let mut bytes = [0; 8];
            bytes[..flags.len()].copy_from_slice(bytemuck::cast_slice(flags));
            u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56
        };
        let word = |flags: &[bool]| flags.chunks(8).rfold(0, |word, flags| word << 8 | byte(flags));
        Self { words: flags.chunks(64).map(word).collect(), width: flags.len() }
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    fn distance(&self, other: &Self) -> usize {
        let differing = self.words.iter().zip(&other.words).map(|(a, b)| (a ^ b).count_ones());
        differing.map(u64::from).sum::<u64>() as usize
    }

    fn without(&self, other: &Self) -> impl Iterator<Item = u32> {
        let words = self.words.iter().zip(&other.words).enumerate();
        words.flat_map(|(index, (a, b))| set_bits(a & !b).map(move |bit| (index * 64 + bit) as u32))
    }
}

/// The sum that a link starts from.
#[derive(Debug, Clone, Copy)]
pub enum Start {
    Previous,
    Nothing,
    Everything,
}

/// How to get the sum for one column.
#[derive(Debug)]
pub struct Link {
    pub column: usize,
    pub start: Start,
    /// How many of the chain's next changes it adds, and how many after those it takes away.
    pub added: usize,
    pub removed: usize,
}

#[derive(Debug)]
pub struct Chain {
    pub links: Vec<Link>,
    pub changes: Vec<u32>,
    /// The most columns in one mask.
    pub largest: usize,
}

impl Chain {
    /// The masks must be as wide as they are many. Those at the same place in each `plane` of
    /// columns, or near it, are expected to be alike.
    pub fn through(masks: &[Mask], plane: usize) -> Self {
        let [nothing, everything] = [false, true].map(|on| Mask::of_flags(&vec![on; masks.len()]));
        let band = |band| (0..masks.len()).filter(move |m| m % plane * BANDS / plane == band);
        let order: Vec<_> =
            (0..BANDS).into_par_iter().flat_map_iter(|index| order(masks, band(index))).collect();

        let (mut links, mut changes, mut previous) = (Vec::new(), Vec::new(), &nothing);
        for (column, start) in order {
            let from = match start {
                Start::Previous => previous,
                Start::Nothing => &nothing,
                Start::Everything => &everything,
            };
            let (mask, before) = (&masks[column], changes.len());
            changes.extend(mask.without(from));
            let added = changes.len() - before;
            changes.extend(from.without(mask));
            links.push(Link { column, start, added, removed: changes.len() - before - added });
            previous = mask;
        }
        Self { links, changes, largest: masks.iter().map(Mask::count).max().unwrap_or(0) }
    }
}

/// Always goes on to the mask that is cheapest to reach.
fn order(masks: &[Mask], columns: impl Iterator<Item = usize>) -> Vec<(usize, Start)> {
    let mut left: Vec<_> = columns.map(|column| (column, masks[column].count())).collect();
    let mut order: Vec<(usize, Start)> = Vec::with_capacity(left.len());
    while !left.is_empty() {
        let previous = order.last().map(|&(column, _)| &masks[column]);
        let (next, start) = dispatch!(Level::new(), _ => cheapest(masks, &left, previous));
        order.push((left.remove(next).0, start));
    }
    order
}

/// The position in `left`, a list of columns and their masks' counts, to go to next.
#[inline(always)]
fn cheapest(masks: &[Mask], left: &[(usize, usize)], previous: Option<&Mask>) -> (usize, Start) {
    let previous = previous.map(|mask| (mask, mask.count()));
    let (mut least, mut best) = (usize::MAX, (0, Start::Nothing));
    for (position, &(column, count)) in left.iter().enumerate() {
        let changes = match previous {
            Some((mask, size)) if count.abs_diff(size) < least => mask.distance(&masks[column]),
            _ => usize::MAX,
        };
        for (cost, start) in [
            (changes, Start::Previous),
            (count, Start::Nothing),
            (masks.len() - count, Start::Everything),
        ] {
            if cost < least {
                (least, best) = (cost, (position, start));
            }
        }
    }
    best
}
