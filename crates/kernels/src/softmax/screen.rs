//! Proves from coarse scores which rows cannot matter, and picks the cheapest way to finish.

use fearless_simd::{dispatch, prelude::*};

use super::dense::Weighing;
use super::query::Query;
use super::scores::Scores;
use crate::simd::vector::{exp2, set_bits};
use crate::store::TILE;

/// How to finish one query.
pub enum Verdict {
    /// Only these rows can matter: score them precisely.
    Sparse(Vec<u32>),
    /// Weigh every row by its coarse score.
    Dense(Weighing),
}

/// Judges `query`, whose scores are number `index` of `scores`. `None` if too many rows survive, and it
/// should peel more digits.
pub fn screen(query: &Query, scores: &Scores, index: usize) -> Option<Verdict> {
    let screen = Screen { query, scores, index };
    let (rows, level) = (query.table.rows(), query.table.isa.level);

    // The k-th best of any disjoint groups' best rows is no better than the k-th best row.
    // With several groups to each of the k, it is not much worse either.
    let group = query.top.map_or(MOST_TO_A_GROUP, |top| (rows / top / 4).clamp(1, MOST_TO_A_GROUP));
    let mut bests = dispatch!(level, simd => screen.lower_bounds(simd, 1 << group.ilog2()));
    let (peak, floor) = peak_and_floor(query, &mut bests);

    // A precise score costs about as much as 32 rows of a dense sum, or 64 rows of a digit.
    let affordable = query.top.map_or(rows / 32, |top| 2 * top + rows / 64).max(64);
    let survivors = |limit| dispatch!(level, simd => screen.survivors(simd, floor, limit));
    if let Some(rows) = survivors(affordable) {
        return Some(Verdict::Sparse(rows));
    }
    if query.top.is_none() {
        let (mass, radius) = dispatch!(level, simd => screen.mass_and_radius(simd, peak));
        if query.allows_dense(radius) {
            return Some(Verdict::Dense(Weighing::new(query, index, peak, mass)));
        }
    }
    (!query.can_refine()).then(|| Verdict::Sparse(survivors(rows).unwrap_or_default()))
}

/// The best score that is surely reached, and the lowest coarse score that can matter. Each of `bests`
/// is truly reached by a different row.
fn peak_and_floor(query: &Query, bests: &mut [f32]) -> (f32, f32) {
    let peak = bests.iter().copied().fold(f32::MIN, f32::max);
    let last_kept = query.top.map_or(f32::MIN, |top| {
        *bests.select_nth_unstable_by(top - 1, |left, right| right.total_cmp(left)).1
    });
    let floor = (f64::from(peak) - query.negligible_gap()).max(last_kept.into());
    (peak, (floor - 2.0 * query.rounding_error()) as f32)
}

/// A group is one lane of consecutive vectors in a tile, which holds at least this many.
const MOST_TO_A_GROUP: usize = TILE / 16;

struct Screen<'a> {
    query: &'a Query<'a>,
    scores: &'a Scores<'a>,
    index: usize,
}

impl Screen<'_> {
    /// A tile's scores, and its rows' radii.
    #[inline(always)]
    fn tile(&self, tile: usize) -> (&[f32], &[f32]) {
        (self.scores.of(self.index, tile), &self.query.table.summary.radii[tile * TILE..][..TILE])
    }

    /// For each `group` of rows, a score that one of them truly reaches.
    #[inline(always)]
    fn lower_bounds<S: Simd>(&self, simd: S, group: usize) -> Vec<f32> {
        let (lanes, error) = (S::f32s::LEN, -self.query.error_per_radius());
        let mut bests = Vec::with_capacity(self.scores.tiles() * TILE / group);
        for tile in 0..self.scores.tiles() {
            let (scores, radii) = self.tile(tile);
            for (scores, radii) in scores.chunks(group * lanes).zip(radii.chunks(group * lanes)) {
                let mut best = S::f32s::splat(simd, f32::MIN);
                for (scores, radii) in scores.chunks_exact(lanes).zip(radii.chunks_exact(lanes)) {
                    best = best.max(shifted(simd, scores, radii, error));
                }
                bests.extend_from_slice(best.as_slice());
            }
        }
        bests
    }

    /// The rows' total weight if `peak` weighs 1, and their weighted root-mean-square radius.
    #[inline(always)]
    fn mass_and_radius<S: Simd>(&self, simd: S, peak: f32) -> (f64, f64) {
        let (lanes, error) = (S::f32s::LEN, self.query.error_per_radius());
        let octaves = self.query.octaves_per_score();
        let [mut mass, mut moment] = [S::f32s::splat(simd, 0.0); 2];
        for tile in 0..self.scores.tiles() {
            let (scores, radii) = self.tile(tile);
            for (scores, radii) in scores.chunks_exact(lanes).zip(radii.chunks_exact(lanes)) {
                let weights = exp2(simd, (shifted(simd, scores, radii, error) - peak) * octaves);
                let radii = S::f32s::from_slice(simd, radii);
                mass += weights;
                moment = weights.mul_add(radii * radii, moment);
            }
        }
        let mass = f64::from(mass.reduce_sum());
        (mass, (f64::from(moment.reduce_sum()) / mass).sqrt())
    }

    /// The rows that may truly reach `floor`, unless there are more than `limit`.
    #[inline(always)]
    fn survivors<S: Simd>(&self, simd: S, floor: f32, limit: usize) -> Option<Vec<u32>> {
        let (lanes, error) = (S::f32s::LEN, self.query.error_per_radius());
        let rows = self.query.table.rows();
        let mut survivors = Vec::new();
        for tile in 0..self.scores.tiles() {
            let (scores, radii) = self.tile(tile);
            for start in (0..TILE).step_by(64) {
                let mut reached = 0;
                for lane in (0..64).step_by(lanes) {
                    let span = start + lane..start + lane + lanes;
                    let upper = shifted(simd, &scores[span.clone()], &radii[span], error);
                    reached |= upper.simd_ge(floor).to_bitmask() << lane;
                }
                let reached = set_bits(reached).map(|bit| tile * TILE + start + bit);
                survivors.extend(reached.filter(|&row| row < rows).map(|row| row as u32));
            }
            if survivors.len() > limit {
                return None;
            }
        }
        Some(survivors)
    }
}

#[inline(always)]
fn shifted<S: Simd>(simd: S, scores: &[f32], radii: &[f32], per_radius: f32) -> S::f32s {
    S::f32s::from_slice(simd, radii).mul_add(per_radius, S::f32s::from_slice(simd, scores))
}
