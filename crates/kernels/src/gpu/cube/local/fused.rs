//! Cuts a job into launches of the fused kernel.

use super::running::Running;
use super::windows::{Numbers, Sweep};
use crate::gpu::cube::kernels::fused::{Form, Goal, sweep};
use crate::gpu::cube::matrix::{Number, runs};
use crate::gpu::cube::platform::Platform;
use crate::gpu::cube::work::{Buffer, Fallible, Grid, MOST_CUBES, Work, launch};
use crate::local::{Group, Tally};

/// The most candidates that a unit adds up in `f32`.
const CUBE_CANDIDATES: usize = 2048;
/// Enough to keep the largest GPUs busy until near the end.
const CUBES_WANTED: usize = 4096;
/// The registers of an NVIDIA multiprocessor, and the most for one unit. Other makers' are alike.
const REGISTERS: usize = 1 << 16;
const UNIT_REGISTERS: usize = 255;

/// `None` if an image does not fit in one cube.
pub fn form<P: Platform>(
    work: &Work<P>,
    group: &Group,
    job: &Sweep,
    numbers: Numbers,
) -> Option<Form> {
    let ([channels, height, width], hardware) =
        (job.shape, &work.card.client.properties().hardware);
    let form = |strip| Form {
        channels,
        height,
        width,
        strip,
        halo: job.reach(height.max(width))[1].max(4).next_power_of_two(),
        bytes: group.table.holds_bytes(),
        rounds: numbers == Numbers::Rounded,
        wraps: job.wraps(),
        goal: if job.shifts.is_some() { Goal::Means } else { Goal::Shares },
    };
    let (words, spreads) = (1 + usize::from(numbers.is_wide()), usize::from(job.shifts.is_none()));
    let fits = |form: &Form| {
        let per_pixel = (channels + 2) * words + 2 * channels + 1 + 2 * spreads;
        form.units() <= hardware.max_units_per_cube as usize
            && form.strip * per_pixel + 50 <= UNIT_REGISTERS.min(REGISTERS / form.units())
            && 4 * form.room() * (words + spreads) + 64 <= hardware.max_shared_memory_size
    };
    [4, 8, 16].map(form).into_iter().find(fits).filter(|_| job.taper.is_none())
}

pub fn tally<P: Platform, C: Number, S: Number>(
    work: &Work<P>,
    group: &Group,
    job: &Sweep,
    form: Form,
) -> Fallible<Vec<Tally>> {
    let integers = group.integers(!form.rounds);
    let coefficients = job.coefficients::<P, C>(work, &integers);
    let sweep = |form: Form, known: [&Buffer; 2]| {
        let mut running =
            Running::new(work, &integers.queries, job.pixels(), form.tallied_channels());
        launch_all::<P, C, S>(work, group, job, form, &coefficients, known, &mut running)?;
        Fallible::Ok(running)
    };
    let floor = [&work.buffer([S::of(integers.floor)]), &work.buffer([0.0_f32])];
    if form.goal == Goal::Means {
        return sweep(form, floor)?.read();
    }
    let masses = sweep(Form { goal: Goal::Masses, ..form }, floor)?;
    sweep(form, [&masses.tops, &masses.totals])?.read()
}

fn launch_all<P: Platform, C: Number, S: Number>(
    work: &Work<P>,
    group: &Group,
    job: &Sweep,
    form: Form,
    coefficients: &Buffer,
    [tops, masses]: [&Buffer; 2],
    running: &mut Running<P, S>,
) -> Fallible<()> {
    let ([downs, rights], [before, after]) = (job.shifts(), job.reach(form.height.max(form.width)));
    let (queries, words) = (running.units.len, form.words_per_pixel());
    let candidates = CUBE_CANDIDATES.min(P::LOOP_TURNS / (4 * (before + after + 2)));
    let right_shifts = work.buffer(rights.iter().copied());
    for block in work.blocks_of(group.table, group.rows, 4 * words * job.pixels()) {
        let images = work.pixels(group.table, &block, form.channels, words)?;
        let count = block.end.min(group.rows) - block.start;
        for downs in downs.chunks((candidates / rights.len()).max(1)) {
            let shifts = downs.len() * rights.len();
            let per_part =
                (count * queries).div_ceil(CUBES_WANTED).clamp(1, (candidates / shifts).max(1));
            let cubes = MOST_CUBES.min(P::LAUNCH_SCORES / (per_part * shifts * job.pixels()));
            let down_shifts = work.buffer(downs.iter().copied());
            for run in runs(count, per_part * (cubes / queries).clamp(1, running.most_parts())) {
                let ends = vec![false; run.len().div_ceil(per_part)];
                let parts = running.parts(ends.len());
                launch!(
                    work,
                    Grid { cubes: ends.len() * queries, units: form.units() },
                    sweep<C, S>,
                    [images, coefficients, running.units, down_shifts, right_shifts, tops, masses, parts.tops, parts.totals],
                    run.start,
                    run.end,
                    per_part,
                    before,
                    after,
                    form,
                );
                running.take(parts, &ends)?;
            }
        }
    }
    Ok(())
}
