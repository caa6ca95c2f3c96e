//! Grids and variants: their plan, their shards, and what survives a failure or a kill.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array2, ArrayView2, array};
use tweedie::params::NoParams;
use tweedie::{Config, Context, Denoiser, Key, Level, Result, Workbench};

use crate::support::{Sandbox, floats, json};

/// The rows of `results.csv`, without their times.
fn results(folder: &Path) -> Vec<BTreeMap<String, String>> {
    let mut file = csv::Reader::from_path(folder.join("results.csv")).unwrap();
    let untimed = |mut row: BTreeMap<String, String>| {
        row.retain(|key, _| !key.contains("time"));
        row
    };
    file.deserialize().map(|row| untimed(row.unwrap())).collect()
}

fn column(folder: &Path, key: &str) -> Vec<String> {
    results(folder).into_iter().map(|row| row[key].clone()).collect()
}

/// Every file with one of the `extensions`, by its path inside `folder`.
fn files(folder: &Path, extensions: &[&str]) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let wanted = paths
        .filter(|path| extensions.iter().any(|&ending| path.extension() == Some(ending.as_ref())));
    wanted
        .map(|path| (path.strip_prefix(folder).unwrap().into(), fs::read(&path).unwrap()))
        .collect()
}

fn assert_same_result(left: &Path, right: &Path) {
    assert_eq!(results(left), results(right));
    assert!(files(left, &["npy", "png"]) == files(right, &["npy", "png"]));
}

#[test]
fn variants_each_get_a_run_and_the_first_is_kept_on_top() {
    let sandbox = Sandbox::new();
    let yaml = "defaults: [/scfdm/two_gaussians.yaml]\nsampling: {num_samples: 5}\nvariants:\n\
                - {name: rough, model: {params: {smoothing_std: 1}}}\n- {name: exact, model: {name: optimal}}\n\
                - {name: 0.5, dataset: {num_workers: 2}}";
    sandbox.write("two.yaml", yaml);
    let top = sandbox.tweedie("run two.yaml experiment.seed=3");
    let samples = |folder: &str| floats(top.join(folder).join("samples.npy"));
    assert_eq!(samples(""), samples("runs/rough"));
    let alone = "sampling.num_samples=5 experiment.seed=3";
    assert_eq!(
        samples("runs/exact"),
        sandbox.samples(&format!("run optimal/two_gaussians {alone}"))
    );
    assert_eq!(
        samples(""),
        sandbox.samples(&format!("run scfdm/two_gaussians {alone} model.params.smoothing_std=1"))
    );
    sandbox.write("again.yaml", fs::read(top.join("config.yaml")).unwrap());
    assert_eq!(sandbox.tweedie("run again.yaml"), top);
    let again = sandbox.tweedie("run again.yaml --fresh");
    assert_ne!(again, top);
    assert_same_result(&again, &top);

    sandbox.write("typo.yaml", format!("{yaml}\n- {{name: late, samplng: {{sampler: heun}}}}"));
    sandbox.refuses("run typo.yaml", &["variant `late`", "`sampling`"]);
    sandbox.write("twice.yaml", format!("{yaml}\n- {{name: Exact}}"));
    sandbox.refuses("run twice.yaml", &["variant `Exact`", "earlier"]);
}

#[test]
fn a_grid_crosses_each_variant_and_an_override_pins_or_replaces_a_key() {
    let sandbox = Sandbox::new();
    let yaml = "grid: {experiment.seed: [1, 2]}\nvariants:\n\
                - {grid: {model: {params: {temperature: [1, 4]}}}}\n- {model: {name: wiener}, grid: null}";
    sandbox.write("grid.yaml", yaml);
    let plan = |words: &str| {
        let text =
            String::from_utf8(sandbox.output(&format!("run grid.yaml {words} --dry-run")).stdout)
                .unwrap();
        Vec::from_iter(
            text.lines().skip(2).map(|line| line.split_whitespace().next().unwrap().to_owned()),
        )
        .join(" ")
    };
    assert_eq!(plan("experiment.seed=7"), "optimal,temperature=1 optimal,temperature=4 wiener");
    assert_eq!(
        plan("grid.experiment.seed=5"),
        "optimal,seed=5,temperature=1 optimal,seed=5,temperature=4 wiener"
    );
    assert_eq!(
        plan("variants=[{},{\"experiment\":{\"seed\":7}}]"),
        "optimal,seed=1 optimal,seed=2 optimal_2"
    );
    assert_eq!(plan("variants=null experiment.seed=7 grid.experiment.seed=[3,4]"), "seed=3 seed=4");
    assert_eq!(plan("--shard 1/2"), "optimal,seed=1,temperature=4 optimal,seed=2,temperature=4");
    assert!(!sandbox.path("data").exists());

    let top = sandbox.tweedie("run grid.yaml");
    assert_eq!(column(&top, "experiment.seed"), ["1", "1", "2", "2", "42"]);
    assert_eq!(column(&top, "model.params.temperature"), ["1", "4", "1", "4", ""]);
    let own = top.join(&column(&top, "folder")[3]);
    assert_eq!(
        floats(own.join("samples.npy")),
        sandbox.samples("run experiment.seed=2 model.params.temperature=4")
    );
    assert!(
        own.join("report.html").exists()
            && top.join("figures/memorized_fraction_by_temperature.svg").exists()
    );
}

#[test]
fn a_failed_run_stops_no_other_and_is_all_that_a_mended_sweep_does() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &array![[0.0_f32, 1.0], [2.0, 3.0]]);
    let line = "run grid.dataset.path=[late.npy,a.npy]";
    let output = sandbox.output(line);
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("run `dataset.path=late.npy` failed: late.npy")
    );
    let first = sandbox.path(String::from_utf8(output.stdout).unwrap().lines().last().unwrap());
    assert_eq!(column(&first, "status"), ["failed", "finished"]);

    sandbox.write_npy("late.npy", &array![[5.0_f32, 5.0]]);
    let second = sandbox.tweedie(line);
    let kept = |top: &Path| json(top.join("runs/dataset.path=a.npy/manifest.json"));
    assert_eq!(kept(&first), kept(&second));
    // Changed data is another run, and replaces none.
    sandbox.write_npy("late.npy", &array![[6.0_f32, 6.0]]);
    assert_eq!(
        (sandbox.samples(line)[[0, 0]], floats(second.join("samples.npy"))[[0, 0]]),
        (6.0, 5.0)
    );
}

#[test]
fn an_edited_sweep_keeps_the_latest_of_its_unchanged_runs_and_says_what_it_drops() {
    let sandbox = Sandbox::new();
    let line = |models| format!("run model.params.temperature=2 grid.model.name=[{models}]");
    sandbox.tweedie(&line("optimal"));
    let fresh = sandbox.tweedie(&(line("optimal") + " --fresh"));
    let notes = String::from_utf8(sandbox.output(&line("optimal,scfdm")).stderr).unwrap();
    assert!(notes.contains("temperature no longer apply"), "{notes}");
    let kept = |top: PathBuf| json(top.join("runs/model.name=optimal/manifest.json"));
    assert_eq!(kept(sandbox.tweedie(&line("optimal,scfdm"))), kept(fresh));
}

#[test]
fn a_killed_sweep_resumes_without_redoing_finished_runs() {
    let sandbox = Sandbox::new();
    let line = "run metrics.baseline=wiener sampling.num_inference_steps=40 grid.model.params.temperature=[1,2,3,4,5,6]";
    let mut child = sandbox.command(line).stdout(Stdio::null()).spawn().unwrap();
    let top = loop {
        let folder =
            sandbox.path("data/runs/default").read_dir().into_iter().flatten().flatten().next();
        match folder
            .map(|folder| folder.path())
            .filter(|top| top.join("runs/temperature=2").exists())
        {
            Some(top) => break top,
            None => assert!(child.try_wait().unwrap().is_none()),
        }
    };
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(!top.join("results.csv").exists());
    let finished = files(&top.join("runs"), &["json"]);

    assert_eq!(sandbox.tweedie(line), top);
    let all = files(&top.join("runs"), &["json"]);
    assert!(finished.len() < all.len() && finished.iter().all(|(path, bytes)| all[path] == *bytes));
    assert!(!top.join("unfinished").exists());
    assert_same_result(&top, &sandbox.tweedie(&format!("{line} paths.root=other")));
}

#[test]
fn sweeps_at_once_share_an_empty_cache() {
    let sandbox = Sandbox::new();
    let line = "run dataset.resolution=12 grid.model.name=[wiener,pca_locality,gaussian_mixture]";
    let folders = std::thread::scope(|scope| {
        let start = |name| {
            let (sandbox, line) = (&sandbox, format!("{line} experiment.name={name}"));
            scope.spawn(move || sandbox.tweedie(&line))
        };
        ["one", "two", "two"].map(start).map(|thread| thread.join().unwrap())
    });
    let alone = sandbox.tweedie(&format!("{line} paths.root=other"));
    folders.iter().for_each(|folder| assert_same_result(folder, &alone));
    assert_eq!(folders[1], folders[2]);
}

#[test]
fn shards_merge_to_the_result_of_one_machine() {
    let base = "run dataset.subset_size=200 model.name=scfdm model.params.smoothing_std=0.5 sampling.sampler=heun \
                metrics.baseline=wiener metrics.baseline_on_same_input=true metrics.output.save_trajectory=true";
    for (sweep, count) in
        [("", 3), ("", 11), ("grid.experiment.seed=[1,2,3]", 2), ("grid.experiment.seed=[1,2]", 5)]
    {
        let (sandbox, line) = (Sandbox::new(), format!("{base} {sweep}"));
        // The merge does the work of the shard that is left out.
        let shared = Vec::from_iter(
            (1..count).map(|index| sandbox.tweedie(&format!("{line} --shard {index}/{count}"))),
        );
        let merged = sandbox.tweedie(&line);
        assert!(shared.iter().all(|folder| *folder == merged));
        assert_same_result(&merged, &sandbox.tweedie(&format!("{line} paths.root=other")));
    }
}

#[test]
fn no_row_is_denoised_twice_by_shards_or_by_a_shared_baseline() {
    static ROWS: AtomicUsize = AtomicUsize::new(0);
    struct Counted;
    impl Denoiser for Counted {
        fn denoise(&self, x: ArrayView2<f32>, _: Level, _: &[Key]) -> Result<Array2<f32>> {
            ROWS.fetch_add(x.nrows(), Ordering::Relaxed);
            Ok(&x * 0.5)
        }
    }
    let (sandbox, mut registry) = (Sandbox::new(), tweedie::registry());
    registry.add("counted", "", |_: NoParams, _: &Context| Ok(Counted));
    registry.add("broken", "", |_: NoParams, _: &Context| -> Result<Counted> {
        panic!("as a user's model may")
    });
    let workbench = Workbench::new(&registry).resuming(true);
    let load = |overrides: &[&str]| {
        let mut config = Config::load(None, overrides).unwrap();
        config.paths.root = sandbox.path("data");
        config
    };
    let sweep =
        load(&["metrics.baseline=counted", "grid.model.name=[optimal,broken,wiener,counted]"]);
    assert_eq!(workbench.run(&sweep).unwrap().failures[0].name, "model.name=broken");
    assert_eq!(ROWS.swap(0, Ordering::Relaxed), 8 * 10);

    let single = load(&["model.name=counted"]);
    for shard in ["0/2", "1/2"] {
        workbench.run_shard(&single, shard.parse().unwrap()).unwrap();
    }
    workbench.run(&single).unwrap();
    assert_eq!(ROWS.load(Ordering::Relaxed), 8 * 10);
}

#[test]
fn names_stay_text_in_the_csv_and_inside_the_folder() {
    let sandbox = Sandbox::new();
    let yaml = r#"{experiment: {tags: ["@x"]}, variants: [{name: "=1+1"}, {name: "../x"}, {name: ".._x"}, {name: "a,\"b\n"}]}"#;
    sandbox.write("names.yaml", yaml);
    let top = sandbox.tweedie("run names.yaml");
    assert_eq!(column(&top, "run"), ["'=1+1", "../x", ".._x", "a,\"b\n"]);
    assert_eq!(column(&top, "folder"), ["runs/=1+1", "runs/_.._x", "runs/_.._x_2", "runs/a,_b_"]);
    assert_eq!(column(&top, "experiment.tags")[0], "'@x");
    assert_eq!(files(&sandbox.path(""), &["npy"]).len(), files(&top, &["npy"]).len());
}
