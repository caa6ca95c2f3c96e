//! File systems that are shared, read-only or without locks.

use std::fs;

use tweedie::data::Fingerprint;
use tweedie::{Cache, Error};

use crate::support::Sandbox;

#[test]
fn a_sweep_needs_to_write_only_where_its_runs_go() {
    let sandbox = Sandbox::new();
    // Not even root can make a folder under a file.
    sandbox.write("shared", "");
    let models = "grid.model.name=[wiener,mlp] train.steps=2 dataset.name=two_gaussians";
    let top = sandbox.tweedie(&format!("run {models} paths.root=shared paths.runs=mine"));
    assert!(
        top.starts_with(sandbox.path("mine"))
            && top.join("runs/model.name=mlp/samples.npy").exists()
    );
}

#[test]
fn a_read_only_cache_lends_its_entries() {
    let (sandbox, key) = (Sandbox::new(), Fingerprint::of("key"));
    let get = |cache: Cache, fresh: u8| {
        cache.get_or_build("kind", key, |_| Ok::<_, Error>(fresh)).unwrap().0
    };
    get(Cache::new(sandbox.path("shared")), 1);
    assert_eq!(get(Cache::new(sandbox.path("mine")).also_reading(sandbox.path("shared")), 2), 1);
    assert!(!sandbox.path("mine").exists());
}

#[test]
fn an_entry_that_another_program_finished_first_is_not_replaced() {
    let (sandbox, key) = (Sandbox::new(), Fingerprint::of("key"));
    let cache = Cache::new(sandbox.path("cache"));
    let slow = |_: &mut dyn std::io::Write| {
        cache.get_or_build("kind", key, |_| Ok::<_, Error>("first".to_owned()))?;
        Ok::<_, Error>("second".to_owned())
    };
    assert_eq!(cache.get_or_build("kind", key, slow).unwrap().0, "first");
    assert_eq!(fs::read_dir(cache.folder()).unwrap().count(), 1);
}
