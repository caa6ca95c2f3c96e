//! Saves a run's arrays and pictures as it goes, so that no step stays in memory.

use std::fmt::Write;
use std::fs::File;
use std::path::Path;

use ndarray::{Array2, ArrayView2, Axis, concatenate, s};
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use tweedie_data::AtPath;
use tweedie_denoiser_trait::Placement;
use tweedie_eval::{ImageShape, Panel, Picture};
use tweedie_schedule::{Plan, Step, Stretch};

use super::{create_folder, npy, write, write_json, write_picture};
use crate::Result;
use crate::run::Paired;
use crate::setup::Setup;

/// What is saved of each step: the noisy batch, and the prediction.
const STEP_NAMES: [&str; 2] = ["x_t", "x0_pred"];
const MOST_IN_GRID: usize = 1024;
const MOST_COMPARED: usize = 64;
const MOST_IN_SCATTER: usize = 8192;

pub struct Recorder<'a> {
    setup: &'a Setup<'a>,
    folder: &'a Path,
    /// `None` for data that cannot be drawn as images.
    image: Option<ImageShape>,
    /// One for each of `STEP_NAMES`, or none.
    trajectories: Vec<File>,
    log: String,
}

impl<'a> Recorder<'a> {
    pub fn new(setup: &'a Setup, folder: &'a Path) -> Self {
        let (dataset, model) = (&setup.dataset, &setup.config.model);
        let mut log: String = setup.config.remarks().map(|remark| remark + "\n").collect();
        let _ = writeln!(
            log,
            "dataset: {:?}, content {}",
            setup.shape_of(dataset.len()),
            dataset.fingerprint()
        );
        if let Some(Stretch { finest, widest }) = setup.placement.as_ref().map(Placement::stretch) {
            let _ = writeln!(
                log,
                "schedule: around the data's mean, with sigma times {finest:.3e} to {widest:.3e}"
            );
        }
        let _ = writeln!(log, "model: {} {}", model.name, model.params);
        let _ = writeln!(log, "threads: {}", rayon::current_num_threads());
        Self {
            setup,
            folder,
            image: ImageShape::of(dataset.shape()),
            trajectories: Vec::new(),
            log,
        }
    }

    /// Makes ready for the steps of `plan`, on so many `samples`.
    pub fn of_steps(mut self, plan: &Plan, samples: usize) -> Result<Self> {
        if self.setup.config.metrics.output.save_trajectory {
            let shape = [vec![plan.stops().len()], self.setup.shape_of(samples)].concat();
            for path in STEP_NAMES.map(|name| self.folder.join(name).with_extension("npy")) {
                let file = File::create(&path).at(&path)?;
                self.trajectories.push(npy::begin::<f32, _>(file, &shape).at(&path)?);
            }
            let levels = plan.stops().iter().map(|(timestep, level)| {
                json!({ "timestep": timestep, "a": level.signal(), "v": level.variance() })
            });
            write_json(&self.folder.join("levels.json"), &levels.collect::<Value>())?;
        }
        Ok(self)
    }

    pub fn step(&mut self, step: &Step) -> Result<()> {
        let _ = writeln!(self.log, "timestep {}: sigma {:.5e}", step.timestep, step.level.sigma());
        for (file, batch) in self.trajectories.iter_mut().zip([&step.x, &step.x0]) {
            npy::append(file, batch).at(self.folder)?;
        }
        if self.setup.config.metrics.output.save_intermediate_images {
            for (name, batch) in STEP_NAMES.into_iter().zip([&step.x, &step.x0]) {
                let folder = format!("artifacts/intermediate_images/{name}");
                let name = |sample| format!("step_{:04}_sample_{sample:05}.png", step.timestep);
                self.save_images(batch.view(), &folder, name)?;
            }
        }
        Ok(())
    }

    /// Draws the first samples of each of `batches` as one row of a picture.
    pub fn comparison(&self, timestep: usize, kind: &str, batches: &[&Array2<f32>]) -> Result<()> {
        let wanted = self.setup.config.metrics.output.save_intermediate_images;
        let Some(shape) = self.image.filter(|_| wanted) else { return Ok(()) };
        let columns = batches.iter().map(|batch| batch.nrows()).fold(MOST_COMPARED, usize::min);
        let rows: Vec<_> = batches.iter().map(|batch| batch.slice(s![..columns, ..])).collect();
        let folder = self.folder.join("comparison");
        let all = concatenate(Axis(0), &rows).at(&folder)?;
        create_folder(&folder)?;
        let path = folder.join(format!("step_{timestep:04}_comparison_{kind}.png"));
        write_picture(&path, Ok(Picture::grid(all.view(), shape, columns)))
    }

    fn save_samples(&self, name: &str, samples: ArrayView2<f32>) -> Result<()> {
        let shape = self.setup.shape_of(samples.nrows());
        npy::write_batch(&self.folder.join(name), &shape, &samples)
    }

    pub fn finish(
        self,
        samples: ArrayView2<f32>,
        paired: Option<&Paired>,
        metrics: &Map<String, Value>,
    ) -> Result<()> {
        let output = &self.setup.config.metrics.output;
        self.save_samples("samples.npy", samples)?;
        if let Some(paired) = paired {
            self.save_samples("baseline_samples.npy", paired.samples.view())?;
        }
        if output.save_final_images {
            self.save_images(samples, "artifacts/images", |sample| {
                format!("sample_{sample:04}.png")
            })?;
        }
        if output.save_image_grid {
            write_picture(&self.folder.join("grid.png"), self.overview(samples))?;
        }
        if output.save_metrics {
            write_json(&self.folder.join("metrics.json"), metrics)?;
        }
        create_folder(&self.folder.join("logs"))?;
        write(&self.folder.join("logs/run.log"), self.log)
    }

    fn overview(&self, samples: ArrayView2<f32>) -> Result<Picture, tweedie_eval::Error> {
        let dataset = &self.setup.dataset;
        let Some(shape) = self.image else {
            let shown = (MOST_IN_SCATTER.min((1 << 22) / dataset.width())).max(1);
            let panel = Panel { title: "samples, over the data", points: samples, labels: &[] };
            return Picture::scatter(&[panel], Some(self.setup.some_examples(shown).view()));
        };
        let shown = samples.nrows().min(MOST_IN_GRID);
        Ok(Picture::grid(samples.slice(s![..shown, ..]), shape, shown.isqrt().max(4)))
    }

    fn save_images(
        &self,
        batch: ArrayView2<f32>,
        folder: &str,
        name: impl Fn(usize) -> String + Sync,
    ) -> Result<()> {
        let Some(shape) = self.image else { return Ok(()) };
        let folder = self.folder.join(folder);
        create_folder(&folder)?;
        let rows = (0..batch.nrows()).into_par_iter();
        rows.try_for_each(|row| {
            write_picture(&folder.join(name(row)), Ok(Picture::image(batch.row(row), shape)))
        })
    }
}
