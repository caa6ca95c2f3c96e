//! Samplers, on Gaussian data whose ideal denoiser and flow are known.

use ndarray::{Array2, ArrayView2};
use proptest::prelude::*;
use tweedie_schedule::*;

/// The standard deviation of the data.
const STD: f64 = 0.5;

fn marginal_std(level: Level) -> f64 {
    (level.alpha_bar() * STD * STD + level.variance()).sqrt()
}

fn ideal(x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>, Error> {
    Ok(&x * (level.signal() * (STD / marginal_std(level)).powi(2)) as f32)
}

fn steps(sampler: Sampler, schedule: &Schedule, count: usize, samples: usize) -> Vec<Step> {
    let keys = Key::for_samples(1, 0..samples);
    let plan = sampler.plan(schedule, count, Spacing::Linspace).unwrap();
    Trajectory::new(plan, initial_noise(&keys, 1), keys)
        .unwrap()
        .steps(ideal)
        .map(Result::unwrap)
        .collect()
}

#[test]
fn ddim_is_first_order_and_heun_second() {
    // The exact flow scales each point by the ratio of the marginals' standard deviations.
    let error = |sampler, count| {
        let steps = steps(sampler, &Schedule::edm(1000).unwrap(), count, 1);
        let [first, last] = [&steps[0], &steps[count - 1]]
            .map(|step| f64::from(step.x[[0, 0]]) / marginal_std(step.level));
        (last / first - 1.0).abs()
    };
    let gain = |sampler| error(sampler, 38) / error(sampler, 112);
    assert!((2.7..3.3).contains(&gain(Sampler::Ddim)), "{}", gain(Sampler::Ddim));
    assert!((8.0..11.0).contains(&gain(Sampler::Heun)), "{}", gain(Sampler::Heun));
}

#[test]
fn ddpm_reproduces_the_data() {
    let std = steps(Sampler::Ddpm, &Schedule::default(), 250, 4000).pop().unwrap().x0.std(0.0);
    assert!((f64::from(std) - STD).abs() < 0.02, "{std}");
}

#[test]
fn ddpm_adds_the_posteriors_variance_or_beta() {
    let schedule = Schedule::linear(2, 0.2, 0.36).unwrap();
    let plan = Sampler::Ddpm.plan(&schedule, 2, Spacing::Leading).unwrap();
    let posterior = 0.36 * 0.2 / (1.0 - 0.8 * 0.64_f32);
    for (plan, variance) in [(plan.clone(), posterior), (plan.with_variance(Variance::Large), 0.36)]
    {
        let trajectory =
            Trajectory::new(plan, Array2::zeros((1, 40_000)), vec![Key::new(0, 0)]).unwrap();
        let std = trajectory.steps(ideal).last().unwrap().unwrap().x.std(0.0);
        assert!((std - variance.sqrt()).abs() < 0.01, "{std}");
    }
}

#[test]
fn one_shot_denoises_once_at_the_noisiest_timestep() {
    let steps = steps(Sampler::OneShot, &Schedule::default(), 10, 1);
    assert_eq!(steps.iter().map(|step| step.timestep).collect::<Vec<_>>(), [999]);
}

#[test]
fn a_schedule_may_end_at_zero_signal() {
    let schedule = Schedule::linear(10, 0.1, 1.0).unwrap();
    assert_eq!(schedule.level(9).unwrap().signal(), 0.0);
    for sampler in [Sampler::Ddim, Sampler::Ddpm, Sampler::Heun, Sampler::OneShot] {
        assert!(
            steps(sampler, &schedule, 5, 3).iter().flat_map(|step| &step.x0).all(|x| x.is_finite())
        );
    }
}

#[test]
fn every_call_gets_a_new_key() {
    let plan = Sampler::Heun.plan(&Schedule::default(), 4, Spacing::Leading).unwrap();
    let (calls, mut seen) = (plan.calls(), std::collections::HashSet::new());
    let trajectory = Trajectory::new(plan, Array2::zeros((1, 1)), vec![Key::new(0, 0)]).unwrap();
    let record = |x: ArrayView2<f32>, level, keys: &[Key]| {
        seen.insert(keys[0].normals().next().unwrap().to_bits());
        ideal(x, level, keys)
    };
    trajectory.steps(record).for_each(drop);
    assert_eq!((seen.len(), calls), (7, 7));
}

#[test]
fn forward_noising_scales_the_signal_and_adds_the_rest() {
    let level = Level::from_alpha_bar(0.36).unwrap();
    let noisy = add_noise(Array2::ones((1, 40_000)).view(), level, &[Key::new(0, 0)]).unwrap();
    assert!((noisy.mean().unwrap() - 0.6).abs() < 0.02 && (noisy.std(0.0) - 0.8).abs() < 0.02);
}

proptest! {
    #[test]
    fn spacings_descend_within_the_schedule((timesteps, steps) in (1..1500_usize).prop_flat_map(|t| (Just(t), 1..=t))) {
        for spacing in [Spacing::Leading, Spacing::Trailing, Spacing::Linspace] {
            let picked = spacing.pick(steps, timesteps).unwrap();
            prop_assert!(picked.len() == steps && picked[0] < timesteps);
            prop_assert!(picked.is_sorted_by(|earlier, later| earlier > later));
            prop_assert!(spacing.pick(0, timesteps).is_err() && spacing.pick(timesteps + 1, timesteps).is_err());
        }
    }
}

#[test]
fn timesteps_are_interpolated_in_log_sigma_and_only_inside_the_schedule() {
    let schedule = Schedule::default();
    let sigma = |timestep| schedule.level(timestep).unwrap().sigma();
    let timestep = |sigma| schedule.timestep_of(Level::from_sigma(sigma).unwrap());
    for t in [0, 1, 500, 999] {
        assert_eq!(schedule.timestep_of(schedule.level(t).unwrap()), Ok(t as f64));
    }
    assert!((timestep((sigma(0) * sigma(1)).sqrt()).unwrap() - 0.5).abs() < 1e-9);
    assert!(timestep(0.9 * sigma(0)).is_err() && timestep(f64::INFINITY).is_err());
}

#[test]
fn heun_stays_at_the_scale_of_the_noise_from_almost_no_signal() {
    for schedule in [Schedule::cosine(1000).unwrap(), Schedule::linear(1000, 1e-4, 1.0).unwrap()] {
        for count in [3, 10, 50] {
            assert!(
                steps(Sampler::Heun, &schedule, count, 500)
                    .iter()
                    .all(|step| step.x.std(0.0) < 1.5)
            );
        }
    }
}
