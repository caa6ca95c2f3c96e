//! `tweedie score`, on samples that a run made.

use std::fs;

use ndarray::{Axis, Slice};

use crate::support::{Sandbox, floats, json, normals};

const DATA: &str = "dataset.subset_size=60 dataset.resolution=8 metrics.distribution=true";

#[test]
fn it_gives_a_runs_own_figures() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("noise.npy", &normals(1, 8, 64).into_shape_with_order((8, 1, 8, 8)).unwrap());
    let paired = "metrics.baseline=optimal sampling.initial_noise=noise.npy";
    let run = sandbox.tweedie(&format!("run {DATA} model.name=wiener {paired}"));
    fs::rename(&run, sandbox.path("run")).unwrap();
    let expected = json(sandbox.path("run/metrics.json"));

    let folder = sandbox.tweedie("score run/config.yaml --input run/samples.npy");
    let found = json(folder.join("metrics.json"));
    assert!(found["cosine_pixels_vs_optimal_final"].is_number() && found["kid_pixels"].is_number());
    found
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, figure)| assert_eq!(*figure, expected[key], "{key}"));
    let report = fs::read_to_string(folder.join("report.html")).unwrap();
    assert!(report.contains("score config.yaml --input samples.npy"));

    let given = sandbox.metrics(&format!(
        "score {DATA} --input run/samples.npy --against run/baseline_samples.npy"
    ));
    assert_eq!(given["r2_score_vs_baseline_final"], expected["r2_score_vs_optimal_final"]);
    let unpaired =
        sandbox.metrics(&format!("score {DATA} metrics.baseline=optimal --input run/samples.npy"));
    assert!(unpaired["r2_score_vs_optimal_final"].is_null());
}

#[test]
fn it_reads_pictures_and_refuses_what_does_not_match_the_data() {
    let sandbox = Sandbox::new();
    fs::rename(sandbox.tweedie(&format!("run {DATA}")), sandbox.path("run")).unwrap();
    assert_eq!(
        sandbox.metrics(&format!("score {DATA} --input run/artifacts/images"))["memorized_fraction"],
        1.0
    );

    let samples = floats(sandbox.path("run/samples.npy"));
    sandbox.write_npy("unit.npy", &((&samples + 1.0) / 2.0));
    sandbox.write_npy("few.npy", &samples.slice_axis(Axis(0), Slice::from(..5)));
    sandbox.refuses(&format!("score {DATA} --input unit.npy"), &["unit.npy", "-1 to 1"]);
    sandbox.refuses(
        &format!("score {DATA} --input few.npy --against run/samples.npy"),
        &["8 rows", "5 samples"],
    );
    sandbox.refuses("score --input few.npy", &["few.npy", "[N, 1, 28, 28]"]);
    sandbox.refuses("score --input none.npy", &["none.npy"]);
}
