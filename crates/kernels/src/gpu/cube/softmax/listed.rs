//! Scores and averages a list of rows for each query, in `f64` where it counts.

use ndarray::ArrayViewMut1;
use rayon::prelude::*;

use crate::gpu::cube::kernels::listed::{LANES, UNITS, add_listed, rescore};
use crate::gpu::cube::layouts::origins;
use crate::gpu::cube::matrix::{Kind, padded, per_task};
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Buffer, Fallible, Grid, Work, launch};
use crate::softmax::{Query, decode, sparse};
use crate::store::Store;

/// The host finishes shorter lists in less time than it takes to send their queries.
const SHORTEST: usize = 16;

pub struct Job<'a> {
    pub query: &'a Query<'a>,
    pub rows: Vec<u32>,
    pub output: ArrayViewMut1<'a, f32>,
}

pub fn means<P: Platform>(
    work: &Work<P>,
    table: &Store,
    averaged: &Store,
    jobs: Vec<Job>,
) -> Fallible<()> {
    let is_worth_it = work.card.has_f64 && table.values().raw().len() <= work.budget / 2;
    let suits = |job: &Job| is_worth_it && (SHORTEST..P::LOOP_TURNS).contains(&job.rows.len());
    let (mut long, short): (Vec<_>, Vec<_>) = jobs.into_iter().partition(suits);
    short.into_par_iter().with_min_len(per_task(4 * table.width())).for_each(|job| {
        decode(averaged, &sparse::mean(job.query, &job.rows, averaged), job.output);
    });
    let longest = long.iter().map(|job| job.rows.len()).max().unwrap_or(1);
    let together = (work.largest() / (4 * LANES * longest)).max(1);
    long.chunks_mut(together).try_for_each(|jobs| {
        let weighted = weighted(work, table, jobs, longest)?;
        average(work, averaged, &weighted, jobs)
    })
}

/// Lists side by side, each filled up with a row that no table has.
fn lists<P: Platform, L: Iterator<Item = u32>>(
    work: &Work<P>,
    lists: impl Iterator<Item = L>,
    longest: usize,
) -> Buffer {
    work.buffer(lists.flat_map(|list| list.chain(std::iter::repeat(u32::MAX)).take(longest)))
}

/// Each job's rows that matter, with their weights.
fn weighted<P: Platform>(
    work: &Work<P>,
    table: &Store,
    jobs: &[Job],
    longest: usize,
) -> Fallible<Vec<Vec<(u32, f64)>>> {
    let (stride, bytes) = (padded(table.width()), table.holds_bytes());
    let words = Kind::of(table).elements(stride);
    let points = work.matrix((jobs.len(), stride), |job, line: &mut [f64]| {
        line.fill(0.0);
        for (place, run) in line.chunks_mut(words).enumerate() {
            let values = jobs[job].query.point.iter().skip(place).step_by(stride / words);
            run.iter_mut().zip(values).for_each(|(to, from)| *to = *from);
        }
    })?;
    let lists = lists(work, jobs.iter().map(|job| job.rows.iter().copied()), longest);
    let scores = work.empty::<f64>(lists.len);
    for block in work.blocks(table, table.rows()) {
        let (rows, first, count) = (work.rows(table, &block)?.buffer, block.start, block.len());
        let grid = Grid { cubes: (lists.len * LANES).div_ceil(UNITS), units: UNITS };
        launch!(
            work,
            grid,
            rescore,
            [rows, points.buffer, lists, scores],
            first,
            count,
            words,
            longest,
            bytes
        );
    }
    P::download(work, &scores, |scores: &[f64]| {
        let weigh = |(Job { query, rows, .. }, dots): (&Job, &[f64])| {
            let scored = rows.iter().zip(dots).map(|(&row, dot)| (row, dot + query.penalty(row)));
            let (_, mut kept) = sparse::logits(query, sparse::keep_best(query, scored.collect()));
            kept.iter_mut().for_each(|(_, logit)| *logit = logit.exp());
            let mass: f64 = kept.iter().map(|(_, weight)| weight).sum();
            kept.iter_mut().for_each(|(_, weight)| *weight /= mass);
            kept
        };
        jobs.par_iter().zip(scores.par_chunks(longest)).map(weigh).collect()
    })
}

fn average<P: Platform>(
    work: &Work<P>,
    table: &Store,
    weighted: &[Vec<(u32, f64)>],
    jobs: &mut [Job],
) -> Fallible<()> {
    let (stride, bytes, origins) = (padded(table.width()), table.holds_bytes(), origins(table));
    let words = Kind::of(table).elements(stride);
    let longest = weighted.iter().map(Vec::len).fold(1, usize::max);
    let [lists, weights] =
        [|&(row, _): &(u32, f64)| row, |&(_, weight): &(u32, f64)| (weight as f32).to_bits()]
            .map(|part| lists(work, weighted.iter().map(|own| own.iter().map(part)), longest));
    let taken = work.buffer(origins.iter().copied().chain(std::iter::repeat(0.0)).take(stride));
    let totals = work.empty::<f32>(jobs.len() * stride);
    for block in work.blocks(table, table.rows()) {
        let (rows, first, count) = (work.rows(table, &block)?.buffer, block.start, block.len());
        let grid = Grid::over(jobs.len() * words);
        launch!(
            work,
            grid,
            add_listed,
            [rows, taken, lists, weights, totals],
            first,
            count,
            words,
            longest,
            bytes
        );
    }
    P::download(work, &totals, |totals: &[f32]| {
        let pairs = jobs.par_iter_mut().zip(totals.par_chunks(stride));
        pairs.with_min_len(per_task(4 * stride)).for_each(|(job, totals)| {
            let mean = |(&total, &origin)| f64::from(total) + f64::from(origin);
            decode(
                table,
                &Vec::from_iter(totals.iter().zip(&origins).map(mean)),
                job.output.view_mut(),
            );
        });
    })
}
