//! Cuts a job into slices whose window sums fit in the GPU's main memory.

use std::ops::Range;

use super::running::Running;
use super::windows::{Numbers, Sweep};
use crate::gpu::cube::kernels::staged::{score, sum_lines};
use crate::gpu::cube::kernels::tally::{Counting, Recipe, share, tally};
use crate::gpu::cube::matrix::{Matrix, Number, runs};
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Buffer, Fallible, Grid, Work, launch};
use crate::local::{Group, Shifts, Tally};

/// The candidates that one unit counts.
pub const PART: usize = 64;
const SLICE_BYTES: usize = 1 << 28;
/// For terms that are the sums already.
pub const PLAIN: Recipe = Recipe { digits: 1, square_digits: 0 };

impl Counting {
    pub fn of(group: &Group, job: &Sweep) -> Self {
        Self {
            channels: job.shape[0],
            bytes: group.table.holds_bytes(),
            shifts: job.shifts.is_some_and(|shifts| shifts != Shifts::None),
            wraps: job.wraps(),
            is_final: false,
        }
    }
}

pub fn tallies<P: Platform, C: Number, S: Number>(
    work: &Work<P>,
    group: &Group,
    job: &Sweep,
    numbers: Numbers,
    form: Counting,
) -> Fallible<Vec<Tally>> {
    let (integers, [channels, height, width]) = (group.integers(numbers.is_wide()), job.shape);
    let ([downs, rights], pixels) = (job.shifts(), job.pixels());
    let shifts =
        downs.iter().flat_map(|down| rights.iter().map(move |right| down * width as u32 + right));
    let stages = Stages {
        work,
        group,
        job,
        form,
        rounds: numbers == Numbers::Rounded,
        coefficients: job.coefficients::<P, C>(work, &integers),
        shifts: work.buffer(shifts),
        unused: work.buffer([0_u64]),
    };
    let tallied = if job.shifts.is_some() { channels } else { 0 };
    let mut running = Running::<P, S>::new(work, &integers.queries, pixels, tallied);
    stages.each_slice::<C, S>(running.most_parts(), |slice, sums| {
        stages.count::<S>(slice, &sums, Counting { channels: tallied, ..form }, &mut running)
    })?;
    if job.shifts.is_some() {
        return running.read();
    }

    let mut spread = Running::<P, f32>::new(work, &integers.queries, pixels, channels);
    stages.each_slice::<C, S>(spread.most_parts(), |slice, sums| {
        let (shares, unused) = (work.empty::<f32>(sums.len), &stages.unused);
        launch!(
            work,
            Grid::over(sums.len),
            share<S, S>,
            [sums, unused, unused, running.units, running.tops, running.totals, shares],
            pixels,
            height,
            width,
            job.size - 1,
            PLAIN,
        );
        // The windows that cover a pixel are themselves a window, which ends there.
        let covering = stages.sum_windows::<f32>(shares, |_| [job.size - 1, 0])?;
        stages.count::<f32>(slice, &covering, Counting { is_final: true, ..form }, &mut spread)
    })?;
    spread.read()
}

/// Some candidates from a block of rows.
type Slice<'a> = (&'a Matrix, Range<usize>);

struct Stages<'a, P: Platform> {
    work: &'a Work<'a, P>,
    group: &'a Group<'a>,
    job: &'a Sweep<'a>,
    form: Counting,
    rounds: bool,
    coefficients: Buffer,
    shifts: Buffer,
    unused: Buffer,
}

impl<P: Platform> Stages<'_, P> {
    /// Gives `visit` each slice, of at most so many `parts`, and its window sums.
    fn each_slice<C: Number, S: Number>(
        &self,
        parts: usize,
        mut visit: impl FnMut(Slice, Buffer) -> Fallible<()>,
    ) -> Fallible<()> {
        let Self { work, group, job, .. } = *self;
        let ([channels, height, width], queries) = (job.shape, group.scorers.len());
        let each = queries * job.pixels();
        let most = (work.largest().min(SLICE_BYTES) / (each * size_of::<S>())).min(parts * PART);
        for block in work.blocks(group.table, group.rows) {
            let rows = work.rows(group.table, &block)?;
            for candidates in
                runs((block.end.min(group.rows) - block.start) * self.shifts.len, most)
            {
                let scores = work.empty::<S>(candidates.len() * each);
                launch!(
                    work,
                    Grid::over(scores.len),
                    score<C, S>,
                    [rows.buffer, self.coefficients, self.shifts, scores],
                    candidates.start,
                    queries,
                    channels,
                    height,
                    width,
                    rows.stride,
                    self.form.bytes,
                    self.rounds,
                );
                visit((&rows, candidates), self.sum_windows::<S>(scores, |len| job.reach(len))?)?;
            }
        }
        Ok(())
    }

    /// Sums across and then down, as far as `reach` says for a side of each length.
    fn sum_windows<S: Number>(
        &self,
        terms: Buffer,
        reach: impl Fn(usize) -> [usize; 2],
    ) -> Fallible<Buffer> {
        let (Self { work, job, .. }, [_, height, width]) = (self, self.job.shape);
        let across = work.empty::<S>(terms.len);
        for (from, to, len, gap) in [(&terms, &across, width, 1), (&across, &terms, height, width)]
        {
            let [before, after] = reach(len);
            let factor =
                |index| job.taper.map_or(1.0, |taper| taper[job.size / 2 - before + index]);
            let taper = work.buffer((0..=before + after).map(|index| S::of(factor(index))));
            launch!(
                work,
                Grid::over(to.len),
                sum_lines<S>,
                [from, taper, to],
                before,
                len,
                gap,
                job.wraps().into()
            );
        }
        Ok(terms)
    }

    fn count<S: Number>(
        &self,
        (rows, candidates): Slice,
        sums: &Buffer,
        counting: Counting,
        running: &mut Running<P, S>,
    ) -> Fallible<()> {
        let Self { work, job, unused, shifts, .. } = self;
        let ends = runs(candidates.len(), PART).map(|part| part.end as u32);
        let bounds = work.buffer([0].into_iter().chain(ends));
        let parts = running.parts(bounds.len - 1);
        launch!(
            work,
            Grid::over(parts.tops.len),
            tally<S, S>,
            [sums, unused, unused, running.units, rows.buffer, shifts, bounds, parts.tops, parts.totals],
            job.pixels(),
            candidates.start,
            rows.stride,
            job.shape[1],
            job.shape[2],
            job.size / 2,
            PLAIN,
            counting,
        );
        running.take(parts, &vec![false; bounds.len - 1])
    }
}
