//! What the whole-image denoisers promise on any dataset, and how they relate to each other.

use ndarray::Array2;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Select;
use serde_json::{Value, json};
use tweedie_closed_form::register;
use tweedie_denoiser_trait::conformance::{Conformance, Property, Property::*, Violation};
use tweedie_denoiser_trait::schedule::{Sampler, Schedule, Spacing, add_noise};
use tweedie_denoiser_trait::{Cache, Context, Dataset, Denoiser, Key, Level, Registry, sample};

const TOLERANCE: f32 = 2e-3;

fn build(name: &str, params: &Value, dataset: &Dataset) -> Box<dyn Denoiser> {
    let mut registry = Registry::default();
    register(&mut registry);
    let folder = tempfile::tempdir().unwrap();
    let (schedule, cache) = (Schedule::default(), Cache::new(folder.path()));
    registry
        .get(name)
        .unwrap()
        .build(params, &Context::new(dataset, &schedule, &cache, &registry))
        .unwrap()
}

#[derive(Debug, Clone)]
struct Case {
    bytes: Vec<u8>,
    width: usize,
    floats: bool,
    level: Level,
    keys: Vec<Key>,
}

impl Case {
    fn dataset(&self) -> Dataset {
        let dataset = if self.floats {
            Dataset::from_floats(
                self.bytes.iter().map(|&byte| f32::from(byte) / 40.0).collect(),
                &[self.width],
            )
        } else {
            Dataset::from_pixels(self.bytes.clone(), &[1, 1, self.width])
        };
        dataset.unwrap()
    }

    /// The first example, once for each key.
    fn clean(&self) -> Array2<f32> {
        self.dataset().select(&vec![0; self.keys.len()]).unwrap()
    }

    fn noisy(&self) -> Array2<f32> {
        add_noise(self.clean().view(), self.level, &self.keys).unwrap()
    }

    fn denoise(&self, name: &str, params: &Value) -> Array2<f32> {
        build(name, params, &self.dataset())
            .denoise(self.noisy().view(), self.level, &self.keys)
            .unwrap()
    }
}

fn cases(most_examples: usize) -> impl Strategy<Value = Case> {
    let bytes = (1..=most_examples, 1..24_usize)
        .prop_flat_map(|(len, width)| (vec(any::<u8>(), len * width), Just(width)));
    (bytes, any::<bool>(), 0..1000_usize, any::<u64>()).prop_map(
        |((bytes, width), floats, timestep, seed)| {
            let level = Schedule::default().level(timestep).unwrap();
            Case { bytes, width, floats, level, keys: Key::for_samples(seed, 0..5) }
        },
    )
}

fn fitted() -> Select<(&'static str, Value)> {
    let names = ["nearest_dataset", "wiener", "gaussian_mixture"];
    prop::sample::select(Vec::from(names.map(|name| (name, json!({})))))
}

fn models() -> Select<(&'static str, Value)> {
    prop::sample::select(vec![
        ("optimal", json!({})),
        ("optimal", json!({"num_neighbors": 7, "temperature": 2})),
        ("scfdm", json!({"num_noise": 3, "smoothing_std": 0.3})),
    ])
}

fn close(left: &Array2<f32>, right: &Array2<f32>) -> bool {
    (left - right).iter().all(|gap| gap.abs() < TOLERANCE)
}

#[test]
fn optimal_conforms() -> Result<(), Violation> {
    let kit = |params| Conformance::of_model(register, "optimal", params);
    kit(json!({})).check(&[IgnoresDataOrder, SymmetricPsdJacobian, SameBits])?;
    kit(json!({})).within(1e-5).check_only(MeanAtZeroSignal)?;
    kit(json!({})).within(0.0).check(&[WithinDataRange, RestoresExamples])?;
    kit(json!({"num_neighbors": 7, "index": "hnsw"})).check(&[WithinDataRange])?;
    let few = || kit(json!({"num_neighbors": 7, "temperature": 2}));
    few().check(&[IgnoresDataOrder, RestoresExamples, SameBits])?;
    few().within(0.0).check_only(WithinDataRange)
}

#[test]
fn scfdm_conforms() -> Result<(), Violation> {
    let kit =
        || Conformance::of_model(register, "scfdm", json!({"num_noise": 3, "smoothing_std": 0.3}));
    kit().check(&[IgnoresDataOrder, MeanAtZeroSignal, SymmetricPsdJacobian, SameBits])?;
    kit().within(0.0).check_only(WithinDataRange)
}

#[test]
fn the_other_models_conform() -> Result<(), Violation> {
    let check = |name, declared: &[Property]| {
        Conformance::of_model(register, name, json!({})).check(declared)
    };
    check("nearest_dataset", &[WithinDataRange, IgnoresDataOrder, RestoresExamples, SameBits])?;
    let of_gaussians =
        [IgnoresDataOrder, RestoresExamples, MeanAtZeroSignal, SymmetricPsdJacobian, SameBits];
    check("wiener", &of_gaussians)?;
    check("gaussian_mixture", &of_gaussians)
}

/// Large values magnify any rounding in the components' weights.
#[test]
fn a_mixture_of_large_values_is_as_accurate_wide_as_narrow() {
    // Two classes, each along its own line in the first two values. The other values are zero.
    let denoise = |width: usize, timestep| {
        let point = |(example, n): (usize, usize)| match n {
            0 | 1 => (example as f32 - 100.0) * [[9.0, 7.0], [9.0, 7.1]][example % 2][n],
            _ => 0.0,
        };
        let points = Array2::from_shape_fn((200, width), point);
        let dataset = Dataset::from_floats(points.flatten().to_vec(), &[width]).unwrap();
        let labelled = dataset.with_labels((0..200).map(|example| example % 2).collect()).unwrap();
        let (level, keys) =
            (Schedule::default().level(timestep).unwrap(), Key::for_samples(0, 0..200));
        let x = add_noise(points.view(), level, &keys).unwrap();
        let found =
            build("gaussian_mixture", &json!({}), &labelled).denoise(x.view(), level, &keys);
        found.unwrap().slice(ndarray::s![.., ..2]).to_owned()
    };
    for timestep in [450, 600] {
        assert!((denoise(64, timestep) - denoise(2, timestep)).iter().all(|gap| gap.abs() < 2e-4));
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn no_level_is_too_clean(case in cases(700), exponent in 4..150) {
        let case = Case { level: Level::from_sigma(0.1_f64.powi(exponent)).unwrap(), ..case };
        prop_assert_eq!(case.denoise("optimal", &json!({})), case.clean());
    }

    #[test]
    fn as_many_neighbours_as_examples_is_exact(case in cases(200), extra in 0..3_usize) {
        let (count, exact) = (case.dataset().len() + extra, case.denoise("optimal", &json!({})));
        prop_assert_eq!(&case.denoise("optimal", &json!({"num_neighbors": count})), &exact);
        assert!(close(&case.denoise("optimal", &json!({"num_neighbors": count, "index": "hnsw"})), &exact));
    }

    #[test]
    fn scfdm_by_default_is_optimal_bit_for_bit(case in cases(700)) {
        let bits = |name| case.denoise(name, &json!({})).mapv(f32::to_bits);
        prop_assert_eq!(bits("scfdm"), bits("optimal"));
    }

    #[test]
    fn scfdm_is_the_mean_over_its_perturbed_inputs(case in cases(300)) {
        let (optimal, mut total) = (build("optimal", &json!({}), &case.dataset()), Array2::zeros(case.noisy().dim()));
        for copy in 0..4 {
            let noise = case.keys.iter().flat_map(|key| key.child(copy).normals().take(case.width)).collect();
            let x = case.noisy() + 0.5 * Array2::from_shape_vec(total.dim(), noise).unwrap();
            total += &optimal.denoise(x.view(), case.level, &case.keys).unwrap();
        }
        assert!(close(&case.denoise("scfdm", &json!({"num_noise": 4, "smoothing_std": 0.5})), &(total / 4.0)));
    }

    #[test]
    fn fixed_noise_ignores_the_call_and_fresh_noise_does_not(case in cases(50), call in 1..100_u64) {
        prop_assume!(case.dataset().len() > 1);
        let case = Case { level: Level::from_sigma(1.0).unwrap(), ..case };
        let later = Vec::from_iter(case.keys.iter().map(|key| key.at_call(call)));
        for noise in ["fixed", "fresh"] {
            let scfdm = build("scfdm", &json!({"smoothing_std": 0.5, "inner": "wiener", "noise": noise}), &case.dataset());
            let [first, later] = [&case.keys, &later].map(|keys| scfdm.denoise(case.noisy().view(), case.level, keys).unwrap());
            prop_assert_eq!(first == later, noise == "fixed");
        }
    }

    #[test]
    fn a_mixture_of_one_is_wiener(case in cases(60)) {
        prop_assert_eq!(case.denoise("gaussian_mixture", &json!({"components": 1})), case.denoise("wiener", &json!({})));
    }

    #[test]
    fn a_mixture_with_a_component_for_each_example_is_optimal(case in cases(12)) {
        let labelled = case.dataset().with_labels((0..case.dataset().len() as u32).collect()).unwrap();
        let found = build("gaussian_mixture", &json!({}), &labelled).denoise(case.noisy().view(), case.level, &case.keys);
        assert!(close(&found.unwrap(), &case.denoise("optimal", &json!({}))));
    }

    #[test]
    fn one_example_comes_back_from_every_sampler(case in cases(1), (name, params) in models().prop_union(fitted()), steps in 1..14_usize) {
        let (dataset, schedule) = (case.dataset(), Schedule::default());
        let denoiser = build(name, &params, &dataset);
        for sampler in [Sampler::Ddim, Sampler::Ddpm, Sampler::Heun, Sampler::OneShot] {
            let plan = sampler.plan(&schedule, steps, Spacing::Trailing).unwrap();
            let last = sample(&denoiser, &dataset, plan, case.keys.clone()).unwrap().last();
            prop_assert_eq!(last.unwrap().unwrap().x0, case.clean());
        }
    }
}
