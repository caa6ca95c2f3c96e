//! What the local denoisers promise on any dataset, and how they relate to the others.

use ndarray::Array2;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use tweedie_denoiser_trait::conformance::{Conformance, Property::*, Violation};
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

fn close(left: &Array2<f32>, right: &Array2<f32>) -> bool {
    (left - right).iter().all(|gap| gap.abs() < 2e-3)
}

fn kit(name: &str, params: Value) -> Conformance<'_> {
    Conformance::of_model(tweedie_locality::register, name, params)
}

#[test]
fn ls_and_pspc_square_conform() -> Result<(), Violation> {
    let declared =
        [WithinDataRange, IgnoresDataOrder, RestoresExamples, MeanAtZeroSignal, SameBits];
    kit("ls", json!({"patch_size": 3})).on_images().check(&declared)?;
    kit("pspc_square", json!({"patch_size": 2})).on_images().check(&declared)
}

#[test]
fn els_conforms() -> Result<(), Violation> {
    let els = |boundary| kit("els", json!({"patch_size": 3, "boundary": boundary})).on_images();
    els("zeros").check(&[IgnoresDataOrder, RestoresExamples, SameBits])?;
    els("circular").check(&[IgnoresDataOrder, CommutesWithShifts, SameBits])
}

#[test]
fn pca_locality_conforms() -> Result<(), Violation> {
    kit("pca_locality", json!({})).check(&[WithinDataRange, SameBits])?;
    [0.0, 0.02].into_iter().try_for_each(|threshold| {
        let kit = kit("pca_locality", json!({"softmax_block": null, "mask_threshold": threshold}));
        kit.check(&[WithinDataRange, IgnoresDataOrder, MeanAtZeroSignal, SameBits])
    })
}

#[test]
fn local_wiener_conforms() -> Result<(), Violation> {
    kit("local_wiener", json!({})).check(&[
        IgnoresDataOrder,
        RestoresExamples,
        MeanAtZeroSignal,
    ])?;
    let windows = json!({"patch_size": 3, "rank": 4, "num_neighbors": 12, "mirror": true});
    kit("local_wiener", windows).on_images().check(&[])
}

#[test]
fn local_wiener_refuses_what_it_cannot_do() {
    let mut registry = Registry::default();
    tweedie_locality::register(&mut registry);
    let (folder, schedule) = (tempfile::tempdir().unwrap(), Schedule::default());
    for (shape, params, message) in [
        (&[1, 100, 100][..], json!({"patch_size": 2}), "patch_size: it makes 9801 windows"),
        (&[4], json!({"num_neighbors": 4}), "num_neighbors: a Gaussian on 4 axes"),
        (&[4], json!({"mirror": true}), "mirror: points have no mirror images"),
    ] {
        let dataset = Dataset::from_pixels(vec![0; 10_000], shape).unwrap();
        let cache = Cache::new(folder.path());
        let context = Context::new(&dataset, &schedule, &cache, &registry);
        let error = registry.get("local_wiener").unwrap().build(&params, &context).err().unwrap();
        assert!(error.to_string().contains(message), "{error}");
    }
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
    fn local_wiener_with_mirror_images_commutes_with_mirroring(case in cases(200, false)) {
        prop_assume!(case.dataset().len() > 50);
        let mirrored = |x: Array2<f32>| {
            let mut lines = x.to_shape((x.len() / case.shape[2], case.shape[2])).unwrap();
            lines.invert_axis(ndarray::Axis(1));
            lines.to_shape(x.dim()).unwrap().to_owned()
        };
        let model = case.build("local_wiener", &json!({"patch_size": 2, "num_neighbors": 30, "mirror": true}));
        let denoise = |x: Array2<f32>| model.denoise(x.view(), case.level, &case.keys).unwrap();
        assert!(close(&denoise(mirrored(case.noisy())), &mirrored(denoise(case.noisy()))));
    }

    #[test]
    fn one_square_patch_is_optimal(case in cases(200, true)) {
        let whole = case.denoise("pspc_square", &json!({"patch_size": case.shape[1]}));
        assert!(close(&whole, &case.denoise("optimal", &json!({}))));
    }

    #[test]
    fn no_level_is_too_clean(case in cases(100, false), exponent in 4..150, name in prop::sample::select(vec!["ls", "els", "pspc_square", "local_wiener"])) {
        let case = Case { level: Level::from_sigma(0.1_f64.powi(exponent)).unwrap(), ..case };
        assert!(close(&case.denoise(name, &json!({"patch_size": 3})), &case.clean()));
    }

    #[test]
    fn one_image_comes_back_with_default_params(case in cases(1, false), name in prop::sample::select(vec!["ls", "els", "pspc_square", "pca_locality", "local_wiener"])) {
        prop_assert_eq!(case.denoise(name, &json!({})), case.clean());
    }
}
