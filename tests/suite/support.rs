use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use ndarray::{Array2, ArrayD, ArrayRef, Dimension};
use npyz::{AutoSerialize, WriterBuilder};
use serde_json::Value;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

pub fn json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn floats(path: impl AsRef<Path>) -> ArrayD<f32> {
    tweedie::data::read_npy(path.as_ref()).unwrap()
}

pub fn largest_gap<D: Dimension>(left: &ArrayRef<f32, D>, right: &ArrayRef<f32, D>) -> f32 {
    assert_eq!(left.shape(), right.shape());
    (left - right).iter().map(|gap| gap.abs()).max_by(f32::total_cmp).unwrap()
}

/// `rows` of `width` standard normal numbers.
pub fn normals(seed: u64, rows: usize, width: usize) -> Array2<f32> {
    tweedie::schedule::initial_noise(&tweedie::Key::for_samples(seed, 0..rows), width)
}

/// An empty folder to work in.
pub struct Sandbox {
    folder: tempfile::TempDir,
    environment: Vec<(&'static str, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), environment: Vec::new() }
    }

    /// Sets a variable for every command.
    pub fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.environment.push((variable, value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn write_npy<T: AutoSerialize + Copy>(
        &self,
        name: &str,
        array: &ArrayRef<T, impl Dimension>,
    ) {
        let shape: Vec<_> = array.shape().iter().map(|&len| len as u64).collect();
        let mut bytes = Vec::new();
        let mut writer = npyz::WriteOptions::new()
            .default_dtype()
            .shape(&shape)
            .writer(&mut bytes)
            .begin_nd()
            .unwrap();
        writer.extend(array.iter().copied()).unwrap();
        writer.finish().unwrap();
        self.write(name, bytes);
    }

    /// Copies a fixture file or folder here, so that a command line can name it without spaces.
    pub fn bring(&self, name: &str) {
        match fixture(name).read_dir() {
            Ok(entries) => entries.for_each(|entry| {
                self.bring(&format!("{name}/{}", entry.unwrap().file_name().display()))
            }),
            Err(_) => drop(self.write(name, fs::read(fixture(name)).unwrap())),
        }
    }

    /// `tweedie` with the words of `line`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tweedie-under-test"));
        command
            .args(line.split_whitespace())
            .current_dir(self.folder.path())
            // Without it, Mesa prints errors of its own.
            .env("XDG_RUNTIME_DIR", self.folder.path())
            // The user's own token and models stay out of it.
            .env("HF_HOME", self.path("huggingface"))
            .env_remove("HF_TOKEN")
            .env_remove("HF_HUB_CACHE")
            .envs(self.environment.clone());
        command
    }

    pub fn output(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Expects success, and returns the path on the last line printed.
    pub fn tweedie(&self, line: &str) -> PathBuf {
        let output = self.output(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        self.path(String::from_utf8(output.stdout).unwrap().lines().last().unwrap())
    }

    /// What a command that succeeds prints.
    pub fn printed(&self, line: &str) -> String {
        let output = self.output(line);
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
        text.into()
    }

    pub fn samples(&self, line: &str) -> ArrayD<f32> {
        floats(self.tweedie(line).join("samples.npy"))
    }

    pub fn metrics(&self, line: &str) -> Value {
        json(self.tweedie(line).join("metrics.json"))
    }

    /// Expects one line of error that holds all of `words`, and no run left behind.
    pub fn refuses(&self, line: &str, words: &[&str]) {
        let runs = || self.path("data/runs").read_dir().map_or(0, Iterator::count);
        let (before, output) = (runs(), self.output(line));
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{line}: {message}");
        assert_eq!(message.lines().count(), 1, "{line}: {message}");
        assert!(words.iter().all(|word| message.contains(word)), "{line}: {message}");
        assert_eq!(runs(), before, "{line} left a run behind");
    }
}
