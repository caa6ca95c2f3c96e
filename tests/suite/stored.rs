//! What release 01cfc52 stored, in run folder format 1 and checkpoint format 1. Nothing remakes these fixtures.

use std::fs;

use crate::support::{Sandbox, fixture, floats, largest_gap};

fn with_fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.bring("format_1");
    for entry in sandbox.path("format_1").read_dir().unwrap().map(Result::unwrap) {
        fs::rename(entry.path(), sandbox.path("").join(entry.file_name())).unwrap();
    }
    sandbox
}

#[test]
fn each_config_repeats_its_run_and_so_does_the_config_of_the_repeat() {
    let sandbox = with_fixtures();
    for name in [
        "ddpm_on_far_points",
        "first_of_a_class",
        "fitted_tables",
        "flat_rows",
        "from_checkpoint",
        "sweep",
        "sweep_of_fits",
        "unclipped_floats",
    ] {
        let expected = floats(fixture(&format!("format_1/{name}/samples.npy")));
        let repeat = sandbox.tweedie(&format!("run {name}/config.yaml"));
        let again =
            sandbox.samples(&format!("run {} --fresh", repeat.join("config.yaml").display()));
        // Other vector instructions round differently, and the network's samples are large.
        let tolerance = 2e-3 * expected.std(0.0).max(1.0);
        assert!(largest_gap(&again, &expected) < tolerance, "{name}");
        assert_eq!(floats(repeat.join("samples.npy")), again, "{name}");
    }
}

#[test]
fn a_checkpoint_gives_a_new_run_its_schedule() {
    let sandbox = with_fixtures();
    let line =
        "run dataset.path=far.npy sampling.num_samples=2 model.name=mlp model.params.path=trained";
    assert_eq!(sandbox.samples(line), sandbox.samples("run from_checkpoint/config.yaml"));
}

#[test]
fn a_stored_table_keeps_its_noise_levels() {
    let sandbox = with_fixtures();
    let table = |words: &[&str]| {
        let path = sandbox.path("fitted_tables/config.yaml");
        tweedie::Config::load(path.to_str(), words).unwrap().model.params["weights"].take()
    };
    assert_eq!(table(&["schedule.kind=cosine"])[2]["from_sigma"], 0.52);
}

#[test]
fn a_folder_from_the_future_is_refused() {
    let sandbox = with_fixtures();
    sandbox.write("sweep/manifest.json", r#"{"format_version": 99, "tweedie_version": "9"}"#);
    sandbox.refuses("run sweep/config.yaml", &["manifest.json", "newer Tweedie"]);
}
