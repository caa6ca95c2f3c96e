//! A run records what it really used, and a setting that would do nothing is refused.

use std::fs;
use std::path::Path;

use serde_json::json;
use tweedie::Config;

use crate::support::Sandbox;

fn config_of(run: &Path) -> Config {
    Config::load(run.join("config.yaml").to_str(), &[""; 0]).unwrap()
}

#[test]
fn no_row_or_config_claims_more_examples_than_there_are() {
    let sandbox = Sandbox::new();
    let single = sandbox.tweedie("run dataset.subset_size=5000");
    assert_eq!(config_of(&single).dataset.subset_size.unwrap().get(), 2000);
    let top = sandbox.tweedie("run grid.dataset.subset_size=[100,5000,9000]");
    assert_eq!(config_of(&top).grid["dataset.subset_size"], [100, 2000]);
    let results = fs::read_to_string(top.join("results.csv")).unwrap();
    let names = Vec::from_iter(results.lines().skip(1).map(|row| row.split(',').next().unwrap()));
    assert_eq!(names, ["subset_size=100", "subset_size=2000"]);
}

#[test]
fn automatic_components_are_written_out_for_the_model_and_the_baseline() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("bare.npy", &crate::support::normals(0, 50, 2));
    for (data, expected) in
        [("dataset.name=two_gaussians", json!("classes")), ("dataset.path=bare.npy", json!(10))]
    {
        let line =
            format!("run {data} model.name=gaussian_mixture metrics.baseline=gaussian_mixture");
        let config = config_of(&sandbox.tweedie(&line));
        assert_eq!(config.model.params["components"], expected);
        assert_eq!(config.metrics.baseline.unwrap().params()["components"], expected);
    }
}

#[test]
fn a_dry_run_finds_mistakes_at_any_depth() {
    let sandbox = Sandbox::new();
    for (words, expected) in [
        ("scfdm model.params.inner=weiner", "model.params.inner.name"),
        (
            r#"blend model.params.terms=[{"name":"ls","params":{"patch_size":4}}]"#,
            "terms[0].params.patch_size",
        ),
        (
            "ls model.params.fit_to.name=scfdm model.params.fit_to.params.inner=x",
            "fit_to.params.inner.name",
        ),
        (
            "wiener metrics.baseline=blend metrics.baseline.params.terms=[x]",
            "metrics.baseline.params.terms[0]",
        ),
        ("blend model.params.weights=[1,2,3]", "2 terms"),
        (
            "blend model.params.weights=[1,0] model.params.fit_examples=9",
            "model.params.fit_examples",
        ),
        ("unet model.params.path=a.pt model.params.widths=[128]", "model.params.widths"),
        ("mlp model.params.path=a.pt model.params.layers=5", "model.params.layers"),
    ] {
        sandbox.refuses(&format!("run --dry-run model.name={words}"), &[expected]);
    }
    assert!(!sandbox.path("data").exists());
}
