//! Mistakes get one clear line, a failing status, and no run folder.

use ndarray::{Array, array};

use crate::support::Sandbox;

#[test]
fn wrong_settings_are_named() {
    let sandbox = Sandbox::new();
    for (words, expected) in [
        ("sampling.num_sample=3", &["sampling.num_sample", "`num_samples`"][..]),
        ("samplng.num_samples=3", &["samplng", "`sampling`"]),
        ("sampling=3", &["sampling", "table"]),
        ("model.params.temprature=2", &["model.params.temprature", "`temperature`"]),
        ("model.params.num_noise=2", &["model.params.num_noise", "unknown key"]),
        ("model.name=optiml", &["optiml", "`optimal`"]),
        ("model.name=scfdm model.params.num_noise=2.5", &["num_noise", "positive integer"]),
        ("model.name=scfdm model.params.num_noise=0", &["num_noise", "positive integer"]),
        ("model.name=scfdm model.params.num_noise=-1", &["num_noise", "positive integer"]),
        ("model.name=scfdm model.params.num_noise=999999999", &["num_noise", "4 GB"]),
        ("model.name=scfdm model.params.smoothing_std=-0.1", &["smoothing_std", "at least 0"]),
        ("model.name=scfdm model.params.temperature=0", &["temperature", "above 0"]),
        ("model.params.temperature=.nan", &["temperature", ".nan"]),
        ("model.params.temperature=1e999", &["temperature", "finite"]),
        ("model.params.index=hnsw", &["num_neighbors"]),
        ("sampling.num_inference_steps=0", &["num_inference_steps"]),
        ("sampling.num_inference_steps=1001", &["num_inference_steps", "1000"]),
        ("sampling.num_samples=99999999999", &["num_samples", "at most"]),
        ("sampling.sampler=euler", &["sampling.sampler", "heun"]),
        ("schedule.beta_end=2", &["beta_end"]),
        ("experiment.name=${model.name}", &["experiment.name", "interpolation"]),
        ("two_gaussians variants[1].name=x", &["variants[1].name", "whole list"]),
        ("grid.sampling.num_sample=[1,2]", &["num_sample=1", "`num_samples`"]),
        ("grid.experiment.seed=[]", &["grid.experiment.seed", "one or more"]),
        ("grid.experiment.seed=[1,1]", &["grid.experiment.seed", "only once"]),
        ("metrics.baseline=weiner", &["metrics.baseline.name", "`wiener`"]),
        (
            "metrics.baseline=ls metrics.baseline.params.patch_size=4",
            &["metrics.baseline.params.patch_size"],
        ),
        ("metrics.sensitivity.pixel=[0,28]", &["metrics.sensitivity.pixel", "28x28"]),
        ("optimal/two_gaussians metrics.sensitivity=true", &["metrics.sensitivity", "images"]),
        ("metrics.denoising_error.timesteps=1000", &["denoising_error.timesteps", "999"]),
        ("metrics.distribution=true sampling.num_samples=3", &["distribution", "more samples"]),
        ("metrics.distribution.reference=holdout", &["distribution", "holdout_path"]),
        ("optimal/cifar", &["optimal/cifar10"]),
        ("quickstart stray", &["stray", "key=value"]),
    ] {
        sandbox.refuses(&format!("run {words}"), expected);
    }
}

#[test]
fn missing_data_says_where_it_belongs() {
    let sandbox = Sandbox::new();
    sandbox.refuses("run optimal/mnist dataset.download=false", &["MNIST", "dataset.download"]);
    sandbox.refuses("run scfdm/celeba_hq", &["celeba_hq_256", "non-commercial"]);
    sandbox.refuses("run dataset.path=nowhere", &["nowhere"]);
    sandbox.refuses("run dataset.name=mnest", &["mnest", "mnist"]);
    sandbox.refuses("run dataset.classes=[12]", &["dataset.classes", "12"]);
    sandbox.refuses("run dataset.subset_offset=2000", &["dataset.subset_offset"]);
}

#[test]
fn wrong_input_arrays_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &Array::<f32, _>::zeros((2, 1, 27, 28)));
    sandbox.write_npy("nan.npy", &array![[0.0, 0.0], [0.0, f32::NAN]]);
    let denoise = "denoise --output x0.npy --timestep";
    sandbox.refuses(&format!("{denoise} 5 --input x.npy"), &["x.npy", "[N, 1, 28, 28]"]);
    sandbox.refuses(&format!("{denoise} 1000 --input x.npy"), &["timestep", "999"]);
    sandbox.refuses(
        &format!("{denoise} 5 --input nan.npy optimal/two_gaussians"),
        &["nan.npy", "row 1"],
    );
    sandbox.refuses("export --output o.png", &["o.png", ".npy"]);
    sandbox.refuses("denoise --timestep 5 --input x.npy --output o.csv", &["o.csv", ".npy"]);
    sandbox.refuses("run sampling.initial_noise=x.npy", &["x.npy", "[2, 1, 27, 28]"]);
    sandbox.refuses("run dataset.path=nan.npy", &["nan.npy", "example 1"]);
    assert!(!sandbox.path("x0.npy").exists());
}

#[test]
fn broken_config_files_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", "defaults: [b.yaml]");
    sandbox.write("b.yaml", "defaults: [a.yaml]");
    sandbox.write("c.yaml", "model: [");
    sandbox.write("d.yaml", "defaults: [/absent.yaml]");
    let laughs = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    sandbox.write("laughs.yaml", "a0: &a0 x\n".to_owned() + &String::from_iter(laughs));
    sandbox.write("deep.yaml", "- ".repeat(200_000));
    sandbox.refuses("run laughs.yaml", &["laughs.yaml", "values"]);
    sandbox.refuses("run deep.yaml", &["deep.yaml", "nesting"]);
    sandbox.refuses(&format!("run {}a=1", "a.".repeat(50_000)), &["nesting"]);
    sandbox.refuses("run a.yaml", &["a.yaml", "defaults"]);
    sandbox.refuses("run c.yaml", &["c.yaml", "line"]);
    sandbox.refuses("run d.yaml", &["d.yaml", "absent.yaml"]);
}

#[test]
#[cfg(target_os = "linux")]
fn training_past_a_memory_limit_is_refused() {
    let line =
        r#"ulimit -d 1000000 && "$0" run model.name=unet train.steps=1 train.batch_size=512"#;
    let (sandbox, mut shell) = (Sandbox::new(), std::process::Command::new("sh"));
    shell
        .args(["-c", line, env!("CARGO_BIN_EXE_tweedie-under-test")])
        .current_dir(sandbox.path(""));
    // Each thread's stack counts towards the limit.
    let output = shell.env("RAYON_NUM_THREADS", "2").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains("train.batch_size"), "{message}");
}
