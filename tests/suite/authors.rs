//! What the library offers to a program with models and data of its own.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array2, ArrayView1, ArrayView2, array};
use serde_json::{Value, json};
use tweedie::closed_form::Optimal;
use tweedie::schedule::add_noise;
use tweedie::{
    Condition, Config, Context, Dataset, Denoiser, Key, Level, Registry, Result, Workbench,
    predict_rows,
};

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../crates/tweedie/examples/gaussian_window.rs"]
mod gaussian_window;
#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../crates/tweedie/examples/half_size.rs"]
mod half_size;
#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../crates/tweedie/examples/prior.rs"]
mod prior;

fn config_in(folder: &tempfile::TempDir, overrides: &[&str]) -> Config {
    let mut config = Config::load(None, overrides).unwrap();
    config.paths.root = folder.path().into();
    config
}

/// `logit(gaps, label, v, pixel)` is that of an image at one pixel, given `x - a·y`.
fn check_example(
    register: fn(&mut Registry),
    model: &str,
    logit: impl Fn(ArrayView1<f64>, u32, f64, usize) -> f64,
) {
    let (mut registry, folder) = (Registry::default(), tempfile::tempdir().unwrap());
    register(&mut registry);
    let config = config_in(&folder, &["dataset.subset_size=400", model]);
    let (dataset, denoiser) = Workbench::new(&registry).fit(&config).unwrap();
    let (y, labels) = (dataset.to_array().mapv(f64::from), dataset.labels().unwrap());
    for sigma in [0.02, 0.3, 1.0, 3.0, 10.0, 100.0] {
        let (level, keys) = (Level::from_sigma(sigma).unwrap(), [Key::new(1, 0)]);
        let between =
            ((&y.row(0) + &y.row(1)) / 2.0).mapv(|y| y as f32).insert_axis(ndarray::Axis(0));
        let x = add_noise(between.view(), level, &keys).unwrap();
        let (found, gaps) = (
            denoiser.denoise(x.view(), level, &keys).unwrap(),
            x.mapv(f64::from) - level.signal() * &y,
        );
        for pixel in (0..784).step_by(37).chain([783]) {
            let logits = gaps
                .rows()
                .into_iter()
                .zip(labels)
                .map(|(gaps, &label)| logit(gaps, label, level.variance(), pixel));
            let logits = ndarray::Array1::from_iter(logits);
            let weights = (&logits - logits.fold(f64::MIN, |most, &logit| most.max(logit))).exp();
            let expected = weights.dot(&y.column(pixel)) / weights.sum();
            assert!(
                (f64::from(found[[0, pixel]]) - expected).abs() < 2e-3,
                "pixel {pixel} at sigma {sigma}"
            );
        }
    }
}

#[test]
fn the_examples_match_their_formulas() {
    check_example(
        prior::register,
        "model={name: prior, params: {class: 3, odds: 50}}",
        |gaps, label, v, _| f64::from(label == 3) * 50_f64.ln() - gaps.dot(&gaps) / (2.0 * v),
    );
    check_example(half_size::register, "model.name=half_size", |gaps, _, v, _| {
        let image = gaps.into_shape_with_order((28, 28)).unwrap();
        let blocks =
            image.exact_chunks((2, 2)).into_iter().map(|block| (block.sum() / 4.0).powi(2));
        -blocks.sum::<f64>() / (2.0 * v / 4.0)
    });
    check_example(
        gaussian_window::register,
        "model={name: gaussian_window, params: {std: 2}}",
        |gaps, _, v, p| {
            let offsets =
                (0..784_usize).map(|q| (q, (q / 28).abs_diff(p / 28), (q % 28).abs_diff(p % 28)));
            let inside = offsets.filter(|&(_, down, across)| down.max(across) <= 6);
            let terms = inside.map(|(q, down, across)| {
                (-((down * down + across * across) as f64) / 8.0).exp() * gaps[q].powi(2)
            });
            -terms.sum::<f64>() / (2.0 * v)
        },
    );
}

/// Answers each row with its class, or with its sigma if it has none.
struct Telling;

impl Denoiser for Telling {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        self.denoise_rows(x, &vec![level.into(); x.nrows()], keys)
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        _: &[Key],
    ) -> Result<Array2<f32>> {
        let tell =
            |own: Condition| own.class.map_or(own.level.sigma() as f32, |class| class as f32);
        Ok(Array2::from_shape_fn(x.dim(), |(row, _)| tell(conditions[row])))
    }
}

#[test]
fn wrappers_pass_each_rows_level_and_class_to_a_model_that_was_named_at_run_time() {
    let (mut registry, folder) = (tweedie::registry(), tempfile::tempdir().unwrap());
    let name = format!("model_{}", std::process::id());
    registry.add(&name, "tells what it was asked", |_: Value, _: &Context| Ok(Telling));
    let model = json!({"name": "blend", "params": {
        "terms": [{"name": "scfdm", "params": {"num_noise": 3, "inner": {"name": name, "params": {"any": 1}}}}],
        "weights": [{"from_sigma": 0, "value": [2]}, {"from_sigma": 3, "value": [0]}],
    }});
    let workbench = Workbench::new(&registry)
        .with_dataset(Dataset::from_floats(vec![-1.0, 1.0], &[1]).unwrap());
    let (_, blend) = workbench.fit(&config_in(&folder, &[&format!("model={model}")])).unwrap();
    let [low, middle, high] =
        [0.5, 2.0, 4.0].map(|sigma| Condition::from(Level::from_sigma(sigma).unwrap()));
    let (x, keys) = (Array2::zeros((4, 1)), Key::for_samples(0, 0..4));
    let found =
        predict_rows(&blend, x.view(), &[middle, high, low.of_class(7), low], &keys).unwrap();
    assert_eq!(found, array![[4.0], [0.0], [14.0], [1.0]]);
    assert!(predict_rows(&blend, x.view(), &[low], &keys).is_err());
}

#[test]
fn a_workbench_sweeps_over_a_dataset_in_memory() {
    let (registry, folder) = (tweedie::registry(), tempfile::tempdir().unwrap());
    let points = Dataset::from_floats(vec![-1.0, 0.5, 1.0, 2.0], &[1]).unwrap();
    let workbench =
        Workbench::new(&registry).with_dataset(points.with_labels(vec![0, 1, 1, 0]).unwrap());
    let (chosen, _) = workbench.fit(&config_in(&folder, &["dataset.classes=[1]"])).unwrap();
    assert_eq!(chosen.to_array(), array![[0.5], [1.0]]);
    let refusal = workbench.fit(&config_in(&folder, &["dataset.resolution=8"])).err().unwrap();
    assert!(refusal.to_string().contains("dataset.resolution"), "{refusal}");

    assert!(
        workbench.run(&config_in(&folder, &["grid={dataset.name: [mnist, cifar10]}"])).is_err()
    );
    let run = workbench.run(&config_in(&folder, &["grid={dataset.subset_size: [2, 4]}"])).unwrap();
    assert!(run.failures.is_empty());
    let files = walkdir::WalkDir::new(&run.folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_name() == "config.yaml");
    let configs = Vec::from_iter(files.map(|entry| fs::read_to_string(entry.path()).unwrap()));
    assert_eq!(configs.len(), 3);
    assert!(configs.iter().all(|config| config.contains("name: in_memory")), "{configs:?}");
}

#[test]
fn a_sweep_is_done_again_when_a_file_that_its_model_declares_has_changed() {
    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Params {
        weights: PathBuf,
    }
    let (mut registry, folder) = (Registry::default(), tempfile::tempdir().unwrap());
    let (fits, file) = (Arc::new(AtomicUsize::new(0)), folder.path().join("weights"));
    let counted = fits.clone();
    let fit = move |_: Params, context: &Context| {
        counted.fetch_add(1, Ordering::Relaxed);
        Optimal::exact(context.dataset)
    };
    registry.add("reader", "reads a file", fit).reading(|params| vec![params.weights]);
    let model = format!("model={}", json!({"name": "reader", "params": {"weights": file}}));
    let config =
        config_in(&folder, &[&model, "dataset.subset_size=20", "grid={experiment.seed: [1, 2]}"]);
    for (content, so_far) in [("old", 2), ("old", 2), ("new", 4)] {
        fs::write(&file, content).unwrap();
        Workbench::new(&registry).resuming(true).run(&config).unwrap();
        assert_eq!(fits.load(Ordering::Relaxed), so_far);
    }
}
