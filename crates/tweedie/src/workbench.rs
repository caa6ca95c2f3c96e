use std::path::Path;
use std::sync::Arc;

use tweedie_data::{Progress, Quiet, Values};

use crate::output::npy;
use crate::setup::Setup;
use crate::{Config, Error, Key, Registry, Result, Run, experiment, training};

/// Does what the commands of the same names do.
pub struct Workbench<'a> {
    registry: &'a Registry,
    progress: Arc<dyn Progress>,
}

impl<'a> Workbench<'a> {
    /// A silent workbench that knows the models in `registry`.
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, progress: Arc::new(Quiet) }
    }

    /// Reports slow work and remarks to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress, ..self }
    }

    /// Samples, and writes a run folder. After an error there is no folder.
    pub fn run(&self, config: &Config) -> Result<Run> {
        let variants = config.expand_variants(|variant| self.check(variant))?;
        if variants.is_empty() {
            self.check(config)?;
        }
        experiment::run(&self.set_up(config)?, &variants, |variant| self.set_up(variant))
    }

    /// Trains the config's model, and writes a run folder that holds its checkpoint.
    pub fn train(&self, config: &Config) -> Result<Run> {
        let mut config = config.clone();
        config.train.get_or_insert_default();
        training::run(&self.set_up(&config)?)
    }

    /// Denoises the batch in the `.npy` file `input` once, and writes the prediction to `output`.
    pub fn denoise(
        &self,
        config: &Config,
        input: &Path,
        timestep: usize,
        output: &Path,
    ) -> Result<()> {
        let level = config.schedule.build()?.level(timestep);
        let level = level.map_err(|error| Error::setting("--timestep", error))?;
        let setup = self.set_up(config)?;
        let x = setup.read_batch(input)?;
        let model = setup.fit(&setup.config.model)?;
        let keys = Key::for_samples(config.experiment.seed, 0..x.nrows());
        let task = self.progress.start("denoising", x.nrows() as u64);
        let x0 = model.denoise(x.view(), level, &keys, |rows| task.advance(rows as u64))?;
        npy::write(output, &setup.shape_of(x0.nrows()), x0)
    }

    /// Writes the dataset as loaded to a `.npy` file: pixels as `uint8`, the rest as `float32`.
    pub fn export(&self, config: &Config, output: &Path) -> Result<()> {
        let setup = self.set_up(config)?;
        let shape = setup.shape_of(setup.dataset.len());
        match setup.dataset.values() {
            Values::Pixels(pixels) => npy::write(output, &shape, pixels.iter().copied()),
            Values::Floats(floats) => npy::write(output, &shape, floats.iter().copied()),
        }
    }

    fn check(&self, config: &Config) -> Result<()> {
        config.resolve(self.registry)?;
        config.sampling.plan(&config.schedule.build()?).map(drop)
    }

    fn set_up(&self, config: &Config) -> Result<Setup<'a>> {
        Setup::new(config, self.registry, self.progress.clone())
    }
}
