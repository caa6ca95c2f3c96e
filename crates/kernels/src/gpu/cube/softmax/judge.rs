//! Scores a block of queries, ever more finely, until each can be finished.

use std::f32::consts::LN_2;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::gpu::cube::kernels::softmax::{HEADER, add_scores, survey};
use crate::gpu::cube::matrix::{DEEPEST, Matrix, per_task, runs};
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Buffer, Fallible, Grid, Work, launch};
use crate::simd::rounding::{Rounding, round};
use crate::simd::vector::largest;
use crate::softmax::{Peeler, Query};
use crate::store::Store;

pub enum Verdict {
    /// Only these rows can matter.
    Listed(Vec<u32>),
    /// Every row is weighed by its coarse score.
    Dense(Survey),
}

/// A query's weights, where its `highest` coarse score weighs 1.
pub struct Survey {
    pub highest: f32,
    pub mass: f32,
    /// The sum of each weight times its logit.
    pub moment: f32,
}

/// Nats of weight per unit of score.
pub fn gain(query: &Query) -> f32 {
    query.octaves_per_score() * LN_2
}

/// The coarse scores, as `[query][row]`, and how to finish each query.
pub fn judge<P: Platform>(
    work: &Work<P>,
    table: &Store,
    queries: &mut [Query],
) -> Fallible<(Buffer, Vec<Verdict>)> {
    let rows = table.rows();
    let radii = work.kept(&table.uploads, "radii", 0..rows, || {
        let squares = table.summary.squared_radii.iter().map(|&squared| squared as f32);
        Ok(work.buffer(table.summary.radii[..rows].iter().copied().chain(squares)))
    })?;
    let ruled_out = |shortfall: f64| if shortfall.is_finite() { shortfall as f32 } else { -1.0 };
    let shortfalls = match queries[0].prior {
        Some(prior) => work.buffer(prior.shortfalls(0).map(ruled_out)),
        None => work.buffer([0.0_f32]),
    };
    let scores = work.empty::<f32>(queries.len() * rows);
    let judge = Judge { work, table, radii, shortfalls, scores };

    let top = queries.iter().filter_map(|query| query.top).max().unwrap_or(0);
    let mut room = rows.min(2 * top + rows / 128 + 8);
    let mut verdicts = Vec::from_iter(queries.iter().map(|_| None));
    let mut is_first = true;
    while verdicts.iter().any(Option::is_none) {
        let all = queries.iter_mut().enumerate();
        let mut open = Vec::from_iter(all.filter(|&(index, _)| verdicts[index].is_none()));
        let peel = |(_, query): &mut (usize, &mut Query)| {
            let mut digits = Digits::default();
            if is_first || query.can_refine() {
                query.refine(&mut digits);
            }
            digits
        };
        let each = open.par_iter_mut().with_min_len(per_task(4 * table.width()));
        let digits: Vec<_> = each.map(peel).collect();
        let found = judge.pass(&open, &digits, is_first, top, room)?;
        let stride = HEADER + room;
        P::download(work, &found, |found: &[u32]| {
            for ((index, query), found) in open.iter().zip(found.chunks(stride)) {
                verdicts[*index] = verdict(query, found);
                if verdicts[*index].is_none() && !query.can_refine() {
                    room = room.max(found[0] as usize);
                }
            }
        })?;
        if verdicts.iter().any(|one| matches!(one, Some(Verdict::Listed(rows)) if rows.is_empty()))
        {
            return Err("its scores are not numbers".into());
        }
        is_first = false;
    }
    Ok((judge.scores, verdicts.into_iter().flatten().collect()))
}

/// From what [`survey`] has `found`. `None` if the query needs more digits, or a longer list.
fn verdict(query: &Query, found: &[u32]) -> Option<Verdict> {
    let count = found[0] as usize;
    let [highest, mass, moment, upper_mass, squared_radii] =
        [1, 2, 3, 4, 5].map(|n| f32::from_bits(found[n]));
    let radius = f64::from(squared_radii / upper_mass).sqrt();
    // A dense sum costs a GPU less than all but the shortest lists.
    if count > 8 && query.top.is_none() && query.allows_dense(radius) {
        return Some(Verdict::Dense(Survey { highest, mass, moment }));
    }
    found[HEADER..].get(..count).map(|rows| Verdict::Listed(rows.to_vec()))
}

/// One query's digits. For a table of floats, the one digit is the query itself.
#[derive(Default)]
struct Digits {
    bytes: Vec<Vec<i8>>,
    floats: Vec<Vec<f32>>,
    steps: Vec<f32>,
}

impl Peeler for Digits {
    fn covering_step(&self, table: &Store, residual: &[f32]) -> f32 {
        let step = dispatch!(table.isa.level, simd => largest(simd, residual)) / f32::from(i8::MAX);
        if table.holds_bytes() { step.max(f32::MIN_POSITIVE) } else { 0.0 }
    }

    fn peel(&mut self, table: &Store, residual: &mut [f32], step: f32, rounding: Rounding) {
        if table.holds_bytes() {
            let (mut digits, scale) = (vec![0; table.width()], (step, i8::MAX.into()));
            dispatch!(table.isa.level, _ => round(residual, &mut digits, scale, rounding, |bits| bits as i8));
            self.bytes.push(digits);
            self.steps.push(step);
        } else {
            self.floats.push(residual[..table.width()].to_vec());
            self.steps.push(1.0);
            residual.fill(0.0);
        }
    }
}

struct Judge<'a, P: Platform> {
    work: &'a Work<'a, P>,
    table: &'a Store,
    radii: Buffer,
    shortfalls: Buffer,
    scores: Buffer,
}

impl<P: Platform> Judge<'_, P> {
    /// Adds the `digits` of the `open` queries to their scores, and surveys them with `room` for each list.
    fn pass(
        &self,
        open: &[(usize, &mut Query)],
        digits: &[Digits],
        is_first: bool,
        top: usize,
        room: usize,
    ) -> Fallible<Buffer> {
        let Self { work, table, radii, shortfalls, scores } = self;
        let (mut places, mut steps) = (Vec::new(), Vec::new());
        for ((index, query), own) in open.iter().zip(digits) {
            places.extend([
                *index,
                query.top.unwrap_or(0),
                steps.len(),
                steps.len() + own.steps.len(),
            ]);
            steps.extend_from_slice(&own.steps);
        }
        let places = work.buffer(places.into_iter().map(|place| place as u32));
        let asked = work.buffer(open.iter().flat_map(|(_, query)| asked(query)));
        if !steps.is_empty() {
            let (digits, steps) = (self.matrix(digits)?, work.buffer(steps));
            for block in work.blocks(table, table.rows()) {
                let rows = work.rows(table, &block)?;
                for columns in runs(table.width(), DEEPEST) {
                    let fresh = usize::from(is_first && columns.start == 0);
                    let [left, right] =
                        [&digits, &rows].map(|matrix| matrix.columns(columns.clone()));
                    let products = P::multiply(work, &left, &right)?;
                    macro_rules! add {
                        ($product:ty) => {
                            launch!(
                                work,
                                Grid::over(open.len() * block.len()),
                                add_scores<$product>,
                                [products, steps, places, asked, radii, shortfalls, scores],
                                block.start,
                                block.len(),
                                rows.rows,
                                fresh,
                            )
                        };
                    }
                    if table.holds_bytes() { add!(i32) } else { add!(f32) }
                }
            }
        }
        let groups = (4 * top).max(1).next_multiple_of(P::WIDE_CUBE).min(table.rows());
        let [bests, found] =
            [groups, HEADER + room].map(|each| work.empty::<u32>(open.len() * each));
        let grid = Grid { cubes: open.len(), units: P::WIDE_CUBE };
        launch!(work, grid, survey, [scores, places, asked, radii, bests, found], P::WIDE_CUBE);
        Ok(found)
    }

    fn matrix(&self, digits: &[Digits]) -> Fallible<Matrix> {
        let bytes = Vec::from_iter(digits.iter().flat_map(|own| &own.bytes));
        let floats = Vec::from_iter(digits.iter().flat_map(|own| &own.floats));
        let shape = (bytes.len() + floats.len(), self.table.width());
        match self.table.holds_bytes() {
            true => self.work.matrix(shape, |row, line| line.copy_from_slice(bytes[row])),
            false => self.work.matrix(shape, |row, line| line.copy_from_slice(floats[row])),
        }
    }
}

/// What the kernels know of a query, in the order that they read it.
fn asked(query: &Query) -> [f32; 6] {
    [
        (-query.shrink / 2.0) as f32,
        query.prior.map_or(0.0, |_| query.gain.recip() as f32),
        query.error_per_radius(),
        gain(query),
        query.negligible_gap().min(3e38) as f32,
        (2.0 * query.rounding_error()) as f32,
    ]
}
