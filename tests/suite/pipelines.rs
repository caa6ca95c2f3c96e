//! What diffusers and training scripts save, and the schedule that a run takes from it.

use std::fs;

use safetensors::SafeTensors;
use serde_json::{Map, json};
use tweedie::Config;
use tweedie::schedule::ScheduleKind;

use crate::networks::{denoise, unet, with_networks};
use crate::support::{Sandbox, fixture, floats, json};

const WEIGHTS: &str = "networks/pipeline/unet/diffusion_pytorch_model";
const SCHEDULER: &str = "networks/pipeline/scheduler/scheduler_config.json";

fn run(words: &str) -> String {
    format!("run {} {words}", unet("pipeline", "networks/pipeline"))
}

/// Saves share `index` of `count` of the pipeline's tensors under each of `prefixes`, and returns their names.
fn save(
    sandbox: &Sandbox,
    file: &str,
    prefixes: &[&str],
    (index, count): (usize, usize),
) -> Vec<String> {
    let whole = fs::read(fixture(&format!("{WEIGHTS}.safetensors"))).unwrap();
    let mut tensors = SafeTensors::deserialize(&whole).unwrap().tensors();
    tensors.sort_by(|left, right| left.0.cmp(&right.0));
    let own = || tensors.iter().skip(index).step_by(count);
    let named = prefixes
        .iter()
        .flat_map(|prefix| own().map(move |(name, one)| (format!("{prefix}{name}"), one)));
    sandbox.write(&format!("{WEIGHTS}{file}"), safetensors::serialize(named, None).unwrap());
    own().map(|(name, _)| name.clone()).collect()
}

#[test]
fn a_run_that_sets_no_schedule_takes_that_of_its_network_or_its_baseline() {
    let sandbox = with_networks();
    let kind = |line: &str| {
        let config = sandbox.tweedie(line).join("config.yaml");
        Config::load(config.to_str(), &[""; 0]).unwrap().schedule.kind
    };
    assert_eq!(sandbox.samples(&run("")), sandbox.samples(&run("schedule.kind=cosine")));
    let closed_form = "run dataset.path=networks/pipeline_data.npy";
    assert_eq!(kind(closed_form), ScheduleKind::Linear);
    assert_eq!(
        kind(&format!("{closed_form} metrics.baseline_path=networks/pipeline")),
        ScheduleKind::Cosine
    );
    assert_eq!(kind(&run("schedule.timesteps=1000")), ScheduleKind::Linear);

    // A schedule of no family is written out, and may have more timesteps than the default.
    sandbox.write(SCHEDULER, r#"{"beta_schedule": "sigmoid", "num_train_timesteps": 2000}"#);
    let first = sandbox.tweedie(&run("sampling.spacing=trailing"));
    assert!(json(first.join("findings.json"))["preview"]["steps"][0][0] == 1999);
    let again = format!("run {}", first.join("config.yaml").display());
    assert_eq!(kind(&again), ScheduleKind::Given);
    assert_eq!(sandbox.samples(&again), floats(first.join("samples.npy")));
}

#[test]
fn a_level_outside_a_networks_range_is_refused_before_any_sampling() {
    let sandbox = with_networks();
    let words = "dataset.path=networks/studio_data.npy metrics.baseline_path=networks/studio.pt";
    // Only the last step is out of range, and the model would fail at the first.
    let model = "model.name=scfdm model.params.num_noise=999999999 schedule.beta_start=1e-6";
    sandbox.refuses(&format!("run {words} {model}"), &["outside", "schedule.kind=auto"]);
}

#[test]
fn what_a_scheduler_says_about_training_is_followed_or_refused() {
    let sandbox = with_networks();
    let with =
        |keys: &str| sandbox.write(SCHEDULER, format!(r#"{{"beta_schedule": "linear", {keys}}}"#));
    let samples = |keys| {
        with(keys);
        sandbox.samples(&run(""))
    };
    let plain = samples(r#""prediction_type": "epsilon""#);
    assert_eq!(samples(r#""lambda_min_clipped": -Infinity, "solver_order": 2"#), plain);
    assert_ne!(samples(r#""predict_epsilon": false"#), plain);
    assert_eq!(samples(r#""predict_epsilon": false"#), samples(r#""prediction_type": "sample""#));
    for (keys, word) in [
        (r#""prediction_type": "flow_prediction""#, "flow_prediction"),
        (r#""use_flow_sigmas": true"#, "use_flow_sigmas"),
        (r#""snr_shift_scale": 3.0"#, "snr_shift_scale"),
    ] {
        with(keys);
        sandbox.refuses(&run(""), &["scheduler_config.json", word]);
    }
    sandbox.write(SCHEDULER, r#"{"_class_name": "ScoreSdeVeScheduler", "sigma_max": 380}"#);
    sandbox.refuses(&run(""), &["ScoreSdeVeScheduler", "no betas"]);
    fs::remove_file(sandbox.path(SCHEDULER)).unwrap();
    sandbox.refuses(&run(""), &["model_index.json", "scheduler_config.json is missing"]);
}

#[test]
fn variants_shards_and_wrappers_load_to_the_same_network() {
    let predict =
        |sandbox: &Sandbox, path: &str| denoise(sandbox, &unet("pipeline", path), "pipeline", 500);
    let expected = predict(&with_networks(), "networks/pipeline");
    let without_weights = || {
        let sandbox = with_networks();
        fs::remove_file(sandbox.path(&format!("{WEIGHTS}.safetensors"))).unwrap();
        sandbox
    };
    for (file, prefix) in [
        (".bf16", ""),
        (".ema", ""),
        ("", "_orig_mod."),
        ("", "module._orig_mod."),
        ("", "model.unet."),
    ] {
        let sandbox = without_weights();
        save(&sandbox, &format!("{file}.safetensors"), &[prefix], (0, 1));
        assert_eq!(predict(&sandbox, "networks/pipeline"), expected, "{file} {prefix}");
    }

    let (sandbox, mut homes) = (without_weights(), Map::new());
    for index in 0..2 {
        let file = format!("-0000{}-of-00002.safetensors", index + 1);
        let home = json!(format!("diffusion_pytorch_model{file}"));
        homes.extend(
            save(&sandbox, &file, &[""], (index, 2)).into_iter().map(|name| (name, home.clone())),
        );
    }
    sandbox.write(
        &format!("{WEIGHTS}.safetensors.index.json"),
        json!({"weight_map": homes}).to_string(),
    );
    assert_eq!(predict(&sandbox, "networks/pipeline"), expected);

    let sandbox = without_weights();
    save(&sandbox, ".ema.safetensors", &[""], (0, 1));
    save(&sandbox, ".both.safetensors", &["ema.", "online."], (0, 1));
    sandbox.refuses(&run(""), &["variants", ".ema.safetensors"]);
    assert_eq!(predict(&sandbox, &format!("{WEIGHTS}.ema.safetensors")), expected);
    sandbox.refuses(
        &format!("run {}", unet("pipeline", &format!("{WEIGHTS}.both.safetensors"))),
        &["several networks"],
    );
}

#[test]
fn a_refusal_names_the_true_cause() {
    let sandbox = with_networks();
    sandbox.write("script.pt", b"PK\x03\x04 model/constants.pkl");
    sandbox.write("pointer.pt", "version https://git-lfs.github.com/spec/v1\n");
    for (path, cause) in [("script.pt", "TorchScript"), ("pointer.pt", "Git LFS")] {
        sandbox.refuses(&format!("run {}", unet("studio", path)), &[path, cause]);
    }
    let mut index = json(sandbox.path("networks/pipeline/model_index.json"));
    index["vqvae"] = json!(["diffusers", "VQModel"]);
    sandbox.write("networks/pipeline/model_index.json", index.to_string());
    for path in ["networks/pipeline", "networks/pipeline/unet"] {
        sandbox.refuses(&format!("run {}", unet("pipeline", path)), &["latents", "vqvae"]);
    }
}

#[test]
fn a_sweep_is_repeated_when_a_scheduler_outside_its_path_changes() {
    let sandbox = with_networks();
    let line =
        format!("run {} grid.experiment.seed=[1]", unet("pipeline", "networks/pipeline/unet"));
    let [one, other] = ["epsilon", "sample"].map(|kind| {
        sandbox.write(
            SCHEDULER,
            json!({"beta_schedule": "linear", "prediction_type": kind}).to_string(),
        );
        sandbox.samples(&line)
    });
    assert_ne!(one, other);
}

#[test]
fn a_training_scripts_checkpoint_finds_the_scheduler_above_it() {
    let sandbox = with_networks();
    let expected = sandbox.samples(&run(""));
    fs::create_dir(sandbox.path("networks/pipeline/checkpoint-5")).unwrap();
    let moved = "networks/pipeline/checkpoint-5/unet_ema";
    fs::rename(sandbox.path("networks/pipeline/unet"), sandbox.path(moved)).unwrap();
    let run = sandbox.tweedie(&format!("run {}", unet("pipeline", moved)));
    assert_eq!(floats(run.join("samples.npy")), expected);
    let recorded = Config::load(run.join("config.yaml").to_str(), &[""; 0]).unwrap();
    assert_eq!(recorded.model.params, json!({"path": moved}));
}
