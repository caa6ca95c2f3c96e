//! DINOv2 (Oquab et al., arXiv 2304.07193), which describes an image by one vector.

mod preprocess;
mod transformer;

use std::path::{Path, PathBuf};

use burn::tensor::Device;
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use tweedie_data::{AtPath, Task};
use tweedie_denoiser_trait::{Context, Error, Result};

use self::preprocess::Preprocessor;
use self::transformer::{Config, Transformer};
use crate::backend;
use crate::denoiser::{download, upload};
use crate::import::{hub, read_json};
use crate::model::{Layout, Weights};
use crate::tensors::Tensors;

const FILES: [&str; 3] = ["config.json", "preprocessor_config.json", "model.safetensors"];
/// The images in one pass, where a pass has all the cores or a GPU.
const BATCH: usize = 16;

/// What `transformers` calls `pooler_output`, after the model's own preprocessing.
pub struct Dinov2 {
    preprocessor: Preprocessor,
    transformer: Transformer,
    weights: Weights,
    shape: [usize; 3],
    device: Device,
}

impl Dinov2 {
    /// The folder that [`Self::open`] reads. A Hugging Face model is downloaded if need be.
    pub fn folder(path: &Path, context: &Context) -> Result<PathBuf> {
        let all_files = |first_of: hub::FirstOf| {
            FILES.iter().try_for_each(|&name| first_of(&[name.into()], true).map(drop))
        };
        hub::id(path).map_or_else(|| Ok(path.into()), |id| hub::fetch(id, context, all_files))
    }

    /// Loads a `transformers` folder or a Hugging Face id, for images like the context's.
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        let &[channels @ (1 | 3), height, width] = context.dataset.shape() else {
            let shape = context.dataset.shape();
            return Err(Error::model(format!("DINOv2 needs grey or colour images, not {shape:?}")));
        };
        let folder = Self::folder(path, context)?;
        let [config, preprocessing, weights] = FILES.map(|name| folder.join(name));
        let preprocessor =
            read_json::<Preprocessor>(&preprocessing)?.checked().at(&preprocessing)?;
        let mut layout = Layout::default();
        let transformer =
            Transformer::new(&read_json::<Config>(&config)?, preprocessor.side(), &mut layout);
        let (transformer, mut tensors) = (transformer.at(&config)?, Tensors::read(&weights)?);
        let values = tensors.take_all(&layout.into_slots(), str::to_owned)?;
        tensors.refuse_leftovers(|name| name == "embeddings.mask_token")?;
        let device = backend::choose(context.device)?;
        let mut weights = Weights::new(values, &device);
        let transformer = transformer.with_positions_resized(&mut weights);
        Ok(Self { preprocessor, transformer, weights, shape: [channels, height, width], device })
    }

    /// Tells `task` of each image that it finishes.
    ///
    /// # Shapes
    /// `images` is `[batch, values]`, in model units, and the result `[batch, features]`.
    pub fn features(&self, images: ArrayView2<f32>, task: &dyn Task) -> Result<Array2<f32>> {
        let describe = |images: ArrayView2<f32>| {
            let input = upload(self.preprocessor.apply(images, self.shape)?.view(), &self.device);
            let features = download(self.transformer.forward(&self.weights, input));
            task.advance(images.nrows() as u64);
            features
        };
        let parts: Result<Vec<_>> = if backend::is_pure_rust(&self.device) {
            Vec::from_iter(images.axis_chunks_iter(Axis(0), 1))
                .into_par_iter()
                .map(describe)
                .collect()
        } else {
            images.axis_chunks_iter(Axis(0), BATCH).map(describe).collect()
        };
        Array2::from_shape_vec((images.nrows(), self.transformer.width), parts?.concat())
            .map_err(Error::model)
    }
}
