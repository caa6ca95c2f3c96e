//! How the local denoisers relate to the others, on any dataset.

use ndarray::{Array2, Axis, concatenate};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use tweedie_denoiser_trait::schedule::{Schedule, add_noise};
use tweedie_denoiser_trait::{Cache, Context, Dataset, Denoiser, Key, Level, Registry};

#[derive(Debug, Clone)]
struct Case {
    pixels: Vec<u8>,
    shape: [usize; 3],
    level: Level,
    keys: Vec<Key>,
}

impl Case {
    fn dataset(&self) -> Dataset {
        Dataset::from_pixels(self.pixels.clone(), &self.shape).unwrap()
    }

    fn clean(&self) -> Array2<f32> {
        self.dataset().select(&vec![0; self.keys.len()]).unwrap()
    }

    fn noisy(&self) -> Array2<f32> {
        add_noise(self.clean().view(), self.level, &self.keys).unwrap()
    }

    fn build(&self, name: &str, params: &Value) -> Box<dyn Denoiser> {
        let mut registry = Registry::default();
        tweedie_closed_form::register(&mut registry);
        tweedie_locality::register(&mut registry);
        let (folder, dataset) = (tempfile::tempdir().unwrap(), self.dataset());
        let (schedule, cache) = (Schedule::default(), Cache::new(folder.path()));
        let context = Context::new(&dataset, &schedule, &cache, &registry);
        registry.get(name).unwrap().build(params, &context).unwrap()
    }

    fn denoise(&self, name: &str, params: &Value) -> Array2<f32> {
        self.build(name, params).denoise(self.noisy().view(), self.level, &self.keys).unwrap()
    }

    fn shifted(&self, batch: &Array2<f32>, [down, right]: [usize; 2]) -> Array2<f32> {
        let [_, height, width] = self.shape;
        Array2::from_shape_fn(batch.dim(), |(sample, n)| {
            let (channel, row, column) = (n / (height * width), n / width + down, n + right);
            batch[[sample, (channel * height + row % height) * width + column % width]]
        })
    }
}

fn cases(most_images: usize, square: bool) -> impl Strategy<Value = Case> {
    let shapes =
        [1..4_usize, 3..8, 3..8].prop_map(move |[c, h, w]| [c, h, if square { h } else { w }]);
    let pixels = (1..=most_images, shapes).prop_flat_map(|(len, shape)| {
        (vec(any::<u8>(), len * shape.iter().product::<usize>()), Just(shape))
    });
    (pixels, 0..1000_usize, any::<u64>()).prop_map(|((pixels, shape), timestep, seed)| {
        let level = Schedule::default().level(timestep).unwrap();
        Case { pixels, shape, level, keys: Key::for_samples(seed, 0..5) }
    })
}

fn models() -> impl Strategy<Value = (&'static str, Value)> {
    prop::sample::select(vec![
        ("ls", json!({"patch_size": 3})),
        ("els", json!({"patch_size": 3})),
        ("els", json!({"patch_size": 3, "boundary": "circular"})),
        ("pspc_square", json!({"patch_size": 2})),
        ("pca_locality", json!({"softmax_block": null})),
        ("pca_locality", json!({"softmax_block": null, "mask_threshold": 0})),
    ])
}

fn close(left: &Array2<f32>, right: &Array2<f32>) -> bool {
    (left - right).iter().all(|gap| gap.abs() < 2e-3)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_window_over_the_whole_image_is_optimal(case in cases(200, false), extra in prop::sample::select(vec![0, 2, 1 << 40])) {
        let size = json!({"patch_size": 2 * case.shape[1].max(case.shape[2]) - 1 + extra});
        let optimal = case.denoise("optimal", &json!({}));
        assert!(close(&case.denoise("ls", &size), &optimal));
        assert!(close(&case.denoise("els", &size), &optimal));
    }

    #[test]
    fn one_square_patch_is_optimal(case in cases(200, true)) {
        let whole = case.denoise("pspc_square", &json!({"patch_size": case.shape[1]}));
        assert!(close(&whole, &case.denoise("optimal", &json!({}))));
    }

    #[test]
    fn circular_els_commutes_with_cyclic_shifts(case in cases(100, false), shift in [0..8_usize, 0..8], radius in 0..4_usize) {
        let size = 2 * (radius % case.shape[1].min(case.shape[2]).div_ceil(2)) + 1;
        let els = case.build("els", &json!({"patch_size": size, "boundary": "circular"}));
        let denoise = |x: Array2<f32>| els.denoise(x.view(), case.level, &case.keys).unwrap();
        assert!(close(&denoise(case.shifted(&case.noisy(), shift)), &case.shifted(&denoise(case.noisy()), shift)));
    }

    #[test]
    fn batch_size_and_threads_change_nothing(case in cases(300, false), (name, params) in models(), threads in 1..5_usize) {
        let (denoiser, x) = (case.build(name, &params), case.noisy());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let batches = x.axis_chunks_iter(Axis(0), 2).zip(case.keys.chunks(2));
        let parts: Vec<_> = batches.map(|(x, keys)| pool.install(|| denoiser.denoise(x, case.level, keys).unwrap())).collect();
        let joined = concatenate(Axis(0), &parts.iter().map(|part| part.view()).collect::<Vec<_>>()).unwrap();
        prop_assert_eq!(joined, case.denoise(name, &params));
    }

    #[test]
    fn pure_noise_gives_the_mean(case in cases(200, false), (name, params) in models()) {
        prop_assume!(name != "els");
        let case = Case { level: Level::from_alpha_bar(0.0).unwrap(), ..case };
        assert!(close(&case.denoise(name, &params), &case.denoise("optimal", &json!({}))));
    }

    #[test]
    fn a_nearly_clean_image_comes_back(case in cases(100, false), exponent in 4..150, name in prop::sample::select(vec!["ls", "els", "pspc_square"])) {
        let case = Case { level: Level::from_sigma(0.1_f64.powi(exponent)).unwrap(), ..case };
        assert!(close(&case.denoise(name, &json!({"patch_size": 3})), &case.clean()));
    }

    #[test]
    fn one_image_comes_back_with_default_params(case in cases(1, false), name in prop::sample::select(vec!["ls", "els", "pspc_square", "pca_locality"])) {
        prop_assert_eq!(case.denoise(name, &json!({})), case.clean());
    }
}
