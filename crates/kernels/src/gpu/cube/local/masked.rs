//! Sums through masks, as matrix products.
//!
//! A row `u` scores `curvature·(masks·u²) + (masks∘slopes)·u`. For bytes and sets, both products are of
//! digits, and exact.

use std::num::NonZeroUsize;
use std::ops::Range;

use ndarray::Axis;

use super::running::Running;
use super::staged::{PART, PLAIN};
use crate::gpu::cube::kernels::product::{TILE, powers, scale, square_digits};
use crate::gpu::cube::kernels::tally::{Counting, Recipe, share, tally};
use crate::gpu::cube::matrix::{DEEPEST, Kind, Matrix, Number, Value, padded, runs};
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Buffer, Fallible, Grid, Work, launch};
use crate::local::{Coefficients, Group, MaskKind, Masks, Tally};

/// More rows at once would make the products no faster.
const MOST_ROWS: usize = 8192;
/// More queries at once would leave too few rows to each product.
const MOST_QUERIES: usize = 16;

/// What is multiplied.
#[derive(Debug, Clone, Copy)]
pub struct Products {
    kind: Kind,
    recipe: Recipe,
    #[allow(dead_code, reason = "it tells the kernels that need a proof apart")]
    table_of_bytes: bool,
}

impl Products {
    /// The cheapest that are fine enough, if the device has them and room for the masks.
    pub fn choose<P: Platform>(work: &Work<P>, group: &Group, masks: &Masks) -> Option<Self> {
        let ((count, width), table_of_bytes) = (masks.dim(), group.table.holds_bytes());
        let is_whole = table_of_bytes && matches!(masks.kind(), MaskKind::Sets(_));
        let (kind, digits, square_digits) = if is_whole && work.card.has_i64 && width <= DEEPEST {
            (Kind::Bytes, group.slope_digits(), 2)
        } else if group.suits_singles() {
            (Kind::Singles, 1, 1)
        } else {
            (work.card.has_f64.then_some(Kind::Doubles)?, 1, 1)
        };
        let bytes = padded(count) * padded(width) * (digits * kind.value_bytes()).max(4);
        work.can_hold(bytes).then_some(Self {
            kind,
            recipe: Recipe { digits, square_digits },
            table_of_bytes,
        })
    }

    /// With a `block`, each column's mean through its own mask. Without, the masks' means spread out.
    pub fn tally<P: Platform>(
        self,
        work: &Work<P>,
        group: &Group,
        masks: &Masks,
        block: Option<NonZeroUsize>,
    ) -> Fallible<Vec<Tally>> {
        let integers = group.integers(self.kind != Kind::Singles);
        let each = padded(masks.dim().0)
            * padded(masks.dim().1)
            * self.recipe.digits
            * self.kind.value_bytes();
        let mut tallies = Vec::new();
        for queries in integers.queries.chunks((work.largest() / each).clamp(1, MOST_QUERIES)) {
            let job = Job { work, group, masks, queries, recipe: self.recipe };
            tallies.extend(match self.kind {
                Kind::Bytes => job.tally::<i32, i64>(job.of_digits()?, block),
                Kind::Singles => job.tally::<f32, f32>(job.of_floats::<f32>()?, block),
                Kind::Doubles => job.tally::<f64, f64>(job.of_floats::<f64>()?, block),
            }?);
        }
        Ok(tallies)
    }
}

struct Job<'a, P: Platform> {
    work: &'a Work<'a, P>,
    group: &'a Group<'a>,
    masks: &'a Masks,
    queries: &'a [Coefficients<f64>],
    recipe: Recipe,
}

/// What the rows are multiplied by.
struct Factors {
    masks: Matrix,
    /// The masks times each digit of each query's slopes.
    sloped: Matrix,
    /// What each query's digits are worth, in the order of a [`Recipe`].
    worths: Buffer,
}

/// Some `rows` of the table, from `first` in their `block`, and the parts of their sums.
struct Slice<'a> {
    block: &'a Matrix,
    first: usize,
    rows: Range<usize>,
    terms: Buffer,
    squares: Buffer,
}

impl<P: Platform> Job<'_, P> {
    fn masks<T: Value>(&self, value: impl Fn(f64) -> T + Sync) -> Fallible<Matrix> {
        let label = (&self.masks.uploads, "masks", 0..0);
        self.work.kept_matrix(label, self.masks.dim(), |mask, line| {
            line.fill(T::zeroed());
            self.masks.kind().each_factor(mask, |column, factor| line[column] = value(factor));
        })
    }

    /// `T` is the element of the matrices' buffers.
    fn factors<T: Number>(
        &self,
        masks: Matrix,
        slopes: Matrix,
        worths: Buffer,
    ) -> Fallible<Factors> {
        let (span, depth) = (masks.buffer.len, masks.kind.elements(masks.depth));
        let sloped = self.work.empty::<T>(self.queries.len() * self.recipe.digits * span);
        let (grid, bytes) = (Grid::over(sloped.len), masks.kind == Kind::Bytes);
        launch!(
            self.work,
            grid,
            scale<T>,
            [masks.buffer, slopes.buffer, sloped],
            span,
            depth,
            bytes
        );
        Ok(Factors { sloped: Matrix::new(sloped, masks.kind, masks.depth), masks, worths })
    }

    fn of_floats<T: Number + Value>(&self) -> Fallible<Factors> {
        let slopes = self.work.matrix(
            (self.queries.len(), self.masks.dim().1),
            |query, line: &mut [T]| {
                line.iter_mut()
                    .zip(&self.queries[query].slopes)
                    .for_each(|(to, &from)| *to = T::of(from));
            },
        )?;
        let worths = self.queries.iter().flat_map(|own| [own.curvature, 1.0].map(T::of));
        self.factors::<T>(self.masks(T::of)?, slopes, self.work.buffer(worths))
    }

    fn of_digits(&self) -> Fallible<Factors> {
        let count = self.recipe.digits;
        let digits = Vec::from_iter(self.queries.iter().map(|own| own.digits(count)));
        let slopes =
            self.work.matrix((digits.len() * count, self.masks.dim().1), |row, line| {
                line.copy_from_slice(&digits[row / count].1[row % count]);
            })?;
        // A mask has all of a byte's bits, so as a number it is -1.
        let worths = self.queries.iter().zip(&digits).flat_map(|(own, (step, _))| {
            let places = |worth: i64, count| (0..count).map(move |digit| worth << (8 * digit));
            places(-i64::of(own.curvature), 2).chain(places(*step, count))
        });
        self.factors::<i32>(self.masks(|_| -1_i8)?, slopes, self.work.buffer(worths))
    }

    /// Products are of type `T`, and sums of type `S`.
    fn tally<T: Number, S: Number>(
        &self,
        factors: Factors,
        block: Option<NonZeroUsize>,
    ) -> Fallible<Vec<Tally>> {
        let Self { work, queries, recipe, .. } = *self;
        let ((count, width), worths) = (self.masks.dim(), &factors.worths);
        let bytes = self.group.table.holds_bytes();
        let own = Counting { channels: 1, bytes, shifts: false, wraps: false, is_final: false };
        let counting = Counting { channels: block.is_some().into(), ..own };
        let mut running = Running::<P, S>::new(work, queries, count, counting.channels);
        self.each_slice::<T>(&factors, |slice| {
            self.count::<T, S>(&slice, worths, (recipe, counting), block, &mut running)
        })?;
        if block.is_some() {
            return running.read();
        }

        let (spreading, pitch) = (self.spreading()?, padded(count));
        let mut spread = Running::<P, f32>::new(work, queries, width, 1);
        self.each_slice::<T>(&factors, |slice| {
            let shares = work.empty::<f32>(slice.terms.len / recipe.digits);
            launch!(
                work,
                Grid::over(shares.len),
                share<T, S>,
                [slice.terms, slice.squares, worths, running.units, running.tops, running.totals, shares],
                pitch,
                1,
                count,
                0,
                recipe,
            );
            let terms = P::multiply(work, &Matrix::new(shares, Kind::Singles, pitch), &spreading)?;
            let form = (PLAIN, Counting { is_final: true, ..own });
            self.count::<f32, f32>(&Slice { terms, ..slice }, worths, form, None, &mut spread)
        })?;
        spread.read()
    }

    /// Each column's factors in the masks, as shares of 1, which suit `f32` however small they are.
    fn spreading(&self) -> Fallible<Matrix> {
        let (count, width) = self.masks.dim();
        let buffer = self.work.kept(&self.masks.uploads, "spreading", 0..0, || {
            let mut factors = ndarray::Array2::zeros((width, count));
            for mask in 0..count {
                self.masks
                    .kind()
                    .each_factor(mask, |column, factor| factors[[column, mask]] = factor);
            }
            let totals = factors.sum_axis(Axis(1));
            let shares = self.work.matrix((width, count), |column, line: &mut [f32]| {
                let shares = line.iter_mut().zip(factors.row(column));
                shares.for_each(|(share, factor)| *share = (factor / totals[column]) as f32);
            });
            Ok(shares?.buffer)
        })?;
        Ok(Matrix::new(buffer, Kind::Singles, padded(count)))
    }

    fn each_slice<T: Number>(
        &self,
        Factors { masks, sloped, .. }: &Factors,
        mut visit: impl FnMut(Slice) -> Fallible<()>,
    ) -> Fallible<()> {
        let (work, table) = (self.work, self.group.table);
        // A part may be one row, and then takes three words for each place.
        let words = sloped.rows.max(3 * self.queries.len() * masks.rows.max(masks.depth));
        let most = (work.largest() / (size_of::<T>() * words)).clamp(TILE, MOST_ROWS) / TILE * TILE;
        for range in work.blocks(table, self.group.rows) {
            let block = work.rows(table, &range)?;
            for run in runs(range.end.min(self.group.rows) - range.start, most) {
                let own = block.rows(run.clone());
                let made = work.empty::<T>(2 * own.rows * masks.kind.elements(own.depth));
                let (grid, both) =
                    (Grid::over(made.len / 2), Matrix::new(made.clone(), masks.kind, own.depth));
                let (values, squares) = if masks.kind == Kind::Bytes {
                    launch!(work, grid, square_digits, [block.buffer, made], own.start / 4);
                    (own, both)
                } else {
                    launch!(
                        work,
                        grid,
                        powers<T>,
                        [block.buffer, made],
                        own.start,
                        table.holds_bytes()
                    );
                    (both.rows(0..own.rows), both.rows(own.rows..2 * own.rows))
                };
                let (terms, squares) =
                    (P::multiply(work, &values, sloped)?, P::multiply(work, &squares, masks)?);
                let rows = range.start + run.start..range.start + run.end;
                visit(Slice { block: &block, first: run.start, rows, terms, squares })?;
            }
        }
        Ok(())
    }

    /// With a `block`, a softmax ends after each so many rows.
    fn count<T: Number, S: Number>(
        &self,
        slice: &Slice,
        worths: &Buffer,
        (recipe, counting): (Recipe, Counting),
        block: Option<NonZeroUsize>,
        running: &mut Running<P, S>,
    ) -> Fallible<()> {
        let (work, Range { start, end }) = (self.work, slice.rows.clone());
        let ends_at =
            |row: usize| block.is_some_and(|block| row % block == 0 || row == self.group.rows);
        let is_bound = |&row: &usize| (row - start) % PART == 0 || row == end || ends_at(row);
        let bounds = Vec::from_iter((start..=end).filter(is_bound));
        let (parts, places) =
            (running.parts(bounds.len() - 1), running.tops.len / self.queries.len());
        let offsets = work.buffer(bounds.iter().map(|row| (row - start) as u32));
        launch!(
            work,
            Grid::over(parts.tops.len),
            tally<T, S>,
            [slice.terms, slice.squares, worths, running.units, slice.block.buffer, offsets, offsets, parts.tops, parts.totals],
            padded(places),
            slice.first,
            slice.block.stride,
            1,
            places,
            0,
            recipe,
            counting,
        );
        running.take(parts, &Vec::from_iter(bounds[1..].iter().map(|&row| ends_at(row))))
    }
}
