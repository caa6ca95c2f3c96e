//! A trained network as a denoiser, with its batch shared among the cores.

use std::path::Path;

use burn::tensor::{Device, Tensor, TensorData};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;
use tweedie_denoiser_trait::{
    Context, Denoiser, Error, Key, Level, Parameterisation, Placement, Result,
};

use crate::backend;
use crate::import;
use crate::model::{Model, Weights};

/// A trained network, with the schedule that it was trained on.
pub struct Network {
    model: Model,
    weights: Weights,
    parameterisation: Parameterisation,
    /// With one, the network works on standardised values.
    placement: Option<Placement>,
    width: usize,
    device: Device,
    on_gpu: bool,
    /// The most rows for one worker at a time: what suits a CPU's cache, or on a GPU all of them.
    rows_at_once: usize,
}

impl Network {
    /// Loads a network for the context's dataset from a Tweedie checkpoint or its folder, a studio
    /// checkpoint, a diffusers folder, or a Hugging Face id.
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        let device = backend::choose(context.device)?;
        let import::Imported { model, values, schedule, prediction, placement } =
            import::open(path, context)?;
        let weights = Weights::new(values, &device);
        let on_gpu = backend::is_gpu(context.device);
        let rows_at_once = if on_gpu { usize::MAX } else { model.rows_at_once() };
        Ok(Self {
            model,
            weights,
            parameterisation: Parameterisation { prediction, schedule },
            placement,
            on_gpu,
            width: context.dataset.width(),
            device,
            rows_at_once,
        })
    }

    fn output(&self, x: ArrayView2<f32>, timestep: f64) -> Result<Array2<f32>> {
        let output = self.model.forward(&self.weights, upload(x, &self.device), &[timestep]);
        Array2::from_shape_vec(x.dim(), download(output)?).map_err(Error::model)
    }
}

impl Denoiser for Network {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
        if x.ncols() != self.width {
            return Err(Error::model(format!(
                "each input row must have {} values, not {}",
                self.width,
                x.ncols()
            )));
        }
        self.check_level(level)?;
        let timestep = self.parameterisation.time(level)?;
        if self.on_gpu {
            tweedie_kernels::count_device_job();
        }

        let workers =
            if !backend::is_pure_rust(&self.device) { 1 } else { rayon::current_num_threads() };
        let rounds = x.nrows().div_ceil(workers.saturating_mul(self.rows_at_once)).max(1);
        let rows = x.nrows().div_ceil(workers * rounds).max(1);
        let mut x0 = Array2::zeros(x.dim());
        let mut chunks =
            x.axis_chunks_iter(Axis(0), rows).zip(x0.axis_chunks_iter_mut(Axis(0), rows));
        let denoise = |(x, mut x0): (ArrayView2<f32>, ArrayViewMut2<f32>)| {
            let Some(placement) = &self.placement else {
                let (output, levels) = (self.output(x, timestep)?, vec![level; x.nrows()]);
                x0.assign(&self.parameterisation.clean(x, output.view(), &levels)?);
                return Ok(());
            };
            let (x, [signal, noise]) = (placement.standardise(x, level), placement.shares(level));
            let velocity = self.output(x.view(), timestep)?;
            x0.assign(&placement.restore((x * signal - velocity * noise).view()));
            Ok::<_, Error>(())
        };
        if workers == 1 {
            backend::within_memory("sampling.batch_size", || chunks.try_for_each(denoise))?;
        } else {
            chunks.par_bridge().try_for_each(denoise)?;
        }
        Ok(x0)
    }

    fn check_level(&self, level: Level) -> Result<()> {
        self.parameterisation.check_level(level)
    }
}

pub fn upload(batch: ArrayView2<f32>, device: &Device) -> Tensor<2> {
    Tensor::from_data(
        TensorData::new(batch.flatten().to_vec(), [batch.nrows(), batch.ncols()]),
        device,
    )
}

pub fn download<const RANK: usize>(tensor: Tensor<RANK>) -> Result<Vec<f32>> {
    tensor.into_data().try_into_vec().map_err(|error| Error::model(error.to_string()))
}
