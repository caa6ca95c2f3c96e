use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::data::{DEFAULT_BATCH_SIZE, is_writable};
use crate::schedule::Schedule;
use crate::{
    Cache, Dataset, Device, Error, Placement, Purpose, Registry, Result, Table, Training, table_of,
};

/// What a model is built from, besides its params.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The training data.
    pub dataset: &'a Dataset,
    /// Loads up to so many examples that are not in the training data, if the config has any.
    /// A model gets them through [`HeldOut`](crate::HeldOut).
    pub holdout: &'a (dyn Fn(Purpose, NonZeroUsize) -> Result<Option<Dataset>> + Sync),
    /// How many held-out examples the run will measure the model on, if any.
    pub measured: Option<NonZeroUsize>,
    /// The examples in a block, for models that take the dataset in blocks.
    pub batch_size: NonZeroUsize,
    /// The run's noise schedule.
    pub schedule: &'a Schedule,
    /// Where the data lies, if the schedule has been moved to suit it.
    pub placement: Option<&'a Placement>,
    /// Keeps what is slow to fit, and reports progress.
    pub cache: &'a Cache,
    /// The folder for trained and downloaded models.
    pub models: &'a Path,
    /// How to train a model that learns, if the config says.
    pub training: Option<&'a Training>,
    /// Decides any randomness in fitting.
    pub seed: u64,
    /// Where to compute.
    pub device: Device,
    /// Lets a wrapper build the model that it wraps.
    pub registry: &'a Registry,
}

impl<'a> Context<'a> {
    /// A context on the default device, which keeps models in the cache and trains none.
    pub fn new(
        dataset: &'a Dataset,
        schedule: &'a Schedule,
        cache: &'a Cache,
        registry: &'a Registry,
    ) -> Self {
        Self {
            dataset,
            holdout: &|_, _| Ok(None),
            measured: None,
            placement: None,
            batch_size: DEFAULT_BATCH_SIZE,
            schedule,
            cache,
            models: cache.folder(),
            training: None,
            seed: 0,
            device: Device::default(),
            registry,
        }
    }

    /// The training examples as a fast table on the run's device. It shares the dataset's memory.
    pub fn table(&self) -> Result<Table> {
        table_of(self.dataset, self.device)
    }

    /// `[channels, height, width]`, or an error that says that the model needs images.
    pub fn image_shape(&self) -> Result<[usize; 3]> {
        self.dataset.shape().try_into().map_err(|_| {
            let width = self.dataset.width();
            let cause =
                format!("the model needs images, but this dataset holds points of {width} values");
            Error::setting("model.name", cause)
        })
    }

    /// The folder of the trained or downloaded model `name`. It is in the cache if `models` is read-only
    /// and lacks it.
    pub fn model_folder(&self, name: &str) -> PathBuf {
        let folder = self.models.join(name);
        if folder.exists() || is_writable(self.models) {
            folder
        } else {
            self.cache.folder().join(name)
        }
    }
}
