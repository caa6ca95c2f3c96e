//! What the closed forms' params do in a whole run.

use ndarray::{Array, Array4};
use serde_json::{Value, json};
use tweedie::Config;
use tweedie::schedule::Schedule;

use crate::support::{Sandbox, floats, largest_gap};

const SMALL: &str = "dataset.subset_size=100 dataset.resolution=10 sampling.num_samples=2";

fn params_of(run: &std::path::Path) -> Value {
    Config::load(run.join("config.yaml").to_str(), &[""; 0]).unwrap().model.params
}

/// The size that a run recorded for a `timestep` of `schedule`.
fn size_at(run: &std::path::Path, schedule: &Schedule, timestep: usize) -> u64 {
    let (table, sigma) = (params_of(run)["patch_size"].take(), schedule.levels()[timestep].sigma());
    let mut rows = table.as_array().unwrap().iter();
    rows.rfind(|row| row["from_sigma"].as_f64().unwrap() <= sigma).unwrap()["value"]
        .as_u64()
        .unwrap()
}

fn cached(sandbox: &Sandbox, kind: &str) -> usize {
    let names =
        sandbox.path("data/cache").read_dir().unwrap().map(|file| file.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with(kind)).count()
}

/// Images of 6x6 whose pixels are black or white by a coin that `same` maps each pixel to.
fn coins(count: usize, seed: u64, same: impl Fn(usize) -> usize) -> Array4<u8> {
    Array::from_shape_fn((count, 1, 6, 6), |(image, _, row, column)| {
        let toss = tweedie::Key::new(seed, image).child(same(row * 6 + column)).normals().next();
        if toss > Some(0.0) { 255 } else { 0 }
    })
}

#[test]
fn fitted_sizes_grow_with_the_noise_and_repeat_the_run() {
    let sandbox = Sandbox::new();
    for name in ["ls", "els", "pspc_square"] {
        let run = sandbox.tweedie(&format!("run {SMALL} model.name={name}"));
        let table = params_of(&run)["patch_size"].take();
        assert_eq!(table.as_array().unwrap().len(), 10, "{name}");
        let [low, high] = [0, 600].map(|timestep| size_at(&run, &Schedule::default(), timestep));
        assert!(low < high, "{name}: {table}");
        let again = sandbox.samples(&format!("run {}", run.join("config.yaml").display()));
        assert_eq!(again, floats(run.join("samples.npy")), "{name}");
        sandbox.tweedie(&format!("run {SMALL} model.name={name} experiment.seed=1"));
    }
    assert_eq!(cached(&sandbox, "patch-sizes"), 3, "another seed shares the fit");
}

#[test]
fn sizes_are_judged_on_held_out_images_or_by_a_teacher() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("flat.npy", &coins(200, 0, |_| 0));
    sandbox.write_npy("speckled.npy", &coins(200, 1, |pixel| pixel));
    let size = |words: &str| {
        let run = sandbox.tweedie(&format!("run model.name=ls {words}"));
        size_at(&run, &Schedule::default(), 300)
    };
    assert_eq!(size("dataset.path=speckled.npy"), 1, "independent pixels, and no copy to find");
    assert!(size("dataset.path=flat.npy") >= 5);
    assert_eq!(size("dataset.path=flat.npy dataset.holdout_path=speckled.npy"), 1);
    let teacher = r#"model.params.fit_to={"name":"ls","params":{"patch_size":5}}"#;
    assert_eq!(
        size(&format!("dataset.path=speckled.npy dataset.holdout_path=flat.npy {teacher}")),
        5
    );
    sandbox
        .refuses("run model.name=ls dataset.holdout_path=flat.npy", &["holdout_path", "[1, 6, 6]"]);
}

#[test]
fn a_short_schedule_is_covered_and_an_unlike_test_split_is_passed_over() {
    let sandbox = Sandbox::new();
    for (split, side) in [("train", 6), ("test", 5)] {
        for shade in 0..4 {
            let path = sandbox.write(&format!("images/{split}/{shade}.png"), "");
            image::GrayImage::from_pixel(side, side, image::Luma([shade * 60])).save(path).unwrap();
        }
    }
    let run = sandbox.tweedie("run model.name=ls dataset.path=images schedule.timesteps=19");
    let last = params_of(&run)["patch_size"][9]["from_sigma"].as_f64().unwrap();
    assert!(last > Schedule::linear(19, 1e-4, 0.02).unwrap().levels()[15].sigma());
}

#[test]
fn a_table_gives_the_size_of_its_nearest_timestep() {
    let sandbox = Sandbox::new();
    sandbox.write("table.yaml", "model:\n  name: ls\n  params:\n    patch_size: {100: 1, 300: 5}");
    sandbox.write_npy(
        "x.npy",
        &Array::linspace(-1.0_f32, 1.0, 784).into_shape_with_order((1, 1, 28, 28)).unwrap(),
    );
    let denoise = |timestep, words: &str| {
        let line = format!(
            "denoise table.yaml {words} --input x.npy --output y.npy --timestep {timestep}"
        );
        floats(sandbox.tweedie(&line))
    };
    for (timestep, size) in [(0, 1), (199, 1), (200, 5), (999, 5)] {
        assert_eq!(
            denoise(timestep, ""),
            denoise(timestep, &format!("model.params.patch_size={size}"))
        );
    }
    let replaced =
        Config::load(sandbox.path("table.yaml").to_str(), &["model.params.patch_size={7: 3}"]);
    assert_eq!(replaced.unwrap().model.params, json!({"patch_size": {"7": 3}}));
}

#[test]
fn blocks_follow_the_batch_size_and_the_spectrum_is_shared() {
    let sandbox = Sandbox::new();
    let run = |words| sandbox.tweedie(&format!("run {SMALL} model.name=pca_locality {words}"));
    let [by_default, given, none] = [
        "dataset.batch_size=30",
        "model.params.softmax_block=30",
        "dataset.batch_size=30 model.params.softmax_block=null",
    ]
    .map(run);
    assert_eq!(params_of(&by_default)["softmax_block"], 30);
    assert_eq!(params_of(&none)["softmax_block"], Value::Null);
    let [by_default, given, none] =
        [by_default, given, none].map(|run| floats(run.join("samples.npy")));
    assert_eq!(by_default, given);
    assert!(largest_gap(&by_default, &none) > 0.01);
    sandbox.tweedie(&format!("run {SMALL} model.name=wiener"));
    assert_eq!(cached(&sandbox, "gaussian"), 1);
}

#[test]
fn scfdm_smooths_any_model() {
    let sandbox = Sandbox::new();
    let wrapped = sandbox.tweedie(&format!("run {SMALL} model.name=scfdm model.params.inner=ls"));
    let plain = sandbox.tweedie(&format!("run {SMALL} model.name=ls"));
    assert_eq!(floats(wrapped.join("samples.npy")), floats(plain.join("samples.npy")));
    assert_eq!(params_of(&wrapped)["inner"], json!({"name": "ls", "params": params_of(&plain)}));
    let other =
        Config::load(wrapped.join("config.yaml").to_str(), &["model.params.inner.name=wiener"]);
    let words =
        ["model.name=scfdm", "model.params.inner=ls", "model.params.inner.params.patch_size=5"];
    let inner = Config::load(None, &words).unwrap().model.params["inner"].take();
    assert_eq!(inner, json!({"name": "ls", "params": {"patch_size": 5}}));
    assert_eq!(other.unwrap().model.params["inner"], json!({"name": "wiener"}));
}

#[test]
fn k_means_finds_the_two_gaussians() {
    let sandbox = Sandbox::new();
    let run = |words| sandbox.samples(&format!("run gaussian_mixture/two_gaussians {words}"));
    assert_eq!(run("model.params.components=2"), run("model.params.components=classes"));
}

#[test]
fn what_a_model_cannot_do_is_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("wide.npy", &Array::<u8, _>::zeros((2, 3, 1200, 1200)));
    for (words, expected) in [
        ("ls dataset.name=two_gaussians", &["ls", "images", "points"][..]),
        ("els dataset.name=two_gaussians model.params.patch_size=3", &["els", "images", "points"]),
        ("pspc_square dataset.name=two_gaussians", &["pspc_square", "images"]),
        ("ls model.params.patch_size=4", &["patch_size", "odd"]),
        (r#"els model.params.patch_size={"0":3,"500":8}"#, &["patch_size", "odd", "8"]),
        (r#"ls model.params.patch_size={"1000":3}"#, &["patch_size", "1000"]),
        ("ls model.params.patch_size=0", &["patch_size", "at least one"]),
        ("ls model.params.patch_size=2.5", &["patch_size", "2.5"]),
        ("ls model.params.patch_size.100=3", &["patch_size.100", "whole"]),
        ("ls model.params.patch_size=3 model.params.fit_to=wiener", &["fit_to", "auto"]),
        ("pspc_square model.params.patch_size=29", &["patch_size", "28x28"]),
        ("els model.params.patch_size=29 model.params.boundary=circular", &["patch_size", "28x28"]),
        ("els dataset.path=wide.npy", &["patch_size", "too large"]),
        ("pca_locality dataset.path=wide.npy", &["memory", "dataset.resolution"]),
        ("pca_locality model.params.softmax_block=0", &["softmax_block", "positive integer"]),
        ("pca_locality model.params.mask_threshold=2", &["mask_threshold", "at most 1"]),
        ("wiener model.params.rank=3", &["model.params.rank", "unknown key"]),
        ("gaussian_mixture model.params.components=2001", &["components", "2000 examples"]),
        ("gaussian_mixture dataset.path=wide.npy model.params.components=classes", &["no labels"]),
        (
            r#"gaussian_mixture model.params.components=[{"mean":[0],"covariance":1}]"#,
            &["components[0].mean", "784"],
        ),
        (
            r#"gaussian_mixture dataset.name=two_gaussians model.params.components=[{"mean":[0,0],"covariance":[[1,2],[2,1]]}]"#,
            &["components[0].covariance", "negative"],
        ),
        ("scfdm model.params.inner=weiner", &["model.params.inner.name", "`wiener`"]),
        (
            "scfdm model.params.inner=wiener model.params.num_neighbors=9",
            &["num_neighbors", "inner"],
        ),
        (
            "scfdm model.params.inner.name=ls model.params.inner.params.size=3",
            &["model.params.inner.params.size"],
        ),
    ] {
        sandbox.refuses(&format!("run model.name={words}"), expected);
    }
}

#[test]
fn a_recorded_table_keeps_its_noise_levels_under_another_schedule() {
    let sandbox = Sandbox::new();
    sandbox
        .write_npy("x.npy", &Array::linspace(-1.0_f32, 1.0, 100).to_shape((1, 1, 10, 10)).unwrap());
    let table = r#"model.params.patch_size={"0":1,"300":3,"600":9}"#;
    let config = sandbox.tweedie(&format!("run {SMALL} model.name=ls {table}")).join("config.yaml");
    // Timestep 653 of the cosine schedule has the noise of the linear schedule's 360.
    let denoise = |words: &str| {
        let rest = "schedule.kind=cosine --timestep 653 --input x.npy --output y.npy";
        floats(sandbox.tweedie(&format!("denoise {} {words} {rest}", config.display())))
    };
    assert_eq!(denoise(""), denoise("model.params.patch_size=3"));
    assert_eq!(denoise(table), denoise("model.params.patch_size=9"));
}

#[test]
fn denoise_draws_fresh_perturbations_at_each_timestep() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &Array::<f32, _>::zeros((2, 1, 10, 10)));
    let change = |noise: &str| {
        let model = "model.name=scfdm model.params.inner=wiener model.params.smoothing_std=1";
        let line = format!(
            "denoise {SMALL} {model} model.params.noise={noise} --input x.npy --output y.npy"
        );
        let [one, next] =
            [300, 301].map(|t| floats(sandbox.tweedie(&format!("{line} --timestep {t}"))));
        largest_gap(&one, &next)
    };
    assert!(change("fresh") > 0.2 && change("fixed") < 0.02);
}
