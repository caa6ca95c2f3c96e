//! What the runs of one command have in common, so that it is loaded or made once.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use tweedie_data::{Fingerprint, Progress, Task};
use tweedie_eval::{Cloud, Originals};

use crate::setup::Baseline;
use crate::{Config, Dataset, Device, FeatureSource, Program, Registry, Result};

/// The name that a run records for a dataset that it was handed. No dataset on disk has it.
const IN_MEMORY: &str = "in_memory";

pub struct Stock<'a> {
    pub registry: &'a Registry,
    /// What runs use in place of the dataset that their config names.
    pub given: Option<Dataset>,
    /// What the given dataset was loaded by, which may have a test split.
    pub origin: Option<Config>,
    pub program: Program,
    pub features: Option<Arc<dyn FeatureSource>>,
    /// Stands for whatever cannot be identified. No other command has it.
    pub unique: Fingerprint,
    pub narrator: Arc<Narrator>,
    /// Where runs compute that take any GPU, if a sweep has shared the GPUs out.
    pub gpu: Option<Device>,
    /// Each with how long it took to load.
    pub datasets: Recent<(Dataset, Duration), 4>,
    pub originals: Recent<Originals, 1>,
    pub baselines: Recent<Baseline, 1>,
    pub references: Recent<Cloud, 2>,
    pub files: Recent<Option<Fingerprint>, 256>,
}

impl<'a> Stock<'a> {
    pub fn new(registry: &'a Registry, progress: Arc<dyn Progress>) -> Self {
        Self {
            registry,
            given: None,
            origin: None,
            program: Program::default(),
            features: None,
            unique: Fingerprint::of("").with(&RandomState::new().hash_one(SystemTime::now())),
            narrator: Arc::new(Narrator {
                progress,
                run: Mutex::default(),
                said: Mutex::default(),
            }),
            gpu: None,
            datasets: Recent(Mutex::default()),
            originals: Recent(Mutex::default()),
            baselines: Recent(Mutex::default()),
            references: Recent(Mutex::default()),
            files: Recent(Mutex::default()),
        }
    }

    /// For the runs that one of several GPUs does.
    pub fn for_gpu(&self, gpu: Device) -> Self {
        Self {
            given: self.given.clone(),
            origin: self.origin.clone(),
            program: self.program.clone(),
            features: self.features.clone(),
            unique: self.unique,
            gpu: Some(gpu),
            ..Self::new(self.registry, self.narrator.clone())
        }
    }

    /// Keeps `config` from naming a dataset that is not the one in use.
    pub fn name_dataset(&self, config: &mut Config) {
        if self.given.is_some() {
            (config.dataset.name, config.dataset.path) = (IN_MEMORY.into(), None);
        }
    }
}

/// The latest `COUNT` values that were made, so that a long sweep's memory stays bounded.
pub struct Recent<V, const COUNT: usize>(Mutex<VecDeque<(Fingerprint, Arc<V>)>>);

impl<V, const COUNT: usize> Recent<V, COUNT> {
    pub fn get_or_make(
        &self,
        key: &impl Serialize,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<Arc<V>> {
        let key = Fingerprint::of("").with(key);
        if let Some((_, value)) = locked(&self.0).iter().find(|(own, _)| *own == key) {
            return Ok(value.clone());
        }
        locked(&self.0).truncate(COUNT - 1);
        let value = Arc::new(make()?);
        locked(&self.0).push_front((key, value.clone()));
        Ok(value)
    }
}

/// Says which run some work belongs to, and makes each remark once.
pub struct Narrator {
    progress: Arc<dyn Progress>,
    run: Mutex<String>,
    said: Mutex<HashSet<String>>,
}

impl Narrator {
    pub fn begin_run(&self, index: usize, count: usize) {
        *locked(&self.run) = format!("run {} of {count}: ", index + 1);
    }
}

impl Progress for Narrator {
    fn note(&self, text: &str) {
        if locked(&self.said).insert(text.into()) {
            self.progress.note(text);
        }
    }

    fn start(&self, label: &str, total: u64) -> Box<dyn Task> {
        self.progress.start(&format!("{}{label}", locked(&self.run)), total)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
