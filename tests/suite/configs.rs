use serde_json::json;
use tweedie::Config;
use tweedie::schedule::Sampler;

use crate::support::Sandbox;

fn load(name: &str, overrides: &[&str]) -> Config {
    Config::load(Some(name), overrides).unwrap()
}

#[test]
fn the_defaults_file_states_the_real_defaults() {
    assert_eq!(load("defaults", &[]), Config::default());
}

#[test]
fn every_shipped_config_is_valid() {
    let registry = tweedie::registry();
    for name in tweedie::config::shipped() {
        tweedie::Workbench::new(&registry).dry_run(&load(&name, &[]), None).unwrap();
    }
    let celeba = load("scfdm/celeba_hq.yaml", &[]);
    let params =
        json!({"temperature": 1.0, "num_neighbors": 200, "num_noise": 10, "smoothing_std": 0.1});
    assert_eq!((celeba.model.params, celeba.dataset.resolution.unwrap().get()), (params, 64));
}

#[test]
fn overrides_are_read_as_yaml() {
    let overrides = [
        "schedule.beta_start=2e-4",
        "+sampling.sampler=DDPM",
        "++experiment.run_name=7",
        "dataset.classes=[1, cat]",
    ];
    let config = load("defaults", &overrides);
    assert_eq!((config.schedule.beta_start, config.sampling.sampler), (2e-4, Sampler::Ddpm));
    assert_eq!(config.experiment.run_name.unwrap(), "7");
    assert_eq!(json!(config.dataset.classes), json!([1, "cat"]));
    assert_eq!(load("scfdm/celeba_hq", &["dataset.resolution=null"]).dataset.resolution, None);
}

#[test]
fn a_model_does_not_inherit_the_params_of_another() {
    let config = load("scfdm/cifar10", &["model.params.temperature=2", "model.name=optimal"]);
    assert_eq!(config.model.params, json!({"temperature": 2}));
}

#[test]
fn later_layers_win_and_a_slash_means_the_configs_folder() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "configs/defaults.yaml",
        "experiment: {seed: 1, name: mine}\nsampling: {num_inference_steps: 3}",
    );
    sandbox.write("configs/a/sibling.yaml", "experiment: {seed: 2}");
    let utf16 = "\u{feff}defaults: [/defaults.yaml, sibling.yaml]\r\nsampling:\r\n".encode_utf16();
    let path =
        sandbox.write("configs/a/b.yaml", utf16.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let config = load(path.to_str().unwrap(), &[]);
    assert_eq!((config.experiment.seed, config.experiment.name.as_str()), (2, "mine"));
    assert_eq!(config.sampling.num_inference_steps, 3);
}

#[test]
fn keys_from_the_studio_are_named_in_one_line() {
    let sandbox = Sandbox::new();
    let yaml = "dataset: {num_workers: 4}\nmodel: {params: {index_path: x}}\n\
                metrics: {wandb: {enabled: true}, output: {code_snapshot: true}}";
    sandbox.write("configs/old/one.yaml", yaml);
    let output = sandbox.output("run --config old/one.yaml");
    let note = "note: not used here: dataset.num_workers, metrics.wandb, model.params.index_path\n";
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), note.as_bytes()));
}

#[test]
fn a_section_that_is_all_comments_sets_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("configs/base.yaml", "defaults: [/scfdm/mnist.yaml]\ntrain: {steps: 5}");
    let yaml = "defaults: [base.yaml]\ntrain: null\nmodel:\n  params:\n    # num_noise: 3";
    let config = load(sandbox.write("configs/a/b.yaml", yaml).to_str().unwrap(), &[]);
    assert_eq!((&config.model.params["num_noise"], config.train), (&json!(10), None));
}
