//! Fits `weights: auto`, to held-out examples or to another model.

use std::collections::BTreeMap;

use tweedie_denoiser_trait::schedule::{Plan, Sampler, Spacing, Step, add_noise, initial_noise};
use tweedie_denoiser_trait::{
    Context, HeldOut, Key, Purpose, Result, check_memory, predict, trajectory,
};

use super::least_squares::Errors;
use super::{BlendParams, Mix, channels};

/// The fit has a seed of its own, so that runs are judged on noise that it has not seen.
const SEED: u64 = 2718;
const MOST_LEVELS: usize = 10;
pub const MOST_EXAMPLES: usize = 4096;

pub fn weights(params: &BlendParams, context: &Context) -> Result<BTreeMap<usize, Mix>> {
    let (plan, count, terms) = (fitting_plan(context)?, params.fit_examples, params.terms.len());
    let levels = plan.stops().len();
    if let Some(teacher) = &params.fit_to {
        let teacher = teacher.build("fit_to", context)?;
        let keys = Key::for_samples(SEED, 0..count.get());
        let noise = initial_noise(&keys, context.dataset.width());
        let steps = trajectory(plan, context.placement, noise, keys)?
            .clipped(context.dataset.has_pixel_range())
            .steps(|x, level, keys| teacher.denoise(x, level, keys));
        return fit(params, context, [levels, count.get()], steps);
    }
    let Some(held) = HeldOut::of(context, Purpose::Fitting, count)? else {
        return Ok([(0, Mix { terms: vec![1.0 / terms as f64; terms], offsets: vec![] })].into());
    };
    let (clean, rest, mut context) =
        (held.examples.to_array(), held.rest_of(context.dataset), *context);
    context.dataset = rest.as_ref().unwrap_or(context.dataset);
    let keys = Key::for_samples(SEED, 0..clean.nrows());
    let trials = plan.stops().iter().map(|&(timestep, level)| {
        Ok(Step { timestep, level, x: add_noise(clean.view(), level, &keys)?, x0: clean.clone() })
    });
    fit(params, &context, [levels, keys.len()], trials)
}

/// For each trial, the mix of terms that takes its `x` nearest to its `x0`.
fn fit(
    params: &BlendParams,
    context: &Context,
    [levels, rows]: [usize; 2],
    trials: impl Iterator<Item = Result<Step>>,
) -> Result<BTreeMap<usize, Mix>> {
    let parts = (params.terms.len() + channels(context.dataset) + 3) as f64;
    let bytes = 8.0 * rows as f64 * parts * (context.dataset.width() as f64 + parts);
    check_memory(bytes, &format!("a fit with {rows} fit_examples"))?;
    let terms = params.build_terms(context)?;
    let task = context.cache.progress().start("fitting the blend's weights", levels as u64);
    let fit_one = |trial: Result<Step>| {
        let Step { timestep, level, x, x0 } = trial?;
        let keys = Key::for_samples(SEED, 0..x.nrows());
        let answers = terms.iter().map(|term| predict(term, x.view(), level, &keys));
        let answers = answers.collect::<Result<Vec<_>>>()?;
        task.advance(1);
        Ok((timestep, Errors::of(&answers, &x0, channels(context.dataset)).best_mix()))
    };
    trials.map(fit_one).collect()
}

/// DDIM over up to ten timesteps that span the schedule.
fn fitting_plan(context: &Context) -> Result<Plan> {
    let timesteps = context.schedule.levels().len();
    let steps = timesteps.min(MOST_LEVELS);
    // Whole strides would leave out the noisiest timesteps of other schedules.
    let spacing =
        if timesteps.is_multiple_of(steps) { Spacing::Leading } else { Spacing::Linspace };
    Ok(Sampler::Ddim.plan(context.schedule, steps, spacing)?)
}
