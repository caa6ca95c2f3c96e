//! The sums of a tile's scores through each of some masks.

use std::slice;

use fearless_simd::prelude::*;

use super::factors::Factors;
use super::precision::Coefficients;
use super::sums::{Part, Sum};
use super::tile::Tile;
use super::tree::Tree;
use super::{Pack, VECTORS, pack};

/// Evaluates `$body` for each `$mask` of a `Summing` with its `$sums`, in the scorer's precision.
/// `$counter` counts so many `$channels` into `$tally`, and is flushed here.
macro_rules! for_each_mask {
    ($summing:expr, $scorer:expr, $tile:expr, $scratch:expr, $tally:expr, $channels:literal,
     |$counter:ident, $mask:ident, $sums:ident| $body:expr) => {{
        use $crate::local::gather::{through_factors, through_tree};
        use $crate::local::masks::Summing;
        use $crate::local::sweep::{with_parts, with_precision};
        macro_rules! count {
            ($through:expr, $masks:expr, $coefficients:expr, $scores:expr) => {{
                let mut batch = $tally.batch::<S, _, $channels>($tile, &mut $scratch.pending);
                $through(
                    $masks,
                    $tile,
                    $coefficients,
                    $scores,
                    #[inline(always)]
                    |$mask, $sums| {
                        let $counter = batch.next_place();
                        $body
                    },
                );
                batch.finish();
            }};
        }
        match $summing {
            Summing::Tree(tree) => with_precision!($scorer, $scratch, |coefficients, scores| {
                count!(through_tree, tree, coefficients, scores)
            }),
            Summing::Factors(factors) => {
                with_parts!($scorer, $scratch, |V, coefficients, parts| {
                    count!(through_factors::<S, V<S>>, factors, coefficients, parts)
                })
            }
        }
    }};
}
pub(super) use for_each_mask;

#[inline(always)]
pub fn through_tree<S: Simd, V: Sum<S>>(
    tree: &Tree,
    tile: &Tile<S>,
    Coefficients { curvature, slopes, .. }: &Coefficients<V::Real>,
    scores: &mut Vec<Pack<V>>,
    visit: impl FnMut(usize, Pack<V>),
) {
    let zero = V::splat(tile.simd, 0.0);
    let mut total = [zero; VECTORS];
    scores.resize(slopes.len(), total);
    for ((score, value), slope) in scores.iter_mut().zip(&tile.values).zip(slopes) {
        *score = V::score(tile.simd, slice::from_ref(value), *curvature, slice::from_ref(slope));
        total = pack!(v => total[v] + score[v]);
    }
    tree.follow(scores, zero, total, visit);
}

#[inline(always)]
pub fn through_factors<S: Simd, V: Sum<S>>(
    factors: &Factors,
    tile: &Tile<S>,
    Coefficients { curvature, slopes, .. }: &Coefficients<V::Real>,
    parts: &mut Vec<Pack<V::Part>>,
    mut visit: impl FnMut(usize, Pack<V>),
) {
    parts.resize(slopes.len(), [V::Part::zero(tile.simd); VECTORS]);
    for ((part, value), slope) in parts.iter_mut().zip(&tile.values).zip(slopes) {
        *part = V::Part::of_pixel(
            tile.simd,
            slice::from_ref(value),
            *curvature,
            slice::from_ref(slope),
        );
    }
    factors.multiply(
        tile.simd,
        parts,
        #[inline(always)]
        |mask, sums| visit(mask, pack!(v => V::of_part(sums[v]))),
    );
}
