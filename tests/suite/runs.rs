use ndarray::{Axis, s};

use crate::support::{Sandbox, floats, json};

#[test]
fn the_quickstart_writes_a_whole_run_in_an_empty_folder() {
    let sandbox = Sandbox::new();
    let top = sandbox.tweedie("run");
    assert!(top.starts_with(sandbox.path("data/runs/quickstart")));
    for file in ["report.html", "results.csv", "figures/samples.png", "runs/pspc_square/grid.png"] {
        assert!(top.join(file).is_file(), "{file}");
    }
    let run = top.join("runs/optimal");
    for file in [
        "grid.png",
        "logs/run.log",
        "artifacts/images/sample_0015.png",
        "artifacts/intermediate_images/x_t/step_0900_sample_00000.png",
        "artifacts/intermediate_images/x0_pred/step_0000_sample_00015.png",
    ] {
        assert!(run.join(file).is_file(), "{file}");
    }
    let metrics = json(top.join("metrics.json"));
    for key in ["fit_time", "main_sampling_time_total", "main_sampling_time_per_step"] {
        assert!(metrics[key].is_f64(), "{key}");
    }
    assert_eq!(json(run.join("manifest.json"))["format_version"], 2);
    assert_eq!(floats(top.join("samples.npy")).shape(), [16, 1, 28, 28]);
}

#[test]
fn a_saved_config_repeats_its_run_without_replacing_it() {
    let sandbox = Sandbox::new();
    let line = "run scfdm/two_gaussians sampling.sampler=ddpm experiment.append_timestamp=false experiment.name=../up";
    let first = sandbox.tweedie(line);
    assert_eq!(first, sandbox.path("data/runs/_.._up/scfdm_two_gaussians"));
    let second = sandbox.tweedie("run data/runs/_.._up/scfdm_two_gaussians/config.yaml");
    assert_eq!(second, first.with_file_name("scfdm_two_gaussians_2"));
    let samples = floats(first.join("samples.npy"));
    assert_eq!(samples, floats(second.join("samples.npy")));
    assert!(samples.iter().any(|&x| x > 2.0), "points must not be clipped");
}

#[test]
fn a_sample_depends_on_its_seed_and_index_alone() {
    let sandbox = Sandbox::new();
    let line = "run model.name=scfdm model.params.num_noise=3 model.params.smoothing_std=0.5 \
                sampling.sampler=ddpm";
    let many = sandbox.samples(line);
    let few = sandbox.samples(&format!("{line} sampling.num_samples=3 sampling.batch_size=2"));
    assert_eq!(many.slice(s![..3, .., .., ..]).into_dyn(), few);
    assert_ne!(many, sandbox.samples(&format!("{line} experiment.seed=1")));
}

#[test]
fn a_trajectory_can_be_started_again_from_its_noise() {
    let sandbox = Sandbox::new();
    let run = sandbox.tweedie("run sampling.num_samples=3 metrics.output.save_trajectory=true");
    let [x, x0, samples] =
        ["x_t.npy", "x0_pred.npy", "samples.npy"].map(|name| floats(run.join(name)));
    assert_eq!((x.shape(), x0.index_axis(Axis(0), 9)), (&[10, 3, 1, 28, 28][..], samples.view()));
    assert_eq!(json(run.join("levels.json"))[0]["timestep"], 900);
    sandbox.write_npy("noise.npy", &x.index_axis(Axis(0), 0));
    assert_eq!(sandbox.samples("run experiment.seed=5 sampling.initial_noise=noise.npy"), samples);
}

#[test]
fn the_index_reports_its_recall_and_survives_damage() {
    let sandbox = Sandbox::new();
    let line = "run optimal/fashion_mnist_hnsw dataset.name=fashion_mnist_2k dataset.subset_size=600 \
                model.params.num_neighbors=20";
    let run = sandbox.tweedie(line);
    let recall = json(run.join("metrics.json"))["hnsw_recall_by_timestep"].take();
    assert_eq!(recall.as_object().unwrap().len(), 10);
    assert!(recall["0"].as_f64().unwrap() > 0.95, "{recall}");
    let samples = floats(run.join("samples.npy"));
    assert_eq!(sandbox.samples(line), samples);

    for entry in sandbox.path("data/cache").read_dir().unwrap() {
        let path = entry.unwrap().path();
        std::fs::write(&path, &std::fs::read(&path).unwrap()[..1000]).unwrap();
    }
    let notes = String::from_utf8(sandbox.output(line).stderr).unwrap();
    assert_eq!(notes.matches("is damaged").count(), 2, "{notes}");
    assert_eq!(sandbox.samples(line), samples);
}

#[test]
fn list_shows_models_params_datasets_configs_and_keys() {
    let sandbox = Sandbox::new();
    let shows = |line, words: &[&str]| {
        let text = String::from_utf8(sandbox.output(line).stdout).unwrap();
        words.iter().for_each(|word| assert!(text.contains(word), "{line} lacks {word}: {text}"));
    };
    shows("list", &["scfdm:", "celeba_hq", "optimal/fashion_mnist_hnsw"]);
    shows(
        "list scfdm",
        &[
            "smoothing_std (number >= 0, default 0.0)",
            "index (exact | hnsw, default exact)",
            "How many",
        ],
    );
    shows(
        "list keys",
        &["sampling.num_samples (integer > 0 | null, default null)", "metrics.sensitivity.step"],
    );
    shows("completions bash", &["--shard", "studies/memorisation", "model.params.smoothing_std"]);
    shows("completions zsh", &["#compdef tweedie-under-test"]);
    sandbox.refuses("list scfmd", &["`scfdm`"]);
}
