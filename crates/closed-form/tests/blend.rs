//! What a blend adds up, and what its fit finds.

use ndarray::{Array2, ArrayView2};
use serde_json::{Value, json};
use tweedie_closed_form::register;
use tweedie_denoiser_trait::conformance::{Conformance, Property::*, Violation};
use tweedie_denoiser_trait::schedule::{Schedule, initial_noise};
use tweedie_denoiser_trait::{
    Cache, Context, Dataset, Denoiser, Key, Level, Model, Registry, Result,
};

/// Two channels of three values, in two clusters.
fn dataset() -> Dataset {
    let mut values = initial_noise(&Key::for_samples(1, 0..400), 6) * 0.2;
    values.rows_mut().into_iter().step_by(2).for_each(|mut row| row += 1.0);
    Dataset::from_floats(values.flatten().to_vec(), &[2, 1, 3]).unwrap()
}

struct Broken;

impl Denoiser for Broken {
    fn denoise(&self, x: ArrayView2<f32>, _: Level, _: &[Key]) -> Result<Array2<f32>> {
        Ok(Array2::from_elem(x.dim(), f32::NAN))
    }
}

fn with_model<T>(name: &str, work: impl FnOnce(&Model, &Context) -> T) -> T {
    let (mut registry, folder) = (Registry::default(), tempfile::tempdir().unwrap());
    register(&mut registry);
    registry.add(
        "broken",
        "gives NaN",
        |_: tweedie_denoiser_trait::params::NoParams, _: &Context| Ok(Broken),
    );
    let (dataset, schedule, cache) = (dataset(), Schedule::default(), Cache::new(folder.path()));
    work(registry.get(name).unwrap(), &Context::new(&dataset, &schedule, &cache, &registry))
}

fn denoise(name: &str, params: Value, timestep: usize) -> Result<Array2<f32>> {
    let (keys, level) = (Key::for_samples(0, 0..4), Schedule::default().level(timestep)?);
    let model = with_model(name, |model, context| model.build(&params, context))?;
    model.denoise(initial_noise(&keys, 6).view(), level, &keys)
}

/// The row of each of the ten fitted timesteps, by that timestep.
fn fitted(params: Value) -> Value {
    let settled = with_model("blend", |model, context| model.settle(&params, context)).unwrap();
    let rows = settled["weights"].as_array().unwrap().iter().enumerate();
    rows.map(|(index, row)| ((100 * index).to_string(), row["value"].clone())).collect()
}

#[test]
fn it_conforms() -> Result<(), Violation> {
    Conformance::of_model(register, "blend", json!({"fit_examples": 8})).check(&[])?;
    let halves = Conformance::of_model(register, "blend", json!({"weights": [0.5, 0.5]}));
    halves.check(&[
        IgnoresDataOrder,
        RestoresExamples,
        MeanAtZeroSignal,
        SymmetricPsdJacobian,
        SameBits,
    ])
}

#[test]
fn it_takes_the_weights_and_offsets_of_the_nearest_timestep() {
    let weights = json!({"0": [0, 1], "400": {"terms": [2, -0.5], "offsets": [0, 3]}});
    let of = |name, timestep| denoise(name, json!({}), timestep).unwrap();
    let blend = |timestep| denoise("blend", json!({"weights": weights}), timestep).unwrap();
    assert_eq!(blend(199), of("optimal", 199));
    let offsets = ndarray::array![0.0, 0.0, 0.0, 3.0, 3.0, 3.0];
    let expected = 2.0 * of("wiener", 200) - 0.5 * of("optimal", 200) + offsets;
    assert!((blend(200) - expected).iter().all(|gap| gap.abs() < 1e-5));
}

#[test]
fn a_term_of_no_weight_is_not_called() {
    let blend = denoise("blend", json!({"terms": ["broken", "wiener"], "weights": [0, 1]}), 300);
    assert_eq!(blend.unwrap(), denoise("wiener", json!({}), 300).unwrap());
}

#[test]
fn a_fit_to_a_blend_finds_its_weights_and_leaves_out_the_rest() {
    let mix = json!({"terms": [0.75, 0.5], "offsets": [0.25, -0.5]});
    let teacher = json!({"name": "blend", "params": {"weights": mix}});
    let terms = ["wiener", "optimal", "wiener"];
    let found = fitted(json!({"terms": terms, "fit_to": teacher, "fit_examples": 64}));
    for timestep in ["300", "400", "500"] {
        let expected = json!({"terms": [0.75, 0.5, 0.0], "offsets": [0.25, -0.5]});
        assert_eq!(found[timestep], expected, "{found}");
    }
}

#[test]
fn a_fit_does_not_reward_memory_of_its_own_examples() {
    let found = fitted(json!({}));
    assert_eq!(found["0"], json!({"terms": [1.0, 0.0]}));
    // The clusters show at this noise, and no linear filter can tell them apart.
    assert!(found["200"]["terms"][1].as_f64().unwrap() > 0.5, "{found}");
}

#[test]
fn a_fit_does_not_magnify_the_difference_between_terms() {
    let teacher = json!({"name": "blend", "params": {"weights": [17, -16]}});
    let found = fitted(json!({"fit_to": teacher, "fit_examples": 64}));
    for mix in found.as_object().unwrap().values() {
        let sizes = mix["terms"].as_array().unwrap().iter().map(|one| one.as_f64().unwrap().abs());
        assert!(sizes.sum::<f64>() <= 3.001, "{found}");
    }
}

#[test]
fn mistakes_are_named() {
    for (params, message) in [
        (json!({"terms": []}), "model.params.terms: a blend needs at least one"),
        (json!({"terms": ["wiener", "wienner"]}), "model.params.terms[1].name: unknown model"),
        (json!({"fit_examples": 5000}), "model.params.fit_examples: at most 4096"),
        (json!({"weights": 1}), "2 terms need as many weights, not 1"),
        (json!({"weights": {"terms": [1, 0], "offsets": [1]}}), "the data's channels are 2"),
        (json!({"weights": {"0": {"terms": [1, 0], "offset": [1, 1]}}}), "did you mean `offsets`"),
        (json!({"weights": {"1000": [1, 0]}}), "model.params.weights: "),
        (json!({"weights": [1, 0], "fit_to": "wiener"}), "it needs `weights: auto`"),
        (json!({"terms": ["broken"]}), "gave NaN at sigma 60.8223"),
    ] {
        let error = denoise("blend", params, 0).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
