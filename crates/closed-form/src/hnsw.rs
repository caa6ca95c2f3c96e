//! Approximate nearest neighbours, from a cached `hnsw_rs` graph.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use hnsw_rs::prelude::{AnnT, Distance, Hnsw, HnswIo};
use ndarray::{ArrayView1, ArrayView2};
use tweedie_denoiser_trait::data::{AtPath, staging_folder};
use tweedie_denoiser_trait::kernels::Table;
use tweedie_denoiser_trait::{Cache, Dataset, Level, Result};

const LINKS: usize = 24;
/// The only number of layers that `hnsw_rs` can save.
const LAYERS: usize = 16;
const BUILD_BEAM: usize = 100;
const SMALLEST_BEAM: usize = 64;
/// Raise it when a saved graph would be read differently.
const FORMAT_VERSION: u32 = 1;
/// `hnsw_rs` saves a graph as two files of this name.
const DUMP: &str = "index";
const DUMP_FILES: [&str; 2] = ["index.hnsw.graph", "index.hnsw.data"];
/// Below this `a` only the direction of `x / a` matters, and `f32` would lose the rest.
const SMALLEST_SIGNAL: f64 = 1e-3;

/// `hnsw_rs` copies its points. So that it does not copy the dataset, a stored point is just
/// `[row]`, and a query is `[0, bits of each value...]`.
struct RowDistance(Arc<Table>);

impl Distance<u32> for RowDistance {
    fn eval(&self, left: &[u32], right: &[u32]) -> f32 {
        match (left, right) {
            (&[left], &[right]) => self.0.squared_distance_between(left as usize, right as usize),
            ([_, query @ ..], &[row]) | (&[row], [_, query @ ..]) => {
                self.0.squared_distance_to(bytemuck::cast_slice(query), row as usize)
            }
            _ => f32::INFINITY,
        }
    }
}

pub struct Graph {
    hnsw: Hnsw<'static, u32, RowDistance>,
    table: Arc<Table>,
    count: NonZeroUsize,
}

impl Graph {
    /// A graph over `table`, which holds `dataset`, that finds `count` neighbours.
    pub fn open(
        table: &Arc<Table>,
        dataset: &Dataset,
        count: NonZeroUsize,
        cache: &Cache,
    ) -> Result<Self> {
        let key = dataset.fingerprint().with(&(FORMAT_VERSION, LINKS, BUILD_BEAM));
        let staging = staging_folder(cache.folder())?;
        let folder = staging.path();
        // `hnsw_rs` exits the process on a damaged file, so it only sees what the cache has checked.
        let (first_len, bytes) =
            cache.get_or_build("hnsw", key, |entry| build(table, folder, entry, cache))?;
        for (name, bytes) in DUMP_FILES.into_iter().zip([&bytes[..first_len], &bytes[first_len..]])
        {
            fs::write(folder.join(name), bytes).at(folder)?;
        }
        // The graph borrows its loader for good. That holds only two short names.
        let loader = Box::leak(Box::new(HnswIo::new(folder, DUMP)));
        let hnsw = loader.load_hnsw_with_dist(RowDistance(table.clone())).at(folder)?;
        Ok(Self { hnsw, table: table.clone(), count })
    }

    /// Rows near `x / a`, about as many as asked for.
    pub fn search(&self, x: ArrayView1<f32>, level: Level) -> Vec<u32> {
        if self.count.get() >= self.table.rows() {
            return (0..self.table.rows() as u32).collect();
        }
        let signal = level.signal().max(SMALLEST_SIGNAL) as f32;
        let query: Vec<u32> =
            [0].into_iter().chain(x.iter().map(|x| (x / signal).to_bits())).collect();
        let beam = (2 * self.count.get()).max(SMALLEST_BEAM);
        self.hnsw
            .search(&query, self.count.get(), beam)
            .iter()
            .map(|found| found.d_id as u32)
            .collect()
    }

    /// The share of the true neighbours of `x` that the graph finds.
    pub fn recall(&self, x: ArrayView2<f32>, level: Level) -> Result<f64> {
        let truths = self.table.nearest(x, level.signal(), self.count)?;
        let (mut found, mut wanted) = (0, 0);
        for (x, truth) in x.rows().into_iter().zip(truths) {
            let guess: HashSet<_> = self.search(x, level).into_iter().collect();
            found += truth.iter().filter(|row| guess.contains(row)).count();
            wanted += truth.len();
        }
        Ok(if wanted == 0 { 1.0 } else { found as f64 / wanted as f64 })
    }
}

/// Writes both files of a new graph to `entry`, and returns the length of the first.
fn build(table: &Arc<Table>, folder: &Path, entry: &mut dyn Write, cache: &Cache) -> Result<usize> {
    let hnsw = Hnsw::new(LINKS, table.rows(), LAYERS, BUILD_BEAM, RowDistance(table.clone()));
    let task = cache.progress().start("building the HNSW index", table.rows() as u64);
    // One at a time, since a parallel build gives another graph each time.
    for row in 0..table.rows() {
        hnsw.insert_slice((&[row as u32], row));
        task.advance(1);
    }
    hnsw.file_dump(folder, DUMP).at(folder)?;
    let mut append = |name| std::io::copy(&mut fs::File::open(folder.join(name))?, entry);
    let first_len = append(DUMP_FILES[0]).at(folder)?;
    append(DUMP_FILES[1]).at(folder)?;
    Ok(first_len as usize)
}
