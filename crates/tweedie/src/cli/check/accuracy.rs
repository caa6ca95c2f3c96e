//! Compares every closed form with the oracle's stored answers, and a GPU with the CPU on the user's data.

use std::path::Path;

use ndarray::{Array2, ArrayD, Axis};
use serde::Deserialize;
use serde_json::{Value, json};
use tweedie_data::{AtPath, read_npy};
use tweedie_kernels::{TOLERANCE, device_jobs};
use tweedie_schedule::add_noise;

use crate::output::write;
use crate::{Config, Dataset, Device, Error, Fitted, Key, Level, Result, Workbench, predict};

macro_rules! fixture {
    ($name:literal) => {
        ($name, include_bytes!(concat!("../../../", env!("TWEEDIE_FIXTURES"), "/", $name)))
    };
}
/// Small images, noisy inputs at each timestep, and each model's float64 answers to those.
const ARRAYS: [(&str, &[u8]); 3] =
    [fixture!("colour.npy"), fixture!("colour_x.npy"), fixture!("colour_x0.npy")];
const CASES: (&str, &[u8]) = fixture!("cases.json");

#[derive(Deserialize)]
struct Cases {
    timesteps: Vec<usize>,
    models: Models,
}

#[derive(Deserialize)]
struct Models {
    colour: Vec<(String, Value)>,
}

/// Noisy rows, with their level.
type Input = (Array2<f32>, Level);

/// Prints its tables, and returns whether they pass.
pub fn check(
    workbench: &Workbench,
    config: &Config,
    device: Device,
    folder: &Path,
) -> Result<bool> {
    let Cases { timesteps, models } = serde_json::from_slice(CASES.1).at(CASES.0)?;
    ARRAYS.iter().try_for_each(|(name, bytes)| write(&folder.join(name), bytes))?;
    let [images, inputs, answers] = ARRAYS.map(|(name, _)| folder.join(name));
    let mut own = Config::load(None, &["schedule.adapt=false"])?;
    (own.paths.root, own.dataset.path) = (folder.into(), Some(images));
    let schedule = own.schedule.build()?;
    let levels = Vec::from_iter(timesteps.iter().map(|&timestep| schedule.levels()[timestep]));
    let trial = Trial { workbench, config: own, device };

    let (inputs, answers): (ArrayD<f32>, ArrayD<f32>) = (read_npy(&inputs)?, read_npy(&answers)?);
    let mut batches = Vec::new();
    for (x, &level) in inputs.outer_iter().zip(&levels) {
        let rows = x.len_of(Axis(0));
        batches
            .push((x.to_shape((rows, x.len() / rows)).map_err(Error::model)?.into_owned(), level));
    }
    let (small, mut is_right) = (Workbench::new(workbench.registry).load(&trial.config)?, true);
    heading("Small images, against the float64 oracle");
    for ((name, params), answers) in models.colour.iter().zip(answers.outer_iter()) {
        is_right &=
            trial.compare(&small, (name, params), &batches, answers.iter().copied(), TOLERANCE);
    }
    let on_data = || trial.against_cpu(&workbench.load(config)?, &levels);
    Ok((device == Device::Cpu || on_data()?) && is_right)
}

fn heading(title: &str) {
    println!("\n{title}:\n\n| model | params | ran on | largest error | |\n|---|---|---|---|---|");
}

struct Trial<'a> {
    workbench: &'a Workbench<'a>,
    config: Config,
    device: Device,
}

impl Trial<'_> {
    fn against_cpu(&self, dataset: &Dataset, levels: &[Level]) -> Result<bool> {
        // Each with as many values of the data as a CPU has time for.
        let models = [
            ("optimal", json!({}), 1 << 28),
            ("scfdm", json!({"num_neighbors": 200, "num_noise": 2}), 1 << 28),
            ("nearest_dataset", json!({}), 1 << 28),
            ("wiener", json!({}), 1 << 21),
            ("pca_locality", json!({"mask_threshold": 0.05, "softmax_block": 512}), 1 << 21),
            ("ls", json!({"patch_size": 7}), 1 << 24),
            ("pspc_square", json!({"patch_size": 8}), 1 << 24),
            ("els", json!({"patch_size": 7}), 1 << 16),
        ];
        let has_windows = matches!(dataset.shape(), [_, (8..), (8..)]);
        let (keys, mut inputs) = (Key::for_samples(0, 0..2), Vec::new());
        let clean = dataset.select(&[0, dataset.len() - 1]).unwrap_or_default();
        for &level in levels {
            inputs.push((add_noise(clean.view(), level, &keys)?, level));
        }
        heading(&format!("Examples of {:?}, against the CPU", dataset.shape()));
        let mut is_right = true;
        for (name, params, values) in &models[..if has_windows { models.len() } else { 4 }] {
            let count = (values / dataset.width()).max(2).min(dataset.len());
            let some = dataset.subset(&Vec::from_iter(0..count)).unwrap_or_else(|| dataset.clone());
            let expected = self.predictions(&some, (name, params), &inputs, Device::Cpu)?;
            // Each side is within the tolerance.
            is_right &= self.compare(&some, (name, params), &inputs, expected, 2.0 * TOLERANCE);
        }
        Ok(is_right)
    }

    /// Prints one row. A failure of the device is part of the table too.
    fn compare(
        &self,
        dataset: &Dataset,
        model: (&str, &Value),
        inputs: &[Input],
        expected: impl IntoIterator<Item = f32>,
        allowed: f64,
    ) -> bool {
        let (jobs, found) = (device_jobs(), self.predictions(dataset, model, inputs, self.device));
        let used = if device_jobs() > jobs { self.device } else { Device::Cpu };
        let gaps = |found: Vec<f32>| {
            found.into_iter().zip(expected).map(|(ours, theirs)| (ours - theirs).abs())
        };
        let error = found.map(|found| f64::from(gaps(found).fold(0.0, f32::max)));
        let is_right = error.as_ref().is_ok_and(|&error| error < allowed);
        let error = error.map_or_else(|cause| cause.to_string(), |error| format!("{error:.0e}"));
        println!(
            "| {} | `{}` | {used} | {error} | {} |",
            model.0,
            model.1,
            if is_right { "ok" } else { "FAILED" }
        );
        is_right
    }

    fn predictions(
        &self,
        dataset: &Dataset,
        (name, params): (&str, &Value),
        inputs: &[Input],
        device: Device,
    ) -> Result<Vec<f32>> {
        let mut config = self.config.clone();
        config.model.name = name.into();
        config.model.params = serde_json::from_value(params.clone()).map_err(Error::model)?;
        config.experiment.device = device.to_string();
        let workbench = Workbench::new(self.workbench.registry).with_dataset(dataset.clone());
        let (Fitted { denoiser, .. }, mut values) = (workbench.fitted(&config)?, Vec::new());
        for (x, level) in inputs {
            values.extend(predict(
                &denoiser,
                x.view(),
                *level,
                &Key::for_samples(0, 0..x.nrows()),
            )?);
        }
        Ok(values)
    }
}
