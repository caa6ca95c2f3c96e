//! Loading, training and scoring networks. `cargo xtask test-backends` runs these on all three.

use std::fs;
use std::path::PathBuf;

use ndarray::{ArrayD, Axis};
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;
use tweedie::schedule::Schedule;

use crate::support::{Sandbox, fixture, floats, json, largest_gap};

const BACKENDS: &[&str] =
    if cfg!(feature = "all-backends") { &["cpu", "ndarray", "tch"] } else { &["cpu"] };
const TINY_UNET: &str = "model.name=unet model.params.widths=[8,8] model.params.groups=2 dataset.resolution=8 \
                         dataset.subset_size=10 train.batch_size=4";

pub fn with_networks() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.bring("networks");
    sandbox
}

/// The words that choose a fixture network, found at `path`.
pub fn unet(name: &str, path: &str) -> String {
    format!("model.name=unet model.params.path={path} dataset.path=networks/{name}_data.npy")
}

pub fn denoise(sandbox: &Sandbox, words: &str, name: &str, timestep: usize) -> ArrayD<f32> {
    floats(sandbox.tweedie(&format!(
        "denoise {words} --input networks/{name}_x.npy --timestep {timestep} --output x0.npy"
    )))
}

#[test]
fn every_format_predicts_the_noise_that_pytorch_does() {
    for backend in BACKENDS {
        let sandbox = with_networks().with("TWEEDIE_BACKEND", backend);
        for (name, path, kind, schedule) in [
            ("pipeline", "networks/pipeline", "cosine", Schedule::cosine(1000).unwrap()),
            ("pipeline", "networks/pipeline/unet", "cosine", Schedule::cosine(1000).unwrap()),
            ("bare", "networks/bare", "linear", Schedule::default()),
            ("studio", "networks/studio.pt", "linear", Schedule::default()),
        ] {
            let [x, noises] =
                ["x", "noise"].map(|kind| floats(fixture(&format!("networks/{name}_{kind}.npy"))));
            for (timestep, expected) in [0, 137, 999].into_iter().zip(noises.outer_iter()) {
                let x0 = denoise(
                    &sandbox,
                    &format!("{} schedule.kind={kind}", unet(name, path)),
                    name,
                    timestep,
                );
                let level = schedule.level(timestep).unwrap();
                let error = largest_gap(
                    &((&x - x0 * level.signal() as f32) / level.noise() as f32),
                    &expected,
                );
                assert!(error < 2e-3, "{path} on {backend} is off by {error} at {timestep}");
            }
        }
    }
}

#[test]
fn a_network_goes_by_the_noise_level_and_not_the_runs_timestep() {
    let sandbox = with_networks();
    let words = unet("studio", "networks/studio.pt");
    let alpha_bar = Schedule::default().level(137).unwrap().alpha_bar();
    let one_level = format!("{words} schedule.timesteps=1 schedule.beta_start={}", 1.0 - alpha_bar);
    assert!(
        largest_gap(
            &denoise(&sandbox, &one_level, "studio", 0),
            &denoise(&sandbox, &words, "studio", 137)
        ) < 1e-5
    );
    sandbox.refuses(&format!("run {words} schedule.kind=edm"), &["outside", "trained on"]);
    let note = sandbox.output(&format!("run {}", unet("bare", "networks/bare"))).stderr;
    assert!(String::from_utf8(note).unwrap().contains("assuming the run's schedule"));
}

#[test]
fn broken_and_foreign_checkpoints_are_refused_by_name() {
    let sandbox = with_networks();
    let run = format!("run {}", unet("pipeline", "networks/pipeline"));
    let weights = "networks/pipeline/unet/diffusion_pytorch_model.safetensors";
    let whole = fs::read(fixture(weights)).unwrap();
    let rewrite = |change: fn(&mut Vec<(String, TensorView)>)| {
        let mut tensors = SafeTensors::deserialize(&whole).unwrap().tensors();
        tensors.sort_by(|left, right| left.0.cmp(&right.0));
        change(&mut tensors);
        sandbox.write(weights, safetensors::serialize(tensors, None).unwrap());
    };
    rewrite(|tensors| drop(tensors.remove(0)));
    sandbox.refuses(&run, &["conv_in.bias", "missing"]);
    rewrite(|tensors| tensors.push(("class_embedding.weight".into(), tensors[0].1.clone())));
    sandbox.refuses(&run, &["class_embedding.weight", "unused"]);
    sandbox.write(weights, &whole[..whole.len() - 9]);
    sandbox.refuses(&run, &["diffusion_pytorch_model.safetensors", "cut short"]);

    let config = "networks/pipeline/unet/config.json";
    sandbox.write(
        config,
        fs::read_to_string(fixture(config)).unwrap().replace("AttnUpBlock2D", "SkipUpBlock2D"),
    );
    sandbox.refuses(&run, &["SkipUpBlock2D", "not supported"]);
    sandbox.refuses("run model.name=unet model.params.path=networks/bare", &["8x8", "28x28"]);
    sandbox.refuses("run model.name=unet model.params.path=networks/studio.pt", &["3 channels"]);
    sandbox.write("half.pt", &fs::read(fixture("networks/studio.pt")).unwrap()[..100_000]);
    sandbox.refuses(&format!("run {}", unet("studio", "half.pt")), &["half.pt", "cut short"]);
    sandbox.refuses("run model.name=unet", &["model.params.path", "`train`"]);
    sandbox.refuses("run metrics.baseline_path=models/absent.pt", &["absent.pt"]);
}

#[test]
fn a_pickle_that_calls_a_function_is_not_run() {
    let sandbox = with_networks();
    sandbox.write("call.pt", b"\x80\x02cos\nmkdir\nX\x04\x00\x00\x00made\x85R.");
    sandbox.refuses(&format!("run {}", unet("studio", "call.pt")), &["call.pt"]);
    assert!(!sandbox.path("made").exists());
}

#[test]
fn a_baseline_is_scored_at_every_step() {
    let sandbox = with_networks();
    let baseline = "metrics.baseline_path=networks/bare sampling.num_inference_steps=4";
    let itself = json(
        sandbox
            .tweedie(&format!("run {} {baseline}", unet("bare", "networks/bare")))
            .join("metrics.json"),
    );
    assert_eq!([&itself["r2_score_vs_unet_final"], &itself["mse_score_vs_unet_final"]], [1.0, 0.0]);

    let run = sandbox.tweedie(&format!("run dataset.resolution=8 {baseline}"));
    let [ours, theirs] = ["samples.npy", "baseline_samples.npy"].map(|name| floats(run.join(name)));
    assert_eq!(theirs, sandbox.samples("run dataset.resolution=8 model.name=unet model.params.path=networks/bare sampling.num_inference_steps=4"));
    let metrics = json(run.join("metrics.json"));
    let mse = f64::from((ours - theirs).pow2().mean().unwrap());
    assert!((metrics["mse_score_vs_unet_final"].as_f64().unwrap() / mse - 1.0).abs() < 1e-4);
    let [first, last] = ["step_250", "step_1000"].map(|step| &metrics["comparison_details"][step]);
    assert_eq!(first["r2_score_vs_unet"], first["r2_score_vs_unet_single"]);
    assert!(last["mse_score_vs_unet_single"].as_f64().unwrap() < mse);
    assert!(
        ["x0", "xt"]
            .iter()
            .all(|kind| run.join(format!("comparison/step_0750_comparison_{kind}.png")).exists())
    );
}

#[test]
fn training_lowers_the_loss_and_its_checkpoint_samples_the_same() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new().with("TWEEDIE_BACKEND", backend);
        let words = format!("{TINY_UNET} train.steps=60 train.learning_rate=5e-3");
        let run = sandbox.tweedie(&format!("train {words}"));
        let losses = floats(run.join("losses.npy"));
        let (early, late) = losses.view().split_at(Axis(0), 30);
        assert!(late.mean().unwrap() < 0.8 * early.mean().unwrap(), "{backend}: {losses}");

        let mut bytes = fs::read(run.join("model.safetensors")).unwrap();
        sandbox.write("kept.safetensors", &bytes);
        let from_path =
            "run dataset.resolution=8 model.name=unet model.params.path=kept.safetensors";
        assert_eq!(sandbox.samples(from_path), sandbox.samples(&format!("run {words}")));
        let last = bytes.len() - 4;
        bytes[last] ^= 1;
        sandbox.write("kept.safetensors", bytes);
        sandbox.refuses(from_path, &["kept.safetensors", "damaged"]);
    }
}

#[test]
fn a_killed_run_resumes_to_the_same_weights() {
    let line = format!("train {TINY_UNET} train.steps=150 train.checkpoint_every=10");
    let weights = |run: PathBuf| fs::read(run.join("model.safetensors")).unwrap();
    let sandbox = Sandbox::new();
    let has_checkpoint = || {
        let folders = sandbox.path("data/models").read_dir().into_iter().flatten().flatten();
        folders.into_iter().any(|folder| folder.path().join("unfinished.safetensors").exists())
    };
    let mut child = sandbox.command(&line).spawn().unwrap();
    while !has_checkpoint() {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it could be killed");
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();

    assert!(
        String::from_utf8(sandbox.output(&line).stderr).unwrap().contains("resuming from step")
    );
    assert!(weights(sandbox.tweedie(&line)) == weights(Sandbox::new().tweedie(&line)));
}

#[test]
fn training_that_cannot_work_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.refuses("train", &["optimal", "nothing to learn"]);
    sandbox.refuses("train model.name=unet dataset.name=two_gaussians", &["mlp"]);
    sandbox.refuses("train model.name=unet model.params.widths=[30]", &["30", "8 groups"]);
    sandbox.refuses(
        "train model.name=unet model.params.widths=[8,8,8,8]",
        &["multiple of 8", "28x28"],
    );
    sandbox.refuses("train model.name=mlp train.ema_decay=1", &["train.ema_decay"]);
    sandbox.refuses("train model.name=mlp train.learning_rate=1e30", &["train.learning_rate"]);
    sandbox.refuses(
        "train model.name=unet train.batch_size=300000",
        &["train.batch_size", "GB of memory"],
    );
    let vast = "model.params.width=32000 model.params.layers=1 train.batch_size=100000000";
    sandbox.refuses(
        &format!("train model.name=mlp dataset.name=two_gaussians {vast}"),
        &["train.batch_size", "GB"],
    );
}
