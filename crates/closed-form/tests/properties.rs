//! What the whole-image denoisers promise on any dataset.

use ndarray::{Array2, Axis, concatenate};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Select;
use serde_json::{Value, json};
use tweedie_denoiser_trait::{Cache, Context, Dataset, Denoiser, Key, Level, Registry};
use tweedie_schedule::{Sampler, Schedule, Spacing, Trajectory, add_noise, initial_noise};

const TOLERANCE: f32 = 2e-3;

fn build(name: &str, params: &Value, dataset: &Dataset) -> Box<dyn Denoiser> {
    let mut registry = Registry::default();
    tweedie_closed_form::register(&mut registry);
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

    fn examples(&self) -> Array2<f32> {
        self.dataset().select(&Vec::from_iter(0..self.bytes.len() / self.width)).unwrap()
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

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn output_lies_within_the_range_of_the_data(case in cases(700), (name, params) in models()) {
        for (output, column) in case.denoise(name, &params).columns().into_iter().zip(case.examples().columns()) {
            prop_assert!(output.iter().all(|x| column.iter().any(|y| y <= x) && column.iter().any(|y| y >= x)));
        }
    }

    #[test]
    fn batch_size_and_threads_change_nothing(case in cases(1500), (name, params) in models(), threads in 1..5_usize) {
        let (denoiser, x) = (build(name, &params, &case.dataset()), case.noisy());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let batches = x.axis_chunks_iter(Axis(0), 2).zip(case.keys.chunks(2));
        let parts: Vec<_> = batches.map(|(x, keys)| pool.install(|| denoiser.denoise(x, case.level, keys).unwrap())).collect();
        let joined = concatenate(Axis(0), &parts.iter().map(|part| part.view()).collect::<Vec<_>>()).unwrap();
        prop_assert_eq!(joined, case.denoise(name, &params));
    }

    #[test]
    fn the_order_of_the_dataset_changes_only_rounding(case in cases(700), (name, params) in models()) {
        let reversed = Case { bytes: case.bytes.rchunks(case.width).flatten().copied().collect(), ..case.clone() };
        let found = build(name, &params, &reversed.dataset()).denoise(case.noisy().view(), case.level, &case.keys);
        prop_assert!(close(&found.unwrap(), &case.denoise(name, &params)));
    }

    #[test]
    fn a_nearly_clean_example_comes_back(case in cases(700), exponent in 4..150) {
        let case = Case { level: Level::from_sigma(0.1_f64.powi(exponent)).unwrap(), ..case };
        prop_assert_eq!(case.denoise("optimal", &json!({})), case.clean());
    }

    #[test]
    fn pure_noise_gives_the_mean(case in cases(700)) {
        let case = Case { level: Level::from_alpha_bar(0.0).unwrap(), ..case };
        let mean = case.examples().mapv(f64::from).mean_axis(Axis(0)).unwrap().mapv(|mean| mean as f32);
        assert!((case.denoise("optimal", &json!({})) - mean).iter().all(|gap| gap.abs() < 1e-5));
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
            let trajectory = Trajectory::new(plan, initial_noise(&case.keys, case.width), case.keys.clone()).unwrap();
            let last = trajectory.clipped(dataset.is_pixels()).steps(|x, level, keys| denoiser.denoise(x, level, keys)).last();
            prop_assert_eq!(last.unwrap().unwrap().x0, case.clean());
        }
    }
}
