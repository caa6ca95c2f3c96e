//! The public face of the kernels: each method hands its work to the folder that does that job.

use std::num::NonZeroUsize;

use ndarray::{Array2, ArrayView2};

use crate::gpu::{Device, Gpu};
use crate::local::{self, Masks, Shifts, Windows};
use crate::product::peak;
use crate::simd::Isa;
use crate::softmax::{self, Columns, Formula, Softmax, Weights};
use crate::store::{Coding, Storage, Store};
use crate::{Error, linalg};

/// A GPU's smallest matrix has 32 rows or columns of a table, and must fit in one buffer.
const LONGEST_ON_GPU: usize = 1 << 23;

/// Rows of equal width. The values are read where they lie, a memory map included.
///
/// Every mean takes queries as `[queries, width]` and gives that shape back, with each value within
/// [`TOLERANCE`](crate::TOLERANCE). On the CPU, no bit of a query's result depends on the other queries or
/// on the number of threads.
pub struct Table {
    store: Store,
    columns: Option<Columns>,
    gpu: Option<&'static dyn Gpu>,
}

impl Table {
    /// A table of bytes in row order, which stand for numbers by `coding`.
    pub fn of_bytes(
        values: impl AsRef<[u8]> + Send + Sync + 'static,
        width: usize,
        coding: Coding,
    ) -> Result<Self, Error> {
        Self::new(Storage::Bytes(Box::new(values)), width, coding)
    }

    /// A table of floats in row order.
    pub fn of_floats(
        values: impl AsRef<[f32]> + Send + Sync + 'static,
        width: usize,
    ) -> Result<Self, Error> {
        Self::new(Storage::Floats(Box::new(values)), width, Coding { scale: 1.0, offset: 0.0 })
    }

    /// A table of the rows of an array.
    pub fn of_rows(rows: ArrayView2<f32>) -> Result<Self, Error> {
        Self::of_floats(rows.flatten().to_vec(), rows.ncols())
    }

    fn new(storage: Storage, width: usize, coding: Coding) -> Result<Self, Error> {
        let store = Store::new(storage, width, coding)?;
        Ok(Self { columns: Columns::of(store.values(), width), store, gpu: None })
    }

    /// Computes its means on `device`, which gets a copy of the rows when it first needs them.
    ///
    /// There, a query's result may depend on the other queries, but only within the tolerance.
    pub fn on(self, device: Device) -> Result<Self, Error> {
        let fits = self.rows().max(self.width()) <= LONGEST_ON_GPU;
        Ok(Self { gpu: device.open()?.filter(|_| fits), ..self })
    }

    /// Keeps its working memory with that of `other`, so that many tables need no more than one.
    #[must_use]
    pub fn sharing_memory_with(mut self, other: &Self) -> Self {
        self.store.spare_buffers = other.store.spare_buffers.clone();
        self
    }

    /// Uses `isa` in place of [`Isa::detect`].
    #[must_use]
    pub fn with_isa(mut self, isa: Isa) -> Self {
        self.store.isa = isa;
        self
    }

    /// The instructions in use.
    pub fn isa(&self) -> Isa {
        self.store.isa
    }

    /// The number of rows, at least 1.
    pub fn rows(&self) -> usize {
        self.store.rows()
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.store.width()
    }

    /// The weighted mean of the rows, for each query. `softmax` is one [`Softmax`] for all the queries,
    /// or a list with one for each. Either way they share their passes over the table.
    pub fn softmax_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: impl AsRef<[Softmax]>,
    ) -> Result<Array2<f32>, Error> {
        self.weigh(queries, &softmax).mean()
    }

    /// The weights of [`Self::softmax_mean`], to give them a prior, to average another table with them,
    /// or to measure them.
    pub fn weigh<'a, 'q: 'a>(
        &'a self,
        queries: ArrayView2<'q, f32>,
        softmax: &'a (impl AsRef<[Softmax]> + ?Sized),
    ) -> Weights<'a> {
        Weights {
            table: &self.store,
            columns: self.columns.as_ref(),
            gpu: self.gpu,
            queries: queries.reborrow(),
            softmaxes: softmax.as_ref(),
            log_prior: None,
        }
    }

    /// Like [`Self::softmax_mean`], but over only the rows that `candidates` lists for each
    /// query's index.
    pub fn softmax_mean_among(
        &self,
        queries: ArrayView2<f32>,
        softmax: impl AsRef<[Softmax]>,
        candidates: impl Fn(usize) -> Vec<u32> + Sync,
    ) -> Result<Array2<f32>, Error> {
        softmax::means_among(&self.formula(queries, softmax.as_ref())?, candidates)
    }

    /// For each pixel, the weighted mean of the centres of the windows that `shifts` offers, each
    /// scored on its own values alone.
    ///
    /// The size must be odd, and with [`Shifts::Wrapped`] it must fit in the image.
    pub fn window_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        windows: Windows,
        shifts: Shifts,
    ) -> Result<Array2<f32>, Error> {
        local::window_mean(&self.formula(queries, softmax.as_ref())?, windows, shifts)
    }

    /// Like [`Self::window_mean`] on images of this `[channels, height, width]`, but the pixel in row
    /// `i` and column `j` of a window counts `taper[i]·taper[j]` times. The taper's length must be odd.
    pub fn tapered_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        shape: [usize; 3],
        taper: &[f64],
        shifts: Shifts,
    ) -> Result<Array2<f32>, Error> {
        local::tapered_mean(&self.formula(queries, softmax.as_ref())?, shape, taper, shifts)
    }

    /// For each pixel, the average over the windows that cover it of the weighted mean of the
    /// rows, each scored on that window alone. The size must fit in the image.
    pub fn patch_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        windows: Windows,
    ) -> Result<Array2<f32>, Error> {
        local::patch_mean(&self.formula(queries, softmax.as_ref())?, windows)
    }

    /// For each column, the weighted mean of the rows, each scored through that column's mask.
    /// With a `block`, that mean is taken in each run of so many rows, and the results averaged.
    pub fn masked_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        masks: &Masks,
        block: Option<NonZeroUsize>,
    ) -> Result<Array2<f32>, Error> {
        local::masked_mean(&self.formula(queries, softmax.as_ref())?, masks, block)
    }

    /// Like [`Self::patch_mean`], for any number of masks of any shape. Each mask gives a weighted mean
    /// of the rows, and a column averages those means in proportion to its factor in each mask.
    ///
    /// No factor may be negative, and every column must be in some mask.
    pub fn spread_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        masks: &Masks,
    ) -> Result<Array2<f32>, Error> {
        local::spread_mean(&self.formula(queries, softmax.as_ref())?, masks)
    }

    /// For each query, the `count` rows `y` with `shrink·y` nearest to it, nearest first.
    pub fn nearest(
        &self,
        queries: ArrayView2<f32>,
        shrink: f64,
        count: NonZeroUsize,
    ) -> Result<Vec<Vec<u32>>, Error> {
        self.neighbourhoods(queries, shrink, count, |_, mut gaps| {
            gaps.sort_unstable_by(softmax::better_first);
            gaps.into_iter().map(|(row, _)| row).collect()
        })
    }

    /// What `visit` makes of each query's index and of the rows that [`Self::nearest`] finds for it.
    /// They come in no order, each with how much higher it scores than the furthest of them. Times a
    /// [`Softmax`]'s sharpness, that is a difference of logits.
    pub fn neighbourhoods<T: Send>(
        &self,
        queries: ArrayView2<f32>,
        shrink: f64,
        count: NonZeroUsize,
        visit: impl Fn(usize, Vec<(u32, f64)>) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        // With no sharpness, no row is dropped for its low weight.
        let softmax = Softmax { sharpness: 0.0, shrink, top: Some(count) };
        softmax::neighbourhoods(&self.formula(queries, softmax.as_ref())?, visit)
    }

    /// The squared distance from `point` to a row, in `f32`. Infinite if there is no such row.
    pub fn squared_distance_to(&self, point: &[f32], row: usize) -> f32 {
        self.store.squared_distance_to(point, row)
    }

    /// The squared distance between two rows, in `f32`. Infinite if either is missing.
    pub fn squared_distance_between(&self, first: usize, second: usize) -> f32 {
        self.store.squared_distance_between(first, second)
    }

    /// The mean row, and the covariance of the columns over `rows - 1`, or zeros for one row.
    /// Only the entries `m·width + n` with `m <= n` are meaningful. `None` for a table of floats.
    pub fn covariance_of_bytes(&self) -> Option<(Vec<f64>, Vec<f64>)> {
        linalg::covariance_of_bytes(&self.store)
    }

    /// Does `rounds` of the fastest arithmetic that this table's products use, on one thread, and
    /// returns the number of multiplications.
    #[doc(hidden)]
    pub fn multiply_in_registers(&self, rounds: usize) -> usize {
        peak::multiply_in_registers(&self.store, rounds)
    }

    fn formula<'a, 'q: 'a>(
        &'a self,
        queries: ArrayView2<'q, f32>,
        softmaxes: &'a [Softmax],
    ) -> Result<Formula<'a>, Error> {
        Ok(Formula::new(&self.store, queries, softmaxes)?.on(self.gpu))
    }
}

#[doc(hidden)]
impl AsRef<Store> for Table {
    fn as_ref(&self) -> &Store {
        &self.store
    }
}
