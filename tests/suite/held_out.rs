//! Held-out examples are unseen, in the dataset's units, and apart for fitting and for measuring.

use std::sync::Mutex;

use ndarray::{Array2, ArrayView2, Axis, array, concatenate, s};
use tweedie::params::{NoParams, count};
use tweedie::{Config, Context, Denoiser, HeldOut, Key, Level, Purpose, Result, Workbench};

use crate::support::{Sandbox, normals};

const MEASURE: &str = "metrics.denoising_error.timesteps=0";

fn error(sandbox: &Sandbox, words: &str) -> f64 {
    sandbox.metrics(&format!("run {MEASURE} {words}"))["denoising_error"].as_f64().unwrap()
}

#[test]
fn training_examples_in_a_holdout_are_passed_over() {
    let sandbox = Sandbox::new();
    let training = Array2::from_shape_fn((300, 1), |(row, _)| -0.01 * row as f32);
    sandbox.write_npy("train.npy", &training);
    sandbox.write_npy("copy.npy", &training);
    sandbox.write_npy("mixed.npy", &concatenate![Axis(0), training, array![[2.0]]]);
    assert_eq!(error(&sandbox, "dataset.path=train.npy dataset.holdout_path=mixed.npy"), 4.0);
    let rest = "dataset.path=mixed.npy dataset.subset_size=300 dataset.holdout_path=mixed.npy";
    assert_eq!(error(&sandbox, rest), 4.0);
    let own = error(&sandbox, "dataset.path=train.npy");
    assert_eq!(error(&sandbox, "dataset.path=train.npy dataset.holdout_path=copy.npy"), own);
}

#[test]
fn a_holdout_is_read_in_its_own_type() {
    let sandbox = Sandbox::new();
    let bytes = normals(0, 40, 16).mapv(|value| (128.0 + 50.0 * value) as u8);
    let bytes = bytes.into_shape_with_order((40, 1, 4, 4)).unwrap();
    // The two share ten images.
    for (name, part) in
        [("train", bytes.slice(s![..30, .., .., ..])), ("held", bytes.slice(s![20.., .., .., ..]))]
    {
        sandbox.write_npy(&format!("{name}_bytes.npy"), &part);
        sandbox.write_npy(&format!("{name}_1.npy"), &part.mapv(|pixel| f32::from(pixel) / 255.0));
        sandbox.write_npy(&format!("{name}_255.npy"), &part.mapv(f32::from));
    }
    sandbox.write_npy("unseen.npy", &bytes.slice(s![30.., .., .., ..]));
    for (index, image) in bytes.outer_iter().enumerate().skip(20) {
        let image = image::GrayImage::from_raw(4, 4, image.flatten().to_vec()).unwrap();
        image.save(sandbox.write(&format!("held_pngs.npy/{index}.png"), "")).unwrap();
    }
    let of = |train: &str, held: &str| {
        error(&sandbox, &format!("dataset.path=train_{train} dataset.holdout_path={held}.npy"))
    };
    let expected = of("bytes.npy", "held_bytes");
    // Only their noise differs. The shared images would halve the error.
    assert!((expected / of("bytes.npy", "unseen") - 1.0).abs() < 0.05);
    for train in
        ["bytes.npy", "1.npy dataset.value_range=[0,1]", "255.npy dataset.value_range=[0,255]"]
    {
        for held in ["held_bytes", "held_1", "held_255", "held_pngs"] {
            assert!((of(train, held) / expected - 1.0).abs() < 1e-4, "{train}, {held}");
        }
    }
}

#[test]
fn named_columns_are_matched_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", "x,y\n1.5,-1\n");
    sandbox.write("swapped.csv", "Y,note,X\n-1,7,3.5\n");
    sandbox.write("bare.csv", "3.5,-1\n");
    sandbox.write("other.csv", "x,z\n3.5,-1\n");
    let words = "dataset.path=train.csv dataset.holdout_path";
    assert_eq!(
        ["swapped", "bare"].map(|name| error(&sandbox, &format!("{words}={name}.csv"))),
        [2.0; 2]
    );
    sandbox.refuses(&format!("run {MEASURE} {words}=other.csv"), &["other.csv", "`y`"]);
}

#[test]
fn fitting_and_measuring_share_no_example() {
    static SEEN: Mutex<Vec<[Vec<f32>; 3]>> = Mutex::new(Vec::new());
    struct Zero;
    impl Denoiser for Zero {
        fn denoise(&self, x: ArrayView2<f32>, _: Level, _: &[Key]) -> Result<Array2<f32>> {
            Ok(Array2::zeros(x.dim()))
        }
    }
    let (sandbox, mut registry) = (Sandbox::new(), tweedie::registry());
    registry.add("spy", "", |_: NoParams, context: &Context| {
        let held = |purpose, most| HeldOut::of(context, purpose, most).unwrap().unwrap();
        let (fitting, measuring) =
            (held(Purpose::Fitting, count(256)), held(Purpose::Measuring, count(64)));
        let training = context.dataset.select(&fitting.training).unwrap();
        let all = [fitting.examples.to_array(), measuring.examples.to_array(), training];
        SEEN.lock().unwrap().push(all.map(|rows| rows.flatten().to_vec()));
        Ok(Zero)
    });
    // Every example is there twice.
    let numbers = |from: usize, count: usize| {
        Array2::from_shape_fn((2 * count, 1), |(row, _)| (from + row % count) as f32)
    };
    sandbox.write_npy("train.npy", &numbers(0, 100));
    for held in [0, 10, 100, 1000] {
        sandbox.write_npy("held.npy", &numbers(95, held.max(1)));
        let mut config = Config::load(None, &["model.name=spy", MEASURE]).unwrap();
        (config.paths.root, config.dataset.path) =
            (sandbox.path("data"), Some(sandbox.path("train.npy")));
        config.dataset.holdout_path = (held > 0).then(|| sandbox.path("held.npy"));
        Workbench::new(&registry).fit(&config).unwrap();
        let [fitting, measuring, training] = SEEN.lock().unwrap().pop().unwrap();
        assert!(
            fitting.iter().all(|one| !measuring.contains(one) && !training.contains(one)),
            "{held}"
        );
        assert!(held == 0 || measuring.iter().all(|&one| one >= 100.0), "{held}");
    }
}

#[test]
fn a_sweep_is_repeated_when_its_test_split_changes() {
    let sandbox = Sandbox::new();
    let save = |split: &str, shade: u8| {
        let path = sandbox.write(&format!("images/{split}/a.png"), "");
        image::GrayImage::from_pixel(1, 1, [shade].into()).save(path).unwrap();
    };
    save("train", 0);
    for (shade, expected) in [(255, 4.0), (51, 0.16)] {
        save("test", shade);
        let found = error(&sandbox, "dataset.path=images grid.experiment.seed=[1,2]");
        assert!((found - expected).abs() < 1e-6, "{found}");
    }
}

#[test]
fn a_copy_that_was_saved_with_fewer_digits_is_still_a_copy() {
    let (sandbox, points) = (Sandbox::new(), normals(0, 50, 3));
    sandbox.write_npy("train.npy", &points);
    let line = |point: ndarray::ArrayView1<f32>| {
        format!("{:.6},{:.6},{:.6}\n", point[0], point[1], point[2])
    };
    sandbox.write("held.csv", String::from_iter(points.rows().into_iter().map(line)));
    let own = error(&sandbox, "dataset.path=train.npy");
    assert!(own > 0.01);
    assert_eq!(error(&sandbox, "dataset.path=train.npy dataset.holdout_path=held.csv"), own);
}

#[test]
fn a_saved_network_is_not_measured_on_what_it_may_have_been_trained_on() {
    let sandbox = crate::networks::with_networks();
    let network = crate::networks::unet("pipeline", "networks/pipeline");
    sandbox
        .refuses(&format!("run {MEASURE} {network}"), &["dataset.holdout_path", "saved network"]);
}
