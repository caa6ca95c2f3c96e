//! The figures against NumPy, SciPy and `transformers`, and against what theory says of the models.

use ndarray::{Array2, Axis, Ix3, array, s};
use serde_json::Value;
use tweedie::data::Quiet;
use tweedie::eval::{Agreement, Cloud, Estimate, Originals};
use tweedie::nn_denoiser::Dinov2;
use tweedie::schedule::Schedule;
use tweedie::table_of;
use tweedie::{Cache, Context, Dataset, Device};

use crate::support::{Sandbox, fixture, floats, json, largest_gap, normals};

fn rows(path: impl AsRef<std::path::Path>) -> Array2<f32> {
    let array = floats(path);
    let count = array.shape()[0];
    array.to_shape((count, array.len() / count)).unwrap().into_owned()
}

fn originals(data: &Array2<f32>) -> Originals {
    let dataset = Dataset::from_floats(data.flatten().to_vec(), &[data.ncols()]).unwrap();
    Originals::new(&dataset, table_of(&dataset, Device::Cpu).unwrap())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn figures_agree_with_numpy_and_scipy() {
    for (width, expected) in json(fixture("metrics/expected.json")).as_object().unwrap() {
        let check = |name: &str, found: Vec<f64>| {
            let expected = Vec::from_iter(expected[name].as_array().unwrap().iter().map(number));
            let close = |(found, expected): (&f64, &f64)| {
                (found - expected).abs() < 1e-6 * expected.abs().max(1.0)
            };
            let same = found.len() == expected.len() && found.iter().zip(&expected).all(close);
            assert!(same, "{name} in {width} dimensions: {found:?}, not {expected:?}");
        };
        let both = |figure: Estimate| vec![figure.mean, figure.standard_error.unwrap()];
        let [samples, data] =
            ["samples", "data"].map(|name| rows(fixture(&format!("metrics/{name}_{width}.npy"))));

        let agreement = Agreement::of_rows(samples.view(), data.slice(s![..40, ..])).unwrap();
        check("mse", both(Estimate::of(agreement.iter().map(|row| row.mse))));
        check("r2", both(Estimate::of(agreement.iter().map(|row| row.r2))));
        check("pearson", both(Estimate::of(agreement.iter().map(|row| row.pearson))));
        let [ours, real] = [&samples, &data].map(|set| Cloud::new(set.view(), 3).unwrap());
        let likeness = ours.likeness(&real).unwrap();
        check("frechet_distance", vec![likeness.frechet_distance]);
        check("kid", vec![likeness.kid]);
        check("precision", both(likeness.precision));
        check("recall", both(likeness.recall));
        let nearest = originals(&data).nearest(samples.view()).unwrap();
        check("ratios", nearest.iter().map(|nearest| nearest.ratio).collect());
    }
}

#[test]
fn with_one_distinct_example_only_that_example_is_a_copy() {
    for width in [1, 5] {
        let samples = Array2::from_shape_fn((2, width), |(row, _)| [0.501, 0.6][row]);
        let nearest =
            originals(&Array2::from_elem((50, width), 0.5)).nearest(samples.view()).unwrap();
        assert_eq!(Vec::from_iter(nearest.iter().map(|one| one.is_copy())), [true, false]);
    }
}

#[test]
fn dinov2_features_agree_with_transformers() {
    let (sandbox, schedule, registry) = (Sandbox::new(), Schedule::default(), tweedie::registry());
    for name in ["grey", "colour"] {
        let images = floats(fixture(&format!("metrics/{name}.npy")));
        let dataset =
            Dataset::from_floats(images.flatten().to_vec(), &images.shape()[1..]).unwrap();
        let cache = Cache::new(sandbox.path("cache"));
        let context = Context::new(&dataset, &schedule, &cache, &registry);
        let network = Dinov2::open(&fixture("metrics/dinov2"), &context).unwrap();
        let found = network.features(dataset.select(&[0, 1, 2]).unwrap().view(), &Quiet).unwrap();
        let gap = largest_gap(&found, &rows(fixture(&format!("metrics/{name}_features.npy"))));
        assert!(gap < 1e-3, "{name}: {gap}");
    }
}

#[test]
fn optimal_copies_and_wiener_does_not() {
    let run = Sandbox::new();
    let top = run.tweedie("run sampling.num_samples=64 grid.model.name=[optimal,wiener]");
    let copied = |model| {
        number(
            &json(top.join(format!("runs/model.name={model}/metrics.json")))["memorized_fraction"],
        )
    };
    assert!(copied("optimal") >= 0.9 && copied("wiener") <= 0.05);
}

#[test]
fn a_run_records_the_figures_of_its_own_samples_under_names_that_say_how() {
    let sandbox = Sandbox::new();
    sandbox.bring("metrics/dinov2");
    let data = "dataset.subset_size=60 sampling.sampler=heun";
    let features = "metrics.distribution.features=[pixels,metrics/dinov2]";
    let run = sandbox.tweedie(&format!("run {data} metrics.baseline=wiener {features}"));
    let (metrics, samples) = (json(run.join("metrics.json")), rows(run.join("samples.npy")));
    let wiener =
        rows(sandbox.tweedie(&format!("run {data} model.name=wiener")).join("samples.npy"));
    assert_eq!(rows(run.join("baseline_samples.npy")), wiener);
    let agreement = Agreement::between(samples.view(), wiener.view()).unwrap();
    assert_eq!(metrics["pearson_vs_wiener_final"], agreement.pearson);
    assert_eq!(metrics["comparison_details"]["step_1000"]["r2_score_vs_wiener"], agreement.r2);
    for key in [
        "mse_score_vs_wiener_final_se",
        "frechet_distance_pixels",
        "kid_dinov2",
        "recall_dinov2_se",
    ] {
        assert!(metrics[key].is_f64(), "{key}");
    }
    // Every sample is a training image.
    assert_eq!([&metrics["precision_pixels"], &metrics["precision_dinov2"]], [1.0; 2]);
}

#[test]
fn denoising_error_is_on_examples_that_the_model_has_not_seen() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("one.npy", &array![[1.0_f32, 2.0]]);
    sandbox.write_npy("held.npy", &array![[1.0_f32, 4.0], [1.0, 6.0]]);
    let measure = "metrics.denoising_error.timesteps=[0,500]";
    let run = sandbox
        .tweedie(&format!("run dataset.path=one.npy dataset.holdout_path=held.npy {measure}"));
    let metrics = json(run.join("metrics.json"));
    assert_eq!(
        [&metrics["denoising_error_by_timestep"]["500"], &metrics["denoising_error_se"]],
        [5.0, 3.0]
    );
    // With no test split the model is fitted without them and their duplicates, or it would return them.
    sandbox.write_npy("twice.npy", &Array2::from_shape_fn((40, 1), |(row, _)| (row % 20) as f32));
    let run =
        sandbox.tweedie(&format!("run dataset.path=twice.npy metrics.baseline=wiener {measure}"));
    let metrics = json(run.join("metrics.json"));
    assert!(number(&metrics["denoising_error_by_timestep"]["0"]) > 0.2, "{metrics}");
    assert!(
        metrics["mse_score_vs_wiener_final"].is_f64()
            && metrics["r2_score_vs_wiener_final"].is_null()
    );
}

#[test]
fn sensitivity_is_a_row_of_wieners_matrix_and_ends_at_a_window() {
    let sandbox = Sandbox::new();
    let data = "dataset.resolution=8 dataset.subset_offset=4 dataset.holdout_path=held.npy";
    sandbox.tweedie("export dataset.resolution=8 dataset.subset_size=4 --output held.npy");
    let map = |model: &str| {
        let measure = "metrics.sensitivity.pixel=[2,5] metrics.sensitivity.timesteps=300";
        let maps = floats(
            sandbox.tweedie(&format!("run {data} {model} {measure}")).join("sensitivity.npy"),
        );
        maps.into_dimensionality::<Ix3>().unwrap().remove_axis(Axis(0))
    };
    let impulses = Array2::from_shape_fn((65, 64), |(row, column)| f32::from(row == column));
    sandbox.write_npy("x.npy", &impulses.to_shape((65, 1, 8, 8)).unwrap());
    let responses = rows(sandbox.tweedie(&format!(
        "denoise {data} model.name=wiener --input x.npy --timestep 300 --output y.npy"
    )));
    let row =
        Array2::from_shape_fn((8, 8), |(y, x)| responses[[8 * y + x, 21]] - responses[[64, 21]]);
    assert!(largest_gap(&map("model.name=wiener"), &row) < 1e-5);

    for ((y, x), value) in map("model.name=ls model.params.patch_size=3").indexed_iter() {
        assert_eq!(
            value.abs() > 1e-3,
            y.abs_diff(2) <= 1 && x.abs_diff(5) <= 1,
            "{y}, {x}: {value}"
        );
    }
}

#[test]
fn near_duplicates_do_not_hide_copies() {
    let images = normals(0, 20, 16).mapv(|value| (128.0 + 30.0 * value) as u8);
    let mut twins = images.clone();
    twins.column_mut(0).map_inplace(|pixel| *pixel ^= 1);
    let all = ndarray::concatenate![Axis(0), images, twins];
    let dataset = Dataset::from_pixels(all.flatten().to_vec(), &[1, 4, 4]).unwrap();
    let originals = Originals::new(&dataset, table_of(&dataset, Device::Cpu).unwrap());
    // Off by one grey level everywhere, by five, and by sixty.
    let samples = dataset.select(&[0, 1, 2]).unwrap() + array![[1.0], [5.0], [60.0]] / 127.5;
    let nearest = originals.nearest(samples.view()).unwrap();
    assert_eq!(Vec::from_iter(nearest.iter().map(|one| one.is_copy())), [true, true, false]);
}

#[test]
fn in_few_dimensions_the_chance_of_passing_for_a_copy_is_given() {
    let sandbox = Sandbox::new();
    let metrics = sandbox.metrics("run gaussian_mixture/two_gaussians sampling.num_samples=2000");
    let chance = number(&metrics["memorized_fraction_by_chance"]);
    assert!((chance - 1.0 / 9.0).abs() < 1e-12);
    assert!((number(&metrics["memorized_fraction"]) - chance).abs() < 0.03, "{metrics}");
    assert!(sandbox.metrics("run defaults")["memorized_fraction_by_chance"].is_null());
}
