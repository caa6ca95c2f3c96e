//! Schedules and samplers against what diffusers computed.

use ndarray::Array2;
use serde_json::from_value;
use tweedie::Key;
use tweedie::schedule::{Error, Level, Sampler, Schedule, Spacing, Trajectory};

use crate::support::{fixture, json};

fn expected(name: &str) -> serde_json::Value {
    json(fixture("diffusers.json"))[name].take()
}

#[test]
fn timesteps_are_the_same() {
    let cases: Vec<(Spacing, usize, Vec<usize>)> = from_value(expected("timesteps")).unwrap();
    for (spacing, steps, timesteps) in cases {
        assert_eq!(spacing.pick(steps, 1000).unwrap(), timesteps, "{steps} {spacing:?} steps");
    }
}

#[test]
fn levels_are_the_same_to_the_precision_of_f32() {
    let check = |name, schedule: Schedule, stride, figure: fn(Level) -> f64| {
        let expected: Vec<f64> = from_value(expected(name)).unwrap();
        for (index, expected) in expected.into_iter().enumerate() {
            let found = figure(schedule.level(index * stride).unwrap());
            assert!((found / expected - 1.0).abs() < 1e-4, "{name}: {found} against {expected}");
        }
    };
    check("linear", Schedule::default(), 37, Level::alpha_bar);
    check("cosine", Schedule::cosine(1000).unwrap(), 37, Level::alpha_bar);
    check("edm", Schedule::edm(18).unwrap(), 1, Level::sigma);
}

#[test]
fn ddim_visits_the_same_points() {
    let cases: Vec<Vec<Vec<f32>>> = from_value(expected("ddim")).unwrap();
    for visited in cases {
        let plan =
            Sampler::Ddim.plan(&Schedule::default(), visited.len(), Spacing::Leading).unwrap();
        let start = Array2::from_shape_vec((1, 4), visited[0].clone()).unwrap();
        let trajectory = Trajectory::new(plan, start, vec![Key::new(0, 0)]).unwrap().clipped(true);
        let steps = trajectory.steps(|x, level, _| {
            Ok::<_, Error>(x.mapv(|x| 1.5 * (x + level.alpha_bar() as f32).sin()))
        });
        let steps: Vec<_> = steps.map(Result::unwrap).collect();
        assert_eq!(steps.len(), visited.len());
        for (step, expected) in steps.iter().zip(visited) {
            assert!(
                step.x.iter().zip(&expected).all(|(x, y)| (x - y).abs() < 1e-4),
                "{step:?} against {expected:?}"
            );
        }
    }
}
