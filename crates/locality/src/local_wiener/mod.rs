mod basis;
mod examples;
mod neighbours;
mod windows;

use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2, Axis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tweedie_closed_form::Wiener;
use tweedie_denoiser_trait::kernels::Table;
use tweedie_denoiser_trait::params::{NoParams, count};
use tweedie_denoiser_trait::{Context, Dataset, Denoiser, Error, Key, Level, Result, check_memory};

use self::basis::Basis;
use self::examples::Examples;
use self::windows::{Window, with_mirror_images};

/// Each is a mapped file, and a process may map only so many.
const MOST_WINDOWS: usize = 4096;

/// The settings of [`LocalWiener`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LocalWienerParams {
    /// The side of a window, cut down to the image's. A point is one window.
    pub patch_size: NonZeroUsize,
    /// How many of a window's principal axes to work in.
    pub rank: NonZeroUsize,
    /// How many nearest examples a window's Gaussian is fitted to.
    pub num_neighbors: NonZeroUsize,
    /// Whether to add each image's left-right mirror image to the examples.
    pub mirror: bool,
}

impl Default for LocalWienerParams {
    fn default() -> Self {
        Self { patch_size: count(8), rank: count(48), num_neighbors: count(2048), mirror: false }
    }
}

impl LocalWienerParams {
    fn check(&self, tiling: &[Window], dataset: &Dataset) -> Result<()> {
        let (windows, width) = (tiling.len(), tiling.first().map_or(0, |first| first.values.len()));
        let examples = dataset.len() * if self.mirror { 2 } else { 1 };
        let rank = self.rank.get().min(width).min(examples);
        if windows > MOST_WINDOWS {
            let cause = format!(
                "it makes {windows} windows, and the most is {MOST_WINDOWS}: raise it, or lower dataset.resolution"
            );
            return Err(Error::setting("model.params.patch_size", cause));
        }
        if self.num_neighbors.get() <= rank {
            let cause = format!(
                "a Gaussian on {rank} axes needs more than {rank}: raise it, or lower rank"
            );
            return Err(Error::setting("model.params.num_neighbors", cause));
        }
        // Coordinates and axes, and the copies that they are found from.
        let floats = (windows * rank) as f64 * (examples + 2 * width) as f64
            + (examples * dataset.width()) as f64;
        check_memory(4.0 * floats, &format!("local_wiener with {windows} windows"))
    }
}

/// The Wiener filter, corrected in each window `Ω` by a Gaussian that is fitted to the training
/// patches nearest to the input. With `τ` tapers that add up to one:
///
/// `D(x) = wiener(x) + Σ_Ω τ_Ω·(local(x[Ω]) - wiener_Ω(x[Ω]))`
///
/// `docs/best.md` derives `local`.
pub struct LocalWiener {
    wiener: Wiener,
    /// Without those in which all the examples are alike.
    windows: Vec<(Window, Examples)>,
    neighbours: NonZeroUsize,
}

impl LocalWiener {
    /// Finds each window's principal axes and places every example along them, or finds that cached.
    pub fn fit(params: LocalWienerParams, context: &Context) -> Result<Self> {
        let (dataset, cache) = (context.dataset, context.cache);
        let tiling = Window::tiling(dataset.shape(), params.patch_size.get());
        params.check(&tiling, dataset)?;
        let images = if params.mirror { with_mirror_images(dataset)? } else { dataset.clone() };
        let mut of_images = *context;
        of_images.dataset = &images;
        let wiener = Wiener::fit(NoParams {}, &of_images)?;
        let task = cache.progress().start("projecting the windows", tiling.len() as u64);
        let mut windows = Vec::<(Window, Examples)>::new();
        for window in tiling {
            let (basis, coordinates) = Basis::fit(&images, &window, params.rank, cache)?;
            if !coordinates.is_empty() {
                let mut table = Table::of_floats(coordinates.clone(), basis.variances.len())?
                    .on(context.device)?;
                if let Some((_, first)) = windows.first() {
                    table = table.sharing_memory_with(&first.table);
                }
                windows.push((window, Examples { basis, coordinates, table }));
            }
            task.advance(1);
        }
        Ok(Self { wiener, windows, neighbours: params.num_neighbors })
    }
}

impl Denoiser for LocalWiener {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        let mut x0 = self.wiener.denoise(x, level, keys)?;
        for (Window { values, shares }, examples) in &self.windows {
            let patches = x.select(Axis(1), values);
            let corrections = examples.corrections(patches.view(), level, self.neighbours)?;
            for (row, mut x0) in x0.rows_mut().into_iter().enumerate() {
                for (place, (&value, share)) in values.iter().zip(shares).enumerate() {
                    x0[value] += (share * corrections[(place, row)]) as f32;
                }
            }
        }
        Ok(x0)
    }
}
