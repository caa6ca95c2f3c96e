//! Loads any bytes as a dataset. The files that it starts from decide which reader gets the work.

#![no_main]

use tweedie_data::{Cache, DatasetSpec, load};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    std::fs::write(&path, bytes).unwrap();
    let spec = DatasetSpec { path: Some(path), ..DatasetSpec::default() };
    let _ = load(&spec, folder.path(), &Cache::new(folder.path()));
});
