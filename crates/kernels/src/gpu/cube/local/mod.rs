//! Means in which each value has weights of its own: which kernels do a job, and their proof.

mod fused;
mod masked;
mod running;
mod staged;
mod windows;

use self::masked::Products;
use self::windows::{Numbers, Sweep};
use super::kernels::fused::Form;
use super::kernels::tally::Counting;
use super::layouts::WIDEST_HALF_RANGE;
use super::platform::Platform;
use super::work::{Fallible, Work, widest_gap};
use crate::local::{Group, Job, Tally};
use crate::softmax::TOLERANCE;

/// The rows that a plan is proven on. They fill more than one of a matrix's tiles.
const PROOF_ROWS: usize = 40;

/// All that decides which kernels run.
#[derive(Debug, Clone, Copy)]
enum Plan {
    Fused(Numbers, Form),
    Staged(Numbers, Counting),
    Masked(Products),
}

pub fn tally<P: Platform>(
    work: &Work<P>,
    group: &Group,
    job: Job,
    on_cpu: &dyn Fn(&Group) -> Vec<Tally>,
) -> Fallible<Option<Vec<Tally>>> {
    let Some(plan) = Plan::choose(work, group, job) else { return Ok(None) };
    work.prove(format!("{} by {plan:?}", job.name()), 2.0 * TOLERANCE, || {
        let sample = group.sample(PROOF_ROWS);
        let [ours, theirs] =
            [plan.run(work, &sample, job)?, on_cpu(&sample)].map(|all| all[0].means());
        Ok(widest_gap(ours, theirs) * group.table.coding.scale)
    })?;
    plan.run(work, group, job).map(Some)
}

impl Plan {
    /// `None` if the job needs more precision or memory than the device has.
    fn choose<P: Platform>(work: &Work<P>, group: &Group, job: Job) -> Option<Self> {
        let is_narrow = group.span.reach * group.table.coding.scale <= WIDEST_HALF_RANGE;
        if !is_narrow || u32::try_from(group.layout.terms.pixels).is_err() {
            return None;
        }
        let of_windows = |sweep: Sweep| {
            let numbers = sweep.numbers(work, group)?;
            let fused =
                fused::form(work, group, &sweep, numbers).map(|form| Self::Fused(numbers, form));
            Some(fused.unwrap_or(Self::Staged(numbers, Counting::of(group, &sweep))))
        };
        match job {
            Job::Masked { masks, .. } | Job::Spread(masks) => {
                Products::choose(work, group, masks).map(Self::Masked)
            }
            _ => of_windows(Sweep::of(job)?),
        }
    }

    fn run<P: Platform>(self, work: &Work<P>, group: &Group, job: Job) -> Fallible<Vec<Tally>> {
        use Numbers::*;
        match (self, job, Sweep::of(job)) {
            (Self::Fused(numbers, form), _, Some(sweep)) => match numbers {
                Rounded | Singles => fused::tally::<P, f32, i32>(work, group, &sweep, form),
                Wide => fused::tally::<P, i64, i64>(work, group, &sweep, form),
                Doubles => fused::tally::<P, f64, f64>(work, group, &sweep, form),
            },
            (Self::Staged(numbers, form), _, Some(sweep)) => match numbers {
                Rounded => staged::tallies::<P, f32, i32>(work, group, &sweep, numbers, form),
                Singles => staged::tallies::<P, f32, f32>(work, group, &sweep, numbers, form),
                Wide => staged::tallies::<P, i64, i64>(work, group, &sweep, numbers, form),
                Doubles => staged::tallies::<P, f64, f64>(work, group, &sweep, numbers, form),
            },
            (Self::Masked(products), Job::Masked { masks, block }, _) => {
                products.tally(work, group, masks, Some(block))
            }
            (Self::Masked(products), Job::Spread(masks), _) => {
                products.tally(work, group, masks, None)
            }
            _ => Err("it has no plan for the job".into()),
        }
    }
}
