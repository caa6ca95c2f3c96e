//! Sums over a square window that slides across a grid, at a cost that ignores its size.

use std::ops::{Add, Range, Sub};

use super::{Pack, VECTORS, pack};

/// How windows lie along one side of a grid.
#[derive(Clone, Copy)]
pub struct Side {
    pub len: usize,
    pub size: usize,
    /// How far the first and last windows stick out. What sticks out counts as zero.
    pub padding: usize,
}

impl Side {
    pub fn windows(self) -> usize {
        self.len + 2 * self.padding + 1 - self.size
    }

    #[inline(always)]
    pub fn centre(self, window: usize) -> usize {
        window + self.size / 2 - self.padding
    }

    #[inline(always)]
    pub fn span(self, window: usize) -> Range<usize> {
        window.saturating_sub(self.padding)..(window + self.size - self.padding).min(self.len)
    }
}

/// Takes a grid a row at a time, and gives windows a row at a time.
pub struct Slider<'a, V> {
    rows: Side,
    columns: Side,
    /// For each of the last few rows, the sums of the columns down to it.
    down: &'a mut [Pack<V>],
    zero: V,
    pushed: usize,
}

impl<'a, V: Copy + Add<Output = V> + Sub<Output = V>> Slider<'a, V> {
    #[inline(always)]
    pub fn new(rows: Side, columns: Side, zero: V, scratch: &'a mut Vec<Pack<V>>) -> Self {
        let needed = (rows.size.min(rows.len) + 1) * columns.len;
        scratch.resize(needed.max(scratch.len()), [zero; VECTORS]);
        scratch[..columns.len].fill([zero; VECTORS]);
        Self { rows, columns, down: scratch, zero, pushed: 0 }
    }

    /// The next row to push, if window row `row` needs more.
    #[inline(always)]
    pub fn wanted(&self, row: usize) -> Option<usize> {
        (self.pushed < self.rows.span(row).end).then_some(self.pushed)
    }

    /// Takes the next row, as a function of the column.
    #[inline(always)]
    pub fn push(&mut self, mut value: impl FnMut(usize) -> Pack<V>) {
        let rows = [self.kept(self.pushed), self.kept(self.pushed + 1)];
        let [before, after] = self.down.get_disjoint_mut(rows).expect("two rows are kept");
        for (column, (before, after)) in before.iter().zip(after).enumerate() {
            let value = value(column);
            *after = pack!(v => before[v] + value[v]);
        }
        self.pushed += 1;
    }

    /// The windows of `row`, once [`Self::wanted`] asks for no more.
    #[inline(always)]
    pub fn sums(&self, row: usize) -> Sums<'_, V> {
        let (span, Side { len, size, padding }) = (self.rows.span(row), self.columns);
        let (start, end) = (&self.down[self.kept(span.start)], &self.down[self.kept(span.end)]);
        let mut sums = Sums { start, end, size, entering: 0, sum: [self.zero; VECTORS] };
        for _ in 0..(size - padding - 1).min(len) {
            sums.slide();
        }
        sums.entering = size - padding - 1;
        sums
    }

    #[inline(always)]
    fn kept(&self, row: usize) -> Range<usize> {
        let start = row % (self.rows.size + 1) * self.columns.len;
        start..start + self.columns.len
    }
}

/// One row of windows.
pub struct Sums<'a, V> {
    start: &'a [Pack<V>],
    end: &'a [Pack<V>],
    size: usize,
    entering: usize,
    sum: Pack<V>,
}

impl<V: Copy + Add<Output = V> + Sub<Output = V>> Sums<'_, V> {
    /// The next window's sum.
    #[inline(always)]
    pub fn slide(&mut self) -> Pack<V> {
        let (start, end) = (self.start, &self.end[..self.start.len()]);
        let (entering, leaving) = (self.entering, self.entering.wrapping_sub(self.size));
        if entering < start.len() {
            self.sum = pack!(v => self.sum[v] + (end[entering][v] - start[entering][v]));
        }
        if leaving < start.len() {
            self.sum = pack!(v => self.sum[v] - (end[leaving][v] - start[leaving][v]));
        }
        self.entering += 1;
        self.sum
    }
}
