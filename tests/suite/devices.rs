//! Choosing a device. `cargo xtask test-backends` also runs the GPU code here, without a GPU.

use crate::support::{Sandbox, json};

#[test]
fn a_run_says_which_device_it_used() {
    let sandbox = Sandbox::new();
    let run = sandbox.tweedie("run experiment.device=CPU");
    assert_eq!(json(run.join("metrics.json"))["device"], "cpu");
    let summary = std::fs::read_to_string(run.join("summary.txt")).unwrap();
    assert!(summary.lines().any(|line| line.split_whitespace().eq(["device", "cpu"])), "{summary}");
}

#[test]
fn a_device_that_is_absent_is_refused_with_the_fix() {
    let sandbox = Sandbox::new();
    sandbox.refuses("run experiment.device=cuda:99", &["experiment.device=cpu"]);
    sandbox.refuses("run experiment.device=mps", &["mps", "cuda:N"]);
    let no_adapters = sandbox.with("VK_ICD_FILENAMES", "none.json");
    if cfg!(target_os = "linux") {
        no_adapters.refuses("run experiment.device=wgpu", &["wgpu", "experiment.device=cpu"]);
    }
}

#[test]
#[cfg(feature = "all-backends")]
fn data_that_does_not_fit_is_streamed_to_the_same_result() {
    use crate::support::largest_gap;

    let small = "dataset.subset_size=300 dataset.resolution=8 sampling.num_inference_steps=2";
    for model in [
        "optimal",
        "optimal model.params.num_neighbors=40",
        "pca_locality dataset.batch_size=70",
        "pspc_square model.params.patch_size=4",
    ] {
        let line = format!("run {small} model.name={model} experiment.device=");
        let expected = Sandbox::new().samples(&format!("{line}cpu"));
        let found =
            Sandbox::new().with("TWEEDIE_GPU_MEMORY", "0.03").samples(&format!("{line}wgpu"));
        assert!(largest_gap(&found, &expected) < 2e-3, "{model}");
    }
    let unreadable = Sandbox::new().with("TWEEDIE_GPU_MEMORY", "lots");
    unreadable.refuses("run experiment.device=wgpu", &["TWEEDIE_GPU_MEMORY", "lots"]);
}

#[test]
#[cfg(feature = "all-backends")]
fn the_recorded_device_is_the_one_that_did_the_work() {
    let small = "dataset.subset_size=50 dataset.resolution=8 sampling.num_inference_steps=2";
    for (model, used) in [
        ("optimal", "wgpu"),
        ("ls model.params.patch_size=3", "wgpu"),
        ("wiener", "wgpu"),
        ("local_wiener model.params.rank=8", "wgpu"),
        ("mlp train.steps=1", "cpu"),
    ] {
        let line = format!("run {small} experiment.device=wgpu model.name={model}");
        assert_eq!(Sandbox::new().metrics(&line)["device"], used, "{model}");
    }
}

#[test]
fn the_check_needs_no_python_and_names_where_each_model_ran() {
    let device = if cfg!(feature = "all-backends") { "wgpu" } else { "cpu" };
    let line =
        format!("check dataset.subset_size=40 dataset.resolution=8 experiment.device={device}");
    let table = Sandbox::new().with("PATH", "").printed(&line);
    let rows = Vec::from_iter(table.lines().filter(|line| line.contains('`')));
    assert_eq!(rows.len(), if device == "cpu" { 22 } else { 30 }, "{table}");
    assert!(
        rows.iter().all(|row| row.contains(&format!("| {device} |")) && row.ends_with("| ok |")),
        "{table}"
    );
}

#[test]
fn the_list_of_devices_says_what_each_lacks() {
    let list = Sandbox::new().with("CUDA_VISIBLE_DEVICES", "").printed("list devices");
    let cuda = list.lines().find(|line| line.contains("cuda:0")).unwrap();
    assert!(cuda.contains("driver") || cuda.contains("`cuda` feature"), "{list}");
}
