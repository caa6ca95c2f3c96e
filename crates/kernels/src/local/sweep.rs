//! Leads every tile past every query, on all cores, in an order that depends on the table alone.

use std::num::NonZeroUsize;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::Pack;
use super::precision::{Coefficients, Scorer, Terms};
use super::sums::{Double, Single, Whole};
use super::tally::{Pending, Tally};
use super::tile::{MOST_ROWS, Tile};
use crate::Error;
use crate::softmax::Formula;
use crate::store::{Span, Store};

/// About how many candidates for each place one task weighs.
pub const TASK_CANDIDATES: usize = 2048;
/// The most queries that share a tile. More would push it out of the cache.
const MOST_TOGETHER: usize = 8;
/// The most that a GPU takes at once, and the most values in them.
const MOST_ON_GPU: usize = 256;
const VALUES_ON_GPU: usize = 1 << 20;

/// One way to turn a tile's scores into weights.
pub trait Sweep: Sync {
    /// The places that it tallies, and the channels of each.
    fn places(&self) -> (usize, usize);

    /// How many candidates for one place each row holds.
    fn candidates_per_row(&self) -> usize {
        1
    }

    /// Counts `tile` into the `tally` of query number `query`.
    fn visit<S: Simd>(
        &self,
        query: usize,
        scorer: &Scorer,
        tile: &Tile<S>,
        scratch: &mut Scratch<S>,
        tally: &mut Tally,
    );
}

/// Room that a task reuses from tile to tile.
pub struct Scratch<S: Simd> {
    pub whole: Vec<Pack<Whole<S>>>,
    pub double: Vec<Pack<Double<S>>>,
    pub floats: Vec<Pack<Single<S>>>,
    pub shares: Vec<Pack<Single<S>>>,
    pub pending: Pending<S>,
}

/// Evaluates `$body` with a scorer's coefficients, and the scratch for its kind of sum.
macro_rules! with_precision {
    ($scorer:expr, $scratch:expr, |$coefficients:ident, $sums:ident| $body:expr) => {
        match $scorer {
            $crate::local::precision::Scorer::Whole($coefficients) => {
                let $sums = &mut $scratch.whole;
                $body
            }
            $crate::local::precision::Scorer::Double($coefficients) => {
                let $sums = &mut $scratch.double;
                $body
            }
        }
    };
}
pub(super) use with_precision;

/// The same for sums of scores times factors, whose scratch holds their parts.
macro_rules! with_parts {
    ($scorer:expr, $scratch:expr, |$sum:ident, $coefficients:ident, $parts:ident| $body:expr) => {
        match $scorer {
            $crate::local::precision::Scorer::Whole($coefficients) => {
                type $sum<S> = $crate::local::sums::Whole<S>;
                let $parts = &mut $scratch.floats;
                $body
            }
            $crate::local::precision::Scorer::Double($coefficients) => {
                type $sum<S> = $crate::local::sums::Double<S>;
                let $parts = &mut $scratch.double;
                $body
            }
        }
    };
}
pub(super) use with_parts;

/// Where a sweep wants the values.
pub struct Layout {
    /// The place in a tile of each column of the table.
    pub slots: Vec<usize>,
    /// The column that each of a query's slopes comes from.
    pub slope_columns: Vec<usize>,
    pub terms: Terms,
    /// Whether a column's mean can take values from other columns, and so leave its own range.
    pub mixes_columns: bool,
}

/// A few queries that share each tile.
pub struct Group<'a> {
    pub table: &'a Store,
    /// How many of the table's first rows count.
    pub rows: usize,
    pub layout: &'a Layout,
    pub span: Span,
    pub scorers: Vec<Scorer>,
}

/// Splits the queries into groups, and reads each query's means off the tally that `work` gives.
///
/// `tasks_per_group` is `None` for a device, which takes one full group at a time.
pub fn local_means(
    formula: &Formula,
    layout: &Layout,
    tasks_per_group: Option<usize>,
    work: impl Fn(&Group) -> Result<Vec<Tally>, Error> + Sync,
) -> Result<Array2<f32>, Error> {
    let (table, queries, softmax) = (formula.table, formula.queries, formula.softmax(0));
    if let Some(top) = softmax.top {
        return Err(Error::Parameter { name: "a local mean's top", value: top.get() as f64 });
    }
    let (span, slots) = (table.summary.span, &layout.slots);
    let scorer = |query: ArrayView1<f32>| {
        let columns = layout.slope_columns.iter().copied();
        Coefficients::new(table, span, query, softmax, columns).narrowed(table, span, layout.terms)
    };
    let per_thread =
        tasks_per_group.map(|tasks| queries.nrows() * tasks / rayon::current_num_threads());
    let on_gpu = (VALUES_ON_GPU / table.width()).clamp(1, MOST_ON_GPU);
    let together = per_thread.map_or(on_gpu, |tasks| (tasks / 2).clamp(1, MOST_TOGETHER));
    let mut means = Array2::zeros(queries.dim());
    let outputs = means.axis_chunks_iter_mut(Axis(0), together);
    let groups: Vec<_> = queries.axis_chunks_iter(Axis(0), together).zip(outputs).collect();
    let finish = |(queries, mut means): (ArrayView2<f32>, ArrayViewMut2<f32>)| {
        let rows = (0..queries.nrows()).into_par_iter().with_min_len(MOST_TOGETHER);
        let scorers = rows.map(|row| scorer(queries.row(row))).collect();
        let tallies = work(&Group { table, rows: table.rows(), layout, span, scorers })?;
        let outputs = tallies.par_iter().zip(Vec::from_iter(means.rows_mut()));
        outputs.with_min_len(MOST_TOGETHER).for_each(|(tally, output)| {
            let by_slot = tally.means();
            for ((output, &slot), &own) in output.into_iter().zip(slots).zip(&table.summary.ranges)
            {
                let (low, high) = if layout.mixes_columns { span.range } else { own };
                let mean = (by_slot[slot] + f64::from(span.middle)).clamp(low, high);
                *output = table.coding.decode(mean) as f32;
            }
        });
        Ok(())
    };
    match tasks_per_group {
        Some(_) => groups.into_par_iter().try_for_each(finish)?,
        None => groups.into_iter().try_for_each(finish)?,
    }
    Ok(means)
}

/// How many tasks a group's sweep is cut into.
pub fn tasks(table: &Store, sweep: &impl Sweep) -> usize {
    table.rows().div_ceil(task_rows(sweep))
}

/// The most rows in one task.
fn task_rows(sweep: &impl Sweep) -> usize {
    (TASK_CANDIDATES / sweep.candidates_per_row().max(1)).max(1).next_multiple_of(MOST_ROWS)
}

impl Group<'_> {
    /// Its queries in groups that suit the CPU.
    pub fn split(&self) -> impl IndexedParallelIterator<Item = Self> {
        self.scorers.par_chunks(MOST_TOGETHER).map(|own| Self { scorers: own.to_vec(), ..*self })
    }

    /// One softmax over all the rows.
    pub fn tally(&self, sweep: &impl Sweep) -> Vec<Tally> {
        self.tally_rows(sweep, 0..self.rows)
    }

    /// The average of a softmax over each `block` rows.
    pub fn tally_blocks(&self, sweep: &impl Sweep, block: NonZeroUsize) -> Vec<Tally> {
        halve(0..self.rows, block.get(), block.get(), &|rows| {
            let mut tallies = self.tally_rows(sweep, rows);
            tallies.iter_mut().for_each(Tally::level_out);
            tallies
        })
    }

    fn tally_rows(&self, sweep: &impl Sweep, rows: Range<usize>) -> Vec<Tally> {
        halve(
            rows,
            task_rows(sweep),
            MOST_ROWS,
            &|rows| dispatch!(self.table.isa.level, simd => self.task(simd, sweep, rows)),
        )
    }

    #[inline(always)]
    fn task<S: Simd>(&self, simd: S, sweep: &impl Sweep, rows: Range<usize>) -> Vec<Tally> {
        let (places, channels) = sweep.places();
        let candidates = self.table.rows() as f64 * sweep.candidates_per_row() as f64;
        let stake = candidates * 2.0 * (self.span.reach * self.table.coding.scale).max(1.0);
        let mut tallies = Vec::from_iter(
            self.scorers.iter().map(|scorer| Tally::new(scorer, places, channels, stake)),
        );
        let mut tile = Tile::new(simd, self.table.width());
        let mut scratch = Scratch {
            whole: Vec::new(),
            double: Vec::new(),
            floats: Vec::new(),
            shares: Vec::new(),
            pending: Pending::default(),
        };
        for start in rows.clone().step_by(Tile::<S>::ROWS) {
            let rows = start..rows.end.min(start + Tile::<S>::ROWS);
            tile.load(self.table, rows, &self.layout.slots, self.span);
            for (query, (scorer, tally)) in self.scorers.iter().zip(&mut tallies).enumerate() {
                sweep.visit(query, scorer, &tile, &mut scratch, tally);
            }
        }
        tallies
    }
}

/// Cuts `rows` at multiples of `grain` into parts of at most `most`, and merges their tallies.
fn halve(
    rows: Range<usize>,
    most: usize,
    grain: usize,
    tally: &(impl Fn(Range<usize>) -> Vec<Tally> + Sync),
) -> Vec<Tally> {
    crate::Cancellation::checkpoint();
    if rows.len() <= most {
        return tally(rows);
    }
    let middle = rows.start + rows.len().div_ceil(grain) / 2 * grain;
    let (mut first, second) = rayon::join(
        || halve(rows.start..middle, most, grain, tally),
        || halve(middle..rows.end, most, grain, tally),
    );
    first.iter_mut().zip(&second).for_each(|(first, second)| first.merge(second));
    first
}
